"""Regularized linear discriminant analysis for many correlated features."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve, svd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ser_core.estimators.constraints import validate_range
from ser_core.estimators.numerics import compute_class_means, compute_class_residuals

_AUTOMATIC_SHRINKAGE_BOUNDS = (0.1, 0.9)
_RELATIVE_VARIANCE_FLOOR = 1e-4  # Fraction of a feature's total variance.
_ABSOLUTE_VARIANCE_FLOOR = 1e-12
_MIN_CHOLESKY_SHRINKAGE = 0.01  # Below this, a float32 Gram matrix may be ill-conditioned.
_EIGENVALUE_TOLERANCE = 1e-8


class ShrunkDiscriminant(ClassifierMixin, BaseEstimator):
    """LDA with equal priors and the within-class correlation matrix shrunk toward the identity.

    Unlike scikit-learn's shrinkage solvers, it solves the dual system when there are more
    features than samples, so the cost is cubic in the smaller of the two.

    Parameters
    ----------
    shrinkage
        Weight of the identity, from 0 (LDA with a pseudoinverse) to 1 (diagonal LDA). None uses
        ``n_features / (n_features + n_samples)``, clipped to [0.1, 0.9].

    Attributes
    ----------
    classes_
        Sorted unique labels, shape (n_classes,).
    coef_, intercept_
        Shapes (n_classes, n_features) and (n_classes,); one row for two classes.
    """

    def __init__(self, shrinkage: float | None = None) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on `X`, shape (n_samples, n_features), and labels `y`, shape (n_samples,)."""
        values, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        shrinkage = self._resolve_shrinkage(*values.shape)

        means = compute_class_means(values, class_indices)
        variance_floor = _RELATIVE_VARIANCE_FLOOR * values.var(axis=0)
        residuals = compute_class_residuals(values, class_indices, means)
        within_variance = np.einsum("ij,ij->j", residuals, residuals) / len(values)
        scale = np.sqrt(within_variance + variance_floor + _ABSOLUTE_VARIANCE_FLOOR)
        residuals *= ((1 - shrinkage) / len(values)) ** 0.5 / scale
        grand_mean = means.mean(axis=0)
        weights = _solve_ridge(residuals, shrinkage, ((means - grand_mean) / scale).T)

        self.coef_ = weights.T.astype(np.float64) / scale
        self.intercept_ = -(self.coef_ * (means + grand_mean)).sum(axis=1) / 2
        if len(self.classes_) == 2:
            self.coef_ = np.diff(self.coef_, axis=0)
            self.intercept_ = np.diff(self.intercept_)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return scores for `X`, shape (n_samples, n_classes), or (n_samples,) for two classes."""
        check_is_fitted(self)
        scores = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label with the highest score for each row of `X`."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _resolve_shrinkage(self, sample_count: int, feature_count: int) -> float:
        if self.shrinkage is None:
            ratio = feature_count / (feature_count + sample_count)
            return float(np.clip(ratio, *_AUTOMATIC_SHRINKAGE_BOUNDS))
        validate_range("shrinkage", self.shrinkage, 0, 1)
        return float(self.shrinkage)


def _solve_ridge(design: np.ndarray, ridge: float, targets: np.ndarray) -> np.ndarray:
    """Solve ``(design.T @ design + ridge * I) @ weights = targets`` for the weights."""
    if ridge < _MIN_CHOLESKY_SHRINKAGE:
        return _solve_by_svd(design, ridge, targets)
    if design.shape[1] <= design.shape[0]:
        return _solve_by_cholesky(design.T @ design, ridge, targets)
    dual_weights = _solve_by_cholesky(design @ design.T, ridge, design @ targets)
    return (targets - design.T @ dual_weights) / ridge  # Woodbury identity.


def _solve_by_cholesky(gram: np.ndarray, ridge: float, targets: np.ndarray) -> np.ndarray:
    """Solve ``(gram + ridge * I) @ weights = targets``, overwriting `gram`."""
    gram[np.diag_indices_from(gram)] += ridge
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets, check_finite=False)


def _solve_by_svd(design: np.ndarray, ridge: float, targets: np.ndarray) -> np.ndarray:
    """As `_solve_ridge`, in float64; returns the minimum-norm solution of a singular system."""
    _, singular_values, basis = svd(design.astype(np.float64), full_matrices=False)
    eigenvalues = np.square(singular_values) + ridge
    is_nonzero = eigenvalues > _EIGENVALUE_TOLERANCE
    basis = basis[is_nonzero]
    coordinates = basis @ targets
    weights = basis.T @ (coordinates / eigenvalues[is_nonzero, None])
    if ridge > _EIGENVALUE_TOLERANCE:
        weights += (targets - basis.T @ coordinates) / ridge  # The null space of `design`.
    return weights
