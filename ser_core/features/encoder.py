"""Install and run the first layers of the Whisper small encoder with ONNX Runtime.

Unlike in Whisper, the input is not padded to 30 s, so the cost depends on the clip's duration.

References
----------
Radford et al. (2023). Robust speech recognition via large-scale weak supervision. ICML.
"""

import hashlib
import math
import os
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.errors import SerError
from ser_core.execution import ProgressCallback, no_progress
from ser_core.paths import get_home_directory, write_atomically

HUB_NAME = "openai/whisper-small"
LAYERS = (5, 6)  # 1-based numbers of the layers whose outputs are used
WIDTH = 768  # units per layer
FRAME_RATE = 50  # hidden states per second
DOWNLOAD_MEGABYTES = 183  # the size of the tensors that the graph needs

_REVISION = "973afd24965f72e36ca33b3055d56a652f456b4d"
_CHECKPOINT_NAME = "model.safetensors"
_TENSOR_PREFIX = "model.encoder."
# The SHA-256 of the tensors that the graph needs; see `_compute_checksum`.
_TENSORS_SHA256 = "30187f674d5f194fec8440481852b3c9664b05b2d54f94a06562b2c922bf116a"
_MAX_CHUNK_LENGTH = 30 * SAMPLE_RATE  # the extent of the positional embedding
_FRAME_LENGTH = 400
_HOP_LENGTH = 160
_MEL_BAND_COUNT = 80
_MIN_MEL_POWER = 1e-10
_DYNAMIC_RANGE_DECADES = 8


class EncoderUnavailableError(SerError):
    """The encoder is not installed, and its weights could not be obtained."""


def get_graph_path() -> Path:
    """Return the path of the ONNX graph, whether or not it is installed."""
    return get_home_directory() / "encoder" / f"whisper-small-{'-'.join(map(str, LAYERS))}.onnx"


def is_encoder_installed() -> bool:
    """Return whether the ONNX graph exists, without accessing the network."""
    return get_graph_path().exists()


def install_encoder(progress: ProgressCallback = no_progress) -> Path:
    """Build the ONNX graph unless it exists.

    The checkpoint is read from the directory `SER_ENCODER` if that is set, and otherwise from the
    Hugging Face cache. Without either, the required tensors are downloaded from the Hugging Face
    Hub, and an interrupted download is resumed. Tensors from every source are verified.

    Parameters
    ----------
    progress
        Receives the downloaded byte count, including resumed bytes, and the total byte count.

    Returns
    -------
    Path
        The path of the graph.

    Raises
    ------
    EncoderUnavailableError
        If the weights are unavailable, are not those of `HUB_NAME`, or cannot be stored.
    """
    graph_path = get_graph_path()
    if graph_path.exists():
        return graph_path
    partial_path = graph_path.with_suffix(".partial")
    try:
        graph_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(graph_path.with_suffix(".lock")):
            if graph_path.exists():
                return graph_path
            content = _serialize_graph(_load_tensors(partial_path, progress))
            with write_atomically(graph_path) as temporary_path:
                temporary_path.write_bytes(content)
            partial_path.unlink(missing_ok=True)
    except OSError as error:
        raise EncoderUnavailableError(
            f"The speech encoder could not be installed in {graph_path.parent}: "
            f"{error.strerror or error}"
        ) from error
    return graph_path


def _serialize_graph(tensors: dict[str, np.ndarray]) -> bytes:
    from ser_core.features.encoder_graph import build_graph

    return build_graph(lambda name: tensors[_TENSOR_PREFIX + name], LAYERS).SerializeToString()


def _list_tensor_names() -> list[str]:
    """Return the checkpoint's names of the tensors that `build_graph` reads."""
    layer_modules = ["self_attn_layer_norm", "final_layer_norm", "fc1", "fc2"]
    layer_modules += [f"self_attn.{projection}_proj" for projection in ("q", "k", "v", "out")]
    modules = ["conv1", "conv2", "embed_positions"]
    modules += [f"layers.{index}.{name}" for index in range(max(LAYERS)) for name in layer_modules]
    weights = [f"{module}.weight" for module in modules]
    biases = [f"{name}.bias" for name in modules if not name.endswith(("k_proj", "positions"))]
    return [_TENSOR_PREFIX + name for name in weights + biases]


def _compute_checksum(tensors: dict[str, np.ndarray]) -> str:
    """Return the SHA-256 of the names, dtypes, shapes and values of `tensors`, sorted by name."""
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _load_tensors(partial_path: Path, progress: ProgressCallback) -> dict[str, np.ndarray]:
    """Return verified tensors from `SER_ENCODER`, the Hugging Face cache or the Hub."""
    if directory := os.environ.get("SER_ENCODER"):
        return _read_checkpoint(Path(directory, _CHECKPOINT_NAME).expanduser())

    from huggingface_hub import try_to_load_from_cache

    cached_path = try_to_load_from_cache(HUB_NAME, _CHECKPOINT_NAME, revision=_REVISION)
    if isinstance(cached_path, str):
        with suppress(EncoderUnavailableError):  # a corrupt cache entry counts as a cache miss
            return _read_checkpoint(Path(cached_path))
    return _download_tensors(partial_path, progress)


