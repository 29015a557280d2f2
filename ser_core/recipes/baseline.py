"""Speaker normalization from a few neutral clips."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ser_core.features.table import DescriptorTable

NEUTRAL = "neutral"
_MIN_SPEAKERS = 3


@dataclass(frozen=True, eq=False)
class SpeakerNorms:
    """Variance components of each descriptor. All arrays have shape (n_descriptors,).

    Attributes
    ----------
    neutral_mean
        Mean over neutral clips.
    between_variance
        Variance between speakers.
    within_variance
        Variance between one speaker's clips of one emotion.
    """

    neutral_mean: np.ndarray
    between_variance: np.ndarray
    within_variance: np.ndarray

    @classmethod
    def fit(cls, table: DescriptorTable) -> SpeakerNorms | None:
        """Estimate from `table`; return None without neutral clips or three speakers."""
        emotions = table.clips["emotion"].to_numpy()
        speakers = table.clips["speaker"].to_numpy()
        speaker_count = len(set(speakers))
        if NEUTRAL not in emotions or speaker_count < _MIN_SPEAKERS:
            return None
        values = pd.DataFrame(table.values, copy=False)
        residuals = values - values.groupby(emotions).transform("mean")
        within = (residuals - residuals.groupby(speakers).transform("mean")).var()
        between = residuals.groupby(speakers).mean().var() - within * speaker_count / len(speakers)
        return cls(
            values[emotions == NEUTRAL].mean().to_numpy(np.float32),
            between.clip(lower=0).to_numpy(np.float32),
            within.to_numpy(np.float32),
        )

    def estimate_offset(self, neutral_values: np.ndarray) -> np.ndarray:
        """Return the offset (n_descriptors,) to subtract from a speaker's descriptors.

        This is the random-intercept BLUP: the mean deviation of `neutral_values`
        (n_clips, n_descriptors) from `neutral_mean`, shrunk by its reliability.
        """
        counts = np.maximum((~np.isnan(neutral_values)).sum(axis=0), 1)
        deviation = np.nansum(neutral_values - self.neutral_mean, axis=0) / counts
        total_variance = self.between_variance + self.within_variance / counts + 1e-20
        return np.nan_to_num(self.between_variance / total_variance * deviation).astype(np.float32)
