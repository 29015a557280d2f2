"""Shapley values of a fitted pipeline with respect to its input descriptors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ser_core.errors import SerError
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.shap_values import estimate_permutation_shap
from ser_core.inference.model import Model

type _ScoreFunction = Callable[[np.ndarray], np.ndarray]

# Exact group values need 2 ** group_count evaluations for each background row.
_MAX_ENUMERATED_GROUPS = 12
# Approximate number of rows that the model scores for the permutation estimate.
_EVALUATION_BUDGET = 8000
_MAX_PERMUTATIONS_PER_BACKGROUND_ROW = 32


@dataclass(frozen=True, eq=False)
class Attribution:
    """Additive decomposition of the log-odds of `label` over `rival`.

    Attributes
    ----------
    label, rival
        The explained emotion and the emotion that it is contrasted with.
    base_value
        Mean log-odds over the background, which is the training means of the two emotions.
    output
        Log-odds of the explained row: `base_value` plus the sum of the contributions.
    descriptors
        One row for each descriptor that the model uses, indexed by its position in
        `Model.descriptors`. The columns are `name`, `unit`, `family`, `meaning`, `value` (in
        `unit`), `deviation` (from the background mean, in standard deviations) and `contribution`
        (in log-odds).
    exact
        False if the contributions of single descriptors were estimated by sampling.
    """

    label: str
    rival: str
    base_value: float
    output: float
    descriptors: pd.DataFrame
    exact: bool

    @property
    def families(self) -> pd.Series:
        """Total contribution of each descriptor family in log-odds, in descending order."""
        totals = self.descriptors.groupby("family")["contribution"].sum()
        return totals.sort_values(ascending=False)


def compute_attribution(model: Model, values: np.ndarray, label: str, rival: str) -> Attribution:
    """Attribute the log-odds of `label` over `rival` to the descriptors of one utterance.

    A linear pipeline has closed-form Shapley values [1], and a network has exact integrated
    gradients [3]. Any other pipeline gets Owen values [2], with the descriptor families as groups.

    Parameters
    ----------
    model
        The model to explain.
    values : shape (n_descriptors,)
        Unscaled descriptor values, in the order of `model.descriptors`; NaN where missing.
    label, rival
        Two different members of `model.emotions`.

    Raises
    ------
    SerError
        If `rival` equals `label` or is not an emotion of the model.

    References
    ----------
    [1] Lundberg and Lee, "A Unified Approach to Interpreting Model Predictions", NeurIPS 2017.
    [2] Owen, "Values of Games with a Priori Unions", 1977.
    [3] Sundararajan, Taly and Yan, "Axiomatic Attribution for Deep Networks", ICML 2017.
    """
    if rival not in model.emotions or rival == label:
        valid_rivals = ", ".join(emotion for emotion in model.emotions if emotion != label)
        raise SerError(f"The label is {label}; compare it with one of {valid_rivals}")
    predictor = model.predictor
    contrast = make_contrast(model, label, rival)
    scaled_values = predictor.standardize(values).astype(np.float64)
    background = predictor.standardize(get_class_mean_pair(model, label, rival)).astype(np.float64)
    deviations = scaled_values - background.mean(axis=0)
    descriptors = pd.DataFrame(
        [vars(model.descriptors[column]) for column in predictor.columns], index=predictor.columns
    )

    def compute_log_odds(scaled_rows: np.ndarray) -> np.ndarray:
        return predictor.compute_logits(scaled_rows) @ contrast

    if predictor.classifier is None:
        contributions = integrate_gradients(model, scaled_values, scaled_values, label, rival)
    else:
        family_indices = encode_labels(descriptors["family"])
        contributions = _estimate_owen_values(
            compute_log_odds, scaled_values, background, family_indices
        )
    return Attribution(
        label=label,
        rival=rival,
        base_value=float(compute_log_odds(background).mean()),
        output=float(compute_log_odds(scaled_values[None])[0]),
        descriptors=descriptors.assign(
            value=values[predictor.columns].astype(float),
            deviation=deviations,
            contribution=contributions,
        ),
        exact=predictor.classifier is None,
    )


def integrate_gradients(
    model: Model, scaled_values: np.ndarray, terms: np.ndarray, label: str, rival: str
) -> np.ndarray:
    """Return integrated gradients of the log-odds, averaged over the two class means as origins.

    Parameters
    ----------
    model
        A linear model or a network.
    scaled_values : shape (n_used,)
        z-scores of the explained row, where each path ends.
    terms : shape (..., n_used)
        `scaled_values` itself, or rows whose mean it is. The result has this shape.
    label, rival
        The contrasted emotions.
    """
    predictor = model.predictor
    contrast = make_contrast(model, label, rival)
    origins = predictor.standardize(get_class_mean_pair(model, label, rival)).astype(np.float64)
    contributions = [
        (terms - origin) * (predictor.compute_mean_gradient(origin, scaled_values) @ contrast)
        for origin in origins
    ]
    return np.mean(contributions, axis=0)


def make_contrast(model: Model, label: str, rival: str) -> np.ndarray:
    """Return the weights, shape (n_emotions,), that map logits to `label`-`rival` log-odds."""
    emotions = np.array(model.emotions)
    return (emotions == label).astype(float) - (emotions == rival).astype(float)


def get_class_mean_pair(model: Model, label: str, rival: str) -> np.ndarray:
    """Return the unscaled training means of `label` and `rival`, shape (2, n_descriptors)."""
    class_indices = [model.all_emotions.index(emotion) for emotion in (label, rival)]
    return model.reference.class_means[class_indices]


def _estimate_owen_values(
    score: _ScoreFunction, row: np.ndarray, background: np.ndarray, group_indices: np.ndarray
) -> np.ndarray:
    """Estimate the Owen values of `row` from permutations that keep each group contiguous.

    With at most `_MAX_ENUMERATED_GROUPS` groups, the estimates are then corrected so that each
    group sums to its exact Shapley value. The correction is proportional to their magnitudes.
    """
    rng = np.random.default_rng(0)
    feature_count = len(row)
    group_count = int(group_indices.max()) + 1
    # Each permutation is evaluated forward and in reverse, for each background row.
    rows_per_repeat = 2 * len(background) * feature_count
    repeat_count = int(
        np.clip(_EVALUATION_BUDGET // rows_per_repeat, 1, _MAX_PERMUTATIONS_PER_BACKGROUND_ROW)
    )
    background_rows = np.repeat(background, repeat_count, axis=0)
    permutations = np.array(
        [
            np.lexsort((rng.random(feature_count), rng.permutation(group_count)[group_indices]))
            for _ in background_rows
        ]
    )
    estimates, _ = estimate_permutation_shap(score, row[None], background_rows, permutations)
    estimates = estimates.ravel()
    if group_count > _MAX_ENUMERATED_GROUPS:
        return estimates
    group_values = _compute_group_shapley_values(score, row, background, group_indices)
    residuals = group_values - np.bincount(group_indices, estimates)
    magnitudes = np.abs(estimates) + 1e-12
    corrections = residuals / np.bincount(group_indices, magnitudes)
    return estimates + magnitudes * corrections[group_indices]


def _compute_group_shapley_values(
    score: _ScoreFunction, row: np.ndarray, background: np.ndarray, group_indices: np.ndarray
) -> np.ndarray:
    """Return each group's exact Shapley value for `row`, by enumerating all coalitions."""
    group_count = int(group_indices.max()) + 1
    membership = (np.arange(2**group_count)[:, None] >> np.arange(group_count)) & 1
    feature_masks = membership[:, group_indices]
    coalition_values = np.mean(
        [score(np.where(feature_masks, row, background_row)) for background_row in background],
        axis=0,
    )
    # The trailing 0 keeps the lookups for the empty and the full coalition in bounds.
    size_weights = np.array(
        [1 / (group_count * math.comb(group_count - 1, size)) for size in range(group_count)] + [0]
    )
    sizes = membership.sum(axis=1, keepdims=True)
    return coalition_values @ np.where(membership, size_weights[sizes - 1], -size_weights[sizes])
