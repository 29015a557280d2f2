"""Statistics of a model's training clips, for explanations and out-of-distribution checks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ser_core.estimators.numerics import standardize
from ser_core.features.table import DescriptorTable
from ser_core.recipes.predictor import Predictor

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_EMBEDDING_SIZE = 16
_OOD_Z_LIMIT = 6
# Speech from other corpora stays below this multiple of the 99th percentile of training distances.
_OOD_MARGIN = 1.75


@dataclass(frozen=True, eq=False)
class TrainingReference:
    """Summary of the training table.

    Attributes
    ----------
    class_means
        Shape (n_emotions, n_descriptors).
    ranges
        `QUANTILES` by class, shape (5, n_emotions, n_descriptors); None for encoder features.
    axes
        Principal axes of the standardized descriptors, shape (n_used, n_components).
    training_embeddings
        Training clips projected on `axes`, shape (n_clips, n_components).
    ood_threshold
        The largest `compute_ood_distance` at which the model answers.
    """

    class_means: np.ndarray
    ranges: np.ndarray | None
    axes: np.ndarray
    training_embeddings: np.ndarray
    ood_threshold: float

    @classmethod
    def fit(cls, table: DescriptorTable, predictor: Predictor) -> TrainingReference:
        """Summarize `table`, on which `predictor` was fitted."""
        from sklearn.utils.extmath import randomized_svd

        by_class = pd.DataFrame(table.values, copy=False).groupby(table.clips["emotion"].to_numpy())
        ranges = None
        if table.features != "neural":
            ranges = np.array([by_class.quantile(level) for level in QUANTILES], np.float32)
        scaled = predictor.standardize(table.values)
        axes = randomized_svd(scaled, min(_EMBEDDING_SIZE, *scaled.shape), random_state=0)[2].T
        distances = [
            compute_ood_distance(predictor, values)
            for values in (table.values, *table.copies.values())
        ]
        threshold = _OOD_MARGIN * max(1.0, float(np.quantile(distances, 0.99)))
        return cls(by_class.mean().to_numpy(np.float32), ranges, axes, scaled @ axes, threshold)


def compute_ood_distance(predictor: Predictor, values: np.ndarray) -> np.ndarray:
    """Return the RMS z-score of `values` (..., n_descriptors); about 1 for a training clip."""
    used_values = values[..., predictor.columns]
    z_scores = standardize(used_values, predictor.mean, predictor.scale, _OOD_Z_LIMIT)
    return np.sqrt(np.square(z_scores).mean(axis=-1))
