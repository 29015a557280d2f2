"""Network exposure, upload handling, and isolation between the visitors of one server."""

import os
import re
import sys
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from ser_core.audio import SAMPLE_RATE
from tests.browser.driver import (
    RUN,
    click_role,
    go_to_page,
    open_page,
    open_url,
    run_server,
    upload_files,
)
from tests.conftest import ROOT
from tests.synthetic_data import encode_sound_file

pytestmark = pytest.mark.xdist_group("browser")

SESSION_COUNT = int(os.environ.get("SER_TEST_SESSIONS", "6"))  # 20 take four minutes on two cores
MEBIBYTE = 2**20
# `ser app` in a process where spooling to disk raises, which also leaves a traceback in the log.
NO_SPOOLING_SCRIPT = """
import sys
import tempfile

from ser_core.cli import main


def fail_rollover(self):
    raise AssertionError("An upload was spooled to disk")


tempfile.SpooledTemporaryFile.rollover = fail_rollover
sys.exit(main(["app", *sys.argv[1:]]))
"""


def get_response_status(url, method, headers, body=None):
    """Send a request for `url` to the local test server. An iterator `body` is sent chunked."""
    parts = urlsplit(url)
    with closing(HTTPConnection("127.0.0.1", parts.port)) as connection:
        connection.request(method, parts.path or "/", body, headers)
        return connection.getresponse().status


def make_wav_upload(name, content):
    return {"name": name, "mimeType": "audio/wav", "buffer": content}


def list_paths_outside_jobs(home):
    return {path for path in home.rglob("*") if "jobs" not in path.parts}


def test_server_listens_on_loopback_and_validates_host_header(home):
    with run_server(home) as url:
        listening_addresses = [
            connection.laddr.ip
            for child in psutil.Process().children()
            for connection in child.net_connections()
            if connection.status == "LISTEN" and connection.laddr.port == urlsplit(url).port
        ]
        assert listening_addresses == ["127.0.0.1"]
        assert get_response_status(url, "GET", {"Host": "localhost"}) == HTTPStatus.OK
        assert get_response_status(url, "GET", {"Host": "other.example"}) == HTTPStatus.BAD_REQUEST


def test_upload_is_validated_and_never_spooled_to_disk(page, home, monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_MAX_UPLOAD_SIZE", "2")
    content = encode_sound_file(np.zeros(50 * SAMPLE_RATE, np.float32))
    assert MEBIBYTE < len(content) < 2 * MEBIBYTE  # Starlette's spooling threshold is 1 MiB
    with run_server(home, command=[sys.executable, "-c", NO_SPOOLING_SCRIPT]) as url:
        open_url(page, f"{url}/explain")
        with page.expect_response(lambda response: response.request.method == "PUT") as upload:
            upload_files(page, make_wav_upload("silence.wav", content))
        assert upload.value.status == HTTPStatus.NO_CONTENT
        expect(page.get_by_text("The recording is silent")).to_be_visible()

        browser_headers = upload.value.request.all_headers()
        headers = {
            "cookie": browser_headers["cookie"],
            "x-xsrftoken": browser_headers["x-xsrftoken"],
            "content-type": "multipart/form-data; boundary=b",
        }

        def put_chunks(chunks, omitted_header=""):
            sent_headers = {name: headers[name] for name in headers if name != omitted_header}
            return get_response_status(upload.value.url, "PUT", sent_headers, iter(chunks))

        part_header = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
        terminator = b"\r\n--b--\r\n"
        valid_body = [part_header, b"content", terminator]
        assert put_chunks(valid_body) == HTTPStatus.NO_CONTENT
        assert put_chunks(valid_body, "x-xsrftoken") == HTTPStatus.FORBIDDEN
        assert put_chunks(valid_body, "content-type") == HTTPStatus.BAD_REQUEST
        assert put_chunks([b"not multipart"]) == HTTPStatus.BAD_REQUEST
        oversized_file = [part_header, bytes(2 * MEBIBYTE + 1), terminator]
        assert put_chunks(oversized_file) == HTTPStatus.CONTENT_TOO_LARGE
        oversized_body = [part_header, b"content", terminator, bytes(3 * MEBIBYTE)]
        assert put_chunks(oversized_body) == HTTPStatus.CONTENT_TOO_LARGE


def test_concurrent_sessions_are_isolated_during_a_job(browser, home, clip_path):
    # Pairs of an upload and the text that its session must show.
    cases = [
        (make_wav_upload(name, b"text"), f"{name}: not audio")
        for name in ("<b>*0*.wav", "<b>*1*.wav")
    ]
    for index in range(len(cases), SESSION_COUNT):
        stem, emotion = [("12a01Nb", "neutral"), ("03a02Wb", "angry")][index % 2]
        upload = make_wav_upload("clip.wav", clip_path(stem).read_bytes())
        cases.append((upload, re.compile(rf"{emotion} \(.*\) rather than", re.IGNORECASE)))

    with run_server(home, "--allowed-host", "lab.example") as url:
        owner = open_url(open_page(browser), f"{url}/library")
        owner.get_by_text("Import a run").click()
        upload_files(owner, ROOT / "tests" / "formats" / "1" / "run.ser")
        expect(owner.get_by_role("heading", name="made up")).to_be_visible()
        go_to_page(owner, "Boosting")
        click_role(owner, "The paper's", "radio")
        owner.get_by_text("More settings").click()
        for label in ("All 14 of the paper's classifiers", "Racing"):
            owner.get_by_test_id("stSidebar").get_by_text(label, exact=True).click()
            owner.wait_for_timeout(500)
        click_role(owner, RUN)
        expect(owner.get_by_role("button", name="Cancel")).to_be_visible()
        owner.goto("about:blank")
        expected_paths = list_paths_outside_jobs(home) | {home / "job.lock"}

        pages = [open_page(browser) for _ in cases]
        for page in pages:
            # Block Plotly's script: rendering every page's charts takes minutes on two cores.
            page.route("**/PlotlyChart*.js", lambda route: None)
            page.goto(f"{url}/explain?model=clinical", wait_until="commit")
        for page, (upload, _) in zip(pages, cases, strict=True):
            page.locator(".st-key-recordings input").set_input_files(upload)
        for page, (_, expected_text) in zip(pages, cases, strict=True):
            expect(page.get_by_text(expected_text)).to_be_visible()
            assert page.get_by_test_id("stException").count() == 0

        visitor = go_to_page(pages[0], "Library")
        expect(visitor.get_by_role("heading", name=re.compile("^EMO-DB"))).to_be_visible()
        click_role(visitor, "Jobs", "tab")
        expect(visitor.get_by_text("No job is running")).to_be_visible()
        assert list_paths_outside_jobs(home) <= expected_paths
        open_url(owner, f"{url}/library?view=Jobs")
        click_role(owner, "Cancel")
