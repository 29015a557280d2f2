"""Measures of irregularity from one glottal cycle to the next.

Jitter and shimmer are three-cycle quotients, which a smooth change of pitch or level leaves at 0.

References
----------
Koike (1973), Application of some acoustic measures for the evaluation of laryngeal dysfunction.
Studia Phonologica 7.

Boersma (1993), Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound. Proc. Institute of Phonetic Sciences 17.

Dallaston and Docherty (2020), The quantitative prevalence of creaky voice (vocal fry) in varieties
of English. PLoS ONE 15(3).
"""

import numpy as np

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.features.clinical.frames import HOP_LENGTH, Measures, convert_to_db
from ser_core.features.clinical.pitch import COARSE_STEP, PitchTrack
from ser_core.features.periodicity import detect_glottal_cycles

# Praat's default limits on the ratio between consecutive cycles.
_MAX_PERIOD_RATIO, _MAX_AMPLITUDE_RATIO = 1.3, 1.6
_CREAK_PITCH_RATIO = 0.62


def measure_perturbation(samples: Samples, frequency: np.ndarray) -> Measures:
    """Return jitter, shimmer and HNR of `samples` (n_samples,), given pitch in Hz (n_frames,)."""
    expected_periods = SAMPLE_RATE / np.where(frequency > 0, frequency, np.inf)
    cycles = detect_glottal_cycles(samples, expected_periods, HOP_LENGTH)
    periods, amplitudes, correlations = cycles.T
    is_cycle = np.isfinite(periods)
    if is_cycle.sum() < 3:
        return {}
    correlations = correlations[is_cycle].clip(max=0.9999)
    ratios_db = convert_to_db(correlations / (1 - correlations))
    return {
        "hnr": np.average(ratios_db, weights=periods[is_cycle]),
        "jitter": _compute_perturbation_quotient(periods, _MAX_PERIOD_RATIO),
        "shimmer": _compute_perturbation_quotient(amplitudes, _MAX_AMPLITUDE_RATIO),
    }


def measure_creak(track: PitchTrack) -> float:
    """Return the % of periodic frames far below the modal pitch: vocal fry or period doubling."""
    voiced_indices = np.flatnonzero(track.frequency)
    coarse_indices = np.flatnonzero(track.coarse_frequency)
    modal_hz = np.interp(
        coarse_indices * COARSE_STEP, voiced_indices, track.frequency[voiced_indices]
    )
    is_creak = track.coarse_frequency[coarse_indices] < _CREAK_PITCH_RATIO * modal_hz
    return float(100 * is_creak.mean())


def _compute_perturbation_quotient(values: np.ndarray, max_ratio: float) -> float:
    """Return the mean deviation in % of `values` (n_cycles,) from their three-point average."""
    is_regular = (values[1:] < max_ratio * values[:-1]) & (values[:-1] < max_ratio * values[1:])
    is_included = is_regular[1:] & is_regular[:-1]
    if not is_included.any():
        return np.nan
    deviations = np.abs(np.diff(values, 2))[is_included] / 3
    return float(100 * deviations.mean() / values[1:-1][is_included].mean())
