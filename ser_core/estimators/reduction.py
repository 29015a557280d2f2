"""The fusion paper's feature vectors `f+fa` and `f(r)`, computed from a standardized `f`."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import f_classif
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ser_core.errors import SerError
from ser_core.estimators.constraints import validate_options
from ser_core.estimators.numerics import AffineMap, compute_principal_axes
from ser_core.estimators.validation import validate_input_features
from ser_core.features.catalog import CHROMA, WAVELET, Descriptor

_WAVELET_COUNT = 6
_CHROMA_COMPONENT_COUNT = 3
_VARIANCE_FLOOR = 1e-9
_MAX_F_RATIO = 1e12  # Replaces the infinite ratio of a feature with no within-class variance.


class FusionReduction(TransformerMixin, BaseEstimator):
    """ANOVA selection of wavelet statistics and PCA of the chroma, as one linear map.

    Parameters
    ----------
    descriptors
        One descriptor per input column.
    vector
        "f+fa" appends a copy of the six wavelet statistics with the highest F ratio. "f(r)"
        replaces the wavelet statistics by those six, and the chroma by three whitened
        principal components.

    Attributes
    ----------
    outputs_
        One descriptor per output column.
    ranking_, f_ratios_
        Column indices of the wavelet statistics and their F ratios, in descending order of F.
    chroma_shares_
        Explained variance ratio of every principal component of the chroma.
    matrix_
        Shape (n_features, n_outputs).
    """

    def __init__(self, descriptors: list[Descriptor], vector: str = "f(r)") -> None:
        self.descriptors = descriptors
        self.vector = vector

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on z-scores `X`, shape (n_samples, n_features), and labels `y`."""
        validate_options("vector", self.vector, ("f+fa", "f(r)"))
        values, labels = validate_data(
            self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2
        )
        families = np.array([descriptor.family for descriptor in self.descriptors])
        if len(families) != values.shape[1]:
            raise SerError(f"X has {values.shape[1]} columns for {len(families)} descriptors")

        wavelet_columns = np.flatnonzero(families == WAVELET)
        f_ratios = _compute_f_ratios(values[:, wavelet_columns], labels)
        order = np.argsort(-f_ratios)
        self.ranking_ = wavelet_columns[order]
        self.f_ratios_ = f_ratios[order]

        chroma_columns = np.flatnonzero(families == CHROMA)
        covariance = np.atleast_2d(np.cov(values[:, chroma_columns], rowvar=False))
        variances, axes = compute_principal_axes(covariance)
        self.chroma_shares_ = variances / max(variances.sum(), _VARIANCE_FLOOR)

        is_reduced = self.vector == "f(r)"
        unchanged_columns = np.flatnonzero(
            ~np.isin(families, [WAVELET, CHROMA] if is_reduced else [])
        )
        columns = np.r_[unchanged_columns, self.ranking_[:_WAVELET_COUNT]]
        self.outputs_ = [self.descriptors[column] for column in columns]
        component_count = min(_CHROMA_COMPONENT_COUNT, len(variances)) if is_reduced else 0
        components = np.zeros((len(families), component_count))
        for index in range(component_count):
            scale = np.sqrt(variances[index] + _VARIANCE_FLOOR)
            components[chroma_columns, index] = axes[:, index] / scale
            meaning = f"principal component {index + 1} of the chroma"
            self.outputs_.append(Descriptor(f"chroma_pc{index + 1}", "SD", CHROMA, meaning))
        self.matrix_ = np.c_[np.eye(len(families))[:, columns], components].astype(values.dtype)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the vector for each row of `X`, shape (n_samples, n_outputs)."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.matrix_

    def get_affine_map(self) -> AffineMap:
        """Return the map that equals `transform`."""
        check_is_fitted(self)
        return AffineMap(self.matrix_, np.zeros(self.matrix_.shape[1]))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of `outputs_`. `input_features` is only validated."""
        validate_input_features(self, input_features)
        return np.array([descriptor.name for descriptor in self.outputs_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _compute_f_ratios(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the finite ANOVA F ratio of each column of `values`; 0 for a constant column."""
    f_ratios = np.zeros(values.shape[1])
    is_variable = np.ptp(values, axis=0) > 0
    if is_variable.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            f_ratios[is_variable] = f_classif(values[:, is_variable].astype(np.float64), labels)[0]
    # Rounding can make a within-class sum of squares of 0 slightly negative.
    return np.minimum(np.nan_to_num(np.abs(f_ratios)), _MAX_F_RATIO)
