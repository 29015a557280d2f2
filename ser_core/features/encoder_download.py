"""Download selected tensors of a safetensors file with resumable HTTP range requests.

A safetensors file is an 8-byte header length, a JSON header and the tensor data. The header gives
each tensor's byte range relative to the start of the data.
"""

import io
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path

import httpx2
import msgspec
from huggingface_hub import constants, get_session
from huggingface_hub.utils import build_hf_headers

from ser_core.errors import SerError

_LENGTH_FIELD_SIZE = 8
_MAX_HEADER_SIZE = 1_000_000
_CONNECT_TIMEOUT_SECONDS = 4.0
_RETRY_DELAYS_SECONDS = (0.5, 1.0, 2.0)
_TRANSIENT_STATUS_CODES = frozenset({408, 429, 500, 502, 503, 504})
_PROGRESS_INTERVAL_BYTES = 1_000_000


class DownloadError(SerError):
    """The server is unreachable, or its response is not the requested data."""


class _TransientDownloadError(DownloadError):
    """A failure after which the request is retried."""


class _TensorEntry(msgspec.Struct):
    """A tensor's entry in a safetensors header. `data_offsets` is a half-open byte range."""

    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def download_tensors(
    url: str,
    tensor_names: Collection[str],
    output_path: Path,
    *,
    max_byte_count: int,
    progress: Callable[[int, int], None],
) -> None:
    """Write a safetensors file that contains only `tensor_names`. The data is not verified.

    Parameters
    ----------
    url
        The URL of the complete safetensors file.
    tensor_names
        The tensors to download.
    output_path
        The file to write. An incomplete file from an earlier call is resumed.
    max_byte_count
        The upper limit on the total size of the tensors.
    progress
        Receives the downloaded byte count, including resumed bytes, and the total byte count.

    Raises
    ------
    DownloadError
        If the download fails. `output_path` keeps the bytes received.
    OSError
        If `output_path` cannot be written.
    """
    _check_connectivity(url)
    data_offset, entries = _fetch_header(url, tensor_names)
    byte_ranges = _merge_adjacent_ranges(entry.data_offsets for entry in entries.values())
    total_byte_count = sum(map(len, byte_ranges))
    if total_byte_count > max_byte_count:
        raise DownloadError(
            f"the tensors have {total_byte_count} bytes, expected at most {max_byte_count}"
        )
    header = _encode_header(entries)
    with output_path.open("a+b") as file:
        file.seek(0)
        has_same_header = file.read(len(header)) == header
        byte_count = file.seek(0, io.SEEK_END) - len(header)
        if not has_same_header or byte_count > total_byte_count:
            file.truncate(0)
            file.write(header)
            byte_count = 0
        progress(byte_count, total_byte_count)
        reported_byte_count = byte_count
        for byte_range in _skip_bytes(byte_ranges, byte_count):
            start = data_offset + byte_range.start
            for chunk in _stream_with_retries(url, start, start + len(byte_range)):
                file.write(chunk)
                file.flush()
                byte_count += len(chunk)
                if byte_count >= min(
                    reported_byte_count + _PROGRESS_INTERVAL_BYTES, total_byte_count
                ):
                    progress(byte_count, total_byte_count)
                    reported_byte_count = byte_count


def _check_connectivity(url: str) -> None:
    """Raise `DownloadError` unless the server of `url` responds, with any status, in time.

    The client's timeout excludes DNS resolution and applies to each IP address separately, so a
    daemon thread enforces the overall deadline. The request is for the root path, because a caching
    mirror may delay its response for a file that it has not cached.
    """
    if constants.is_offline_mode():
        raise DownloadError("HF_HUB_OFFLINE is set")
    response: Future[httpx2.Response] = Future()

    def send_request() -> None:
        try:
            root_url = httpx2.URL(url).join("/")
            response.set_result(
                get_session().head(
                    root_url, follow_redirects=False, timeout=_CONNECT_TIMEOUT_SECONDS
                )
            )
        except Exception as error:  # includes invalid HF_ENDPOINT, proxy and TLS settings
            response.set_exception(error)

    threading.Thread(target=send_request, daemon=True).start()
    try:
        response.result(_CONNECT_TIMEOUT_SECONDS)
    except TimeoutError, httpx2.TimeoutException:
        raise DownloadError(f"no response within {_CONNECT_TIMEOUT_SECONDS:g} s") from None
    except Exception as error:
        raise DownloadError(f"no connection ({_format_error(error)})") from error


