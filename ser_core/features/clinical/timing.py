"""Measures of tempo and pausing.

References
----------
Goldman-Eisler (1968), Psycholinguistics: Experiments in Spontaneous Speech.

Grabe and Low (2002), Durational variability in speech and the rhythm class hypothesis. Laboratory
Phonology 7.
"""

import numpy as np

from ser_core.features.clinical.frames import FRAME_RATE, Measures
from ser_core.features.clinical.syllables import Segmentation


def measure_timing(segmentation: Segmentation) -> Measures:
    """Return the tempo and pause measures; none without a syllable."""
    syllable_count = len(segmentation.nuclei)
    if syllable_count == 0:
        return {}
    speech_seconds = segmentation.speech_length / FRAME_RATE
    pause_seconds = segmentation.pause_lengths.sum() / FRAME_RATE
    pause_count = len(segmentation.pause_lengths)
    measures = {
        "speech_rate": syllable_count / speech_seconds,
        "articulation_rate": syllable_count / (speech_seconds - pause_seconds),
        "pause_share": 100 * pause_seconds / speech_seconds,
        "pause_duration": pause_seconds / max(pause_count, 1),
    }
    if syllable_count >= 3:
        # Intervals count sounding frames only, so that a pause is not a long syllable.
        intervals = np.diff(np.cumsum(segmentation.is_sounding)[segmentation.nuclei]).clip(1)
        pair_means = (intervals[1:] + intervals[:-1]) / 2
        measures["rhythm_variability"] = 100 * np.mean(np.abs(np.diff(intervals)) / pair_means)
    return measures
