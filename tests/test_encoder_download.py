"""Installation of the encoder from a local HTTP server that serves a synthetic checkpoint."""

import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import close_session, constants
from safetensors.numpy import save

from ser_core.features import encoder, encoder_download
from ser_core.features.encoder import EncoderUnavailableError, install_encoder

TENSORS = {
    name: np.random.default_rng(seed).normal(size=(4, 64)).astype(np.float32)
    for seed, name in enumerate(encoder._list_tensor_names())
}
UNUSED_TENSORS = {
    name: np.ones(50_000, np.float32)
    for name in (
        "model.decoder.embed_tokens.weight",
        "model.encoder.layers.10.fc1.weight",  # stored between layers 1 and 2
        "model.encoder.layers.6.fc1.weight",
    )
}
CHECKPOINT = save(TENSORS | UNUSED_TENSORS, metadata={"format": "pt"})
CORRUPT_CHECKPOINT = save(TENSORS | {"model.encoder.layers.5.fc2.bias": np.ones((4, 64), "f4")})
HEADER_BYTE_COUNT = 8 + int.from_bytes(CHECKPOINT[:8], "little")
TENSOR_BYTE_COUNT = sum(tensor.nbytes for tensor in TENSORS.values())
URL_PATH = "/{repo_id}/resolve/{revision}/{filename}"


