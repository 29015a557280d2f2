"""Measures of vowel and consonant articulation.

References
----------
Makhoul (1975), Spectral linear prediction: properties and applications. IEEE Trans. ASSP 23(3).

Traunmueller (1990), Analytical expressions for the tonotopic sensory scale. JASA 88(1).

Whitfield and Goberman (2014), Articulatory-acoustic vowel space: application to clear speech in
individuals with Parkinson's disease. Journal of Communication Disorders 51.
"""

import numpy as np
from scipy import fft

from ser_core.features.clinical.envelope import ENVELOPE_FREQUENCIES, SpectralEnvelope
from ser_core.features.clinical.frames import Measures, compute_power_spectrum, convert_to_db
from ser_core.features.clinical.syllables import Segmentation

_LPC_ORDER = 10
_LPC_FFT_LENGTH = 512
_PRE_EMPHASIS = np.sin(np.pi / 2 * ENVELOPE_FREQUENCIES / ENVELOPE_FREQUENCIES[-1]) ** 2 + 3e-4
# Above this pitch the harmonics are too sparse to sample the first formant.
_MAX_FORMANT_PITCH_HZ = 500
_VOWEL_RANGE_DB = 15


def measure_vowels(envelope: SpectralEnvelope, frequency: np.ndarray) -> Measures:
    """Return the formant measures, given pitch in Hz (n_frames,); none below three vowel rows."""
    level = convert_to_db(envelope.power.sum(axis=1))
    is_vowel = level > level.max() - _VOWEL_RANGE_DB
    is_vowel &= frequency[envelope.indices] <= _MAX_FORMANT_PITCH_HZ
    formants = _estimate_formants(envelope.power[is_vowel])
    formants = formants[(formants[:, 0] < 1200) & (formants[:, 1] < 3200)]
    if len(formants) < 3:
        return {}
    barks = 26.81 * formants / (1960 + formants)
    barks = barks.clip(*np.quantile(barks, [0.05, 0.95], axis=0))
    first_formant, second_formant = formants.mean(axis=0)
    return {
        "first_formant": first_formant,
        "second_formant": second_formant,
        # The area of the 1 SD ellipse; unlike a convex hull it does not grow with the frame count.
        "vowel_space": np.pi * np.sqrt(max(np.linalg.det(np.cov(barks.T)), 0)),
    }


def measure_consonants(segmentation: Segmentation, is_voiced: np.ndarray) -> Measures:
    """Return the voiced share and frication level, given the voicing mask (n_frames,)."""
    frication_level = np.quantile(segmentation.frication_level[segmentation.is_sounding], 0.95)
    return {
        "voiced_share": 100 * is_voiced.sum() / segmentation.is_sounding.sum(),
        "frication_level": frication_level - np.quantile(segmentation.level[is_voiced], 0.75),
    }


def _estimate_formants(power: np.ndarray) -> np.ndarray:
    """Return F1 and F2 in Hz (n_rows, 2) of envelopes (n_rows, n_frequencies); NaN if absent."""
    correlation = fft.irfft(power * _PRE_EMPHASIS)[:, : _LPC_ORDER + 1]
    lags = np.arange(_LPC_ORDER)
    toeplitz = correlation[:, np.abs(lags[:, None] - lags)]
    coefficients = np.linalg.solve(toeplitz, correlation[:, 1:, None])[..., 0]
    inverse_filter = np.c_[np.ones(len(power)), -coefficients]
    # Maxima of curvature resolve two formants that merge into one spectral peak.
    curvature = np.diff(convert_to_db(compute_power_spectrum(inverse_filter, _LPC_FFT_LENGTH)), 2)
    middle = curvature[:, 1:-1]
    frequencies = (np.arange(middle.shape[1]) + 2) * 2 * ENVELOPE_FREQUENCIES[-1] / _LPC_FFT_LENGTH
    is_peak = (middle > curvature[:, :-2]) & (middle >= curvature[:, 2:])
    is_peak &= (middle > 0.02) & (frequencies > 180)
    ranks = is_peak.cumsum(axis=1)
    formants = frequencies[np.c_[(ranks >= 1).argmax(axis=1), (ranks >= 2).argmax(axis=1)]]
    return np.where(ranks[:, -1:] >= 2, formants, np.nan)
