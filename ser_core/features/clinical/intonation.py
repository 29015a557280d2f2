"""Measures of pitch level and pitch variation.

Variation is in semitones, so that it is independent of the level, and per syllable or per
utterance, so that it is independent of tempo.

References
----------
't Hart, Collier and Cohen (1990), A Perceptual Study of Intonation.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from ser_core.features.clinical.frames import Measures, compute_trend
from ser_core.features.clinical.syllables import Segmentation

# A larger step between adjacent frames is a register break or a tracking error, not a glide.
_MAX_STEP_SEMITONES = 2.5


def measure_intonation(frequency: np.ndarray, segmentation: Segmentation) -> Measures:
    """Return the pitch measures.

    Parameters
    ----------
    frequency : ndarray of shape (n_frames,)
        Pitch in Hz, 0 where unvoiced, with at least five voiced frames.
    segmentation : Segmentation
    """
    indices = np.flatnonzero(frequency)
    semitones = 12 * np.log2(frequency[indices])
    low, median, high = np.quantile(semitones, [0.1, 0.5, 0.9])
    contour = median_filter(semitones, 5, mode="nearest").clip(low - 3, high + 3)
    final_length = max(2, len(indices) // 5)
    measures = {
        "pitch_level": 2 ** (median / 12),
        "pitch_range": high - low,
        "pitch_declination": -compute_trend(np.arange(len(contour)), contour),
        "final_pitch_change": compute_trend(np.arange(final_length), contour[-final_length:]),
    }
    steps = np.diff(semitones)
    is_glide = (np.diff(indices) == 1) & (np.abs(steps) < _MAX_STEP_SEMITONES)
    syllable_count = len(segmentation.nuclei)
    if is_glide.sum() < 4 or syllable_count == 0:
        return measures
    # Smoothing in proportion to the syllable duration keeps the measures independent of tempo.
    sigma = np.clip(0.12 * len(indices) / syllable_count, 0.8, 4)
    glides = gaussian_filter1d(steps[is_glide], sigma, mode="nearest")
    measures["pitch_movement"] = np.abs(glides).sum() / syllable_count
    measures["rising_pitch_share"] = 100 * np.mean(glides > 0)
    return measures
