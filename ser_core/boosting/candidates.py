"""Sample feature combinations, score them, and select those with σ ≥ α."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numba import njit

from ser_core.boosting.criteria import PairwiseSeparation, VarianceRatio
from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError

_ROUNDING_TOLERANCE = 1e-9
_MAX_NOVELTY_CANDIDATES = 10_000
_HASH_RANGE = 2**40


@dataclass(frozen=True, eq=False)
class Candidates:
    """Scored feature combinations, in descending order of σ.

    Attributes
    ----------
    combination_indices
        Column indices, shape (n_combinations, size).
    sigma
        σ in the criterion's unit, shape (n_combinations,).
    """

    combination_indices: np.ndarray
    sigma: np.ndarray

    def alpha(self, epsilon: float) -> float:
        """Return the threshold α: `epsilon` plus the mean of the non-negative σ, if any."""
        non_negative = self.sigma[self.sigma >= 0]
        return float(non_negative.mean() if len(non_negative) else 0) + epsilon

    def count_reaching(self, epsilon: float) -> int:
        """Return the number of combinations with σ ≥ α for `epsilon`."""
        return int(np.count_nonzero(self.sigma >= self.alpha(epsilon) - _ROUNDING_TOLERANCE))

    @property
    def largest_epsilon(self) -> float:
        """The largest ε, rounded down to three decimals, for which some σ ≥ α."""
        return math.floor((self.sigma[0] - self.alpha(0) + _ROUNDING_TOLERANCE / 2) * 1000) / 1000

    @property
    def smallest_epsilon(self) -> float:
        """The largest ε, rounded down to three decimals, for which every σ ≥ α."""
        return math.floor((self.sigma[-1] - self.alpha(0)) * 1000) / 1000

    def validate_epsilon(self, epsilon: float) -> None:
        """Raise `SerError` if no combination has σ ≥ α for `epsilon`."""
        if not self.count_reaching(epsilon):
            raise SerError(
                f"No combination reaches α = {self.alpha(epsilon):.3f} with ε = {epsilon:g}. "
                f"The largest ε that keeps one is {self.largest_epsilon:g}"
            )

    def select_indices(self, settings: BoostSettings) -> np.ndarray:
        """Return the sorted row indices of the combinations with σ ≥ α, or else of the best one.

        If they exceed `settings.most_kept`, that many are selected: those with the highest σ or,
        with `settings.prefer_novel`, a greedy maximum coverage of the features.
        """
        eligible_count = max(1, self.count_reaching(settings.epsilon))
        if settings.most_kept is None or eligible_count <= settings.most_kept:
            return np.arange(eligible_count)
        if not settings.prefer_novel:
            return np.arange(settings.most_kept)
        eligible = self.combination_indices[: min(eligible_count, _MAX_NOVELTY_CANDIDATES)]
        is_uncovered = np.ones(eligible.max() + 1, bool)
        selected: list[int] = []
        for _ in range(settings.most_kept):
            gains = is_uncovered[eligible].sum(axis=1)
            gains[selected] = -1
            selected.append(int(gains.argmax()))
            is_uncovered[eligible[selected[-1]]] = False
        return np.sort(selected)


def draw_candidates(
    values: np.ndarray, labels: np.ndarray, settings: BoostSettings, rng: np.random.Generator
) -> Candidates:
    """Sample combinations of columns and score them.

    Parameters
    ----------
    values
        Standardized features, shape (n_samples, n_features).
    labels
        Consecutive class indices from 0, shape (n_samples,).
    settings
        Supplies `combinations`, `combination_size` and `criterion`.
    rng
        Random number generator.
    """
    column_count = values.shape[1]
    count = settings.count_draws(column_count)
    size = min(settings.combination_size, column_count)
    combination_indices = draw_combinations(column_count, size, count, rng)
    criterion = VarianceRatio if settings.criterion == "vrc" else PairwiseSeparation
    sigma = criterion(values, labels).compute_sigma(combination_indices)
    order = np.argsort(-sigma, kind="stable")
    return Candidates(combination_indices[order], sigma[order])


def draw_combinations(
    column_count: int, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return distinct random combinations as sorted rows of column indices.

    Parameters
    ----------
    column_count
        Number of columns to choose from.
    size
        Columns per combination.
    count
        Number of combinations. If fewer exist, all are returned.
    rng
        Random number generator.
    """
    if math.comb(column_count, size) <= 2 * count:  # Rejection sampling would be slow.
        row_dtype = np.dtype((np.int32, (size,)))
        all_combinations = np.fromiter(combinations(range(column_count), size), row_dtype)
        return rng.permutation(all_combinations)[:count]
    column_hashes = rng.integers(_HASH_RANGE, size=column_count)
    return np.sort(_sample_combinations(column_hashes, size, count, rng), axis=1)


@njit(cache=True, nogil=True)
def _sample_combinations(
    column_hashes: np.ndarray, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample by partial Fisher-Yates shuffles, rejecting repeated sums of `column_hashes`."""
    combination_indices = np.empty((count, size), np.int32)
    columns = np.arange(len(column_hashes))
    row_hashes = {-1}  # The sentinel lets numba infer the element type.
    while len(row_hashes) <= count:
        row = len(row_hashes) - 1
        row_hash = 0
        for index in range(size):
            swap_index = index + int(rng.random() * (len(columns) - index))
            columns[index], columns[swap_index] = columns[swap_index], columns[index]
            combination_indices[row, index] = columns[index]
            row_hash += column_hashes[columns[index]]
        row_hashes.add(row_hash)
    return combination_indices
