"""Decode audio files, video files and PCM arrays to 16 kHz mono samples."""

import io
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from numbers import Real
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import soxr

from ser_core import limits
from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.errors import AudioError

AudioSource = str | Path | bytes | BinaryIO | np.ndarray

_DEMUXER_OPTIONS = {
    # Playlist formats are excluded because they make FFmpeg open other files and URLs.
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ogg,mov,matroska,amr,asf,nistsphere",
    "protocol_whitelist": "none",
    # Probing a WAV file for an embedded codec takes longer than decoding it.
    "max_probe_packets": "1",
}
_BLOCK_SIZE = 1 << 20  # values per block, over all channels
_MAX_CHANNEL_COUNT = 64
_MAX_AMPLITUDE = 1e12
_INVERTED_CHANNEL_CORRELATION = -0.3
_STREAMED_CHUNK_SIZE = 0x7FFF0000  # encoders that cannot seek write a placeholder of at least this
_SIZE_TOLERANCE_RATIO = 0.98
_SIZE_TOLERANCE_BYTES = 64
_DURATION_TOLERANCE_RATIO = 0.95
_DURATION_TOLERANCE_SECONDS = 0.2


def decode_audio(
    source: AudioSource,
    *,
    name: str = "",
    sample_rate: float | None = None,
    max_seconds: float = limits.MAX_RECORDING_SECONDS,
) -> Samples:
    """Decode, downmix and resample a recording.

    Parameters
    ----------
    source
        A path, the bytes of a file, a binary file object or a PCM array. The format of a file is
        detected from its content. A file object is read from offset 0 if it is seekable, and is
        not closed. An array has shape (n_samples,), (n_samples, n_channels) or
        (n_channels, n_samples), and holds floats or 8-, 16- or 32-bit integers.
    name
        The name of the recording in error messages. Defaults to the file name.
    sample_rate
        The sample rate of an array, in Hz. Required for an array and not allowed for a file.
    max_seconds
        The maximum duration, in seconds.

    Returns
    -------
    ndarray of shape (n_output_samples,)
        Mono float32 samples at `SAMPLE_RATE`.

    Raises
    ------
    AudioError
        If the source is empty, truncated, not audio, too short or too long, if a sample is not
        finite, or if `sample_rate` is missing or invalid.
    """
    name = name or _get_source_name(source)
    try:
        if isinstance(source, np.ndarray):
            return _decode_array(source, sample_rate, max_seconds)
        if sample_rate is not None:
            raise AudioError("sample_rate applies only to an array; omit it for a file")
        with _open_source(source) as file:
            _validate_file_size(file)
            return _decode_file(file, max_seconds)
    except AudioError as error:
        raise AudioError(f"{name}: {error}") from None
    except av.FFmpegError:
        raise AudioError(f"{name}: not audio in a known format, or damaged or cut off") from None
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}") from None


def _get_source_name(source: AudioSource) -> str:
    path = source if isinstance(source, str | Path) else getattr(source, "name", None)
    return Path(path).name if isinstance(path, str | Path) else "The recording"


def _open_source(source: str | Path | bytes | BinaryIO) -> AbstractContextManager[BinaryIO]:
    """Return `source` as a seekable binary file. Exiting does not close a caller's file object."""
    if isinstance(source, str | Path):
        return Path(source).open("rb")
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not hasattr(source, "read"):
        raise AudioError(
            f"expected a path, bytes, a binary file or a NumPy array, got {type(source).__name__}"
        )
    if getattr(source, "closed", False):
        raise AudioError("the file object is closed")
    if not isinstance(source.read(0), bytes):
        raise AudioError("the file object is in text mode; open it with mode 'rb'")
    if hasattr(source, "seekable") and source.seekable():
        return nullcontext(source)
    return io.BytesIO(source.read())


def _validate_file_size(file: BinaryIO) -> None:
    """Reject an empty `file`, and a truncated WAV or AIFF, which FFmpeg decodes without error."""
    file.seek(0, io.SEEK_END)
    size = file.tell()
    file.seek(0)
    header = file.read(8)
    file.seek(0)
    if size == 0:
        raise AudioError("the file is empty")
    if header[:4] not in (b"RIFF", b"FORM"):
        return
    chunk_size = int.from_bytes(header[4:], "little" if header[:4] == b"RIFF" else "big")
    min_size = _SIZE_TOLERANCE_RATIO * chunk_size - _SIZE_TOLERANCE_BYTES
    if chunk_size < _STREAMED_CHUNK_SIZE and size < min_size:
        raise AudioError(f"the file is cut off: it has {size} of {chunk_size + 8} bytes")


def _decode_file(file: BinaryIO, max_seconds: float) -> Samples:
    with av.open(file, "r", options=_DEMUXER_OPTIONS) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise AudioError("the file has no audio stream")
        stream = container.streams.audio[0]
        sample_rate = stream.codec_context.rate
        _validate_sample_rate(sample_rate)
        declared_seconds = _get_declared_seconds(container, stream)
        _validate_max_duration(declared_seconds, max_seconds)
        samples = _convert_blocks(_decode_blocks(container, stream), sample_rate, max_seconds)
    seconds = len(samples) / SAMPLE_RATE
    if seconds < _DURATION_TOLERANCE_RATIO * declared_seconds - _DURATION_TOLERANCE_SECONDS:
        raise AudioError(f"the file is cut off: it has {seconds:.1f} of {declared_seconds:.1f} s")
    _validate_min_duration(seconds)
    return samples


