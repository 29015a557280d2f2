"""Hyperparameters of feature boosting."""

import math
from dataclasses import dataclass

import numpy as np

from ser_core import limits
from ser_core.errors import SerError
from ser_core.estimators.constraints import Interval, validate_options
from ser_core.estimators.registry import get_classifier_spec

CRITERIA = {"vrc": "VRC units", "pairwise": "points of pairwise accuracy"}  # Name to unit of σ.
DEFAULT_CLASSIFIERS = (
    "extra-trees",
    "lda",
    "logistic",
    "ridge",
    "svm",
    "naive-bayes",
    "knn",
    "dummy",
)

_COMBINATIONS_PER_FEATURE = 10
_NUMERIC_CONSTRAINTS: dict[str, tuple[Interval | None, ...]] = {
    "epsilon": (Interval(-(10**9), 10**9),),
    "combination_size": (Interval(2, limits.MAX_COMBINATION_SIZE, integer=True),),
    "combinations": (Interval(1, limits.MAX_COMBINATIONS, integer=True), None),
    "most_kept": (Interval(1, 200, integer=True), None),
    "variance_kept": (Interval(0.01, 1),),
    "folds": (Interval(2, 50, integer=True),),
    "tuning_draws": (Interval(0, 100, integer=True),),
    "drop_share": (Interval(0, 0.9),),
    "most_iterations": (Interval(1, 100, integer=True),),
    "patience": (Interval(1, 100, integer=True),),
    "budget": (Interval(0, math.inf, integer=True),),
}
_BOOLEAN_SETTINGS = (
    "racing",
    "across_speakers",
    "prefer_novel",
    "discount_redundant",
    "rank_whole_pool",
)


@dataclass
class BoostSettings:
    """Hyperparameters of the loop, documented in `FeatureBooster`. Defaults follow the paper."""

    epsilon: float = 0.0
    combination_size: int = 10
    combinations: int | None = 150
    most_kept: int | None = None
    variance_kept: float = 0.95
    classifiers: tuple[str, ...] = DEFAULT_CLASSIFIERS
    folds: int = 10
    racing: bool = True
    tuning_draws: int = 3
    drop_share: float = 0.15
    most_iterations: int = 8
    patience: int = 2
    budget: int = 0
    criterion: str = "vrc"
    across_speakers: bool = False
    prefer_novel: bool = False
    discount_redundant: bool = False
    rank_whole_pool: bool = False

    def count_draws(self, pool_size: int) -> int:
        """Return the number of combinations to draw from `pool_size` features."""
        return self.combinations or _COMBINATIONS_PER_FEATURE * pool_size

    def validate(self) -> None:
        """Raise `SerError`, naming the setting, if one has an invalid type or value."""
        for name, options in _NUMERIC_CONSTRAINTS.items():
            validate_options(name, getattr(self, name), options)
        for name in _BOOLEAN_SETTINGS:
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise SerError(f"The setting '{name}' must be True or False, not {value!r}")
        if not isinstance(self.criterion, str) or self.criterion not in CRITERIA:
            raise SerError(f"Unknown criterion {self.criterion!r}; choose {' or '.join(CRITERIA)}")
        if 0 < self.budget < self.combination_size:
            raise SerError(
                f"The setting 'combination_size' is {self.combination_size}, "
                f"above the budget of {self.budget} descriptors"
            )
        if not isinstance(self.classifiers, tuple | list) or not self.classifiers:
            raise SerError(
                "The setting 'classifiers' must list at least one classifier, "
                f"not {self.classifiers!r}"
            )
        for name in self.classifiers:
            get_classifier_spec(name)
