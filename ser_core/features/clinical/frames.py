"""Short-time analysis on a 10 ms frame grid, shared by all clinical measures."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples

HOP_LENGTH = 160
FRAME_RATE = SAMPLE_RATE // HOP_LENGTH

type Measures = dict[str, float]


def get_frames(samples: Samples, frame_length: int) -> np.ndarray:
    """Return a view of zero-padded frames, frame `i` centred on sample ``i * HOP_LENGTH``.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
    frame_length : int
        Even number of samples.

    Returns
    -------
    ndarray of shape (n_frames, frame_length)
    """
    return sliding_window_view(np.pad(samples, frame_length // 2), frame_length)[:-1:HOP_LENGTH]


@cache
def get_hann_window(length: int) -> np.ndarray:
    """Return a float32 Hann window of shape (length,) without its zero end points."""
    return np.hanning(length + 2)[1:-1].astype(np.float32)


def compute_power_spectrum(frames: np.ndarray, fft_length: int) -> np.ndarray:
    """Return the power of windowed `frames`, of shape (..., fft_length // 2 + 1)."""
    power = np.abs(fft.rfft(frames, fft_length))
    return np.square(power, out=power)


def convert_to_db(power: np.ndarray) -> np.ndarray:
    """Convert power to dB, with a floor of -200 dB."""
    return 10 * np.log10(power + np.float32(1e-20))


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return start and exclusive stop of each run of True in `mask`, of shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def compute_trend(positions: np.ndarray, values: np.ndarray) -> float:
    """Return the change of the least-squares line from the first position to the last.

    Parameters
    ----------
    positions, values : ndarray of shape (n_points,)
        At least two points, with ascending `positions`.

    Returns
    -------
    float
        In the unit of `values`; independent of the scale of `positions`.
    """
    centred = (positions - positions.mean()) / (positions[-1] - positions[0])
    return float(centred @ values / (centred @ centred))
