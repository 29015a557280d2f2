"""The boosting loop: select combinations, project, compare classifiers and eliminate features."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from ser_core.boosting.fold_state import FeatureAttribution, FoldState, count_retained_features
from ser_core.boosting.history import (
    ClassifierScore,
    DescriptorShap,
    History,
    Importance,
    Iteration,
    list_within_budget,
)
from ser_core.boosting.projection import Projection
from ser_core.boosting.racing import (
    ClassifierCandidate,
    ClassifierFitter,
    Fold,
    race_classifiers,
    rank_on_holdout,
    sample_tuning_candidates,
)
from ser_core.boosting.settings import BoostSettings
from ser_core.boosting.summaries import (
    summarize_attribution,
    summarize_descriptor_shap,
    summarize_selection,
)
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.scoring import compute_uar
from ser_core.estimators.splitting import Split, make_validation_splits

_INNER_FOLD_COUNT = 4  # One of these is a fold's holdout for classifier selection.
_SHAP_HOLDOUT_DIVISOR = 5  # One in this many validation folds is held out for the full state.


def create_states(
    X: np.ndarray,
    labels: np.ndarray,
    splits: list[Split],
    preprocessor: Any,
    settings: BoostSettings,
    seed: int,
) -> list[FoldState]:
    """Return the state that trains on all rows, followed by that of each of `splits`.

    The other parameters are those of `FoldState`.
    """
    training_sets = [np.arange(len(X)), *(training_rows for training_rows, _ in splits)]
    return [
        FoldState(X, labels, training_rows, preprocessor, settings, [seed, number])
        for number, training_rows in enumerate(training_sets)
    ]


class BoostingLoop:
    """Runs feature elimination on all rows and, independently, inside each validation fold.

    The folds estimate each iteration's score, which selects the classifier of the full state and
    the final iteration. Call `run_iteration` until `history.stop` is set, then `tune_classifier`.

    Parameters
    ----------
    states
        The result of `create_states` for `splits`. The loop advances them.
    labels
        Consecutive class indices from 0, shape (n_samples,).
    groups
        Shape (n_samples,). Inner holdouts never split a group.
    splits
        Validation splits.
    class_names
        The label of each class index.
    settings
        Hyperparameters.
    fit_classifier
        Fits one classifier deterministically, or raises `SerError`.
    seed
        Random seed.
    n_jobs
        Thread count.
    """

    def __init__(
        self,
        states: list[FoldState],
        labels: np.ndarray,
        groups: np.ndarray,
        splits: list[Split],
        *,
        class_names: list[str],
        settings: BoostSettings,
        fit_classifier: ClassifierFitter,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self._labels = labels
        self._class_count = int(labels.max()) + 1
        self._class_names = class_names
        self._groups = groups
        self._splits = splits
        self._settings = settings
        self._fit_classifier = fit_classifier
        self._seed = seed
        self._n_jobs = n_jobs

        self.full_state, *self.fold_states = states
        validation_rows = np.concatenate([rows for _, rows in splits])
        self.history = History("", validation_rows, np.empty((len(labels), 0)), np.empty(0, int))

        self._min_pool_size = max(
            settings.combination_size, min(settings.budget, len(self.full_state.pool) // 2)
        )
        self._next_candidates = self.full_state.draw_candidates()
        self._next_candidates.validate_epsilon(settings.epsilon)
        self._fold_projections: list[list[Projection]] = []  # One entry per iteration.
        self._validation_scores: list[np.ndarray] = []  # One entry per iteration.

    def run_iteration(self) -> None:
        """Append one iteration to `history`, and set `history.stop` if it is the last."""
        fold_projections, folds, classifiers = self.record_iteration()
        self.history.stop = self._check_stop_criteria()
        if self.history.stop:
            return
        fitted_by_fold = [
            {item.name: item.adapters[index] for item in classifiers if item.adapters}
            for index in range(len(folds))
        ]
        self._map_in_threads(
            self._prune_fold_state, self.fold_states, fold_projections, folds, fitted_by_fold
        )

    def record_iteration(self) -> tuple[list[Projection], list[Fold], list[ClassifierCandidate]]:
        """Append one iteration to `history`, without eliminating features in the folds.

        Returns the projection and components of each fold, and the compared classifiers.
        """
        pool = self.full_state.pool
        candidates = self._next_candidates
        selected_indices = candidates.select_indices(self._settings)
        projection = self.full_state.fit_projection(candidates, selected_indices)
        fold_projections = self._map_in_threads(FoldState.select_projection, self.fold_states)

        folds = self._build_folds(fold_projections)
        classifiers = self._list_active_classifiers()
        winner = self._race_classifiers(classifiers, folds)

        importance, evidence, descriptor_shap = self._prune_full_state(projection, winner.name)

        self._fold_projections.append(fold_projections)
        self._validation_scores.append(np.concatenate(winner.scores))
        history = self.history
        history.scaled_columns = np.union1d(history.scaled_columns, projection.used)
        history.scaled = self.full_state.values[:, history.scaled_columns].astype(np.float16)
        y_true = self._labels[history.validation_rows]
        history.iterations.append(
            Iteration(
                number=len(history.iterations) + 1,
                pool=pool,
                dropped=np.setdiff1d(pool, self.full_state.pool),
                selection=summarize_selection(candidates, selected_indices, self._settings.epsilon),
                projection=projection,
                leaderboard=self._build_leaderboard(classifiers, y_true),
                best_classifier=winner.name,
                validation_score=compute_uar(y_true, winner.predicted),
                predicted=winner.predicted,
                importance=importance,
                evidence=evidence.astype(np.float32),
                descriptor_shap=descriptor_shap,
            )
        )
        return fold_projections, folds, classifiers

    def tune_classifier(self) -> np.ndarray:
        """Set `history.best` and `history.tuned_params` by random search on the best iteration.

        Returns the tuned classifier's scores for `history.validation_rows`, shape
        (n_validation_rows, n_classes).
        """
        best = self._find_best_iteration()
        assert best  # The loop never stops above the budget.
        self.history.best = best.number
        candidates = sample_tuning_candidates(
            best.best_classifier, self._settings.tuning_draws, self._seed
        )
        if len(candidates) == 1:
            return self._validation_scores[best.number - 1]
        folds = self._build_folds(self._fold_projections[best.number - 1])
        winner = self._race_classifiers(candidates, folds)
        self.history.tuned_params = winner.params
        return np.concatenate(winner.scores)

    def _map_in_threads(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        tasks = (delayed(function)(*arguments) for arguments in zip(*iterables, strict=True))
        return list(Parallel(self._n_jobs, backend="threading")(tasks))

    def _build_folds(self, projections: list[Projection]) -> list[Fold]:
        return [
            Fold(
                projection.transform(state.values[training_rows]),
                self._labels[training_rows],
                projection.transform(state.values[validation_rows]),
                self._labels[validation_rows],
            )
            for state, projection, (training_rows, validation_rows) in zip(
                self.fold_states, projections, self._splits, strict=True
            )
        ]

    def _get_eliminated_scores(self) -> list[ClassifierScore]:
        if not self.history.iterations:
            return []
        return [score for score in self.history.iterations[-1].leaderboard if score.note]

    def _list_active_classifiers(self) -> list[ClassifierCandidate]:
        eliminated = {score.classifier for score in self._get_eliminated_scores()}
        names = dict.fromkeys(self._settings.classifiers)
        return [ClassifierCandidate(name) for name in names if name not in eliminated]

    def _race_classifiers(
        self, candidates: list[ClassifierCandidate], folds: list[Fold]
    ) -> ClassifierCandidate:
        return race_classifiers(
            candidates,
            folds,
            self._fit_classifier,
            self._class_count,
            racing=self._settings.racing,
            n_jobs=self._n_jobs,
        )

    def _build_leaderboard(
        self, candidates: list[ClassifierCandidate], y_true: np.ndarray
    ) -> list[ClassifierScore]:
        iteration_number = len(self.history.iterations) + 1
        scores = [candidate.summarize_scores(y_true, iteration_number) for candidate in candidates]
        return sorted(
            scores + self._get_eliminated_scores(),
            key=lambda score: (bool(score.note), -score.scores.get("uar", 0)),
        )

    def _prune_full_state(
        self, projection: Projection, classifier_name: str
    ) -> tuple[Importance, np.ndarray, DescriptorShap]:
        """Eliminate features by the SHAP values of rows that the classifier is not fitted on."""
        splits = self._splits[: max(1, len(self._splits) // _SHAP_HOLDOUT_DIVISOR)]
        explained_rows = np.concatenate([rows for _, rows in splits])
        split_counts = np.bincount(np.concatenate([rows for rows, _ in splits]))
        training_rows = np.flatnonzero(split_counts == len(splits))
        if len(np.unique(self._labels[training_rows])) < 2:
            training_rows, explained_rows = splits[0]
        state = self.full_state
        inputs = projection.transform(state.values[training_rows])
        adapter = self._fit_classifier(classifier_name, {}, inputs, self._labels[training_rows])
        attribution = state.attribute_features(projection, adapter, inputs, explained_rows)
        evidence = self._prune_pool(state, projection, attribution)
        importance = summarize_attribution(attribution, adapter.classes_, self._class_names)
        descriptor_shap = summarize_descriptor_shap(
            projection, adapter, state.values[attribution.rows], state.values[training_rows]
        )
        return importance, evidence, descriptor_shap

    def _prune_fold_state(
        self,
        state: FoldState,
        projection: Projection,
        fold: Fold,
        fitted: dict[str, ClassifierAdapter],
    ) -> None:
        """Eliminate features from `state` without reading the validation rows of `fold`."""
        adapter = self._select_fold_classifier(state, fold, fitted)
        attribution = state.attribute_features(
            projection, adapter, fold.training_inputs, state.training_rows
        )
        self._prune_pool(state, projection, attribution)

    def _select_fold_classifier(
        self, state: FoldState, fold: Fold, fitted: dict[str, ClassifierAdapter]
    ) -> ClassifierAdapter:
        """Return the best classifier on an inner holdout, fitted on the training rows of `fold`.

        The winner of the outer comparison depends on this fold's validation labels, so it must
        not rank this fold's features. `fitted` is only a cache of the outer comparison's fits.
        """
        ranking = state.classifier_names
        if len(ranking) > 1 and (holdout := self._build_inner_holdout(state, fold)):
            ranking = rank_on_holdout(
                ranking,
                holdout,
                self._fit_classifier,
                self._class_count,
                racing=self._settings.racing,
            )
            state.classifier_names = [name for name in state.classifier_names if name in ranking]
        # The outer winner was fitted on every fold, so some configured classifier succeeds.
        for name in dict.fromkeys([*ranking, *self._settings.classifiers]):
            if name in fitted:
                return fitted[name]
            try:
                return self._fit_classifier(name, {}, fold.training_inputs, fold.training_labels)
            except SerError:
                continue
        raise AssertionError("No classifier could be fitted on the fold")

    def _build_inner_holdout(self, state: FoldState, fold: Fold) -> Fold | None:
        """Split the training rows of `fold` by group; return None if there are too few groups."""
        inputs = fold.training_inputs
        labels = fold.training_labels
        groups = self._groups[state.training_rows]
        splits = make_validation_splits(labels, groups, _INNER_FOLD_COUNT, self._seed)
        if not splits:
            return None
        training_rows, holdout_rows = splits[0]
        return Fold(
            inputs[training_rows], labels[training_rows], inputs[holdout_rows], labels[holdout_rows]
        )

    def _prune_pool(
        self, state: FoldState, projection: Projection, attribution: FeatureAttribution
    ) -> np.ndarray:
        settings = self._settings
        retained_count = count_retained_features(
            len(state.pool), len(projection.used), self._min_pool_size, settings
        )
        is_last_reduction = state.iteration_number + 1 >= settings.most_iterations
        if settings.budget and (is_last_reduction or not settings.drop_share):
            retained_count = min(retained_count, settings.budget)
        evidence = state.compute_evidence(projection, attribution.feature_importances)
        state.prune_pool(evidence, retained_count)
        return evidence

    def _find_best_iteration(self) -> Iteration | None:
        """Return the highest-scoring iteration within the budget; ties go to the smallest pool."""
        eligible = list_within_budget(self.history.iterations, self._settings.budget)
        return max(reversed(eligible), key=lambda item: item.validation_score, default=None)

    def _check_stop_criteria(self) -> str:
        """Return the stop reason, or draw the next iteration's candidates and return "".

        The loop continues until an iteration is within the budget.
        """
        last = self.history.iterations[-1]
        best = self._find_best_iteration()
        if len(last.pool) <= self._min_pool_size:
            return f"the floor of {len(last.pool)} descriptors was reached"
        if not len(last.dropped):
            return "the set of descriptors was stable"
        if best and last.number - best.number >= self._settings.patience:
            return f"the validation score had not risen since iteration {best.number}"
        if best and last.number >= self._settings.most_iterations:
            return f"the limit of {self._settings.most_iterations} iterations was reached"
        self._next_candidates = self.full_state.draw_candidates()
        if best and not self._next_candidates.count_reaching(self._settings.epsilon):
            return f"no combination reached α in iteration {last.number + 1}"
        return ""
