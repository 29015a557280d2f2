"""Pitch from 50 to 800 Hz, in two passes: find the speaker's range, then track within it.

References
----------
Boersma (1993), Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound. Proc. Institute of Phonetic Sciences 17.

De Looze and Hirst (2008), Detecting changes in key and range for the automatic modelling and
coding of intonation. Proc. Speech Prosody.

McLeod and Wyvill (2005), A smarter way to find pitch. Proc. ICMC.

Boll (1979), Suppression of acoustic noise in speech using spectral subtraction. IEEE Trans. ASSP
27(2).

Tolonen and Karjalainen (2000), A computationally efficient multipitch analysis model. IEEE Trans.
Speech and Audio Processing 8(6).
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.features import periodicity
from ser_core.features.clinical.frames import (
    compute_power_spectrum,
    find_runs,
    get_frames,
    get_hann_window,
)

# The search extends beyond 50 to 800 Hz, so that intonation at either limit is not clipped.
FLOOR_HZ, CEILING_HZ = 45.0, 1300.0
COARSE_STEP = 2
_COARSE_FRAME_LENGTH = 960
_COARSE_CEILING_HZ = 1000.0
_PEAK_RATIO = 0.8
_LOWPASS_HZ = 1500
_MIN_RUN_FRAMES = 3
_MIN_CORRELATION = 0.45
_NOISE_CAP = 0.15


class PitchTrack(NamedTuple):
    """Pitch in Hz, 0 where unvoiced.

    Attributes
    ----------
    frequency : ndarray of shape (n_frames,)
        The modal voice, tracked within the speaker's range.
    coarse_frequency : ndarray of shape (ceil(n_frames / COARSE_STEP),)
        The best candidate of every `COARSE_STEP`-th frame over the whole range, creak included.
    """

    frequency: np.ndarray
    coarse_frequency: np.ndarray


def estimate_pitch(samples: Samples) -> PitchTrack:
    """Track the pitch of preprocessed `samples` of shape (n_samples,)."""
    frames = get_frames(samples, _COARSE_FRAME_LENGTH)
    correlation, amplitude = compute_autocorrelation(frames[::COARSE_STEP], FLOOR_HZ)
    coarse_frequency, strength = find_best_candidates(correlation)
    is_periodic = (strength > _MIN_CORRELATION) & (amplitude > 0.05)
    coarse_frequency = np.where(is_periodic, coarse_frequency, 0.0)
    if not is_periodic.any():
        return PitchTrack(np.zeros(len(frames)), coarse_frequency)
    weights = (strength - _MIN_CORRELATION) * np.sqrt(amplitude)
    floor_hz, ceiling_hz = _fit_pitch_range(coarse_frequency[is_periodic], weights[is_periodic])
    return PitchTrack(_track_in_range(samples, floor_hz, ceiling_hz), coarse_frequency)


def compute_autocorrelation(frames: np.ndarray, floor_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Compute the generalised autocorrelation of the low harmonics, corrected for the window.

    The magnitude exponent of 1.5 keeps a harmonic on the first formant from dominating.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, frame_length)
    floor_hz : float
        Lowest pitch; determines `n_lags`.

    Returns
    -------
    correlation : ndarray of shape (n_frames, n_lags)
        1 at lag 0; lags are in samples.
    amplitude : ndarray of shape (n_frames,)
        Relative to the largest.
    """
    lag_count = int(SAMPLE_RATE / floor_hz) + 3
    fft_length = fft.next_fast_len(-(-(frames.shape[1] + lag_count) // 64), real=True) * 64
    window = get_hann_window(frames.shape[1])
    frequencies = fft.rfftfreq(fft_length, 1 / SAMPLE_RATE).astype(np.float32)
    passband = (frequencies > 0.7 * floor_hz) / (1 + (frequencies / _LOWPASS_HZ) ** 4)
    magnitude = np.abs(fft.rfft(frames * window, fft_length))
    spectrum = _subtract_noise(magnitude * np.sqrt(magnitude) * passband)
    correlation = fft.irfft(spectrum, fft_length)[:, :lag_count]
    window_correlation = fft.irfft(compute_power_spectrum(window, fft_length) ** 0.75)[:lag_count]
    energy = correlation[:, :1] + np.float32(1e-12)
    amplitude = (energy[:, 0] / energy.max()) ** (2 / 3)
    return correlation / energy * (window_correlation[0] / window_correlation), amplitude


@njit(cache=True, nogil=True)
def find_best_candidates(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick each frame's first autocorrelation peak that reaches `_PEAK_RATIO` of its highest.

    Multiples of the period correlate as well as the period, so the highest is often a subharmonic.

    Parameters
    ----------
    correlation : ndarray of shape (n_frames, n_lags)

    Returns
    -------
    frequency, strength : ndarray of shape (n_frames,)
        In Hz, and as a correlation; `strength` is 0 for a frame without a peak.
    """
    frequency, strength = np.zeros((2, len(correlation)))
    heights, lags = np.empty((2, correlation.shape[1]))
    for row, values in enumerate(correlation):
        count = 0
        for lag in range(int(SAMPLE_RATE / _COARSE_CEILING_HZ), len(values) - 1):
            left, middle, right = values[lag - 1], values[lag], values[lag + 1]
            if middle > 0 and left < middle >= right:
                shift = 0.5 * (right - left) / ((middle - left) + (middle - right))
                heights[count] = min(1.0, middle + 0.25 * (right - left) * shift)
                lags[count] = lag + shift
                count += 1
        if count:
            best = np.argmax(heights[:count] >= _PEAK_RATIO * heights[:count].max())
            frequency[row], strength[row] = SAMPLE_RATE / lags[best], heights[best]
    return frequency, strength


def _subtract_noise(spectrum: np.ndarray) -> np.ndarray:
    """Subtract the mean of the quietest rows of `spectrum` (n_frames, n_bins), in place.

    The estimate is capped, since in a sustained vowel the quietest frames are voice too.
    """
    energy = spectrum.sum(axis=1)
    noise = spectrum[np.argsort(energy)[: 1 + len(energy) // 8]].mean(axis=0)
    noise *= min(1.0, _NOISE_CAP * energy.mean() / (noise.sum() + 1e-20))
    return np.maximum(spectrum - noise, 0.2 * spectrum, out=spectrum)


def _fit_pitch_range(frequency: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return floor and ceiling in Hz from the weighted quantiles of the first pass."""
    low, high = np.quantile(frequency, [0.35, 0.65], weights=weights, method="inverted_cdf")
    return max(FLOOR_HZ, 0.55 * float(low)), min(CEILING_HZ, 2.3 * float(high))


def _track_in_range(samples: Samples, floor_hz: float, ceiling_hz: float) -> np.ndarray:
    """Return the Viterbi pitch path in Hz, of shape (n_frames,), 0 where unvoiced."""
    frame_length = 2 * round(np.clip(1.5 * SAMPLE_RATE / floor_hz, 200, 480))
    correlation, amplitude = compute_autocorrelation(get_frames(samples, frame_length), floor_hz)
    # A constant has no peaks, so this excludes candidates above `ceiling_hz`.
    correlation[:, : int(SAMPLE_RATE / ceiling_hz)] = 1
    # `track_pitch` has a fixed floor; a scaled sample rate maps `floor_hz` onto it.
    scale = periodicity.MIN_F0_HZ / floor_hz
    frequency = periodicity.track_pitch(correlation, amplitude, SAMPLE_RATE * scale)[0] / scale
    for start, stop in find_runs(frequency > 0):
        if stop - start < _MIN_RUN_FRAMES:
            frequency[start:stop] = 0
    return frequency
