"""Operations that produce or assess a model: training, pooled training and scoring."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ser_core.api.artifacts import ModelLike
from ser_core.api.experiments import CorpusLike, describe, open_corpus, resolve_corpus
from ser_core.api.recordings import prepare_model
from ser_core.corpora.corpus import Corpus
from ser_core.errors import SerError
from ser_core.evaluation.run import RunConfig
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.table import DescriptorTable
from ser_core.inference.card import CardScore
from ser_core.inference.model import Model
from ser_core.recipes.configuration import Recipe, make_pooled_recipe
from ser_core.recipes.configuration import recipe as get_recipe
from ser_core.storage.checkpoints import FoldCheckpoints

# In a pool, this many clips of each corpus get augmented copies.
_AUGMENTED_CLIP_COUNT = 400


def run_training(
    corpus: CorpusLike | Sequence[CorpusLike],
    config: RunConfig,
    *,
    background: CorpusLike | None = None,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    checkpoint_directory: Path | None = None,
) -> Model:
    """Train the model that a configuration describes. Every front end ends up here.

    Parameters
    ----------
    corpus, background, jobs, progress
        As for `train`.
    config
        Supplies the recipe and the seed.
    checkpoint_directory
        As for `run_evaluation`; used for a single corpus.
    """
    from ser_core.inference.pooling import train_pooled_model
    from ser_core.inference.training import train_model

    config.validate()
    corpora: list[Any] = list(corpus) if isinstance(corpus, list | tuple) else [corpus]
    recipe = config.recipe
    if len(corpora) > 1:
        recipe = make_pooled_recipe(recipe)
        tables = [_describe_pool_member(member, recipe, jobs, progress) for member in corpora]
        if background is not None:
            background = describe(background, recipe.features, jobs=jobs, progress=progress)
        return train_pooled_model(recipe, tables, background, seed=config.seed, progress=progress)
    if not corpora or background is not None:
        raise SerError("Training needs one corpus, or two or more to pool with background speech")
    table = describe(
        corpora[0], recipe.features, copies=recipe.copies, jobs=jobs, progress=progress
    )
    checkpoints = FoldCheckpoints(checkpoint_directory, table) if checkpoint_directory else None
    return train_model(
        recipe, table, seed=config.seed, jobs=jobs, progress=progress, checkpoints=checkpoints
    )


def train(
    corpus: CorpusLike | Sequence[CorpusLike],
    recipe: str | Recipe = "voice",
    *,
    background: CorpusLike | None = None,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    **settings: Any,
) -> Model:
    """Train on all clips. The model's card has its score on held-out speakers or corpora.

    Parameters
    ----------
    corpus
        A corpus as for `describe`, or a list of corpora to pool. A pool is trained with speaker
        mixing, and calibrated on each corpus left out in turn.
    background
        For a pool: ordinary speech of many speakers, such as Common Voice.
    recipe, seed, jobs, progress, **settings
        As for `evaluate`.
    """
    config = RunConfig(get_recipe(recipe, **settings), seed=seed)
    return run_training(corpus, config, background=background, jobs=jobs, progress=progress)


def evaluate_model(
    corpus: CorpusLike,
    model: ModelLike | None = None,
    *,
    baseline: bool = False,
    robustness: bool = False,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> CardScore:
    """Score a trained model as it is: each file is predicted exactly as `predict` does.

    All of the model's labels are allowed, and a declined clip counts as an error. Clips of an
    emotion that the model lacks are left out, and listed in the result's `notes`.

    Parameters
    ----------
    corpus, jobs, progress
        As for `describe`.
    model
        As for `predict`.
    baseline
        Also score with three neutral clips of each speaker as a baseline.
    robustness
        Also score under each test degradation.
    seed
        Selects the baseline clips.
    """
    from ser_core.inference.assessment import assess_model

    model = prepare_model(model, progress=progress)
    opened = corpus if isinstance(corpus, DescriptorTable) else resolve_corpus(corpus)
    return assess_model(
        model,
        opened,
        baseline=baseline,
        robustness=robustness,
        seed=seed,
        jobs=jobs,
        progress=progress,
    )


def _describe_pool_member(
    corpus: CorpusLike, recipe: Recipe, jobs: int, progress: ProgressCallback
) -> DescriptorTable:
    """Extract every clip, and the copies of a sample; the other rows of `copies` are NaN."""
    opened = open_corpus(corpus, recipe.features, recipe.copies)
    table = describe(opened, recipe.features, jobs=jobs, progress=progress)
    if not isinstance(opened, Corpus) or opened.values is not None or not recipe.copies:
        return table
    clips = table.clips.sort_values("fingerprint").head(_AUGMENTED_CLIP_COUNT)
    sample = replace(opened, clips=clips[opened.clips.columns].reset_index(drop=True))
    augmented = describe(
        sample, recipe.features, copies=recipe.copies, jobs=jobs, progress=progress
    )
    rows = pd.Index(table.clips["file"]).get_indexer(augmented.clips["file"])
    copies = {name: np.full_like(table.values, np.nan) for name in recipe.copies}
    for name, values in copies.items():
        values[rows] = augmented.copies[name]
    return replace(table, copies=copies)
