"""Browser history and sidebar controls, which AppTest cannot exercise."""

from playwright.sync_api import expect

from tests.browser import driver


def test_history_and_sidebar_controls_update_the_page(page, home, small_corpus):
    with driver.run_server(home, corpora=small_corpus.parent) as url:
        driver.open_url(page, f"{url}/fusion")
        corpus = page.get_by_role("combobox", name="Corpus")
        clip = page.get_by_role("combobox", name="Clip")
        entry_count = page.evaluate("history.length")

        driver.click_role(page, "Augmentation", "tab")
        initial_corpus, initial_clip = corpus.input_value(), clip.input_value()
        driver.select_option(page, "Corpus", small_corpus.name)
        expect(clip).not_to_have_value(initial_clip)
        assert page.evaluate("history.length") == entry_count + 2

        page.go_back()
        expect(corpus).to_have_value(initial_corpus)
        expect(clip).to_have_value(initial_clip)
        page.go_back()
        expect(page.get_by_role("tab", name="Results", selected=True)).to_be_visible()
        page.go_forward()
        expect(clip).to_have_value(initial_clip)
        page.go_forward()
        expect(corpus).to_have_value(small_corpus.name)

        page.get_by_text("More settings").click()
        driver.click_role(page, "PNG", "radio")
        page.wait_for_function(
            "() => [...document.querySelectorAll('.js-plotly-plot')]"
            ".map(plot => plot._context?.toImageButtonOptions.format).join() === 'png,png'"
        )
