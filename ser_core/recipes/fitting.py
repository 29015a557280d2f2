"""Fit a recipe on a training table. All learning happens here, from that table alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from imblearn.pipeline import Pipeline
from sklearn import config_context

from ser_core.boosting.history import History
from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError
from ser_core.estimators.calibration import fit_temperature
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.splitting import Split, make_validation_splits
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.mixing import make_mixer_params
from ser_core.recipes.pipeline import build_pipeline, compile_predictor
from ser_core.recipes.predictor import Predictor

IterationCallback = Callable[[BoostingResult], None]

_CALIBRATION_FOLD_COUNT = 4
_MIN_VALIDATION_SPEAKERS = 3


@dataclass(frozen=True, eq=False)
class FitResult:
    """The fitted `predictor`, and the `boosting` history if the recipe boosts."""

    predictor: Predictor
    boosting: BoostingResult | None = None


@dataclass(frozen=True, eq=False)
class InnerValidation:
    """Splits of the stacked rows that train on clips and their copies, and score clips only."""

    splits: list[Split]
    groups: np.ndarray
    description: str


def fit_recipe(
    recipe: Recipe,
    table: DescriptorTable,
    *,
    seed: int = 0,
    jobs: int = 1,
    calibrate: bool = True,
    on_iteration: IterationCallback | None = None,
) -> FitResult:
    """Fit the pipeline of a recipe.

    Parameters
    ----------
    recipe
        The steps to fit.
    table
        Training clips, with the augmented copies that `recipe.copies` names.
    seed
        Random seed.
    jobs
        Thread count of the boosting loop.
    calibrate
        Fit a temperature on inner validation folds. Boosting always does.
    on_iteration
        Called with the history after each boosting iteration. It does not affect the result.
    """
    values, labels = stack_training_rows(recipe, table)
    with config_context(transform_output="default", enable_metadata_routing=False):
        if recipe.boosting:
            return _fit_with_boosting(recipe, table, values, labels, seed, jobs, on_iteration)
        predictor = _fit_predictor(recipe, table, values, labels, np.arange(len(values)), seed)
        if calibrate:
            temperature = _fit_validation_temperature(recipe, table, values, labels, seed)
            predictor = replace(predictor, temperature=temperature)
    return FitResult(predictor)


def stack_training_rows(recipe: Recipe, table: DescriptorTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and encoded labels of the clips, followed by each augmentation's."""
    if len(table.emotions) < 2:
        raise SerError(
            f"Training needs two emotions, but the training clips are all {table.emotions[0]}"
        )
    augmentations = () if table.features == PRECOMPUTED else recipe.copies
    if missing := [name for name in augmentations if name not in table.copies]:
        raise SerError(
            f"The table of {table.corpus} has no {missing[0]} copies, which {recipe.name} trains on"
        )
    values = table.values
    if augmentations:
        values = np.concatenate([values, *(table.copies[name] for name in augmentations)])
    return values, np.tile(encode_labels(table.clips["emotion"]), 1 + len(augmentations))


def make_inner_validation(
    table: DescriptorTable, row_count: int, by_speaker: bool, fold_count: int, seed: int
) -> InnerValidation:
    """Split the `row_count` stacked rows of `table` into up to `fold_count` folds with `seed`.

    With `by_speaker` and enough speakers, no fold splits a speaker.
    """
    clips = table.clips
    by_speaker &= clips["speaker"].nunique() >= _MIN_VALIDATION_SPEAKERS
    labels = encode_labels(clips["emotion"])
    recordings = encode_labels(clips["fingerprint"])
    groups = encode_labels(clips["speaker"]) if by_speaker else recordings
    copy_offsets = np.arange(0, row_count, len(clips))[:, None]
    splits = []
    for train_rows, validation_rows in make_validation_splits(labels, groups, fold_count, seed):
        train_rows = train_rows[~np.isin(recordings[train_rows], recordings[validation_rows])]
        if len(np.unique(labels[train_rows])) > 1:
            splits.append(((copy_offsets + train_rows).ravel(), validation_rows))
    scope = "across speakers" if by_speaker else "on known speakers"
    return InnerValidation(
        splits, np.tile(groups, len(copy_offsets)), f"{len(splits)}-fold validation {scope}"
    )


def make_boosting_validation(
    table: DescriptorTable, row_count: int, settings: BoostSettings, seed: int
) -> InnerValidation:
    """Call `make_inner_validation` for a loop with `settings`; raise `SerError` if it is empty."""
    validation = make_inner_validation(
        table, row_count, settings.across_speakers, settings.folds, seed
    )
    if not validation.splits:
        raise SerError(f"{len(table.clips)} training clips are too few to validate boosting on")
    return validation


def make_boosting_result(
    history: History, table: DescriptorTable, preprocessor: Pipeline, validation: str
) -> BoostingResult:
    """Return a snapshot of `history`, fitted on `table` after `preprocessor` under `validation`."""
    history = replace(
        history,
        validation=validation,
        scaled=history.scaled[: len(table.clips)],
        iterations=list(history.iterations),
    )
    descriptors = getattr(preprocessor[-1], "outputs_", table.descriptors)
    return BoostingResult(history, table.clips, table.emotions, descriptors)


def _fit_predictor(
    recipe: Recipe,
    table: DescriptorTable,
    values: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    seed: int,
) -> Predictor:
    """Fit and compile the pipeline on `rows` of the stacked `values` and `labels`."""
    pipeline = build_pipeline(recipe, table, seed)
    if recipe.mixing:
        rows = rows[~np.isnan(values).all(axis=1)[rows]]  # In a pool, most clips have no copies.
        pipeline.set_params(**make_mixer_params(table.clips, rows))
    if len(rows) < len(values):
        values = values[rows]
    return compile_predictor(pipeline.fit(values, labels[rows]), table)


def _fit_validation_temperature(
    recipe: Recipe, table: DescriptorTable, values: np.ndarray, labels: np.ndarray, seed: int
) -> float:
    validation = make_inner_validation(table, len(values), True, _CALIBRATION_FOLD_COUNT, seed)
    logits = np.full((len(table.clips), len(table.emotions)), -np.inf)
    for train_rows, validation_rows in validation.splits:
        try:
            predictor = _fit_predictor(recipe, table, values, labels, train_rows, seed)
        except SerError:  # Too few rows in this fold; its clips keep -inf and are ignored.
            continue
        cells = np.ix_(validation_rows, np.unique(labels[train_rows]))
        logits[cells] = predictor.compute_logits(predictor.standardize(values[validation_rows]))
    return fit_temperature(logits, labels[: len(table.clips)])


def _fit_with_boosting(
    recipe: Recipe,
    table: DescriptorTable,
    values: np.ndarray,
    labels: np.ndarray,
    seed: int,
    jobs: int,
    on_iteration: IterationCallback | None,
) -> FitResult:
    pipeline = build_pipeline(recipe, table, seed, jobs)
    booster = pipeline["boost"]
    validation = make_boosting_validation(table, len(values), booster, seed)

    def make_result(history: History) -> BoostingResult:
        return make_boosting_result(history, table, booster.preprocessor_, validation.description)

    def report_iteration(history: History) -> None:
        if on_iteration:
            on_iteration(make_result(history))

    pipeline.fit(
        values,
        np.array(table.emotions)[labels],
        boost__groups=validation.groups,
        boost__splits=validation.splits,
        boost__on_iteration=report_iteration,
    )
    predictor = replace(compile_predictor(pipeline, table), temperature=booster.temperature_)
    return FitResult(predictor, make_result(booster.history_))
