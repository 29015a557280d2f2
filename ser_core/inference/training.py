"""Train a model on one corpus, and cross-validate it for its card."""

from collections.abc import MutableMapping
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ser_core.estimators.calibration import fit_label_threshold
from ser_core.evaluation.cross_validation import cross_validate
from ser_core.evaluation.protocols import list_speakers
from ser_core.evaluation.run import RunConfig, get_library_versions
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.table import DescriptorTable
from ser_core.inference.card import ModelCard
from ser_core.inference.model import Model
from ser_core.inference.reference import TrainingReference
from ser_core.inference.scoring import score_probabilities
from ser_core.recipes.baseline import NEUTRAL, SpeakerNorms
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.fitting import fit_recipe
from ser_core.recipes.predictor import Predictor, make_label_sets


def train_model(
    recipe: Recipe,
    table: DescriptorTable,
    *,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
    checkpoints: MutableMapping[int, Predictor] | None = None,
) -> Model:
    """Fit `recipe` on all of `table`, and cross-validate it under the default protocol.

    Parameters
    ----------
    recipe, table, seed
        As for `fit_recipe`.
    jobs, progress, checkpoints
        As for `cross_validate`.
    """
    table = table.with_copies(recipe.copies)
    config = RunConfig(recipe, seed=seed)
    validation = cross_validate(
        config, table, keep_history=False, jobs=jobs, progress=progress, checkpoints=checkpoints
    )
    progress("Training on all clips", 0, 0)
    with threadpool_limits(1 if recipe.boosting else None):
        predictor = fit_recipe(recipe, table, seed=seed, jobs=jobs).predictor

    run = validation.run
    folds = run.clips["fold"].to_numpy()
    weights = 1 / np.bincount(run.y_true)[run.y_true]
    label_sets = np.zeros(run.probabilities.shape, bool)
    fold_predictors = []
    for fold, fold_predictor in enumerate(validation.predictors):
        threshold = fit_label_threshold(run.probabilities, run.y_true, weights * (folds != fold))
        label_sets[folds == fold] = make_label_sets(run.probabilities[folds == fold], threshold)
        fold_predictors.append(replace(fold_predictor, label_threshold=threshold))
    threshold = fit_label_threshold(run.probabilities, run.y_true, weights)
    score = score_probabilities(
        run.clips, run.emotions, run.probabilities, label_sets, table.corpus, run.protocol
    )
    card = ModelCard(
        corpus=table.corpus,
        corpus_id=table.corpus_id,
        is_published=bool(table.corpus_id),
        credit=table.credit,
        clip_count=len(table.clips),
        speaker_count=len(list_speakers(table.clips)),
        scores=[score],
        notes=run.notes,
        skipped=table.skipped,
    )
    predictor = replace(predictor, label_threshold=threshold)
    return assemble_model(recipe, table, predictor, fold_predictors, run.clips, card)


def assemble_model(
    recipe: Recipe,
    table: DescriptorTable,
    predictor: Predictor,
    fold_predictors: list[Predictor],
    clips: pd.DataFrame,
    card: ModelCard,
) -> Model:
    """Return the `Model` with these attributes, and the statistics of the training `table`."""
    return Model(
        recipe=recipe,
        features=table.features,
        version=table.version,
        descriptors=table.descriptors,
        predictor=predictor,
        fold_predictors=fold_predictors,
        clips=clips,
        reference=TrainingReference.fit(table, predictor),
        norms=SpeakerNorms.fit(table),
        card=replace(card, notes=card.notes + _list_unexpected_signs(table, predictor)),
        libraries=get_library_versions(),
        name=f"{card.corpus}: {recipe.title}",
    )


def _list_unexpected_signs(table: DescriptorTable, predictor: Predictor) -> list[str]:
    """Compare the weights of a linear model of clinical measures with the literature's signs."""
    if table.features != "clinical" or not predictor.is_linear or NEUTRAL not in predictor.emotions:
        return []
    from ser_core.features.clinical import EXPECTED_SIGNS

    assert predictor.linear
    descriptors = [table.descriptors[column] for column in predictor.columns]
    weights = pd.DataFrame(predictor.linear.weights, columns=predictor.emotions)
    notes = []
    for emotion in sorted(EXPECTED_SIGNS.keys() & set(predictor.emotions)):
        contrasts = weights[emotion] - weights[NEUTRAL]
        phrases = [
            f"a {'higher' if contrast > 0 else 'lower'} {descriptor.meaning}"
            for descriptor, contrast in zip(descriptors, contrasts, strict=True)
            if contrast * EXPECTED_SIGNS[emotion].get(descriptor.name, 0) < 0
        ]
        if phrases:
            notes.append(
                f"Against the literature, and with the other measures held equal, this model takes "
                f"{' and '.join(phrases)} as a sign of {emotion} rather than neutral speech."
            )
    return notes