def _read_checkpoint(path: Path) -> dict[str, np.ndarray]:
    """Read the required tensors from the safetensors file at `path` and verify their checksum."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as checkpoint:
            tensors = {name: checkpoint.get_tensor(name) for name in _list_tensor_names()}
    # TypeError and AttributeError report a dtype that NumPy lacks, such as bfloat16 or float8.
    except (OSError, SafetensorError, TypeError, AttributeError) as error:
        raise EncoderUnavailableError(
            f"{path} is missing, or is not the weights of {HUB_NAME} ({error})"
        ) from error
    if _compute_checksum(tensors) != _TENSORS_SHA256:
        raise EncoderUnavailableError(f"{path} is not the weights of {HUB_NAME} (SHA-256 mismatch)")
    return tensors


def _download_tensors(partial_path: Path, progress: ProgressCallback) -> dict[str, np.ndarray]:
    """Download the required tensors to `partial_path`, which is deleted if verification fails."""
    from huggingface_hub import hf_hub_url

    from ser_core.features.encoder_download import DownloadError, download_tensors

    try:
        download_tensors(
            hf_hub_url(HUB_NAME, _CHECKPOINT_NAME, revision=_REVISION),
            _list_tensor_names(),
            partial_path,
            max_byte_count=DOWNLOAD_MEGABYTES * 10**6,
            progress=partial(progress, "Downloading the speech encoder"),
        )
    except DownloadError as error:
        raise EncoderUnavailableError(
            f"The speech encoder {HUB_NAME} could not be downloaded: {error}. "
            f"Retry, or set SER_ENCODER to a directory that contains its {_CHECKPOINT_NAME}"
        ) from error
    try:
        return _read_checkpoint(partial_path)
    except EncoderUnavailableError as error:
        partial_path.unlink()
        raise EncoderUnavailableError(
            f"The download of {HUB_NAME} failed SHA-256 verification and was deleted"
        ) from error


def compute_hidden_states(samples: Samples) -> np.ndarray:
    """Run the encoder, installing it if necessary.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`. More than 30 s is encoded in equal chunks.

    Returns
    -------
    ndarray of shape (n_frames, len(LAYERS) * WIDTH)
        The output of each of `LAYERS` at `FRAME_RATE`, layer-normalized without scale or bias.
    """
    chunks = np.array_split(samples, math.ceil(len(samples) / _MAX_CHUNK_LENGTH))
    session = _load_session(install_encoder())
    return np.concatenate(
        [session.run(None, {"mel": compute_log_mel(chunk)[None]})[0][0] for chunk in chunks]
    )


@cache
def _load_session(graph_path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers parallelize over clips
    options.enable_mem_pattern = False  # the input shape changes with every clip
    return onnxruntime.InferenceSession(graph_path, options, providers=["CPUExecutionProvider"])


def compute_log_mel(samples: Samples) -> np.ndarray:
    """Compute Whisper's input features.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.

    Returns
    -------
    ndarray of shape (80, n_samples // 160)
        The log-mel spectrogram, limited to a range of 80 dB and scaled to about [-1, 1].
    """
    padded = np.pad(samples, _FRAME_LENGTH // 2, "reflect")
    frame_count = len(samples) // _HOP_LENGTH
    frames = sliding_window_view(padded, _FRAME_LENGTH)[::_HOP_LENGTH][:frame_count]
    periodic_hann = np.hanning(_FRAME_LENGTH + 1)[:-1].astype(np.float32)
    power = np.abs(fft.rfft(frames * periodic_hann)) ** 2
    log_mel = np.log10(np.maximum(_get_mel_filterbank() @ power.T, _MIN_MEL_POWER))
    return (np.maximum(log_mel, log_mel.max() - _DYNAMIC_RANGE_DECADES) + 4) / 4


@cache
def _get_mel_filterbank() -> np.ndarray:
    """Return the filterbank of `librosa.filters.mel`, which takes seconds to import.

    The scale of Slaney's Auditory Toolbox (1998) is linear up to 1 kHz, which is 15 mel. Above
    that, 27 mel are a factor of 6.4. Each filter has unit area.
    """
    max_mel = 15 + 27 * np.log(SAMPLE_RATE / 2 / 1000) / np.log(6.4)
    mels = np.linspace(0, max_mel, _MEL_BAND_COUNT + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    frequencies = fft.rfftfreq(_FRAME_LENGTH, 1 / SAMPLE_RATE)
    filters = [
        np.interp(frequencies, [low, center, high], [0, 2 / (high - low), 0])
        for low, center, high in sliding_window_view(edges, 3)
    ]
    return np.array(filters, np.float32)
