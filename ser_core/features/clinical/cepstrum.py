"""Smoothed cepstral peak prominence (CPPS) of voiced frames, with Praat's default settings.

References
----------
Hillenbrand and Houde (1996), Acoustic correlates of breathy vocal quality: dysphonic voices and
continuous speech. Journal of Speech and Hearing Research 39(2).
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.features.clinical.frames import (
    Measures,
    compute_power_spectrum,
    convert_to_db,
    get_frames,
)

_FRAME_LENGTH = 1600
_CEPSTRUM_RATE = 10_000
_BIN_COUNT = _FRAME_LENGTH * _CEPSTRUM_RATE // SAMPLE_RATE // 2 + 1
_WINDOW = (np.exp(-48 * np.linspace(-0.5, 0.5, _FRAME_LENGTH) ** 2) - np.exp(-12)).astype("f4")
_PRE_EMPHASIS = np.float32(np.exp(-2 * np.pi * 50 / SAMPLE_RATE))
_FRAME_STEP = 5
_SMOOTHING_BINS = 5  # 0.5 ms
_FIRST_TREND_BIN = 10  # 1 ms
_FLOOR_HZ, _CEILING_HZ = 60, 330


def measure_cpps(samples: Samples, frequency: np.ndarray) -> Measures:
    """Return the mean and the SD of CPPS over the voiced frames.

    Unlike Praat's mean over all frames, it does not fall with the share of pauses. The peak search
    range of 60 to 330 Hz is extended where the voice is outside it.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
    frequency : ndarray of shape (n_frames,)
        Pitch in Hz, 0 where unvoiced, with at least one pair of adjacent voiced frames.

    Returns
    -------
    dict
        Both in dB.
    """
    indices = np.flatnonzero(frequency[:-1] * frequency[1:])[::_FRAME_STEP]
    emphasised = np.concatenate([samples[:1], samples[1:] - _PRE_EMPHASIS * samples[:-1]])
    # Two frames 10 ms apart approximate Praat's time averaging over 20 ms.
    frames = get_frames(emphasised, _FRAME_LENGTH)[np.c_[indices, indices + 1]] * _WINDOW
    spectrum = convert_to_db(compute_power_spectrum(frames, _FRAME_LENGTH)[..., :_BIN_COUNT])
    cepstrum = np.square(fft.irfft(spectrum)[..., _FIRST_TREND_BIN - 2 : _BIN_COUNT]).mean(axis=1)
    levels = convert_to_db(uniform_filter1d(cepstrum, _SMOOTHING_BINS).clip(1e-10))[:, 2:]

    bins = np.arange(_FIRST_TREND_BIN, _BIN_COUNT, dtype=np.float32)
    residuals = _subtract_trend(levels, np.log(bins))
    pitch_hz = frequency[indices, None]
    is_searched = bins >= _CEPSTRUM_RATE / np.maximum(_CEILING_HZ, 1.1 * pitch_hz)
    is_searched &= bins <= _CEPSTRUM_RATE / np.minimum(_FLOOR_HZ, 0.9 * pitch_hz)
    prominences = np.where(is_searched, residuals, -np.inf).max(axis=1)
    return {"cpps": prominences.mean(), "cpps_variation": prominences.std()}


def _subtract_trend(levels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Subtract a line in `positions` (n_bins,) from each row of `levels` (n_rows, n_bins).

    Refitting to winsorised residuals keeps the cepstral peaks from raising the line.
    """
    centred = positions - positions.mean()
    residuals = levels
    for limit_db in (np.inf, 3, 3):
        clipped = residuals.clip(-limit_db, limit_db)
        slopes = clipped @ centred / (centred @ centred)
        residuals = residuals - clipped.mean(axis=1, keepdims=True) - slopes[:, None] * centred
    return residuals
