"""The examples, links and generated pages of the documentation."""

import re
import runpy
import shlex
import shutil
from unittest.mock import create_autospec

import pytest

from benchmarks.__main__ import PAGE_PATH, PARTS
from ser_core import cli
from ser_core.ui import launch
from tests import synthetic_data
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_examples(page):
    """Return the language and code of each sh or python code block in `page`."""
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", list(filter(find_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(
    page, small_corpus, clip_path, home, installed_encoder, tmp_path, monkeypatch
):
    home.mkdir()
    (home / "encoder").symlink_to(installed_encoder.parent)
    monkeypatch.chdir(tmp_path)
    # `ser app` is parsed but not started; the browser tests start it.
    monkeypatch.setattr(launch, "launch_app", create_autospec(launch.launch_app))
    shutil.copytree(small_corpus, "corpus")
    synthetic_data.write_corpus(tmp_path / "other-corpus", speakers=["20"], takes=2, seed=99)
    shutil.copy(clip_path("12b01Ta"), "clip.wav")
    shutil.copy(clip_path("12a01Nb"), "neutral.wav")
    for language, code in find_examples(page):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line)
            assert program == "ser"
            assert cli.main(arguments) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_benchmark_parts_match_page_markers():
    markers = re.findall(r"^<!-- (\w+) -->$", PAGE_PATH.read_text("utf-8"), re.MULTILINE)
    assert set(markers) - {"end"} == set(PARTS)


def test_glossary_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "glossary.py"))
    assert script["PAGE"].read_text("utf-8") == script["render_glossary"]()
