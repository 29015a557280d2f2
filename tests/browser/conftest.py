"""Fixtures of the browser tests."""

import pytest

from tests.browser import driver
from tests.conftest import require_resource


@pytest.fixture(scope="module")
def browser():
    require_resource(driver.CHROMIUM, "Chromium")
    with driver.launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    new_page = driver.open_page(browser)
    yield new_page
    new_page.context.close()


@pytest.fixture(autouse=True)
def disable_encoder_download(home, monkeypatch):
    """Make the server's encoder job fail without a network request."""
    monkeypatch.setenv("SER_ENCODER", str(home / "missing"))


@pytest.fixture(autouse=True)
def check_server_log(home):
    """Fail the test if the server logged a traceback."""
    yield
    assert "Traceback" not in (home / "server.log").read_text("utf-8")
