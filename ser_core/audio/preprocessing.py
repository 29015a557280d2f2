"""DC removal, endpoint trimming and RMS normalization."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.errors import AudioError

# Lengths are in samples.
NOISE_FRAME_LENGTH = 720
_DC_FILTER_LENGTH = 321  # applied twice; the cutoff is about 30 Hz
_HUM_FILTER_LENGTH = 65  # attenuates mains hum in the signal that endpoint detection uses
_SILENCE_WINDOW_LENGTH = 481
_NOISE_WINDOW_LENGTH = 801
_MARGIN_LENGTH = SAMPLE_RATE // 20
_MIN_OUTPUT_LENGTH = SAMPLE_RATE // 10

_SILENCE_THRESHOLD_DB = 33  # below the peak power
_NOISE_FLOOR_QUANTILE = 0.1
_NOISE_FLOOR_STRIDE = 16
_MIN_SPEECH_TO_NOISE_RATIO = 5
_MIN_PEAK_TO_THRESHOLD_RATIO = 12
_FRAMES_PER_NOISE_FRAME = 8
_TARGET_RMS = 0.1
_MIN_RMS = 1e-7


class PreprocessedAudio(NamedTuple):
    """The output of `preprocess_audio`.

    Attributes
    ----------
    samples
        The trimmed and normalized signal, of shape (n_samples,).
    start
        The index of its first sample in the input.
    noise_frames
        The lowest-energy frames at the same gain, of shape (n_frames, NOISE_FRAME_LENGTH).
    """

    samples: Samples
    start: int
    noise_frames: Samples


def preprocess_audio(samples: Samples, *, trim_noise: bool = True) -> PreprocessedAudio:
    """Remove the DC offset, trim both ends and normalize the RMS.

    Endpoints have sample resolution, so padding the input with silence does not shift any frame.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.
    trim_noise
        Whether to trim background noise as well as silence. This also removes weak breaths and
        decays.

    Returns
    -------
    PreprocessedAudio

    Raises
    ------
    AudioError
        If the signal is silent.
    """
    centered = samples - _smooth_triangular(samples, _DC_FILTER_LENGTH)
    squared = np.square(centered - uniform_filter1d(centered, _HUM_FILTER_LENGTH))

    power = uniform_filter1d(squared, _SILENCE_WINDOW_LENGTH)
    start, stop = _find_true_bounds(power >= power.max() * 10 ** (-_SILENCE_THRESHOLD_DB / 10))
    trimmed = np.pad(centered[start:stop], (0, max(0, _MIN_OUTPUT_LENGTH - stop + start)))

    power = _smooth_triangular(squared, _NOISE_WINDOW_LENGTH)[start:stop]
    threshold = _estimate_noise_threshold(power) if trim_noise else -np.inf
    speech_start, speech_stop = _find_true_bounds(power >= threshold)
    speech_start = max(0, min(speech_start - _MARGIN_LENGTH, len(trimmed) - _MIN_OUTPUT_LENGTH))
    speech_stop = max(speech_stop + _MARGIN_LENGTH, speech_start + _MIN_OUTPUT_LENGTH)
    speech = trimmed[speech_start:speech_stop]

    rms = float(np.sqrt(np.mean(np.square(speech, dtype=np.float64))))
    if rms < _MIN_RMS:
        raise AudioError("the recording is silent")
    gain = np.float32(_TARGET_RMS / rms)
    noise_frames = _select_noise_frames(trimmed)
    return PreprocessedAudio(speech * gain, start + speech_start, noise_frames * gain)


def _smooth_triangular(values: Samples, length: int) -> Samples:
    """Apply a moving average of `length` samples to `values` twice."""
    return uniform_filter1d(uniform_filter1d(values, length), length)


def _estimate_noise_threshold(power: np.ndarray) -> float:
    """Return a multiple of the noise floor of `power`, capped relative to its peak."""
    noise_floor = np.quantile(power[::_NOISE_FLOOR_STRIDE], _NOISE_FLOOR_QUANTILE)
    return min(_MIN_SPEECH_TO_NOISE_RATIO * noise_floor, power.max() / _MIN_PEAK_TO_THRESHOLD_RATIO)


def _select_noise_frames(samples: Samples) -> Samples:
    """Return the non-overlapping frames of `samples` that have the lowest energy."""
    frame_count = len(samples) // NOISE_FRAME_LENGTH
    frames = samples[: frame_count * NOISE_FRAME_LENGTH].reshape(-1, NOISE_FRAME_LENGTH)
    order = np.argsort(np.square(frames).sum(axis=1))
    return frames[order[: 1 + frame_count // _FRAMES_PER_NOISE_FRAME]]


def _find_true_bounds(mask: np.ndarray) -> tuple[int, int]:
    """Return the index of the first True in `mask` and the index after the last."""
    return int(mask.argmax()), len(mask) - int(mask[::-1].argmax())
