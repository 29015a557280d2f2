"""The main workflow on all of EMO-DB, from a boosting run to an explained clip."""

import re

import pytest
from filelock import FileLock
from playwright.sync_api import expect

from tests.browser.driver import (
    RUN,
    click_mark,
    click_role,
    locate_explorer_figure,
    locate_figure,
    open_stage,
    open_url,
    run_server,
    upload_files,
)

pytestmark = pytest.mark.xdist_group("browser")


def test_configure_run_step_through_iterations_and_explain_clip(page, home, corpora):
    with run_server(home, corpora=corpora) as url:
        open_url(page, url)
        expect(page.get_by_text("on 535 clips")).to_be_visible()
        preview_caption = page.locator(".explorer .change")
        for slider in ("epsilon", "Combination size"):
            previous_text = preview_caption.inner_text()
            page.get_by_role("slider", name=slider).press("ArrowRight")
            expect(preview_caption).not_to_have_text(previous_text)

        click_role(page, RUN)
        expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile("size 11"))
        page.reload()
        expect(page.get_by_text("Held-out UAR")).to_be_visible(timeout=120_000)
        expect(page.get_by_role("combobox", name="Run")).to_have_value(
            re.compile("EMO-DB.*ε .*size 11")
        )

        for tab, name, title in [
            ("components", "biplot", "The clip you picked"),
            ("SHAP", "beeswarm", "The clip you picked"),
            ("confusion matrix", "confusion", "angry, labelled angry"),
        ]:
            open_stage(page, tab)
            figure = locate_explorer_figure(page, name)
            click_mark(page, figure.locator(".scatterlayer .point").first)
            expect(page.get_by_text(title)).to_be_visible()
            expect(page.locator("audio")).to_be_visible()
        click_role(page, "Explain this clip")
        expect(page.get_by_text("never saw it or its speaker")).to_be_visible()

        click_role(page, "Upload", "radio")
        upload_files(page, next((corpora / "tess").rglob("*_sad.flac")))
        expect(page.get_by_text(re.compile("rather than .* mainly because"))).to_be_visible()
        expect(locate_figure(page, "waterfall")).to_contain_text("model's output")


def test_cancel_and_resume_run_without_audio(page, home):
    with run_server(home) as url:
        open_url(page, url)
        click_role(page, "The paper's", "radio")
        click_role(page, RUN)
        click_role(page, "Cancel")
        expect(page.get_by_text("It was cancelled")).to_be_visible()
        click_role(page, "Resume")
        expect(page.get_by_text("2 of 10 held out")).to_be_visible(timeout=120_000)


def test_encoder_retry_second_opinion_and_microphone(page, home, installed_encoder, clip_path):
    with run_server(home) as url:
        open_url(page, f"{url}/explain")
        upload_files(page, clip_path("03a02Wb"))
        expect(page.get_by_text("The clinical model answers for now")).to_be_visible()
        expect(page.get_by_role("button", name="Try again")).to_be_visible()
        expect(page.get_by_text(re.compile("^Model.*clinical")).filter(visible=True)).to_have_count(
            1
        )

        # Hold the job in the queue, so that the page has to detect its completion.
        with FileLock(home / "job.lock"):
            click_role(page, "Try again")
            expect(page.get_by_role("button", name="Cancel")).to_be_visible()
            (home / "encoder" / installed_encoder.name).symlink_to(installed_encoder)
        expect(page.get_by_text(re.compile("^Model.*neural")).filter(visible=True)).to_have_count(1)
        expect(page.get_by_text("The clinical model agrees").filter(visible=True)).to_have_count(1)
        expect(
            page.get_by_text("Reasons of the clinical model").filter(visible=True)
        ).to_have_count(1)
        click_role(page, "Record", "radio")
        click_role(page, "Record")
        page.wait_for_timeout(1500)
        click_role(page, "Stop recording")
        # Chromium's fake microphone produces a tone, which is not speech.
        expect(page.get_by_role("heading", name="No label")).to_be_visible()