class HubServer(ThreadingHTTPServer):
    """Redirects to a checkpoint, as the Hub does, and injects the configured faults."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.content = CHECKPOINT
        self.error_statuses: list[int] = []  # one per request, before any successful response
        self.max_response_bytes = sys.maxsize
        self.max_total_bytes = sys.maxsize
        self.ignores_range = False
        self.range_shift = 0
        self.sent_byte_count = 0
        self.requested_paths: list[str] = []


class HubHandler(BaseHTTPRequestHandler):
    server: HubServer

    def log_message(self, *args: object) -> None:
        pass

    def send_headers(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_HEAD(self) -> None:
        self.send_headers(404, {})

    def do_GET(self) -> None:
        server = self.server
        if not self.path.endswith("/blob"):
            server.requested_paths.append(self.path)
            self.send_headers(302, {"Location": "/blob"})
        elif server.error_statuses:
            self.send_headers(server.error_statuses.pop(0), {})
        elif server.ignores_range:
            # The body is omitted, so a client that reads it reports a connection failure.
            self.send_headers(200, {"Content-Length": "970000000"})
        else:
            offsets = self.headers["Range"].removeprefix("bytes=").split("-")
            first, last = (int(offset) + server.range_shift for offset in offsets)
            body = server.content[first : last + 1]
            content_range = f"bytes {first}-{last}/{len(server.content)}"
            headers = {"Content-Range": content_range, "Content-Length": str(len(body))}
            self.send_headers(206, headers)
            remaining_byte_count = server.max_total_bytes - server.sent_byte_count
            body = body[: min(server.max_response_bytes, remaining_byte_count)]
            server.sent_byte_count += len(body)
            with suppress(ConnectionError):
                self.wfile.write(body)


def set_endpoint(monkeypatch: pytest.MonkeyPatch, url: str) -> None:
    """Apply `HF_ENDPOINT`, which huggingface_hub reads at import time."""
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + URL_PATH)


@pytest.fixture(autouse=True)
def hub(home, tmp_path, monkeypatch):
    """The server, with the client isolated from the user's cache, token and proxies."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("HF_", "SER_ENCODER")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "huggingface/hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(encoder, "_TENSORS_SHA256", encoder._compute_checksum(TENSORS))
    monkeypatch.setattr(encoder_download, "_RETRY_DELAYS_SECONDS", (0, 0, 0))
    close_session()
    with HubServer() as server:
        set_endpoint(monkeypatch, server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    close_session()


def get_partial_path() -> Path:
    return encoder.get_graph_path().with_suffix(".partial")


def assert_installed() -> None:
    assert encoder.is_encoder_installed()
    assert encoder.get_graph_path().read_bytes() == encoder._serialize_graph(TENSORS)
    assert not get_partial_path().exists()


def assert_install_fails(message_pattern: str) -> None:
    with pytest.raises(EncoderUnavailableError, match=message_pattern) as error:
        install_encoder()
    assert "\n" not in str(error.value)
    assert not encoder.is_encoder_installed()


def write_cached_checkpoint(content: bytes) -> None:
    directory = Path(constants.HF_HUB_CACHE, "models--openai--whisper-small/snapshots")
    (directory / encoder._REVISION).mkdir(parents=True)
    (directory / encoder._REVISION / "model.safetensors").write_bytes(content)


def test_graph_reads_every_listed_tensor():
    unread_names = set(TENSORS)

    class RecordingDict(dict):
        def __getitem__(self, name):
            unread_names.discard(name)
            return super().__getitem__(name)

    encoder._serialize_graph(RecordingDict(TENSORS))
    assert not unread_names


def test_downloads_only_required_tensors_in_merged_ranges(hub):
    assert install_encoder() == encoder.get_graph_path()
    assert_installed()
    assert hub.sent_byte_count == HEADER_BYTE_COUNT + TENSOR_BYTE_COUNT
    expected_path = f"/openai/whisper-small/resolve/{encoder._REVISION}/model.safetensors"
    assert hub.requested_paths == [expected_path] * 4  # length field, header and two data ranges


def test_concurrent_calls_download_once(hub):
    with ThreadPoolExecutor() as executor:
        for future in [executor.submit(install_encoder) for _ in range(3)]:
            future.result()
    assert_installed()
    assert hub.sent_byte_count == HEADER_BYTE_COUNT + TENSOR_BYTE_COUNT


def test_repeated_disconnects_transfer_no_byte_twice(hub):
    hub.max_response_bytes = 5001
    install_encoder()
    assert_installed()
    assert hub.sent_byte_count == HEADER_BYTE_COUNT + TENSOR_BYTE_COUNT


@pytest.mark.parametrize("resumed_byte_count", [0, 1001, TENSOR_BYTE_COUNT - 1])
def test_next_call_resumes_and_reports_resumed_bytes(hub, resumed_byte_count):
    hub.max_total_bytes = HEADER_BYTE_COUNT + resumed_byte_count
    assert_install_fails("connection failure")
    hub.max_total_bytes = sys.maxsize
    updates = []
    install_encoder(lambda task, completed, total: updates.append((completed, total)))
    assert_installed()
    assert hub.sent_byte_count == 2 * HEADER_BYTE_COUNT + TENSOR_BYTE_COUNT
    assert updates[0] == (resumed_byte_count, TENSOR_BYTE_COUNT)
    assert updates[-1] == (TENSOR_BYTE_COUNT, TENSOR_BYTE_COUNT)


def test_resumes_after_process_exits_without_cleanup(hub):
    script = (
        "import os; from ser_core.features import encoder, encoder_download;"
        "encoder_download._PROGRESS_INTERVAL_BYTES = 1;"
        "encoder.install_encoder(lambda task, completed, total: completed and os._exit(9))"
    )
    hub.max_total_bytes = HEADER_BYTE_COUNT + 1
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 9
    hub.max_total_bytes = sys.maxsize
    install_encoder()
    assert_installed()
    assert hub.sent_byte_count == 2 * HEADER_BYTE_COUNT + TENSOR_BYTE_COUNT


def test_partial_file_with_other_header_is_overwritten():
    get_partial_path().parent.mkdir(parents=True)
    get_partial_path().write_bytes(b"invalid" * 5000)
    install_encoder()
    assert_installed()


def test_corrupt_download_is_deleted(hub):
    hub.content = CORRUPT_CHECKPOINT
    assert_install_fails("SHA-256")
    assert not get_partial_path().exists()


@pytest.mark.parametrize(
    "content",
    [b"<html>Sign in</html>", (4).to_bytes(8, "little") + b"text", save(UNUSED_TENSORS)],
    ids=["html", "invalid_json", "missing_tensor"],
)
def test_invalid_header_is_rejected(hub, content):
    hub.content = content
    assert_install_fails("safetensors header")


def test_oversized_tensors_are_not_downloaded(hub, monkeypatch):
    monkeypatch.setattr(encoder, "DOWNLOAD_MEGABYTES", 0)
    assert_install_fails("expected at most")
    assert hub.sent_byte_count == HEADER_BYTE_COUNT


@pytest.mark.parametrize(("status", "expected_request_count"), [(403, 1), (404, 1), (503, 4)])
def test_error_names_http_status(hub, status, expected_request_count):
    hub.error_statuses = [status] * 10
    assert_install_fails(f"HTTP {status}")
    assert len(hub.requested_paths) == expected_request_count


def test_transient_statuses_are_retried(hub):
    hub.error_statuses = [503, 429, 502]
    install_encoder()
    assert_installed()


def test_ignored_range_fails_without_reading_body(hub):
    hub.ignores_range = True
    assert_install_fails(r"ignores range requests \(HTTP 200")
    assert len(hub.requested_paths) == 1


def test_wrong_range_is_rejected(hub):
    hub.range_shift = 1
    assert_install_fails("Content-Range")


def test_offline_mode_sends_no_request(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_install_fails("HF_HUB_OFFLINE")
    assert not hub.requested_paths


@pytest.mark.parametrize("is_listening", [False, True])
def test_unreachable_server_fails_without_retries(monkeypatch, is_listening):
    monkeypatch.setattr(encoder_download, "_CONNECT_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(encoder_download, "_RETRY_DELAYS_SECONDS", (10,))
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if is_listening:
            server_socket.listen()
        set_endpoint(monkeypatch, f"http://127.0.0.1:{server_socket.getsockname()[1]}")
        start_time = time.monotonic()
        assert_install_fails("no connection|no response")
        assert time.monotonic() - start_time < 5


def test_requests_use_http_proxy(hub, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", hub.url)
    install_encoder()
    assert hub.requested_paths[0].startswith(hub.url)  # only a proxy receives an absolute URL


def test_cached_checkpoint_is_used_offline(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    write_cached_checkpoint(CHECKPOINT)
    install_encoder()
    assert_installed()


def test_corrupt_cached_checkpoint_falls_back_to_download():
    write_cached_checkpoint(CORRUPT_CHECKPOINT)
    install_encoder()
    assert_installed()


def test_ser_encoder_checkpoint_is_verified(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("SER_ENCODER", str(tmp_path))
    assert_install_fails("is missing")
    checkpoint_path = tmp_path / "model.safetensors"
    checkpoint_path.write_bytes(CORRUPT_CHECKPOINT)
    assert_install_fails("SHA-256 mismatch")
    assert checkpoint_path.exists()
    checkpoint_path.write_bytes(CHECKPOINT)
    install_encoder()
    assert_installed()
    assert not hub.requested_paths


def test_unwritable_home_is_reported(home):
    home.touch()
    assert_install_fails("could not be installed")
