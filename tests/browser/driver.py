"""Run the app's server and drive it with Playwright. The benchmarks use this module too."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
from playwright.sync_api import expect, sync_playwright

# In order of preference: the headless shell starts fastest.
_EXECUTABLE_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")
CHROMIUM = next(filter(None, map(shutil.which, _EXECUTABLE_NAMES)), None)
RUN = re.compile("^Run$")  # the accessible name of the Boosting page's submit button
_VIEWPORTS = {"laptop": (1366, 768), "projector": (1024, 768), "tablet": (820, 1180)}
_TIMEOUT_MS = 90_000
_RERUN_DELAY_MS = 250
_HOVER_DELAY_MS = 150
_IDLE_SELECTOR = '[data-testid="stApp"][data-test-script-state="notRunning"]'

expect.set_options(timeout=_TIMEOUT_MS)


@contextmanager
def run_server(home, *options, corpora="", command=(sys.executable, "-m", "ser_core.cli", "app")):
    """Run `command` with `options` on a free port, and yield its URL.

    `home` is SER_HOME and receives the output in server.log; `corpora` is SER_CORPORA.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    home.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "SER_HOME": str(home),
        "SER_CORPORA": str(corpora),
        "STREAMLIT_SERVER_HEADLESS": "1",
    }
    log_path = home / "server.log"
    with log_path.open("ab") as log_file:
        process = psutil.Popen(
            [*command, "--port", str(port), *options],
            env=environment,
            cwd=home,
            stdout=log_file,
            stderr=subprocess.STDOUT,
        )
    try:
        while not _is_port_open(port):
            assert process.poll() is None, log_path.read_text()
            time.sleep(0.02)
        yield f"http://localhost:{port}"
    finally:
        _kill_process_tree(process)
        process.wait()


def _is_port_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _kill_process_tree(root_process):
    with suppress(psutil.NoSuchProcess):
        for process in [*root_process.children(recursive=True), root_process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def launch_chromium():
    """Yield a headless browser with a fake microphone and no background networking."""
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


def open_page(browser, size="laptop", theme="light"):
    """Return a page in a new context of `browser`, with the viewport `size` and color `theme`."""
    width, height = _VIEWPORTS[size]
    context = browser.new_context(viewport={"width": width, "height": height}, color_scheme=theme)
    context.set_default_timeout(_TIMEOUT_MS)
    return context.new_page()


def wait_until_idle(page):
    """Wait until the script of `page` has run and rendered; fail if it shows an exception."""
    page.wait_for_timeout(_RERUN_DELAY_MS)
    page.wait_for_selector("h1")
    page.wait_for_selector(_IDLE_SELECTOR)
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    assert page.get_by_test_id("stException").count() == 0
    return page


def open_url(page, url):
    """Navigate `page` to `url`, and wait until it is idle."""
    page.goto(url)
    return wait_until_idle(page)


def click_role(page, name, role="button"):
    """Click the first element with the ARIA `role` and accessible `name`, and wait until idle."""
    page.get_by_role(role, name=name).first.click()
    return wait_until_idle(page)


def go_to_page(page, title):
    """Open the page `title` through the menus of the top navigation, and wait until idle."""
    menu = page.get_by_test_id("stTopNavPopover")
    menu_item = menu.get_by_role("menuitem", name=title)
    for section in page.get_by_role("navigation", name="App pages").get_by_role("button").all():
        section.click()
        expect(menu).to_be_visible()
        if menu_item.count():
            menu_item.click()
            return wait_until_idle(page)
        page.keyboard.press("Escape")
        expect(menu).to_have_count(0)
    raise AssertionError(f"The top navigation has no page {title!r}")


def select_option(page, label, option):
    """Select `option` in the select box `label`, and wait until idle."""
    page.get_by_role("combobox", name=label).first.click()
    return click_role(page, option, "option")


def upload_files(page, *files):
    """Set `files` on the last file input of `page`, and wait until idle."""
    page.locator("input[type=file]").last.set_input_files(files)
    return wait_until_idle(page)


def download_file(page, button):
    """Click the locator `button`, and return the bytes of the download that it starts."""
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def locate_figure(page, name):
    """Return a locator for the first Plotly chart whose widget key starts with `name`."""
    return page.locator(f'[class*="st-key-{name}"] .js-plotly-plot').first


def locate_explorer_figure(page, name):
    """Return a locator for the figure `name` of the Boosting page."""
    return page.locator(f'[data-figure="{name}"] .js-plotly-plot')


def open_stage(page, name):
    """Open the stage of the Boosting page whose tab contains `name`, and wait until it is drawn."""
    click_role(page, name, "tab")
    page.wait_for_selector(".stage[aria-busy=false]")


def click_mark(page, mark):
    """Click the center of the locator `mark` by coordinates, since Plotly's overlay covers it."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_timeout(_HOVER_DELAY_MS)
    page.mouse.down()
    page.mouse.up()
    return wait_until_idle(page)
