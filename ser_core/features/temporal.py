"""Descriptors of the temporal structure of a contour: segment means and modulation spectrum."""

from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from ser_core.features.catalog import Descriptor
from ser_core.features.contours import FRAME_RATE, power_to_db
from ser_core.features.definitions import DescriptorGroup, LowLevelDescriptor, compose_statistic

# From phrase rate through syllable rate to tremor.
_MODULATION_BAND_EDGES_HZ = (0.2, 1, 2, 3, 4.5, 6.5, 9, 13, 20, 32, 50)
_MIN_MODULATION_FFT_SIZE = 512
_MODULATION_POWER_FLOOR = 1e-5


def define_segment_means(lld: LowLevelDescriptor, segment_count: int) -> DescriptorGroup:
    """Define the mean of `lld` in each of `segment_count` equal segments, minus its total mean."""
    descriptors = [
        Descriptor(
            f"{lld.name}_part{number}",
            lld.unit,
            lld.family,
            f"relative {lld.meaning} in part {number} of {segment_count}",
        )
        for number in range(1, segment_count + 1)
    ]
    statistic = partial(_compute_segment_means, segment_count=segment_count)
    return DescriptorGroup(descriptors, compose_statistic(lld.compute_contour, statistic))


def define_modulation_spectrum(lld: LowLevelDescriptor) -> DescriptorGroup:
    """Define the power of the contour of `lld` in each modulation frequency band, in dB."""
    descriptors = [
        Descriptor(
            f"{lld.name}_swing_{low:g}hz",
            "dB",
            lld.family,
            f"swing of the {lld.meaning} at {low:g} to {high:g} Hz",
        )
        for low, high in pairwise(_MODULATION_BAND_EDGES_HZ)
    ]
    return DescriptorGroup(
        descriptors, compose_statistic(lld.compute_contour, _compute_modulation_spectrum)
    )


def _compute_segment_means(contour: np.ndarray, segment_count: int) -> ArrayLike:
    if len(contour) < segment_count:
        return np.nan
    # Interpolating the cumulative sum lets a segment boundary fall within a frame.
    edges = np.linspace(0, len(contour), segment_count + 1)
    cumulative_sum = np.r_[0, np.cumsum(contour - contour.mean())]
    sums = np.diff(np.interp(edges, np.arange(len(cumulative_sum)), cumulative_sum))
    return sums / np.diff(edges)


def _compute_modulation_spectrum(contour: np.ndarray) -> np.ndarray:
    fft_size = fft.next_fast_len(max(_MIN_MODULATION_FFT_SIZE, len(contour)))
    windowed = (contour - contour.mean()) * np.sqrt(np.hanning(len(contour)))
    power = np.abs(fft.rfft(windowed, fft_size)) ** 2
    cumulative_power = np.cumsum(power) / len(contour) / fft_size
    frequencies = fft.rfftfreq(fft_size, 1 / FRAME_RATE)
    band_power = np.diff(np.interp(_MODULATION_BAND_EDGES_HZ, frequencies, cumulative_power))
    return power_to_db(band_power + _MODULATION_POWER_FLOOR)
