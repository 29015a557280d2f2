"""The pipeline step that applies a `Projection`. Separate, so histories load without sklearn."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ser_core.boosting.projection import Projection
from ser_core.estimators.numerics import AffineMap
from ser_core.estimators.validation import validate_input_features


class CombinationPCA(TransformerMixin, BaseEstimator):
    """The concatenated, whitened principal components of fixed column subsets.

    Parameters
    ----------
    combination_indices
        Column indices, shape (n_combinations, size).
    variance_kept
        Fraction of each combination's variance to retain, with at least two components.

    Attributes
    ----------
    projection_
        The fitted `Projection`.
    """

    def __init__(self, combination_indices: ArrayLike, variance_kept: float = 0.95) -> None:
        self.combination_indices = combination_indices
        self.variance_kept = variance_kept

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit on `X`, shape (n_samples, n_features). `y` is ignored."""
        indices = np.asarray(self.combination_indices)
        values = validate_data(self, X, ensure_min_samples=2, ensure_min_features=indices.max() + 1)
        self.projection_ = Projection.fit(values, indices, self.variance_kept)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the components of `X`, shape (n_samples, n_components)."""
        check_is_fitted(self)
        return self.projection_.transform(validate_data(self, X, reset=False))

    def get_affine_map(self) -> AffineMap:
        """Return the map that equals `transform`, with zero weights for unused columns."""
        check_is_fitted(self)
        weights = np.zeros((self.n_features_in_, len(self.projection_.offset)))
        weights[self.projection_.used] = self.projection_.matrix
        return AffineMap(weights, self.projection_.offset)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the component names. `input_features` is only validated."""
        validate_input_features(self, input_features)
        return np.array(self.projection_.names, dtype=object)
