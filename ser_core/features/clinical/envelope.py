"""The spectral envelope of voiced frames, interpolated between harmonics.

The band levels of an ordinary spectrum change when harmonics cross a band edge. The envelope
through the harmonics does not, so measures of effort and articulation are independent of pitch.

References
----------
Paul (1981), The spectral envelope estimation vocoder. IEEE Trans. ASSP 29(4).
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.features.clinical.frames import HOP_LENGTH, compute_power_spectrum

ENVELOPE_FREQUENCIES = np.arange(0, 5001, 50.0)
_WINDOW_PERIODS = 4
_FRAME_STEP = 2


class SpectralEnvelope(NamedTuple):
    """Every second voiced frame.

    Attributes
    ----------
    indices : ndarray of shape (n_rows,)
        Frame indices.
    levels : ndarray of shape (n_rows, n_frequencies)
        Power density in dB at `ENVELOPE_FREQUENCIES`; constant below the first harmonic.
    power : ndarray of shape (n_rows, n_frequencies)
        The same on a linear scale.
    harmonic_levels : ndarray of shape (n_rows, 2)
        H1 and H2 in dB.
    """

    indices: np.ndarray
    levels: np.ndarray
    power: np.ndarray
    harmonic_levels: np.ndarray


def estimate_envelope(samples: Samples, frequency: np.ndarray) -> SpectralEnvelope:
    """Estimate the envelope of `samples` (n_samples,), given pitch in Hz (n_frames,) or 0."""
    indices = np.flatnonzero(frequency)[::_FRAME_STEP]
    half_widths = _WINDOW_PERIODS * SAMPLE_RATE / frequency[indices] / 2
    fft_length = fft.next_fast_len(max(8, int(half_widths.max() / 32) + 1), real=True) * 64
    frames = _window_frames(samples, indices * HOP_LENGTH, half_widths, fft_length)
    levels, harmonic_levels = _interpolate_harmonics(
        compute_power_spectrum(frames, fft_length),
        frequency[indices],
        SAMPLE_RATE / fft_length,
        ENVELOPE_FREQUENCIES,
    )
    return SpectralEnvelope(indices, levels, np.exp(levels * (np.log(10) / 10)), harmonic_levels)


@njit(cache=True, nogil=True, fastmath=True)
def _window_frames(
    samples: np.ndarray, centres: np.ndarray, half_widths: np.ndarray, length: int
) -> np.ndarray:
    """Return (n_rows, length) frames under Hann windows of `half_widths` samples."""
    frames = np.zeros((len(centres), length), np.float32)
    for row, centre in enumerate(centres):
        start = max(0, centre - int(half_widths[row]))
        stop = min(len(samples), centre + int(half_widths[row]) + 1)
        rotation = np.exp(1j * np.pi / half_widths[row])
        phasor = np.exp(1j * np.pi * (start - centre) / half_widths[row])
        scale = 1 / np.sqrt(half_widths[row])
        for index in range(start, stop):
            frames[row, index - start] = samples[index] * (1 + phasor.real) * scale
            phasor *= rotation
    return frames


@njit(cache=True, nogil=True)
def _interpolate_harmonics(
    power: np.ndarray, frequency: np.ndarray, bin_hz: float, grid_hz: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels at `grid_hz` (n_rows, n_frequencies) and of H1, H2 (n_rows, 2), in dB.

    A harmonic's level is the mean power within half the pitch of it, which tolerates pitch error.
    """
    levels = np.empty((len(power), len(grid_hz)))
    first_levels = np.empty((len(power), 2))
    for row, pitch_hz in enumerate(frequency):
        harmonic_levels = np.empty(int(grid_hz[-1] / pitch_hz) + 2)
        for harmonic in range(len(harmonic_levels)):
            start = round((harmonic + 0.5) * pitch_hz / bin_hz)
            stop = round((harmonic + 1.5) * pitch_hz / bin_hz)
            density = power[row, start:stop].sum() * bin_hz / pitch_hz
            harmonic_levels[harmonic] = 10 * np.log10(density + 1e-12)
        first_levels[row] = harmonic_levels[:2]
        for column in range(len(grid_hz)):
            position = max(0.0, grid_hz[column] / pitch_hz - 1)
            lower, upper = harmonic_levels[int(position)], harmonic_levels[int(position) + 1]
            levels[row, column] = lower + (position - int(position)) * (upper - lower)
    return levels, first_levels
