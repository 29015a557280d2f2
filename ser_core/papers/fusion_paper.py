"""The experiments of Shinde and Patil (2024): feature fusion, augmentation and protocols."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from joblib import delayed

from ser_core.estimators.adapter import build_classifier_steps
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scoring import compute_confusion
from ser_core.evaluation.protocols import make_splits
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.features.table import DescriptorTable
from ser_core.papers.published import ANOVA_RANKING, FusionCondition, get_fusion_condition
from ser_core.papers.results import (
    LEAKY,
    SPEAKER_DEPENDENT,
    SPEAKER_INDEPENDENT,
    ExperimentScore,
    aggregate_confusions,
)
from ser_core.recipes.configuration import RECIPES, Recipe
from ser_core.recipes.fitting import fit_recipe
from ser_core.recipes.pipeline import build_preprocessor

# The augmentation kinds of the paper's augmented conditions.
PAPER_AUGMENTATIONS = ("noise", "stretch", "pitch")

_BASE_RECIPE = RECIPES["fusion-paper"]
_HOLDOUT_SEED_COUNT = 5
_SPEAKER_INDEPENDENT_PROTOCOLS = ("loso", "ltso")
# Used where the protocol of a condition is of the other kind.
_DEFAULT_SPEAKER_DEPENDENT_PROTOCOL = "kfold:10"
_DEFAULT_SPEAKER_INDEPENDENT_PROTOCOL = "loso"


class _Evaluation(NamedTuple):
    """One cross-validation. `split_protocol` is an argument of `make_splits`."""

    recipe: Recipe
    split_protocol: str
    leaky: bool


def run_fusion_experiments(
    table: DescriptorTable,
    experiments: Iterable[tuple[str, str]],
    *,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> list[ExperimentScore]:
    """Score experiments of the fusion paper under all three protocols.

    Parameters
    ----------
    table
        Descriptors of the "fusion" feature set. Augmented conditions need `PAPER_AUGMENTATIONS`.
    experiments
        Pairs of a `FusionCondition.id` and a classifier, such as ``("f/basic/holdout", "svm")``.
    jobs
        Worker count; -1 uses all cores.
    progress
        Receives the number of completed cross-validations.

    Returns
    -------
    list[ExperimentScore]
        For each experiment in order, its leaky, known-speaker and unseen-speaker scores.
    """
    evaluations = {}
    for condition_id, classifier in experiments:
        condition = get_fusion_condition(condition_id)
        for protocol, evaluation in _plan_evaluations(condition, classifier).items():
            evaluations[condition_id, classifier, protocol] = evaluation

    # Conditions that differ only in their protocol share evaluations, which run once.
    unique_evaluations = list(dict.fromkeys(evaluations.values()))
    tasks = (delayed(_run_evaluation)(table, evaluation) for evaluation in unique_evaluations)
    results = zip(unique_evaluations, run_parallel(tasks, jobs=jobs), strict=True)
    confusions = {}
    for completed, (evaluation, result) in enumerate(results, 1):
        confusions[evaluation] = result
        progress("Reproducing the fusion paper", completed, len(unique_evaluations))
    return [
        aggregate_confusions(
            *key, confusions[evaluation], pool=evaluation.split_protocol != "holdout"
        )
        for key, evaluation in evaluations.items()
    ]


def compute_anova_rankings(table: DescriptorTable) -> dict[str, list[str]]:
    """Rank the wavelet statistics by ANOVA F-ratio, as in Table 2 of the paper.

    Parameters
    ----------
    table
        Descriptors of the "fusion" feature set.

    Returns
    -------
    dict[str, list[str]]
        The names of the six best statistics for each protocol. `LEAKY` ranks on all clips; the
        others order by mean rank over the training sets.
    """

    def list_training_sets(split_protocol: str) -> list[np.ndarray]:
        return [train_rows for train_rows, _ in make_splits(table.clips, split_protocol).splits]

    training_sets = {
        LEAKY: [np.arange(len(table.clips))],
        SPEAKER_DEPENDENT: list_training_sets(_DEFAULT_SPEAKER_DEPENDENT_PROTOCOL),
        SPEAKER_INDEPENDENT: list_training_sets(_DEFAULT_SPEAKER_INDEPENDENT_PROTOCOL),
    }
    rankings = {}
    for protocol, row_sets in training_sets.items():
        ranks = pd.DataFrame([_rank_wavelet_statistics(table, rows) for rows in row_sets])
        top_columns = ranks.mean().nsmallest(len(ANOVA_RANKING)).index
        rankings[protocol] = [table.descriptors[column].name for column in top_columns]
    return rankings


def _rank_wavelet_statistics(table: DescriptorTable, rows: np.ndarray) -> dict[int, int]:
    """Return the 0-based rank of each wavelet column of `table`, fitted on `rows`."""
    preprocessor = build_preprocessor(_BASE_RECIPE, table)
    preprocessor.fit(table.values[rows], encode_labels(table.clips["emotion"])[rows])
    return {column: rank for rank, column in enumerate(preprocessor[-1].ranking_)}


def _plan_evaluations(condition: FusionCondition, classifier: str) -> dict[str, _Evaluation]:
    """Return the evaluation of `classifier` under `condition` for each protocol id."""
    recipe = _BASE_RECIPE.with_params(
        vector=condition.vector,
        classifier=classifier,
        copies=PAPER_AUGMENTATIONS if condition.augmented else (),
    )
    if condition.protocol in _SPEAKER_INDEPENDENT_PROTOCOLS:
        dependent_protocol = _DEFAULT_SPEAKER_DEPENDENT_PROTOCOL
        independent_protocol = condition.protocol
    else:
        dependent_protocol = condition.protocol
        independent_protocol = _DEFAULT_SPEAKER_INDEPENDENT_PROTOCOL
    return {
        LEAKY: _Evaluation(recipe, condition.protocol, leaky=True),
        SPEAKER_DEPENDENT: _Evaluation(recipe, dependent_protocol, leaky=False),
        SPEAKER_INDEPENDENT: _Evaluation(recipe, independent_protocol, leaky=False),
    }


def _run_evaluation(table: DescriptorTable, evaluation: _Evaluation) -> np.ndarray:
    """Return the confusion matrices of all seeds, shape (n_splits, n_classes, n_classes)."""
    seed_count = _HOLDOUT_SEED_COUNT if evaluation.split_protocol == "holdout" else 1
    cross_validate = _cross_validate_with_leakage if evaluation.leaky else _cross_validate
    confusions: list[np.ndarray] = []
    for seed in range(seed_count):
        confusions += cross_validate(table, evaluation.recipe, evaluation.split_protocol, seed)
    return np.array(confusions)


def _cross_validate(
    table: DescriptorTable, recipe: Recipe, split_protocol: str, seed: int
) -> Iterator[np.ndarray]:
    """Yield a confusion matrix per split, fitting all of `recipe` on the training rows."""
    labels = encode_labels(table.clips["emotion"])
    for train_rows, test_rows in make_splits(table.clips, split_protocol, seed).splits:
        predictor = fit_recipe(recipe, table.take(train_rows), seed=seed, calibrate=False).predictor
        predicted = predictor.predict_proba(table.values[test_rows], table.emotions).argmax(axis=1)
        yield compute_confusion(labels[test_rows], predicted, len(table.emotions))


def _cross_validate_with_leakage(
    table: DescriptorTable, recipe: Recipe, split_protocol: str, seed: int
) -> Iterator[np.ndarray]:
    """Yield a confusion matrix per split, augmenting and preprocessing before splitting."""
    values = np.concatenate([table.values, *(table.copies[kind] for kind in recipe.copies)])
    clips = pd.concat([table.clips] * (1 + len(recipe.copies)))
    # Distinct fingerprints let a clip and its augmented copies fall into different folds.
    clips = clips.assign(fingerprint=np.arange(len(values)))
    labels = encode_labels(clips["emotion"])
    inputs = build_preprocessor(recipe, table).fit_transform(values, labels)
    for train_rows, test_rows in make_splits(clips, split_protocol, seed).splits:
        pipeline = Pipeline(build_classifier_steps(recipe.classifier, None, seed, recipe.smote))
        predicted = pipeline.fit(inputs[train_rows], labels[train_rows]).predict(inputs[test_rows])
        yield compute_confusion(labels[test_rows], predicted, len(table.emotions))
