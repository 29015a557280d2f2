"""Class separability criteria for feature combinations.

The numba kernels score up to millions of combinations without NumPy's per-combination temporaries.
"""

import math

import numpy as np
from numba import njit

from ser_core.estimators.numerics import (
    compute_class_means,
    compute_class_residuals,
    compute_mean_squares,
)

COVARIANCE_SHRINKAGE = 0.4
_DIAGONAL_LOADING = 1e-6
_MIN_VARIANCE = 1e-12


class VarianceRatio:
    """The variance ratio criterion (VRC; Calinski and Harabasz, 1974).

    Equals `sklearn.metrics.calinski_harabasz_score`, but the sums of squares are additive over
    features, so they are computed once instead of once per combination.

    Parameters
    ----------
    values
        Shape (n_samples, n_features).
    labels
        Consecutive class indices from 0, shape (n_samples,).
    """

    def __init__(self, values: np.ndarray, labels: np.ndarray) -> None:
        self._between, self._within = compute_mean_squares(values, labels)

    def score(self, combination_indices: np.ndarray) -> np.ndarray:
        """Return the VRC of each row of `combination_indices`, shape (n_combinations, size)."""
        return _compute_variance_ratios(self._between, self._within, combination_indices)

    def compute_sigma(self, combination_indices: np.ndarray) -> np.ndarray:
        """Return σ: the score of each row of `combination_indices` minus that of all features."""
        all_columns = np.arange(len(self._within))[None]
        return self.score(combination_indices) - self.score(all_columns)


class PairwiseSeparation:
    """The expected two-class accuracy in percent, averaged over all pairs of classes.

    The accuracy for a pair is Φ(d / 2), where d is the Mahalanobis distance between the class
    means. As with the Hotelling-Lawley trace, a redundant feature adds little. Unlike the trace,
    the score saturates for pairs that are already well separated.

    Parameters
    ----------
    values, labels
        As for `VarianceRatio`.
    """

    def __init__(self, values: np.ndarray, labels: np.ndarray) -> None:
        means = compute_class_means(values, labels)
        first, second = np.triu_indices(len(means), 1)
        self._mean_differences = np.ascontiguousarray((means[first] - means[second]).T, np.float64)
        self._covariance = _compute_within_covariance(values, labels)

    def score(self, combination_indices: np.ndarray) -> np.ndarray:
        """Return the score of each row of `combination_indices`, shape (n_combinations, size)."""
        return _compute_pairwise_accuracies(
            self._covariance, self._mean_differences, combination_indices
        )

    def compute_sigma(self, combination_indices: np.ndarray) -> np.ndarray:
        """Return σ: the score of each row of `combination_indices` minus the median score.

        The score is monotonic in the feature set, so no subset exceeds the score of all features.
        """
        scores = self.score(combination_indices)
        return scores - np.median(scores)


def _compute_within_covariance(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the pooled within-class covariance, shape (n_features, n_features).

    Off-diagonal entries are shrunk, because correlations estimated from few speakers are noisy.

    Parameters
    ----------
    values, labels
        As for `VarianceRatio`.
    """
    residuals = compute_class_residuals(values, labels, compute_class_means(values, labels))
    covariance = residuals.T @ residuals
    diagonal = np.diag(covariance) / len(values) + _DIAGONAL_LOADING
    covariance *= (1 - COVARIANCE_SHRINKAGE) / len(values)
    np.fill_diagonal(covariance, diagonal)
    return covariance


@njit(cache=True, nogil=True)
def _compute_variance_ratios(
    between: np.ndarray, within: np.ndarray, combination_indices: np.ndarray
) -> np.ndarray:
    scores = np.empty(len(combination_indices))
    for index in range(len(combination_indices)):
        between_sum = 0.0
        within_sum = 0.0
        for column in combination_indices[index]:
            between_sum += between[column]
            within_sum += within[column]
        scores[index] = between_sum / max(within_sum, _MIN_VARIANCE)
    return scores


@njit(cache=True, nogil=True, fastmath=True)
def _compute_pairwise_accuracies(
    covariance: np.ndarray, mean_differences: np.ndarray, combination_indices: np.ndarray
) -> np.ndarray:
    """Whiten `mean_differences` by forward substitution during each Cholesky factorization."""
    size = combination_indices.shape[1]
    pair_count = mean_differences.shape[1]
    scores = np.empty(len(combination_indices))
    cholesky = np.zeros((size, size))
    whitened = np.zeros((size, pair_count))
    for index, features in enumerate(combination_indices):
        for row in range(size):
            variance = np.float64(covariance[features[row], features[row]])
            for pair in range(pair_count):
                whitened[row, pair] = mean_differences[features[row], pair]
            for column in range(row):
                entry = np.float64(covariance[features[row], features[column]])
                for inner in range(column):
                    entry -= cholesky[row, inner] * cholesky[column, inner]
                entry /= cholesky[column, column]
                cholesky[row, column] = entry
                variance -= entry**2
                for pair in range(pair_count):
                    whitened[row, pair] -= entry * whitened[column, pair]
            cholesky[row, row] = math.sqrt(max(variance, _MIN_VARIANCE))
            for pair in range(pair_count):
                whitened[row, pair] /= cholesky[row, row]
        erf_sum = 0.0
        for pair in range(pair_count):
            squared_distance = 0.0
            for row in range(size):
                squared_distance += whitened[row, pair] ** 2
            erf_sum += math.erf(math.sqrt(squared_distance / 8))
        scores[index] = 50 + 50 * erf_sum / pair_count  # 100 Φ(d / 2) = 50 + 50 erf(d / √8)
    return scores
