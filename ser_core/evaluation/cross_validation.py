"""Score a recipe with every step fitted inside the fold."""

from collections.abc import MutableMapping
from dataclasses import dataclass, fields

import numpy as np
from joblib import delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ser_core.audio.degradation import TEST_DEGRADATIONS
from ser_core.errors import SerError
from ser_core.estimators.adapter import ignore_convergence_warnings
from ser_core.evaluation.diagnostics import collect_warnings
from ser_core.evaluation.importance import compute_input_importance
from ser_core.evaluation.protocols import CROSS_CORPUS, SplitPlan, make_splits
from ser_core.evaluation.run import Run, RunConfig, RunSettings
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.features.table import DescriptorTable, concatenate_tables
from ser_core.recipes.baseline import NEUTRAL, SpeakerNorms
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.fitting import IterationCallback, fit_recipe
from ser_core.recipes.predictor import Predictor

BASELINE_CLIP_COUNT = 3
# Above this many table cells in memory for one fold, folds are fitted sequentially.
_MAX_PARALLEL_CELLS = 60_000_000


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """A `run`, and the `predictors` of its folds."""

    run: Run
    predictors: list[Predictor]


def cross_validate(
    config: RunConfig,
    table: DescriptorTable,
    *,
    test: DescriptorTable | None = None,
    keep_history: bool = True,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    on_iteration: IterationCallback | None = None,
    checkpoints: MutableMapping[int, Predictor] | None = None,
) -> CrossValidationResult:
    """Fit a recipe on each training split and predict its test clips.

    Parameters
    ----------
    config
        The recipe, protocol, seed and optional analyses.
    table
        The corpus, with the copies that the recipe trains on.
    test
        Another corpus to score on, instead of `config.protocol`. With `config.robustness`, the
        scored table must hold the `TEST_DEGRADATIONS` copies.
    keep_history
        Keep the boosting history of the only split, or else of an extra fit on all clips.
    jobs
        Core count; -1 uses all.
    progress
        Called after each fold.
    on_iteration
        Called after each iteration of the fit whose history is kept.
    checkpoints
        Predictors by fold index. Those present are reused, and new ones are added.
    """
    config.validate()
    recipe = config.recipe
    if test:
        combined, plan = _make_cross_corpus_split(table, test)
    else:
        combined, plan = table, make_splits(table.clips, config.protocol, config.seed)
    checkpoints = {} if checkpoints is None else checkpoints
    boosting = None
    if recipe.boosting and keep_history:
        progress("Boosting", 0, 0)
        history_table = select_history_table(combined, plan)
        with threadpool_limits(1):
            result = fit_recipe(
                recipe, history_table, seed=config.seed, jobs=jobs, on_iteration=on_iteration
            )
        boosting = result.boosting
        if len(plan.splits) == 1:
            checkpoints[0] = result.predictor
    _fit_folds(recipe, combined, plan, config.seed, jobs, progress, checkpoints)
    predictors = [checkpoints[fold] for fold in range(len(plan.splits))]

    folds = np.full(len(combined.clips), -1)
    for fold, (_, test_rows) in enumerate(plan.splits):
        folds[test_rows] = fold
    scored = folds >= 0

    def predict_held_out(values: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(values), len(combined.emotions)), np.float32)
        for predictor, (_, rows) in zip(predictors, plan.splits, strict=True):
            probabilities[rows] = predictor.predict_proba(values[rows], combined.emotions)
        return probabilities[scored]

    with_baseline = None
    if config.baseline:
        with_baseline = _predict_with_baseline(combined, plan, predictors, config.seed)[scored]
    importance = None
    if config.shap and not recipe.boosting:
        importance = compute_input_importance(combined, plan, predictors)
    run = Run(
        settings=_make_settings(config, plan, table, test),
        protocol=plan.description,
        credit=combined.credit,
        emotions=combined.emotions,
        clips=combined.clips.assign(fold=folds)[scored].reset_index(drop=True),
        probabilities=predict_held_out(combined.values),
        notes=collect_warnings(recipe, combined, plan),
        skipped=combined.skipped,
        degraded={
            degradation_id: predict_held_out(combined.copies[degradation_id]).argmax(axis=1)
            for degradation_id in TEST_DEGRADATIONS
            if config.robustness
        },
        with_baseline=with_baseline,
        selected=[
            [combined.descriptors[column].name for column in predictor.columns]
            for predictor in predictors
            if recipe.boosting
        ],
        boosting=boosting,
        importance=importance,
    )
    return CrossValidationResult(run, predictors)


def select_history_table(table: DescriptorTable, plan: SplitPlan) -> DescriptorTable:
    """Return the rows of `table` whose boosting history a run under `plan` keeps."""
    return table.take(plan.splits[0][0]) if len(plan.splits) == 1 else table


