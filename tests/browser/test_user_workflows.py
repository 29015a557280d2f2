"""End-to-end workflows of a researcher, a clinician and a teacher."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.audio.encoding import encode_audio
from tests.browser.driver import (
    RUN,
    click_mark,
    click_role,
    download_file,
    go_to_page,
    locate_explorer_figure,
    locate_figure,
    open_page,
    open_url,
    run_server,
    select_option,
    upload_files,
    wait_until_idle,
)

pytestmark = pytest.mark.xdist_group("browser")


def concatenate_clips(corpus, speaker, emotion, clip_count=6):
    """Join `clip_count` clips of `speaker` and `emotion`, each followed by 1 s of silence."""
    clips = corpus.clips
    files = clips["file"][(clips["speaker"] == speaker) & (clips["emotion"] == emotion)]
    return np.concatenate(
        [
            np.pad(decode_audio(corpus.get_path(file)), (0, SAMPLE_RATE))
            for file in files[:clip_count]
        ]
    )


def test_upload_corpus_compare_three_epsilons_and_export(page, home, small_corpus, tmp_path):
    audio_directory = shutil.copytree(
        small_corpus, tmp_path / "audio", ignore=lambda *_: ["labels.csv"]
    )
    archive = shutil.make_archive(tmp_path / "study", "zip", audio_directory)
    labels = pd.read_csv(small_corpus / "labels.csv", dtype=str)
    labels.rename(columns={"emotion": "Mood"}).to_excel(tmp_path / "labels.xlsx", index=False)
    with run_server(home) as url:
        open_url(page, f"{url}/data")
        click_role(page, "Add a corpus", "tab")
        upload_files(page, archive, tmp_path / "labels.xlsx")
        click_role(page, "Read these files")
        expect(page.get_by_text("has no emotion or label column")).to_be_visible()
        select_option(page, "Column for emotion", "Mood")
        expect(page.get_by_text("48 clips of 4 speakers")).to_be_visible()
        click_role(page, "Add this corpus")
        go_to_page(page, "Boosting")

        for _ in range(3):
            page.get_by_role("slider", name="epsilon").press("ArrowLeft")
            previous_title = page.get_by_role("combobox", name="Run").input_value()
            wait_until_idle(page)
            click_role(page, RUN)
            expect(page.get_by_role("combobox", name="Run")).not_to_have_value(previous_title)
            expect(page.get_by_text("Held-out UAR")).to_be_visible(timeout=120_000)

        go_to_page(page, "Compare")
        locate_figure(page, "comparison").hover()
        svg = download_file(page, page.locator('[data-title^="Download plot"]').first)
        latex = download_file(page, page.get_by_role("button", name="LaTeX").first).decode()
    assert svg.startswith(b"<svg")
    assert len(set(re.findall(r"study: boosting \(\$\\varepsilon\$ (\S+)\)", latex))) == 3
    assert "unseen speakers" in latex


def test_select_segment_of_long_recording_and_download_report(browser, home, emodb, tmp_path):
    neutral = concatenate_clips(emodb, "14", "neutral")
    sad = concatenate_clips(emodb, "14", "sad")
    samples = np.r_[np.tile(neutral, 4), sad, np.tile(neutral, 4)]
    assert len(samples) > 170 * SAMPLE_RATE
    (tmp_path / "memo.m4a").write_bytes(
        encode_audio(samples, container="mp4", codec="aac", bit_rate=64_000)
    )
    page = open_page(browser, "tablet", "dark")
    with run_server(home) as url:
        open_url(page, f"{url}/explain?model=clinical")
        upload_files(page, tmp_path / "memo.m4a")
        expect(page.get_by_role("heading", name=re.compile("^Neutral"))).to_be_visible()
        wait_until_idle(page)
        click_mark(
            page,
            locate_figure(page, "segments").locator('.point path[style*="rgb(0, 114, 178)"]').first,
        )
        expect(page.get_by_text(re.compile(r"[Ss]ad \(.*\) rather than"))).to_be_visible()
        expect(page.get_by_text("mainly because of")).to_be_visible()
        segment_title = page.get_by_role("combobox", name="Segment").input_value()
        click_role(page, "What if", "tab")
        click_role(page, "Find the smallest change")
        expect(page.get_by_text(re.compile("it becomes|No change that was tried"))).to_be_visible()
        report = download_file(page, page.get_by_role("button", name="Printable report"))
    (tmp_path / "report.html").write_bytes(report)
    page.goto((tmp_path / "report.html").as_uri())
    start = float(re.search(r"From (\S+) to", page.inner_text("body"))[1])
    minutes, seconds = map(int, re.search(r"(\d+):(\d\d)", segment_title).groups())
    assert start == pytest.approx(60 * minutes + seconds + 0.5, abs=0.55)
    expect(page.get_by_text("It is no diagnosis")).to_be_visible()
    expect(page.locator(".js-plotly-plot .cartesianlayer")).to_have_count(7)
    assert page.pdf().startswith(b"%PDF")


def test_classroom_makes_no_external_requests_and_url_restores_view(browser, home):
    page = open_page(browser, "projector")
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    with run_server(home, "--classroom") as url:
        open_url(page, f"{url}/learn")
        for _ in range(8):
            click_role(page, re.compile("^Next"))
            expect(page.locator(".js-plotly-plot, table").first).to_be_visible()
        expect(page.get_by_text("It happens in real papers")).to_be_visible()
        go_to_page(page, "Explain a clip")
        expect(page.get_by_text("never saw it")).to_be_visible()
        assert page.locator("input[type=file]").count() == 0

        go_to_page(page, "Boosting")
        click_role(page, "Play")
        click_role(page, "Pause")
        position = page.locator(".explorer .position").inner_text()
        click_role(page, "SHAP", "tab")
        second_page = open_url(open_page(browser, "tablet"), page.url)
        expect(second_page.locator(".explorer .position")).to_have_text(position)
        expect(locate_explorer_figure(second_page, "beeswarm")).to_be_visible()
    local_prefixes = (url, "data:", "blob:")
    assert [other for other in requested_urls if not other.startswith(local_prefixes)] == []
