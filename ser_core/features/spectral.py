"""Descriptors of MFCC dynamics and of harmonic contrast."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE
from ser_core.features.catalog import Descriptor
from ser_core.features.common import ARTICULATION, VOICE_QUALITY
from ser_core.features.contours import (
    HOP_MILLISECONDS,
    MFCC_COUNT,
    NARROWBAND_FFT_SIZE,
    POWER_FLOOR,
    FrameAnalysis,
    power_to_db,
)
from ser_core.features.definitions import DescriptorGroup

_MFCC_SLICES = {"coarse": slice(1, 3), "formant": slice(3, 7), "fine": slice(7, MFCC_COUNT)}
_DELTA_LAG_FRAMES = (1, 3, 8)
_CONTRAST_BAND_EDGES_HZ = (80, 500, 1000, 2000, 3000, 4000, 7000)
_ENVELOPE_SMOOTHING_BINS = 15


def _compute_mfcc_dynamics(analysis: FrameAnalysis) -> np.ndarray:
    """Return RMS cepstral distances from the mean and at each lag, with a column per MFCC slice."""
    mfcc = analysis.mfcc
    mean_squares = []
    for mask in (analysis.is_voiced, analysis.is_active):
        deviations = mfcc[mask] - mfcc[mask].sum(axis=0) / max(mask.sum(), 1)
        deltas = [(mfcc[lag:] - mfcc[:-lag])[mask[lag:] & mask[:-lag]] for lag in _DELTA_LAG_FRAMES]
        mean_squares += [
            np.square(differences).mean(axis=0) if len(differences) else np.full(MFCC_COUNT, np.nan)
            for differences in (deviations, *deltas)
        ]
    matrix = np.array(mean_squares)
    sums = [matrix[:, coefficients].sum(axis=1) for coefficients in _MFCC_SLICES.values()]
    return np.sqrt(np.column_stack(sums))


def _describe_mfcc_dynamics(name_prefix: str, meaning_suffix: str) -> list[Descriptor]:
    meaning_templates = {"range": "range of the {} shape of the spectrum"} | {
        f"move_{lag}ms": f"movement of the {{}} shape of the spectrum over {lag} ms"
        for lag in np.multiply(_DELTA_LAG_FRAMES, HOP_MILLISECONDS)
    }
    return [
        Descriptor(
            f"{name_prefix}{slice_name}_{statistic_name}",
            "dB",
            ARTICULATION,
            template.format(slice_name) + meaning_suffix,
        )
        for statistic_name, template in meaning_templates.items()
        for slice_name in _MFCC_SLICES
    ]


MFCC_DYNAMICS_GROUP = DescriptorGroup(
    _describe_mfcc_dynamics("voiced_", " in voiced sounds") + _describe_mfcc_dynamics("", ""),
    _compute_mfcc_dynamics,
)


def _compute_harmonic_contrast(analysis: FrameAnalysis) -> ArrayLike:
    """Return the mean absolute deviation of voiced spectra from their envelope, in dB per band."""
    if not analysis.is_voiced.any():
        return np.nan
    edges = np.array(_CONTRAST_BAND_EDGES_HZ) * NARROWBAND_FFT_SIZE // SAMPLE_RATE
    power = analysis.narrowband_power
    levels = power_to_db(power[analysis.is_voiced, : edges[-1]] + POWER_FLOOR * power.mean())
    envelope = uniform_filter1d(levels, _ENVELOPE_SMOOTHING_BINS, axis=1)
    contrast = np.abs(levels - envelope).mean(axis=0)
    return np.add.reduceat(contrast, edges[:-1]) / np.diff(edges)


HARMONIC_CONTRAST_GROUP = DescriptorGroup(
    [
        Descriptor(
            f"harmonics_{low}hz",
            "dB",
            VOICE_QUALITY,
            f"sharpness of the harmonics at {low} to {high} Hz",
        )
        for low, high in pairwise(_CONTRAST_BAND_EDGES_HZ)
    ],
    _compute_harmonic_contrast,
)
