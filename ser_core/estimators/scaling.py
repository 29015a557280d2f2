"""Standardization with mean imputation and clipping."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from ser_core.estimators.constraints import validate_range
from ser_core.estimators.numerics import standardize
from ser_core.estimators.validation import TABLE_VALIDATION

_BATCH_ELEMENT_COUNT = 4_000_000
_CONSTANT_TOLERANCE = 1e-7  # Standard deviation over mean; about the resolution of float32.


class ClippedScaler(StandardScaler):
    """A `StandardScaler` that maps missing values to 0 and clips the z-scores.

    Parameters
    ----------
    limit
        Largest absolute z-score. 0 disables clipping.

    Attributes
    ----------
    mean_, scale_
        Shape (n_features,), in the dtype of the training data. A constant feature has scale 1;
        a feature with no observed value also has mean 0.
    """

    # Parameters of StandardScaler that are fixed here.
    copy = True
    with_mean = True
    with_std = True

    def __init__(self, limit: float = 0) -> None:
        self.limit = limit

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the statistics of `X`, shape (n_samples, n_features). `y` is ignored."""
        validate_range("limit", self.limit, 0, np.inf)
        values = validate_data(self, X, **TABLE_VALIDATION)
        # Column batches bound the float64 temporaries. Row batches through `partial_fit` would
        # propagate NaN from any batch in which a column has no observed value.
        batches = gen_batches(values.shape[1], max(1, _BATCH_ELEMENT_COUNT // len(values)))
        with np.errstate(divide="ignore", invalid="ignore"):
            scalers = [StandardScaler().fit(values[:, batch]) for batch in batches]
        mean = np.nan_to_num(np.concatenate([scaler.mean_ for scaler in scalers]))
        self.var_ = np.nan_to_num(np.concatenate([scaler.var_ for scaler in scalers]))
        self.n_samples_seen_ = np.concatenate(
            [np.broadcast_to(scaler.n_samples_seen_, scaler.n_features_in_) for scaler in scalers]
        )
        scale = np.sqrt(np.maximum(self.var_, 0))
        scale[scale <= _CONSTANT_TOLERANCE * np.abs(mean)] = 1
        self.mean_ = mean.astype(values.dtype)
        self.scale_ = scale.astype(values.dtype)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the clipped z-scores of `X`, shape (n_samples, n_features)."""
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **TABLE_VALIDATION)
        return standardize(values, self.mean_, self.scale_, self.limit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
