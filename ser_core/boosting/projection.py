"""A separate PCA of each selected combination. The leading components are the boosted features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ser_core.estimators.numerics import compute_principal_axes

_MIN_COMPONENT_COUNT = 2
_MAX_DENSE_RATIO = 10  # Used columns per combination column, up to which `matrix` is faster.
_ROUNDING_TOLERANCE = 1e-9
_MIN_TOTAL_VARIANCE = 1e-12
_WHITENING_VARIANCE_FLOOR = 1e-6


@dataclass(frozen=True, eq=False)
class Projection:
    """The principal components of several column subsets, fitted as one batch.

    Attributes
    ----------
    combination_indices
        Column indices, shape (n_combinations, size).
    means
        Means of those columns, shape (n_combinations, size).
    axes
        Principal axes as columns, shape (n_combinations, size, size).
    variances
        Variance along each axis in descending order, shape (n_combinations, size).
    counts
        Number of retained components, shape (n_combinations,).
    """

    combination_indices: np.ndarray
    means: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    counts: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, combination_indices: np.ndarray, variance_kept: float) -> Self:
        """Fit a PCA of each combination.

        Parameters
        ----------
        values
            Shape (n_samples, n_features).
        combination_indices
            Column indices, shape (n_combinations, size).
        variance_kept
            Fraction of each combination's variance to retain, with at least two components.
        """
        columns, positions = np.unique(combination_indices, return_inverse=True)
        covariance = np.atleast_2d(np.cov(values[:, columns], rowvar=False))
        variances, axes = compute_principal_axes(
            covariance[positions[:, :, None], positions[:, None]]
        )
        threshold = variance_kept * variances.sum(axis=1, keepdims=True) - _ROUNDING_TOLERANCE
        counts = 1 + (variances.cumsum(axis=1) < threshold).sum(axis=1)
        counts = np.minimum(np.maximum(counts, _MIN_COMPONENT_COUNT), combination_indices.shape[1])
        means = values[:, columns].mean(axis=0)[positions]
        return cls(combination_indices, means, axes, variances, counts)

    @cached_property
    def used(self) -> np.ndarray:
        """Sorted indices of the columns in any combination, shape (n_used,)."""
        return np.unique(self.combination_indices)

    @property
    def names(self) -> list[str]:
        """``PC_i_j`` for each retained component j of combination i, both from 1."""
        return [
            f"PC_{combination}_{component}"
            for combination, count in enumerate(self.counts, 1)
            for component in range(1, count + 1)
        ]

    @property
    def shares(self) -> np.ndarray:
        """Explained variance ratios, shape (n_combinations, size)."""
        totals = self.variances.sum(axis=1, keepdims=True)
        return self.variances / np.maximum(totals, _MIN_TOTAL_VARIANCE)

    @cached_property
    def loadings(self) -> np.ndarray:
        """The retained axes as unit columns, shape (n_used, n_components)."""
        combinations, components = np.nonzero(self._is_retained)
        rows = np.searchsorted(self.used, self.combination_indices)[combinations]
        loadings = np.zeros((len(self.used), len(components)))
        loadings[rows, np.arange(len(components))[:, None]] = self.axes[combinations, :, components]
        return loadings

    @cached_property
    def matrix(self) -> np.ndarray:
        """`loadings` scaled to give components of unit variance."""
        variances = self.variances[self._is_retained]
        return self.loadings / np.sqrt(variances + _WHITENING_VARIANCE_FLOOR)

    @cached_property
    def offset(self) -> np.ndarray:
        """The bias that centers the components, shape (n_components,)."""
        mean = np.zeros(len(self.used))
        mean[np.searchsorted(self.used, self.combination_indices)] = self.means
        return -mean @ self.matrix

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Map `values`, shape (n_samples, n_features), to shape (n_samples, n_components)."""
        if len(self.used) <= _MAX_DENSE_RATIO * self.combination_indices.shape[1]:
            components = values[:, self.used] @ self.matrix
            components += self.offset
            return components
        # Most of `matrix` is zero, so multiply each combination by its own axes.
        blocks = np.ascontiguousarray(values.T)[self.combination_indices] - self.means[..., None]
        whitened_axes = self.axes / np.sqrt(self.variances + _WHITENING_VARIANCE_FLOOR)[:, None]
        return (whitened_axes.mT @ blocks)[self._is_retained].T

    @property
    def _is_retained(self) -> np.ndarray:
        return np.arange(self.combination_indices.shape[1]) < self.counts[:, None]