def _get_declared_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """Return the duration in the header of `stream`, or 0 if it is absent or only an estimate."""
    # FFmpeg estimates an MP3 or ADTS duration from the bit rate of the first frames, unless a Xing
    # or Info header states it. Such a header also sets an encoder delay, and thus `start_time`.
    if container.format.name in ("mp3", "aac") and not stream.start_time:
        return 0.0
    return float((stream.duration or 0) * (stream.time_base or 0))


def _decode_blocks(
    container: av.container.InputContainer, stream: av.AudioStream
) -> Iterator[Samples]:
    """Yield `stream` in blocks of shape (n_samples, n_channels) and about `_BLOCK_SIZE` values."""
    converter = av.AudioResampler(format="flt", rate=stream.codec_context.rate)
    buffer: list[Samples] = []
    value_count = 0
    for decoded_frame in container.decode(stream):
        for frame in converter.resample(decoded_frame):
            buffer.append(np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1))
            value_count += buffer[-1].size
        if value_count >= _BLOCK_SIZE:
            yield np.concatenate(buffer)
            buffer = []
            value_count = 0
    if buffer:
        yield np.concatenate(buffer)


def _decode_array(array: np.ndarray, sample_rate: float | None, max_seconds: float) -> Samples:
    if sample_rate is None:
        raise AudioError("an array needs sample_rate, in Hz")
    _validate_sample_rate(sample_rate)
    if array.size == 0:
        raise AudioError("the array is empty")
    pcm = array[:, None] if array.ndim == 1 else array
    if pcm.ndim != 2 or min(pcm.shape) > _MAX_CHANNEL_COUNT:
        raise AudioError(
            f"expected samples in at most {_MAX_CHANNEL_COUNT} channels, got shape {array.shape}"
        )
    if pcm.shape[0] < pcm.shape[1]:
        pcm = pcm.T
    _validate_max_duration(len(pcm) / sample_rate, max_seconds)
    block_length = _BLOCK_SIZE // pcm.shape[1]
    blocks = (
        _convert_pcm_to_float(pcm[start : start + block_length])
        for start in range(0, len(pcm), block_length)
    )
    samples = _convert_blocks(blocks, sample_rate, max_seconds)
    _validate_min_duration(len(samples) / SAMPLE_RATE)
    return samples


def _convert_pcm_to_float(pcm: np.ndarray) -> Samples:
    """Convert `pcm` to float32. The full scale of an integer type maps to [-1, 1), as in FFmpeg."""
    if pcm.dtype.kind == "f":
        with np.errstate(over="ignore"):  # `_downmix_blocks` rejects the infinities
            return np.ascontiguousarray(pcm, np.float32)
    # int64 is NumPy's default integer type, so it does not identify a bit depth.
    if pcm.dtype.kind not in "iu" or pcm.dtype.itemsize > 4:
        raise AudioError(f"expected float or 8-, 16- or 32-bit integer samples, got {pcm.dtype}")
    full_scale = 2.0 ** (8 * pcm.dtype.itemsize - 1)
    offset = full_scale if pcm.dtype.kind == "u" else 0.0
    return np.ascontiguousarray((pcm - offset) / full_scale, np.float32)


def _convert_blocks(blocks: Iterable[Samples], sample_rate: float, max_seconds: float) -> Samples:
    """Downmix `blocks`, resample them from `sample_rate` to `SAMPLE_RATE` and concatenate them."""
    resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
    chunks = []
    sample_count = 0
    for block in _downmix_blocks(blocks):
        chunks.append(resampler.resample_chunk(block))
        sample_count += len(chunks[-1])
        _validate_max_duration(sample_count / SAMPLE_RATE, max_seconds)
    chunks.append(resampler.resample_chunk(np.empty(0, np.float32), last=True))
    return np.concatenate(chunks)


def _downmix_blocks(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Average the channels of each block, after inverting those of opposite polarity."""
    covariance = np.zeros((1, 1))
    for block in blocks:
        if not (np.abs(block) < _MAX_AMPLITUDE).all():
            raise AudioError("the samples are not valid numbers (NaN or infinite)")
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        covariance = covariance + np.cov(block, rowvar=False, bias=True)
        reference_channel = np.diag(covariance).argmax()
        std = np.sqrt(np.diag(covariance))
        threshold = _INVERTED_CHANNEL_CORRELATION * std * std[reference_channel]
        signs = np.where(covariance[reference_channel] < threshold, -1, 1)
        yield block @ (signs * signs[0] / len(signs)).astype(np.float32)


def _validate_sample_rate(sample_rate: float) -> None:
    low, high = limits.SAMPLE_RATE_RANGE
    if not isinstance(sample_rate, Real):
        raise AudioError(f"sample_rate must be a number, got {sample_rate!r}")
    if not low <= sample_rate <= high:
        raise AudioError(
            f"a sample rate of {sample_rate} Hz is outside the supported range, {low} to {high} Hz"
        )


def _validate_min_duration(seconds: float) -> None:
    if seconds < limits.MIN_RECORDING_SECONDS:
        raise AudioError(f"too short: it lasts {seconds * 1000:.0f} ms")


def _validate_max_duration(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise AudioError(f"longer than the limit of {max_seconds / 60:g} minutes")
