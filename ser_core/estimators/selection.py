"""A pipeline step that keeps fixed columns."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import validate_data

from ser_core.estimators.numerics import AffineMap


class ColumnSelector(SelectorMixin, BaseEstimator):
    """Keep the columns for which `mask`, shape (n_features,), is True."""

    def __init__(self, mask: ArrayLike) -> None:
        self.mask = mask

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Record the column count of `X`. `y` is ignored."""
        validate_data(self, X)
        return self

    def get_affine_map(self) -> AffineMap:
        """Return the map that equals `transform`."""
        weights = np.eye(self.n_features_in_, dtype=np.float32)[:, self.get_support()]
        return AffineMap(weights, np.zeros(weights.shape[1]))

    def _get_support_mask(self) -> np.ndarray:
        return np.asarray(self.mask, bool)
