"""Classifier comparison with early elimination (racing; Maron and Moore, 1993)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import ParameterGrid, ParameterSampler

from ser_core.boosting.history import ClassifierScore
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.registry import get_classifier_spec
from ser_core.estimators.scoring import compute_confusion, compute_scores, compute_uar
from ser_core.estimators.shap_values import has_exact_shap

# Arguments: classifier name, hyperparameters, training inputs, training labels.
ClassifierFitter = Callable[[str, dict[str, Any], np.ndarray, np.ndarray], ClassifierAdapter]

_FOLDS_PER_BATCH = 2  # Folds evaluated between elimination tests.
_MIN_UAR_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class Fold:
    """The components and class indices on each side of one split."""

    training_inputs: np.ndarray
    training_labels: np.ndarray
    validation_inputs: np.ndarray
    validation_labels: np.ndarray


@dataclass(eq=False)
class ClassifierCandidate:
    """A classifier configuration and its results on the folds evaluated so far.

    Attributes
    ----------
    name, params
        Key of `CLASSIFIERS`, and hyperparameters.
    adapters
        The fitted classifier of each fold; empty after elimination.
    scores
        Validation scores of each fold, shape (n_rows, n_classes); -inf for a class absent from
        the fold's training rows.
    note
        Why the candidate was eliminated; empty if it was not.
    """

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    adapters: list[ClassifierAdapter] = field(default_factory=list)
    scores: list[np.ndarray] = field(default_factory=list)
    note: str = ""

    @property
    def predicted(self) -> np.ndarray:
        """Predicted class indices, concatenated over the evaluated folds."""
        return np.concatenate(self.scores).argmax(axis=1)

    def summarize_scores(self, y_true: np.ndarray, iteration_number: int) -> ClassifierScore:
        """Return the leaderboard row for `iteration_number`. `y_true` covers all folds."""
        if not self.scores:
            return ClassifierScore(self.name, {}, 0, iteration_number, self.note)
        y_pred = self.predicted
        confusion = compute_confusion(y_true[: len(y_pred)], y_pred, self.scores[0].shape[1])
        metrics = {metric: float(value) for metric, value in compute_scores(confusion).items()}
        return ClassifierScore(self.name, metrics, len(self.scores), iteration_number, self.note)


def race_classifiers(
    candidates: list[ClassifierCandidate],
    folds: list[Fold],
    fit_classifier: ClassifierFitter,
    class_count: int,
    *,
    racing: bool,
    n_jobs: int | None,
) -> ClassifierCandidate:
    """Cross-validate candidates and return the one with the highest pooled UAR.

    Parameters
    ----------
    candidates
        Unevaluated candidates, updated in place.
    folds
        Validation folds, in evaluation order.
    fit_classifier
        Fits one classifier, or raises `SerError`.
    class_count
        Number of classes in all folds together.
    racing
        Eliminate dominated candidates after each batch of folds.
    n_jobs
        Thread count.

    Raises
    ------
    SerError
        If every remaining candidate fails to fit.
    """
    batch_size = _FOLDS_PER_BATCH if racing and len(candidates) > 1 else len(folds)
    active = candidates
    with Parallel(n_jobs, backend="threading") as parallel:
        for start in range(0, len(folds), batch_size):
            stop = min(start + batch_size, len(folds))
            tasks = list(product(active, folds[start:stop]))
            results = parallel(
                delayed(_fit_and_score)(candidate, fold, fit_classifier, class_count)
                for candidate, fold in tasks
            )
            for (candidate, _), result in zip(tasks, results, strict=True):
                _record_result(candidate, result)
            if all(candidate.note for candidate in active):
                raise SerError(active[0].note)
            active = [candidate for candidate in active if not candidate.note]
            y_true = np.concatenate([fold.validation_labels for fold in folds[:stop]])
            leader = max(active, key=lambda candidate: compute_uar(y_true, candidate.predicted))
            if racing and stop < len(folds):
                for candidate in active:
                    if _is_dominated(candidate, leader, y_true):
                        candidate.note = f"Left the race after {stop} folds"
                        candidate.adapters = []
                active = [candidate for candidate in active if not candidate.note]
    return leader


def rank_on_holdout(
    names: list[str],
    holdout: Fold,
    fit_classifier: ClassifierFitter,
    class_count: int,
    *,
    racing: bool,
) -> list[str]:
    """Return classifier names in descending order of UAR on one split.

    Among those that the leader does not dominate, classifiers with exact SHAP values rank first:
    the split cannot distinguish them from the leader, and sampling SHAP values is far slower.

    Parameters
    ----------
    names
        Keys of `CLASSIFIERS`. Ties keep this order, and classifiers that fail to fit rank last.
    holdout
        The split.
    fit_classifier, class_count
        As for `race_classifiers`.
    racing
        Omit dominated classifiers.
    """
    candidates = [ClassifierCandidate(name) for name in names]
    for candidate in candidates:
        _record_result(candidate, _fit_and_score(candidate, holdout, fit_classifier, class_count))
    y_true = holdout.validation_labels
    ranking = sorted(
        (candidate for candidate in candidates if not candidate.note),
        key=lambda candidate: -compute_uar(y_true, candidate.predicted),
    )
    contenders = [item for item in ranking if not _is_dominated(item, ranking[0], y_true)]
    dominated = [] if racing else [item for item in ranking if item not in contenders]
    contenders.sort(key=lambda candidate: not has_exact_shap(candidate.adapters[0]))
    failures = [candidate for candidate in candidates if candidate.note]
    return [candidate.name for candidate in contenders + dominated + failures]


def sample_tuning_candidates(name: str, draw_count: int, seed: int) -> list[ClassifierCandidate]:
    """Return classifier `name` with its defaults and with up to `draw_count` distinct grid points.

    `seed` determines the points.
    """
    candidates = [ClassifierCandidate(name)]
    grid = get_classifier_spec(name).grid
    if grid and draw_count:
        point_count = min(draw_count, len(ParameterGrid(grid)))
        sampler = ParameterSampler(grid, point_count, random_state=seed)
        candidates += [ClassifierCandidate(name, params) for params in sampler]
    return candidates


def _fit_and_score(
    candidate: ClassifierCandidate, fold: Fold, fit_classifier: ClassifierFitter, class_count: int
) -> tuple[ClassifierAdapter, np.ndarray] | SerError:
    """Return the fitted classifier and its validation scores on `fold`, or the fitting error."""
    try:
        adapter = fit_classifier(
            candidate.name, candidate.params, fold.training_inputs, fold.training_labels
        )
    except SerError as error:
        return error
    scores = np.full((len(fold.validation_inputs), class_count), -np.inf)
    scores[:, adapter.classes_] = adapter.predict_scores(fold.validation_inputs)
    return adapter, scores


def _record_result(
    candidate: ClassifierCandidate, result: tuple[ClassifierAdapter, np.ndarray] | SerError
) -> None:
    """Append `result` to `candidate`. An error eliminates it and discards its results."""
    if isinstance(result, SerError):
        candidate.note = str(result)
        candidate.adapters = []
        candidate.scores = []
    elif not candidate.note:
        adapter, scores = result
        candidate.adapters.append(adapter)
        candidate.scores.append(scores)


def _is_dominated(
    candidate: ClassifierCandidate, leader: ClassifierCandidate, y_true: np.ndarray
) -> bool:
    """Return True if the paired UAR gain over `leader`, plus one standard error, is below 0.01."""
    if candidate is leader:
        return False
    class_sizes = np.bincount(y_true)
    weights = len(y_true) / np.count_nonzero(class_sizes) / class_sizes[y_true]
    gains = weights * ((candidate.predicted == y_true).astype(float) - (leader.predicted == y_true))
    return bool(gains.mean() + gains.std() / np.sqrt(len(gains)) < _MIN_UAR_GAIN)
