"""The first boosting iteration in bounded time and memory, for interactive use."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock

import numpy as np
import pandas as pd
from sklearn import config_context

from ser_core import limits
from ser_core.boosting.booster import FeatureBooster
from ser_core.boosting.candidates import Candidates
from ser_core.boosting.fold_state import FoldState
from ser_core.boosting.loop import BoostingLoop, create_states
from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError
from ser_core.estimators.numerics import encode_labels
from ser_core.features.table import DescriptorTable
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.fitting import (
    InnerValidation,
    make_boosting_result,
    make_boosting_validation,
    stack_training_rows,
)
from ser_core.recipes.pipeline import build_preprocessor

_CLASSIFIER = "shrunk-lda"
_MAX_FOLD_COUNT = 5
_MAX_CELL_COUNT = 1_600_000  # Rows times descriptors.
_ROW_COUNT_BOUNDS = (100, 1500)
_MAX_DRAWN_COUNT = 1000
_MAX_CACHED_TABLE_COUNT = 2
_CURVE_POINT_COUNT = 9


@dataclass(frozen=True, eq=False)
class _PreparedTable:
    """What a preview computes independently of ε and the combination size."""

    table: DescriptorTable
    labels: np.ndarray
    validation: InnerValidation
    states: list[FoldState]


_prepared_tables: dict[str, _PreparedTable] = {}  # In order of last use.
_cache_lock = Lock()


def preview_candidates(recipe: Recipe, table: DescriptorTable, seed: int = 0) -> Candidates:
    """Return the combinations that `preview_iteration` draws for the same arguments."""
    settings = _bound_settings(recipe, table)
    return (
        _prepare_table(recipe, table, settings, seed).states[0].restart(settings).draw_candidates()
    )


def preview_iteration(recipe: Recipe, table: DescriptorTable, seed: int = 0) -> BoostingResult:
    """Run the first iteration of `recipe` on `table` with `seed`, using shrunk LDA.

    Clips, draws and folds are limited, and `history.validation` names each limit that applied.
    Every validation fold selects its own combinations.
    """
    settings = _bound_settings(recipe, table)
    prepared = _prepare_table(recipe, table, settings, seed)
    booster = FeatureBooster(smote=recipe.smote, shrinkage=recipe.shrinkage)
    loop = BoostingLoop(
        [state.restart(settings) for state in prepared.states],
        prepared.labels,
        prepared.validation.groups,
        prepared.validation.splits,
        class_names=prepared.table.emotions,
        settings=settings,
        fit_classifier=partial(booster.fit_classifier, seed),
        seed=seed,
        n_jobs=1,
    )
    with config_context(transform_output="default", enable_metadata_routing=False):
        loop.record_iteration()
    notes = [prepared.validation.description]
    assert recipe.boosting
    if tuple(recipe.boosting.classifiers) != settings.classifiers:
        notes.append("with shrunk LDA only")
    if len(prepared.table.clips) < len(table.clips):
        notes.append(f"on {len(prepared.table.clips)} of the {len(table.clips)} clips")
    if settings.combinations != recipe.boosting.combinations:
        notes.append(f"with at most {settings.combinations} combinations drawn")
    preprocessor = loop.full_state.preprocessor
    return make_boosting_result(loop.history, prepared.table, preprocessor, ", ".join(notes))


def compute_epsilon_curve(recipe: Recipe, table: DescriptorTable, seed: int = 0) -> pd.DataFrame:
    """Return a row of counts and the score of `preview_iteration` for each of several ε.

    The ε ascend evenly, from keeping every combination to keeping the best one.
    """
    candidates = preview_candidates(recipe, table, seed)
    epsilons = np.linspace(
        candidates.smallest_epsilon, candidates.largest_epsilon, _CURVE_POINT_COUNT
    )
    rows = []
    for epsilon in np.unique(epsilons.round(3)).tolist():
        result = preview_iteration(recipe.with_params(epsilon=epsilon), table, seed)
        [iteration] = result.history.iterations
        counts = result.get_flow_counts(iteration)
        rows.append(
            {
                "epsilon": epsilon,
                "combinations_kept": counts["kept"],
                "descriptors_used": len(iteration.projection.used),
                "descriptors_kept": counts["survivors"],
                "validation_score": iteration.validation_score,
            }
        )
    return pd.DataFrame(rows)


def _bound_settings(recipe: Recipe, table: DescriptorTable) -> BoostSettings:
    """Return the settings of `recipe` with one quick classifier, and limited draws and folds."""
    if not (settings := recipe.boosting):
        raise SerError(f"The recipe {recipe.name} does not boost")
    settings.validate()
    combinations = settings.combinations
    draw_limit = min(_MAX_DRAWN_COUNT, limits.MAX_COMPONENTS // settings.combination_size)
    if settings.count_draws(len(table.descriptors)) > draw_limit:
        combinations = draw_limit
    return replace(
        settings,
        combinations=combinations,
        classifiers=(_CLASSIFIER,),
        folds=min(settings.folds, _MAX_FOLD_COUNT),
    )


def _prepare_table(
    recipe: Recipe, table: DescriptorTable, settings: BoostSettings, seed: int
) -> _PreparedTable:
    """Subsample, split and preprocess `table`, through a cache keyed by content."""
    table = _subsample_clips(table, 1 + len(recipe.copies), seed)
    values, labels = stack_training_rows(recipe, table)
    digest = hashlib.sha256(np.ascontiguousarray(values))
    digest.update(pd.util.hash_pandas_object(table.clips).to_numpy().tobytes())
    names = [descriptor.name for descriptor in table.descriptors]
    parameters = (replace(recipe, boosting=None), settings.folds, settings.across_speakers, seed)
    digest.update(repr((parameters, table.features, names)).encode())
    key = digest.hexdigest()
    with _cache_lock, config_context(transform_output="default", enable_metadata_routing=False):
        if not (prepared := _prepared_tables.pop(key, None)):
            validation = make_boosting_validation(table, len(values), settings, seed)
            preprocessor = build_preprocessor(recipe, table)
            states = create_states(values, labels, validation.splits, preprocessor, settings, seed)
            prepared = _PreparedTable(table.with_copies(()), labels, validation, states)
        _prepared_tables[key] = prepared
        if len(_prepared_tables) > _MAX_CACHED_TABLE_COUNT:
            del _prepared_tables[next(iter(_prepared_tables))]
    return prepared


def _subsample_clips(table: DescriptorTable, rows_per_clip: int, seed: int) -> DescriptorTable:
    """Return `table`, or a random sample with equally many clips of each emotion if it is large."""
    row_limit = np.clip(_MAX_CELL_COUNT // len(table.descriptors), *_ROW_COUNT_BOUNDS)
    clip_limit = int(row_limit) // rows_per_clip
    if len(table.clips) <= clip_limit:
        return table
    shuffled = np.random.default_rng(seed).permutation(len(table.clips))
    labels = pd.Series(encode_labels(table.clips["emotion"])[shuffled])
    order = np.argsort(labels.groupby(labels).cumcount().to_numpy(), kind="stable")
    return table.take(np.sort(shuffled[order[:clip_limit]]))