def _fetch_header(url: str, tensor_names: Collection[str]) -> tuple[int, dict[str, _TensorEntry]]:
    """Return the file offset of the data, and the entries of `tensor_names` in file order."""
    length_field = b"".join(_stream_with_retries(url, 0, _LENGTH_FIELD_SIZE))
    header_size = int.from_bytes(length_field, "little")
    if header_size > _MAX_HEADER_SIZE:
        raise DownloadError(f"invalid safetensors header (length {header_size})")
    data_offset = _LENGTH_FIELD_SIZE + header_size
    header = b"".join(_stream_with_retries(url, _LENGTH_FIELD_SIZE, data_offset))
    try:
        fields = msgspec.json.decode(header, type=dict)
        entries = {name: msgspec.convert(fields[name], _TensorEntry) for name in tensor_names}
    except KeyError as error:
        raise DownloadError(f"the safetensors header has no tensor {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DownloadError(f"invalid safetensors header ({error})") from None
    return data_offset, dict(sorted(entries.items(), key=lambda item: item[1].data_offsets))


def _encode_header(entries: dict[str, _TensorEntry]) -> bytes:
    """Return the length field and header of a file that stores `entries` contiguously."""
    contiguous_entries = {}
    offset = 0
    for name, entry in entries.items():
        size = len(range(*entry.data_offsets))
        contiguous_entries[name] = _TensorEntry(entry.dtype, entry.shape, (offset, offset + size))
        offset += size
    header = msgspec.json.encode(contiguous_entries)
    header += b" " * (-len(header) % _LENGTH_FIELD_SIZE)  # aligns the data
    return len(header).to_bytes(_LENGTH_FIELD_SIZE, "little") + header


def _merge_adjacent_ranges(sorted_offsets: Iterable[tuple[int, int]]) -> list[range]:
    """Convert (start, stop) pairs to ranges, merging each with an adjacent predecessor."""
    byte_ranges: list[range] = []
    for start, stop in sorted_offsets:
        if not 0 <= start <= stop < 2**63:
            raise DownloadError(f"invalid safetensors header (data_offsets {start}, {stop})")
        if byte_ranges and byte_ranges[-1].stop == start:
            byte_ranges[-1] = range(byte_ranges[-1].start, stop)
        else:
            byte_ranges.append(range(start, stop))
    return byte_ranges


def _skip_bytes(byte_ranges: list[range], byte_count: int) -> Iterator[range]:
    """Yield `byte_ranges` without their first `byte_count` bytes."""
    for byte_range in byte_ranges:
        if byte_count < len(byte_range):
            yield byte_range[byte_count:]
        byte_count = max(0, byte_count - len(byte_range))


def _stream_with_retries(url: str, start: int, stop: int) -> Iterator[bytes]:
    """Yield the bytes [`start`, `stop`) of `url`. Receiving data resets the retry count."""
    retry_count = 0
    while start < stop:
        try:
            for chunk in _stream_range(url, start, stop):
                start += len(chunk)
                retry_count = 0
                yield chunk
        except _TransientDownloadError as error:
            if retry_count == len(_RETRY_DELAYS_SECONDS):
                raise DownloadError(f"{error} after {retry_count + 1} attempts") from error
            time.sleep(_RETRY_DELAYS_SECONDS[retry_count])
            retry_count += 1


def _stream_range(url: str, start: int, stop: int) -> Iterator[bytes]:
    """Yield the bytes [`start`, `stop`) of `url` from a single request."""
    range_text = f"{start}-{stop - 1}"
    headers = build_hf_headers() | {"Range": f"bytes={range_text}", "Accept-Encoding": "identity"}
    timeout = httpx2.Timeout(constants.HF_HUB_DOWNLOAD_TIMEOUT, connect=_CONNECT_TIMEOUT_SECONDS)
    remaining_byte_count = stop - start
    try:
        with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
            _validate_response(response, range_text)
            for chunk in response.iter_bytes():
                remaining_byte_count -= len(chunk)
                if remaining_byte_count < 0:
                    raise DownloadError(f"the response exceeds bytes {range_text} (HTTP 206)")
                yield chunk
    except httpx2.TransportError as error:
        raise _TransientDownloadError(f"connection failure ({_format_error(error)})") from error
    except httpx2.HTTPError as error:
        raise DownloadError(_format_error(error)) from error
    if remaining_byte_count:
        raise _TransientDownloadError("truncated response (HTTP 206)")


def _validate_response(response: httpx2.Response, range_text: str) -> None:
    """Raise `DownloadError`, without reading the body, unless `response` covers `range_text`."""
    status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
    if response.status_code in _TRANSIENT_STATUS_CODES:
        raise _TransientDownloadError(status)
    if response.status_code == httpx2.codes.OK:
        raise DownloadError(f"the server ignores range requests ({status})")
    if response.status_code != httpx2.codes.PARTIAL_CONTENT:
        raise DownloadError(status)
    content_range = response.headers.get("Content-Range", "")
    if not content_range.startswith(f"bytes {range_text}/"):
        raise DownloadError(
            f"Content-Range is {content_range!r}, expected bytes {range_text} ({status})"
        )


def _format_error(error: Exception) -> str:
    """Return the type and message of `error` on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
