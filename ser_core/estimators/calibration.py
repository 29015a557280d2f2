"""Probability calibration by temperature scaling (Guo et al., 2017), and prediction sets."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

_LOG_TEMPERATURE_BOUNDS = (-4, 9)
TARGET_COVERAGE = 0.9
_BIAS_PENALTY = 1e-3
_MIN_PROBABILITY = 1e-300


def fit_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the divisor of `scores` that minimizes the log loss of their softmax.

    The loss includes one pseudo-observation of the second-ranked class, so that the temperature
    does not tend to 0 when every prediction is correct.

    Parameters
    ----------
    scores
        Held-out scores, shape (n_samples, n_classes); -inf for a class absent from training.
    labels
        True class indices, shape (n_samples,).
    """
    is_scored = np.isfinite(scores[np.arange(len(labels)), labels])
    scores = scores[is_scored]
    labels = labels[is_scored]
    if not len(labels):
        return 1.0
    rows = np.arange(len(labels))
    second_ranked = np.argsort(scores, axis=1)[:, -2]

    def compute_loss(log_temperature: float) -> float:
        losses = -np.log(softmax(scores / np.exp(log_temperature), axis=1) + _MIN_PROBABILITY)
        return losses[rows, labels].sum() + losses[rows, second_ranked].mean()

    result = minimize_scalar(compute_loss, bounds=_LOG_TEMPERATURE_BOUNDS, method="bounded")
    return float(np.exp(result.x))


def fit_temperature_and_bias(
    scores: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the `temperature` and `bias` that calibrate ``scores / temperature + bias``.

    This is bias-corrected temperature scaling (Alexandari et al., 2020), with the
    pseudo-observation of `fit_temperature`.

    Parameters
    ----------
    scores, labels
        As for `fit_temperature`.
    sample_weight
        Weight of each row in the log loss, shape (n_samples,).
    """
    is_scored = np.isfinite(scores[np.arange(len(labels)), labels])
    if not is_scored.any():
        return 1.0, np.zeros(scores.shape[1])
    labels = labels[is_scored]
    # A class without held-out rows keeps a bias of 0, instead of being suppressed.
    scores = np.where(np.isin(np.arange(scores.shape[1]), labels), scores[is_scored], -np.inf)
    weights = sample_weight[is_scored] / sample_weight[is_scored].sum()
    rows = np.arange(len(labels))
    second_ranked = np.argsort(scores, axis=1)[:, -2]

    def compute_loss(params: np.ndarray) -> float:
        bias = params[1:]
        losses = -np.log(softmax(scores / np.exp(params[0]) + bias, axis=1) + _MIN_PROBABILITY)
        pseudo_loss = losses[rows, second_ranked].mean() / len(rows)
        return weights @ losses[rows, labels] + pseudo_loss + _BIAS_PENALTY * bias @ bias

    bounds = [_LOG_TEMPERATURE_BOUNDS] + [(None, None)] * scores.shape[1]
    params = minimize(compute_loss, np.zeros(len(bounds)), bounds=bounds).x
    return float(np.exp(params[0])), params[1:]


def fit_label_threshold(
    probabilities: np.ndarray, labels: np.ndarray, sample_weight: np.ndarray
) -> float:
    """Return the probability above which labels cover the true one at `TARGET_COVERAGE`.

    This is the least ambiguous set-valued classifier (Sadinle, Lei and Wasserman, 2019).

    Parameters
    ----------
    probabilities
        Held-out probabilities, shape (n_samples, n_classes); 0 for a class absent from training.
    labels, sample_weight
        True class indices and row weights, shape (n_samples,).
    """
    true_probabilities = probabilities[np.arange(len(labels)), labels]
    weights = sample_weight * (true_probabilities > 0)
    if not weights.any():
        return 0.0
    level = 1 - TARGET_COVERAGE
    return float(np.quantile(true_probabilities, level, weights=weights, method="inverted_cdf"))
