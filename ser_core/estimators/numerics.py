"""Array operations shared by fitting and inference. Imports only NumPy, for a fast cold start."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class AffineMap:
    """The function ``inputs @ weights + bias``.

    Attributes
    ----------
    weights
        Shape (n_inputs, n_outputs).
    bias
        Shape (n_outputs,).
    """

    weights: np.ndarray
    bias: np.ndarray

    def apply(self, inputs: np.ndarray) -> np.ndarray:
        """Map `inputs` of shape (..., n_inputs) to shape (..., n_outputs)."""
        return inputs @ self.weights + self.bias

    def compose(self, following: AffineMap) -> AffineMap:
        """Return the map that applies this one and then `following`."""
        return AffineMap(self.weights @ following.weights, following.apply(self.bias))


def standardize(
    values: np.ndarray, mean: np.ndarray, scale: np.ndarray, limit: float = 0
) -> np.ndarray:
    """Return z-scores, with NaN replaced by 0.

    Parameters
    ----------
    values
        Shape (..., n_features).
    mean, scale
        Shape (n_features,), in the units of `values`.
    limit
        Largest absolute z-score. 0 disables clipping.
    """
    z_scores = values - mean
    z_scores /= scale
    z_scores[np.isnan(z_scores)] = 0
    return np.clip(z_scores, -limit, limit, out=z_scores) if limit else z_scores


def encode_labels(labels: ArrayLike) -> np.ndarray:
    """Return the index of each of `labels`, shape (n_samples,), in the sorted unique labels."""
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def expand_binary_margins(margins: np.ndarray) -> np.ndarray:
    """Convert binary `margins` of shape (..., 1) to two opposite class scores; pass on others."""
    return margins * [-0.5, 0.5] if margins.shape[-1] == 1 else margins


def compute_class_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of each class, shape (n_classes, n_features).

    Parameters
    ----------
    values
        Shape (n_samples, n_features).
    labels
        Shape (n_samples,). Consecutive class indices from 0.
    """
    membership = (labels == np.arange(labels.max() + 1)[:, None]).astype(values.dtype)
    return membership @ values / membership.sum(axis=1, keepdims=True)


def compute_class_residuals(
    values: np.ndarray, labels: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """Subtract its class mean from each row, allocating only the result.

    Parameters
    ----------
    values, labels
        As for `compute_class_means`.
    means
        Its result, shape (n_classes, n_features).
    """
    residuals = means[labels]
    return np.subtract(values, residuals, out=residuals)


def compute_mean_squares(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the between-class and within-class mean squares, each of shape (n_features,).

    `f_classif` returns only their ratio; the variance ratio criterion sums each term separately.

    Parameters
    ----------
    values, labels
        As for `compute_class_means`.
    """
    values = values.astype(np.float64)
    means = compute_class_means(values, labels)
    class_sizes = np.bincount(labels)
    between = class_sizes @ np.square(means - values.mean(axis=0))
    within = np.square(values - means[labels]).sum(axis=0)
    return between / max(len(means) - 1, 1), within / max(len(values) - len(means), 1)


def compute_principal_axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigendecompose one covariance matrix or a batch of them.

    Parameters
    ----------
    covariance
        Shape (..., n_features, n_features).

    Returns
    -------
    variances
        Shape (..., n_features), in descending order.
    axes
        Unit eigenvectors as columns, each with its largest loading positive.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    axes = eigenvectors[..., ::-1]
    largest_loadings = np.take_along_axis(axes, np.abs(axes).argmax(axis=-2)[..., None, :], axis=-2)
    return np.maximum(eigenvalues[..., ::-1], 0), axes * np.sign(largest_loadings)
