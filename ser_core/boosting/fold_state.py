"""The feature selection state of one training set.

Each validation fold has its own state, which reads the labels of its training rows only, so its
held-out rows cannot influence the features that they are scored with. One more state covers all
rows and yields the final model.
"""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ser_core import limits
from ser_core.boosting.candidates import Candidates, draw_candidates
from ser_core.boosting.evidence import (
    compute_separation_losses,
    compute_shap_factors,
    compute_variance_inflation,
)
from ser_core.boosting.projection import Projection
from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.shap_values import (
    ShapValues,
    compute_shap_values,
    has_exact_shap,
    plan_sampling,
)

_MAX_EXACT_SHAP_ROWS = 256
_MIN_COMPONENT_LIMIT = 2000  # Admits the default settings on a table of any length.


@dataclass(frozen=True, eq=False)
class FeatureAttribution:
    """SHAP values of the components, and their allocation to the projection's columns.

    Attributes
    ----------
    rows
        Indices of the explained rows in random order, shape (n_explained,).
    components
        Their components, shape (n_explained, n_components).
    shap
        SHAP values of `components`.
    class_importances
        Shape (n_used, n_classes).
    feature_importances
        Their mean over classes, discounted for redundancy if set, shape (n_used,).
    """

    rows: np.ndarray
    components: np.ndarray
    shap: ShapValues
    class_importances: np.ndarray
    feature_importances: np.ndarray


