"""The experiment of Nfissi et al.: each classifier before and after feature boosting."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import delayed

from ser_core.boosting.booster import FeatureBooster
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.scoring import compute_confusion
from ser_core.estimators.splitting import Split, make_validation_splits
from ser_core.evaluation.protocols import make_splits
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.features.table import DescriptorTable
from ser_core.papers.published import AFTER, BEFORE
from ser_core.papers.results import (
    LEAKY,
    SPEAKER_DEPENDENT,
    SPEAKER_INDEPENDENT,
    ExperimentScore,
    aggregate_confusions,
)

# An 80/10/10 split: one of 10 folds is the test set, and one of the other 9 the validation set.
_TEST_PROTOCOL = "kfold:10"
_VALIDATION_FOLD_COUNT = 9
_PAPER_COMBINATION_COUNT = 25  # The paper keeps about this many.


class _Trial(NamedTuple):
    """One train/test split under one condition and protocol."""

    condition: str
    protocol: str
    seed: int
    split: Split


def run_boosting_experiments(
    table: DescriptorTable,
    classifiers: Sequence[str],
    *,
    seed_count: int = 10,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> list[ExperimentScore]:
    """Score classifiers before and after boosting, under all three protocols.

    Parameters
    ----------
    table
        Descriptors of the corpus; the paper uses the "paper90" feature set.
    classifiers
        Keys of `CLASSIFIERS`.
    seed_count
        Number of random 80/10/10 splits for the `LEAKY` and `SPEAKER_DEPENDENT` protocols.
    jobs
        Worker count; -1 uses all cores.
    progress
        Receives the number of completed splits.

    Returns
    -------
    list[ExperimentScore]
        One entry per condition, protocol and classifier.
    """
    labels = encode_labels(table.clips["emotion"])
    recordings = encode_labels(table.clips["fingerprint"])
    holdout_splits = [
        make_splits(table.clips, _TEST_PROTOCOL, seed).splits[0] for seed in range(seed_count)
    ]
    speaker_splits = make_splits(table.clips).splits
    splits_by_experiment = {
        (BEFORE, SPEAKER_DEPENDENT): holdout_splits,
        (AFTER, SPEAKER_DEPENDENT): holdout_splits,
        (AFTER, LEAKY): holdout_splits,
        (BEFORE, SPEAKER_INDEPENDENT): speaker_splits,
        (AFTER, SPEAKER_INDEPENDENT): speaker_splits,
    }
    trials = [
        _Trial(condition, protocol, seed, split)
        for (condition, protocol), splits in splits_by_experiment.items()
        for seed, split in enumerate(splits)
    ]
    tasks = (
        delayed(_run_trial)(trial, table.values, labels, recordings, classifiers)
        for trial in trials
    )
    results = zip(trials, run_parallel(tasks, jobs=jobs), strict=True)
    confusions: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for completed, (trial, result) in enumerate(results, 1):
        confusions[trial.condition, trial.protocol].append(result)
        progress(f"Reproducing the boosting paper on {table.corpus}", completed, len(trials))
    # Without boosting there is no feature selection, so nothing can leak.
    confusions[BEFORE, LEAKY] = confusions[BEFORE, SPEAKER_DEPENDENT]
    return [
        aggregate_confusions(
            condition,
            classifier,
            protocol,
            np.array(matrices)[:, index],
            pool=protocol == SPEAKER_INDEPENDENT,
        )
        for (condition, protocol), matrices in confusions.items()
        for index, classifier in enumerate(classifiers)
    ]


def _run_trial(
    trial: _Trial,
    values: np.ndarray,
    labels: np.ndarray,
    recordings: np.ndarray,
    classifiers: Sequence[str],
) -> np.ndarray:
    """Return test confusion matrices, shape (n_classifiers, n_classes, n_classes)."""
    train_rows, test_rows = trial.split
    inputs = _fit_transformer(trial, values, labels, recordings).transform(values)
    confusions = []
    for classifier in classifiers:
        adapter = ClassifierAdapter(classifier, random_state=trial.seed)
        try:
            adapter.fit(inputs[train_rows], labels[train_rows])
        except SerError as error:
            raise SerError(f"The corpus is too small for the paper's experiment. {error}") from None
        predicted = adapter.predict(inputs[test_rows])
        confusions.append(compute_confusion(labels[test_rows], predicted, labels.max() + 1))
    return np.array(confusions)


def _fit_transformer(
    trial: _Trial, values: np.ndarray, labels: np.ndarray, recordings: np.ndarray
) -> ClippedScaler | FeatureBooster:
    """Fit the transformation of `values` that all classifiers of `trial` share."""
    train_rows, _ = trial.split
    if trial.condition == BEFORE:
        return ClippedScaler().fit(values[train_rows])
    booster = FeatureBooster(
        combinations=None,  # Ten for each descriptor in the pool.
        most_kept=_PAPER_COMBINATION_COUNT,
        classifiers=("extra-trees",),
        tuning_draws=0,
        random_state=trial.seed,
    )
    if trial.protocol == LEAKY:
        # Intentional leakage: fit on all rows, and validate on the test rows.
        return booster.fit(values, labels, splits=[trial.split])
    validation_splits = make_validation_splits(
        labels[train_rows], recordings[train_rows], _VALIDATION_FOLD_COUNT, trial.seed
    )
    return booster.fit(values[train_rows], labels[train_rows], splits=validation_splits[:1])
