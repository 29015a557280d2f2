"""Stepping, the preview, playback and exports on the Boosting page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import (
    click_mark,
    click_role,
    download_file,
    locate_explorer_figure,
    open_stage,
    open_url,
    run_server,
)

pytestmark = pytest.mark.xdist_group("browser")


def test_step_preview_play_and_export_without_external_requests(page, home, corpora):
    requested_urls = []
    script_errors = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("pageerror", lambda error: script_errors.append(error))
    position = page.locator(".explorer .position")
    biplot = locate_explorer_figure(page, "biplot")
    with run_server(home, corpora=corpora) as url:
        open_url(page, f"{url}/?run=emodb-boosting&iteration=1&combination=2")
        expect(page.get_by_role("spinbutton", name="Combination", exact=True)).to_have_value("2")
        first_labels = biplot.text_content()
        for _ in range(4):
            page.keyboard.press("ArrowRight")
        expect(position).to_contain_text("Iteration 5 of")
        expect(biplot).not_to_have_text(first_labels)
        page.go_back()
        expect(position).to_contain_text("Iteration 4 of")
        expect(page).to_have_url(re.compile("iteration=4"))

        click_mark(page, biplot.locator(".scatterlayer .point").first)
        expect(page.locator("audio")).to_be_in_viewport()
        page.wait_for_function("document.querySelector('audio').currentTime > 0")
        expect(page.get_by_role("button", name="Explain this clip")).to_be_in_viewport()

        open_stage(page, "descriptors kept")
        page.get_by_role("row").nth(1).click()
        expect(locate_explorer_figure(page, "ranks")).to_contain_text(
            re.compile("Still there|Left after")
        )
        csv = download_file(page, page.get_by_role("button", name="CSV")).decode("utf-8-sig")
        pool_size = page.get_by_role("tab").first.locator("b").inner_text().replace(",", "")
        assert len(csv.splitlines()) == 1 + int(pool_size)

        open_stage(page, "components")
        page.get_by_text("More settings").click()
        click_role(page, "PNG", "radio")
        page.wait_for_function(
            "plot => plot._context.toImageButtonOptions.format === 'png'",
            arg=biplot.element_handle(),
        )
        biplot.hover()
        image = download_file(page, biplot.locator('[data-title^="Download plot"]'))
        assert image.startswith(b"\x89PNG")

        reached_tab = page.get_by_role("tab", name="reach α")
        page.get_by_role("slider", name="epsilon").press("Home")
        expect(position).to_contain_text("Preview of iteration 1")
        drawn_count = page.get_by_role("tab", name="drawn").locator("b").inner_text()
        expect(reached_tab).to_have_text(f"{drawn_count} reach α")
        page.get_by_role("slider", name="epsilon").press("End")
        expect(reached_tab).to_have_text("1 reach α")
        expect(locate_explorer_figure(page, "overview")).to_contain_text("ε =")
        click_role(page, "Back to this run")
        expect(position).to_contain_text("Iteration 4 of")
    assert script_errors == []
    local_prefixes = (url, "data:", "blob:")
    assert [other for other in requested_urls if not other.startswith(local_prefixes)] == []