class FoldState:
    """The preprocessor, feature pool and random number generator of one training set.

    Parameters
    ----------
    X
        All rows, shape (n_samples, n_features).
    labels
        Class indices, shape (n_samples,).
    training_rows
        Indices of the rows to fit on.
    preprocessor
        Transformer; a clone is fitted on `training_rows`.
    settings
        Hyperparameters of the loop.
    seed
        Entropy of the random number generator.

    Attributes
    ----------
    values
        All rows after preprocessing.
    pool
        Sorted indices of the columns of `values` that have not been eliminated.
    iteration_number
        Number of the iteration that starts with `pool`, from 1.
    classifier_names
        The classifiers that can still be selected to rank this state's features.
    """

    def __init__(
        self,
        X: np.ndarray,
        labels: np.ndarray,
        training_rows: np.ndarray,
        preprocessor: Any,
        settings: BoostSettings,
        seed: list[int],
    ) -> None:
        self.preprocessor = clone(preprocessor).fit(X[training_rows], labels[training_rows])
        self.values = np.asarray(self.preprocessor.transform(X))
        self.training_rows = training_rows
        self._training_labels = encode_labels(labels[training_rows])
        self._seed = seed
        self._start(settings)

    def restart(self, settings: BoostSettings) -> Self:
        """Return a state at the first iteration with `settings`, sharing the preprocessed rows."""
        state = copy(self)
        state._start(settings)
        return state

    def _start(self, settings: BoostSettings) -> None:
        self.pool = np.arange(self.values.shape[1])
        self.classifier_names = list(dict.fromkeys(settings.classifiers))
        self.iteration_number = 1
        self._settings = settings
        self._rng = np.random.default_rng(self._seed)

    def _get_training_values(self, columns: np.ndarray) -> np.ndarray:
        return self.values.take(columns, axis=1)[self.training_rows]

    def draw_candidates(self) -> Candidates:
        """Sample and score combinations. Their indices are positions in `pool`."""
        values = self._get_training_values(self.pool)
        return draw_candidates(values, self._training_labels, self._settings, self._rng)

    def fit_projection(self, candidates: Candidates, selected_indices: np.ndarray) -> Projection:
        """Fit the projection of the `candidates` at `selected_indices`."""
        combination_indices = self.pool[candidates.combination_indices[selected_indices]]
        kept_count, size = combination_indices.shape
        _validate_projection_size(kept_count, size, len(self.values))
        return Projection.fit(
            self.values[self.training_rows], combination_indices, self._settings.variance_kept
        )

    def select_projection(self) -> Projection:
        """Draw candidates, select among them and fit their projection."""
        candidates = self.draw_candidates()
        return self.fit_projection(candidates, candidates.select_indices(self._settings))

    def attribute_features(
        self,
        projection: Projection,
        adapter: ClassifierAdapter,
        background: np.ndarray,
        rows: np.ndarray,
    ) -> FeatureAttribution:
        """Propagate a classifier's SHAP values back through the PCA loadings.

        Parameters
        ----------
        projection
            The projection that produces the classifier's inputs.
        adapter
            Fitted classifier.
        background
            Its training inputs before oversampling, shape (n_background, n_components).
        rows
            Row indices, of which a random subset is explained.
        """
        row_limit, permutation_count = plan_sampling(background.shape[1], background.shape[1])
        if has_exact_shap(adapter):
            row_limit = _MAX_EXACT_SHAP_ROWS
        rows = self._rng.permutation(rows)[:row_limit]
        components = projection.transform(self.values[rows])
        shap = compute_shap_values(
            adapter, components, permutation_count=permutation_count, background=background
        )
        training_values = self._get_training_values(projection.used)
        if self._settings.discount_redundant and (affine_map := adapter.get_affine_map()):
            # Signed weights, so that opposite contributions through different components cancel.
            weights = projection.matrix @ affine_map.weights
            deviations = self.values[rows].take(projection.used, axis=1) - training_values.mean(
                axis=0
            )
            class_importances = np.abs(deviations).mean(axis=0)[:, None] * np.abs(weights)
        else:
            class_importances = np.square(projection.loadings) @ np.abs(shap.values).mean(axis=0)
        feature_importances = class_importances.mean(axis=1)
        if self._settings.discount_redundant:
            variance_inflation = compute_variance_inflation(training_values, self._training_labels)
            feature_importances /= np.sqrt(variance_inflation)
        return FeatureAttribution(rows, components, shap, class_importances, feature_importances)

    def compute_evidence(self, projection: Projection, importances: np.ndarray) -> np.ndarray:
        """Return a score for each column of `pool`, given the `importances` of `projection.used`.

        With `rank_whole_pool`, it is the column's separation loss, which `importances` scale up or
        down if `projection` uses the column. Otherwise it is the importance, or NaN if unused.
        """
        used_indices = np.searchsorted(self.pool, projection.used)
        if self._settings.rank_whole_pool:
            evidence = compute_separation_losses(
                self._get_training_values(self.pool), self._training_labels
            )
            evidence[used_indices] *= compute_shap_factors(importances)
        else:
            evidence = np.full(len(self.pool), np.nan)
            evidence[used_indices] = importances
        return evidence

    def prune_pool(self, evidence: np.ndarray, retained_count: int) -> None:
        """Reduce `pool` to the `retained_count` columns with the highest `evidence`.

        Columns whose evidence is NaN rank last, in random order.
        """
        is_missing = np.isnan(evidence)
        unranked_columns = self._rng.permutation(self.pool[is_missing])
        ranked_columns = self.pool[~is_missing][np.argsort(-evidence[~is_missing], kind="stable")]
        self.pool = np.sort(np.r_[ranked_columns, unranked_columns][:retained_count])
        self.iteration_number += 1


def _validate_projection_size(kept_count: int, size: int, row_count: int) -> None:
    """Raise `SerError` if `kept_count` combinations of `size` would take too much memory."""
    component_limit = int(
        np.clip(
            limits.MAX_COMPONENT_CELLS // row_count, _MIN_COMPONENT_LIMIT, limits.MAX_COMPONENTS
        )
    )
    if kept_count * size > component_limit:
        raise SerError(
            f"{kept_count:,} combinations of {size} reach α, and the limit for this table is "
            f"{component_limit // size:,}. Raise epsilon, lower combinations, or set most_kept"
        )


def count_retained_features(
    pool_size: int, used_count: int, min_pool_size: int, settings: BoostSettings
) -> int:
    """Return the next pool size, from `min_pool_size` to `pool_size`.

    With `settings.budget` set and without `settings.rank_whole_pool`, `settings.drop_share`
    applies to `used_count`, the number of columns in the projection, instead of `pool_size`.
    """
    base_count = used_count if settings.budget and not settings.rank_whole_pool else pool_size
    retained_count = base_count - math.ceil(settings.drop_share * base_count)
    return min(pool_size, max(min_pool_size, retained_count))
