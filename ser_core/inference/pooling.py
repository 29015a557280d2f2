"""Train on several corpora, with calibration on the corpora left out in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from ser_core.errors import SerError
from ser_core.estimators.calibration import fit_label_threshold, fit_temperature_and_bias
from ser_core.estimators.numerics import encode_labels
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.table import DescriptorTable, concatenate_tables
from ser_core.inference.card import CardScore, ModelCard
from ser_core.inference.model import Model
from ser_core.inference.scoring import CONFIDENT_PROBABILITY, score_probabilities
from ser_core.inference.training import assemble_model
from ser_core.recipes.baseline import NEUTRAL
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.fitting import fit_recipe
from ser_core.recipes.predictor import Predictor, make_label_sets

# Calibration weight of all background speech, relative to 1 for all labeled clips.
_BACKGROUND_WEIGHT = 0.16
# The largest share of background clips that may get a confident label other than neutral.
_MAX_FALSE_ALARM_RATE = 0.04
_TEMPERATURE_STEP = 1.02
# Prior weights other than 1. With equal priors, most sad speech is labeled neutral.
_CLASS_PRIORS = {"sad": 2.0}


def train_pooled_model(
    recipe: Recipe,
    tables: Sequence[DescriptorTable],
    background: DescriptorTable | None = None,
    *,
    seed: int = 0,
    progress: ProgressCallback = no_progress,
) -> Model:
    """Fit a recipe on a pool of corpora, and calibrate it for a corpus that it never saw.

    Each corpus is left out in turn, with a share of the background speakers. The held-out scores
    give the temperature, the class biases and the threshold of the prediction set.

    Parameters
    ----------
    recipe
        A recipe with `mixing`.
    tables
        Two or more labeled corpora. Rows of `copies` may be missing.
    background
        Ordinary speech of many speakers. It supplies voices for mixing, and counts as neutral
        only in calibration.
    seed
        Random seed.
    progress
        Called before each fit.
    """
    pool = _make_pool(tables, background)
    folds = pool.clips["fold"].to_numpy()
    labels = encode_labels(pool.clips["emotion"])
    is_background = pool.clips["background"].to_numpy()
    logits = np.full((len(labels), len(pool.emotions)), -np.inf)
    fold_predictors = []
    task = "Training with each corpus left out"
    for fold in range(len(tables)):
        progress(task, fold, len(tables) + 1)
        predictor = fit_recipe(
            recipe, pool.take(folds != fold), seed=seed, calibrate=False
        ).predictor
        cells = np.ix_(folds == fold, np.searchsorted(pool.emotions, predictor.emotions))
        logits[cells] = predictor.compute_logits(predictor.standardize(pool.values[folds == fold]))
        fold_predictors.append(predictor)
    progress(task, len(tables), len(tables) + 1)
    predictor = fit_recipe(recipe, pool, seed=seed, calibrate=False).predictor

    def calibrate(uncalibrated: Predictor, rows: np.ndarray) -> Predictor:
        weights = _compute_calibration_weights(pool.clips[rows])
        temperature, bias = fit_temperature_and_bias(logits[rows], labels[rows], weights)
        calibrated = logits[rows] / temperature + bias
        factor = _find_false_alarm_factor(calibrated[is_background[rows]], pool.emotions)
        temperature *= factor
        bias /= factor
        probabilities = softmax(calibrated / factor, axis=1)
        threshold = fit_label_threshold(probabilities, labels[rows], weights * ~is_background[rows])
        own_bias = bias[np.searchsorted(pool.emotions, uncalibrated.emotions)]
        return uncalibrated.with_calibration(temperature, own_bias, threshold)

    fold_predictors = [
        calibrate(fold_predictor, folds != fold)
        for fold, fold_predictor in enumerate(fold_predictors)
    ]
    members = [*tables, background] if background else tables
    card = ModelCard(
        corpus=" + ".join(table.corpus for table in members),
        corpus_id="",
        is_published=all(table.corpus_id for table in members),
        credit=pool.credit,
        clip_count=len(pool.clips),
        speaker_count=pool.clips["speaker"].nunique(),
        scores=[
            _score_left_out_corpus(pool.take((folds == fold) & ~is_background), fold_predictor)
            for fold, fold_predictor in enumerate(fold_predictors)
        ],
        notes=[],
        skipped=pool.skipped,
    )
    predictor = calibrate(predictor, np.ones(len(labels), bool))
    return assemble_model(recipe, pool, predictor, fold_predictors, pool.clips, card)


def _make_pool(
    tables: Sequence[DescriptorTable], background: DescriptorTable | None
) -> DescriptorTable:
    """Concatenate the tables, with the clip columns `corpus`, `background` and `fold`."""
    members = [
        replace(table, clips=table.clips.assign(corpus=table.corpus, background=False, fold=fold))
        for fold, table in enumerate(tables)
    ]
    if background:
        if not any(NEUTRAL in table.emotions for table in tables):
            raise SerError("Background speech needs a training corpus with neutral clips")
        folds = encode_labels(background.clips["speaker"]) % len(tables)
        clips = background.clips.assign(
            corpus=background.corpus, background=True, fold=folds, emotion=NEUTRAL
        )
        members.append(replace(background, clips=clips))
    names = [member.corpus for member in members]
    if len(set(names)) < len(names):
        raise SerError(f"The corpora of a pool need distinct names, not {', '.join(names)}")
    pool = concatenate_tables(members)
    # A recording in two corpora would be on both sides of a split.
    first_fold = pool.clips.groupby("fingerprint")["fold"].transform("first")
    is_repeat = (pool.clips["fold"] != first_fold).to_numpy()
    repeats = [f"{file}: repeats a clip of another fold" for file in pool.clips["file"][is_repeat]]
    pool = replace(pool.take(~is_repeat), skipped=pool.skipped + repeats)
    if missing := set(names) - set(pool.clips["corpus"]):
        raise SerError(f"Every recording of {min(missing)} is also in another corpus of the pool")
    return pool


def _compute_calibration_weights(clips: pd.DataFrame) -> np.ndarray:
    """Weight emotions by `_CLASS_PRIORS`, and corpora equally within an emotion."""
    labeled = clips[~clips["background"]]
    cell_sizes = labeled.groupby(["emotion", "corpus"])["file"].transform("size")
    corpus_counts = labeled.groupby("emotion")["corpus"].transform("nunique")
    weights = labeled["emotion"].map(_CLASS_PRIORS).fillna(1) / (cell_sizes * corpus_counts)
    weights /= weights.sum()
    background_weight = _BACKGROUND_WEIGHT / max(len(clips) - len(labeled), 1)
    return weights.reindex(clips.index, fill_value=background_weight).to_numpy()


def _find_false_alarm_factor(background_logits: np.ndarray, emotions: list[str]) -> float:
    """Return the smallest divisor of the logits, from 1, that meets `_MAX_FALSE_ALARM_RATE`."""
    false_alarms = background_logits[
        np.array(emotions)[background_logits.argmax(axis=1)] != NEUTRAL
    ]
    allowed_count = _MAX_FALSE_ALARM_RATE * len(background_logits)
    factor = 1.0
    while len(false_alarms) > allowed_count:
        confidence = softmax(false_alarms / factor, axis=1).max(axis=1)
        if np.sum(confidence >= CONFIDENT_PROBABILITY) <= allowed_count:
            break
        factor *= _TEMPERATURE_STEP
    return factor


def _score_left_out_corpus(table: DescriptorTable, predictor: Predictor) -> CardScore:
    corpus = table.clips["corpus"].iloc[0]
    emotions = sorted({*table.emotions, *predictor.emotions})
    probabilities = predictor.predict_proba(table.values, emotions)
    label_sets = make_label_sets(probabilities, predictor.label_threshold)
    protocol = f"{corpus}, by a copy of the model trained without it"
    return score_probabilities(table.clips, emotions, probabilities, label_sets, corpus, protocol)
