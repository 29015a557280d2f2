"""The evidence that ranks every feature of a pool, whichever combinations were drawn."""

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs
from scipy.stats import rankdata

from ser_core.boosting.criteria import COVARIANCE_SHRINKAGE
from ser_core.estimators.numerics import compute_class_means, compute_class_residuals

_MIN_SHRINKAGE = 0.5
_SHAP_FACTOR = 1.05  # The most that SHAP importance multiplies or divides the evidence by.
_MAX_PRIMAL_ASPECT_RATIO = 1.5  # Columns per row, above which the dual system is cheaper.
_VARIANCE_FLOOR = 1e-6
_MIN_SQUARED_DISTANCE = 1e-12


def compute_separation_losses(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each column's share of the pairwise accuracy lost by removing one column at a time.

    In a shrunk LDA of all columns, removing column j lowers the squared Mahalanobis distance d²
    between two classes by w_j² / P_jj, where w is their discriminant and P the precision matrix.
    This is weighted by the slope of the pair's expected accuracy Φ(d / 2), so a column counts for
    little if others duplicate it, or if it serves only pairs that are already well separated.

    Parameters
    ----------
    values
        Standardized features, shape (n_samples, n_features).
    labels
        Consecutive class indices from 0, shape (n_samples,).

    Returns
    -------
    ndarray
        Shape (n_features,), scaled to a mean of 1 unless all are 0.
    """
    centroids, weights, precision_diagonal = _fit_discriminant(values, labels, None)
    first, second = np.triu_indices(centroids.shape[1], 1)
    discriminants = (weights[:, first] - weights[:, second]).astype(np.float64)
    squared_distances = (discriminants * (centroids[:, first] - centroids[:, second])).sum(axis=0)
    squared_distances = np.maximum(squared_distances, _MIN_SQUARED_DISTANCE)
    # Subtracting the minimum changes only a common factor, and prevents underflow.
    slopes = np.exp((squared_distances.min() - squared_distances) / 8) / np.sqrt(squared_distances)
    losses = np.square(discriminants) @ slopes / precision_diagonal
    return losses / (losses.mean() or 1)


def compute_shap_factors(importances: np.ndarray) -> np.ndarray:
    """Map the ranks of `importances`, shape (n_used,), to factors around 1, the median's factor."""
    centered_ranks = 2 * rankdata(importances) - len(importances) - 1
    return _SHAP_FACTOR ** (centered_ranks / max(len(importances) - 1, 1))


def compute_variance_inflation(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each column's variance inflation factor under the shrunk within-class covariance.

    Parameters
    ----------
    values, labels
        As for `compute_separation_losses`.
    """
    # A column that is constant within every class has no correlations, and so a factor of 1.
    precision_diagonal = _fit_discriminant(values, labels, COVARIANCE_SHRINKAGE)[2]
    is_constant = np.isclose(precision_diagonal, 1 / COVARIANCE_SHRINKAGE)
    return np.where(is_constant, 1, precision_diagonal)


def _fit_discriminant(
    values: np.ndarray, labels: np.ndarray, shrinkage: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the centroids C (n_features, n_classes), ``P @ C`` and the diagonal of P.

    P is the inverse of the shrunk within-class correlation matrix, and C is in within-class
    standard deviations. For a wide table, the cost is cubic in the number of rows only. A
    `shrinkage` of None is estimated.
    """
    means = compute_class_means(values, labels)
    design = compute_class_residuals(values, labels, means)
    scale = np.sqrt(np.einsum("ij,ij->j", design, design) / len(values) + _VARIANCE_FLOOR)
    design *= len(values) ** -0.5 / scale
    centroids = ((means - means.mean(axis=0)) / scale).T

    is_primal = design.shape[1] <= _MAX_PRIMAL_ASPECT_RATIO * design.shape[0]
    gram = design.T @ design if is_primal else design @ design.T
    if shrinkage is None:
        shrinkage = _estimate_shrinkage(gram, len(values) - len(means))
    gram *= 1 - shrinkage
    gram[np.diag_indices_from(gram)] += shrinkage
    factor = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    inverse, _ = get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)
    root = inverse if is_primal else (1 - shrinkage) ** 0.5 * inverse @ design
    product = root.T @ (root @ centroids)
    diagonal = np.einsum("ij,ij->j", root, root)
    if is_primal:
        return centroids, product, diagonal
    return centroids, (centroids - product) / shrinkage, (1 - diagonal) / shrinkage  # Woodbury.


def _estimate_shrinkage(gram: np.ndarray, degrees_of_freedom: int) -> float:
    """Return the share of the squared correlations that sampling noise explains, at least 0.5.

    `gram` is the correlation matrix or its dual, which has the same trace and Frobenius norm.
    """
    column_count = float(np.trace(gram))  # Constant columns do not count.
    observed = float(np.vdot(gram, gram)) - column_count
    expected = column_count * (column_count - 1) / max(degrees_of_freedom, 1)
    return max(_MIN_SHRINKAGE, expected / observed) if observed > max(expected, 0) else 1.0