def _make_settings(
    config: RunConfig, plan: SplitPlan, table: DescriptorTable, test: DescriptorTable | None
) -> RunSettings:
    params = {field.name: getattr(config, field.name) for field in fields(RunConfig)}
    params["protocol"] = plan.protocol
    return RunSettings(
        **params,
        corpus=table.corpus,
        corpus_id=table.corpus_id,
        fingerprint=table.fingerprint,
        feature_version=table.version,
        test_corpus=test.corpus if test else "",
        test_corpus_id=test.corpus_id if test else "",
        test_fingerprint=test.fingerprint if test else "",
    )


def _fit_folds(
    recipe: Recipe,
    table: DescriptorTable,
    plan: SplitPlan,
    seed: int,
    jobs: int,
    progress: ProgressCallback,
    checkpoints: MutableMapping[int, Predictor],
) -> None:
    """Add the predictor of each fold that `checkpoints` lacks."""
    pending = [fold for fold in range(len(plan.splits)) if fold not in checkpoints]
    table = table.with_copies(recipe.copies)
    scaled_copy_count = 1 + recipe.boosting.folds if recipe.boosting else 1
    cell_count = table.values.size * (1 + len(table.copies)) * scaled_copy_count
    sequential = len(pending) < 2 or cell_count > _MAX_PARALLEL_CELLS
    fold_jobs = effective_n_jobs(jobs or -1) if sequential else 1
    releases_gil = recipe.classifier != "mlp"
    if recipe.boosting:  # Shrunk LDA is mostly BLAS calls, and faster than starting a process.
        releases_gil = set(recipe.boosting.classifiers) == {"shrunk-lda"}
    tasks = (
        delayed(_fit_fold)(recipe, table, plan.splits[fold][0], seed, fold_jobs) for fold in pending
    )
    task = "Testing on held-out clips"
    progress(task, len(plan.splits) - len(pending), len(plan.splits))
    with threadpool_limits(1 if recipe.boosting else fold_jobs), ignore_convergence_warnings():
        predictors = run_parallel(tasks, jobs=1 if sequential else jobs, threads=releases_gil)
        for fold, predictor in zip(pending, predictors, strict=True):
            checkpoints[fold] = predictor
            progress(task, len(checkpoints), len(plan.splits))


def _fit_fold(
    recipe: Recipe, table: DescriptorTable, train_rows: np.ndarray, seed: int, jobs: int
) -> Predictor:
    return fit_recipe(recipe, table.take(train_rows), seed=seed, jobs=jobs).predictor


def _make_cross_corpus_split(
    train: DescriptorTable, test: DescriptorTable
) -> tuple[DescriptorTable, SplitPlan]:
    """Concatenate both corpora on their shared emotions, and split between them."""
    emotions = sorted(set(train.emotions) & set(test.emotions))
    if len(emotions) < 2:
        raise SerError(f"{train.corpus} and {test.corpus} have fewer than two emotions in common")
    train = train.take(np.flatnonzero(train.clips["emotion"].isin(emotions)))
    test = test.take(np.flatnonzero(test.clips["emotion"].isin(emotions)))
    train_rows = np.flatnonzero(~train.clips["fingerprint"].isin(test.clips["fingerprint"]))
    if train.clips["emotion"].iloc[train_rows].nunique() < 2:
        raise SerError(f"The recordings of {train.corpus} are in the test corpus too")
    test_rows = len(train.clips) + np.arange(len(test.clips))
    description = f"another corpus, {test.corpus}, on {len(emotions)} shared emotions"
    combined = concatenate_tables([train, test], rename_speakers=False)
    return combined, SplitPlan(CROSS_CORPUS, description, [(train_rows, test_rows)])


def _predict_with_baseline(
    table: DescriptorTable, plan: SplitPlan, predictors: list[Predictor], seed: int
) -> np.ndarray:
    """Return class indices given each test speaker's baseline; -1 for the baseline's clips."""
    predicted = np.full(len(table.clips), -1)
    for predictor, (train_rows, test_rows) in zip(predictors, plan.splits, strict=True):
        norms = SpeakerNorms.fit(table.with_copies(()).take(train_rows))
        for _, clips in table.clips.iloc[test_rows].groupby("speaker"):
            neutral_clips = clips[clips["emotion"] == NEUTRAL]
            if norms and len(neutral_clips) >= BASELINE_CLIP_COUNT:
                baseline = neutral_clips.sample(BASELINE_CLIP_COUNT, random_state=seed)
                rows = clips.index[~clips["fingerprint"].isin(baseline["fingerprint"])]
                values = table.values[rows] - norms.estimate_offset(table.values[baseline.index])
                predicted[rows] = predictor.predict_proba(values, table.emotions).argmax(axis=1)
    if (predicted < 0).all():
        raise SerError(
            f"A speaker baseline needs {BASELINE_CLIP_COUNT} neutral clips of a test speaker, "
            "and neutral clips of several training speakers"
        )
    return predicted
