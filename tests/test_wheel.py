"""The wheel installs and runs outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile

from playwright.sync_api import expect

from tests.browser import driver
from tests.conftest import ROOT, require_resource


def test_wheel_contains_cli_models_pages_and_configuration(tmp_path, clip_path):
    """The test environment has the dependencies on its path, but not the editable install."""
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        top_level_names = {name.split("/")[0].split("-")[0] for name in archive.namelist()}
    assert top_level_names == {"ser_core", "ser_explorer"}

    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", tmp_path / "env", "--no-deps", wheel], check=True
    )
    (site_packages,) = (tmp_path / "env").rglob("site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    executable = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "ser"
    output = subprocess.check_output(
        [executable, "predict", clip_path("03a02Wb"), "--model", "clinical", "--json"], cwd=tmp_path
    )
    assert json.loads(output)["label"] == "angry"

    require_resource(driver.CHROMIUM, "Chromium")
    with (
        driver.run_server(tmp_path / "home", command=[executable, "app"]) as url,
        driver.launch_chromium() as browser,
    ):
        page = driver.open_url(driver.open_page(browser), f"{url}/papers")
        expect(page.get_by_role("heading", name="The papers, reproduced")).to_be_visible()
        for name in ("Data", "Evaluate", "Fusion", "Compare", "Learn", "Library", "Explain a clip"):
            driver.go_to_page(page, name)
            assert page.get_by_test_id("stAlertContentError").count() == 0
        expect(page.get_by_text("1GB per file").last).to_be_visible()  # set in config.toml
        driver.go_to_page(page, "Boosting")
        expect(page.get_by_text("Held-out UAR")).to_be_visible()
