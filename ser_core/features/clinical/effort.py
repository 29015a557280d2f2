"""Measures of vocal effort and breathiness from the spectral envelope.

References
----------
Sundberg and Nordenberg (2006), Effects of vocal loudness variation on spectrum balance as
reflected by the alpha measure of long-term-average spectra of speech. JASA 120(1).

Hammarberg et al. (1980), Perceptual and acoustic correlates of abnormal voice qualities. Acta
Oto-Laryngologica 90.

Hanson (1997), Glottal characteristics of female speakers: acoustic correlates. JASA 101(1).
"""

import numpy as np

from ser_core.features.clinical.envelope import ENVELOPE_FREQUENCIES, SpectralEnvelope
from ser_core.features.clinical.frames import Measures, convert_to_db

_IS_BELOW_1_KHZ = (ENVELOPE_FREQUENCIES >= 50) & (ENVELOPE_FREQUENCIES < 1000)
_IS_ABOVE_1_KHZ = ENVELOPE_FREQUENCIES >= 1000
_IS_BELOW_2_KHZ = ENVELOPE_FREQUENCIES < 2000
_IS_TILT_BAND = ENVELOPE_FREQUENCIES >= 200
_OCTAVES = np.log2(ENVELOPE_FREQUENCIES[_IS_TILT_BAND])


def measure_effort(envelope: SpectralEnvelope) -> Measures:
    """Return the spectral balance measures and H1-H2, as amplitude-weighted means over frames.

    The weights favour vowels over nasals and over frames near the noise floor.
    """
    low_power = envelope.power[:, _IS_BELOW_1_KHZ].sum(axis=1)
    high_power = envelope.power[:, _IS_ABOVE_1_KHZ].sum(axis=1)
    weights = np.sqrt(low_power + high_power)
    weights /= weights.sum()
    alpha_ratios = convert_to_db(high_power / low_power)
    alpha_ratio = weights @ alpha_ratios
    low_peaks = envelope.levels[:, _IS_BELOW_2_KHZ].max(axis=1)
    high_peaks = envelope.levels[:, ~_IS_BELOW_2_KHZ].max(axis=1)
    octaves = _OCTAVES - _OCTAVES.mean()
    return {
        "alpha_ratio": alpha_ratio,
        "hammarberg_index": weights @ (low_peaks - high_peaks),
        "spectral_tilt": weights
        @ envelope.levels[:, _IS_TILT_BAND]
        @ octaves
        / (octaves @ octaves),
        "effort_variation": np.sqrt(weights @ np.square(alpha_ratios - alpha_ratio)),
        "h1_h2": weights @ (envelope.harmonic_levels[:, 0] - envelope.harmonic_levels[:, 1]),
    }
