"""Measures of loudness dynamics. All are level differences, so gain cancels.

References
----------
Eyben et al. (2016), The Geneva Minimalistic Acoustic Parameter Set (GeMAPS) for voice research and
affective computing. IEEE Trans. Affective Computing 7(2).
"""

import numpy as np

from ser_core.features.clinical.frames import Measures, compute_trend
from ser_core.features.clinical.syllables import Segmentation


def measure_loudness(segmentation: Segmentation, is_voiced: np.ndarray) -> Measures:
    """Return the loudness measures, given a mask (n_frames,) with five or more voiced frames."""
    level = segmentation.level[is_voiced]
    steps = np.diff(segmentation.level)[is_voiced[1:]]
    measures = {
        "loudness_variation": level.std(),
        "loudness_decay": -compute_trend(np.arange(len(level)), level),
        "rising_loudness_share": 100 * np.mean(steps > 0),
    }
    peak_levels = segmentation.level[segmentation.nuclei]
    if len(peak_levels) >= 2:
        measures["stress_contrast"] = np.abs(np.diff(peak_levels)).mean()
        measures["syllable_contrast"] = segmentation.dip_depths.mean()
    return measures
