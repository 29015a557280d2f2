"""Shapley values of a three-feature model, by enumeration, for the lesson that derives them."""

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

FEATURE_NAMES = ("Pitch", "Loudness", "Speed")

_INTERCEPT = 10
_WEIGHTS = (4, 6, 2)
_INTERACTION_WEIGHT = 3  # Of the product of the first two features.

FORMULA = " + ".join(
    [
        str(_INTERCEPT),
        *(f"{weight} × {name}" for weight, name in zip(_WEIGHTS, FEATURE_NAMES, strict=True)),
        f"{_INTERACTION_WEIGHT} × {FEATURE_NAMES[0]} × {FEATURE_NAMES[1]}",
    ]
)


def predict_scores(values: np.ndarray) -> np.ndarray:
    """Return `FORMULA` for each row of `values`, shape (n_rows, 3)."""
    return _INTERCEPT + values @ _WEIGHTS + _INTERACTION_WEIGHT * values[:, 0] * values[:, 1]


def compute_coalition_scores(inputs: Sequence[float]) -> dict[frozenset[str], float]:
    """Return the score of each subset of `FEATURE_NAMES`, in ascending order of size.

    A feature in the subset has its value in `inputs`; the others have the baseline value 0.
    """
    coalitions = [
        coalition
        for size in range(len(FEATURE_NAMES) + 1)
        for coalition in combinations(FEATURE_NAMES, size)
    ]
    masks = np.array([[name in coalition for name in FEATURE_NAMES] for coalition in coalitions])
    scores = predict_scores(masks * np.asarray(inputs, float))
    return dict(zip(map(frozenset, coalitions), scores.tolist(), strict=True))


def compute_marginal_contributions(
    coalition_scores: dict[frozenset[str], float],
) -> dict[tuple[str, ...], list[float]]:
    """Return each permutation's marginal contributions, in the order of `FEATURE_NAMES`.

    Their mean over the permutations is the Shapley value. `coalition_scores` is the result of
    `compute_coalition_scores`.
    """

    def compute_contribution(order: tuple[str, ...], name: str) -> float:
        predecessors = frozenset(order[: order.index(name)])
        return coalition_scores[predecessors | {name}] - coalition_scores[predecessors]

    return {
        order: [compute_contribution(order, name) for name in FEATURE_NAMES]
        for order in permutations(FEATURE_NAMES)
    }
