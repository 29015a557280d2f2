"""Build a recipe's pipeline, and compile the fitted pipeline to a `Predictor`."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline

from ser_core.boosting.booster import FeatureBooster
from ser_core.estimators.adapter import build_classifier_steps
from ser_core.estimators.numerics import AffineMap, expand_binary_margins
from ser_core.estimators.reduction import FusionReduction
from ser_core.estimators.registry import get_shrinkage_params
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.snapshot import ClassifierSnapshot
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.mixing import build_mixing_steps
from ser_core.recipes.predictor import Predictor


def build_preprocessor(recipe: Recipe, table: DescriptorTable) -> Pipeline:
    """Return the unfitted steps of `recipe` that precede boosting, for the columns of `table`."""
    steps: list[tuple[str, Any]] = [("scale", ClippedScaler(recipe.limit))]
    if recipe.vector != "f" and table.features != PRECOMPUTED:
        steps.append(("fuse", FusionReduction(table.descriptors, recipe.vector)))
    return Pipeline(steps)


def build_pipeline(recipe: Recipe, table: DescriptorTable, seed: int, jobs: int = 1) -> Pipeline:
    """Return the unfitted pipeline of a recipe.

    Parameters
    ----------
    recipe
        The steps to build. With boosting, the result has the single step "boost", which holds
        the others because it refits them in each validation fold.
    table
        Supplies the descriptor metadata; its values are not read.
    seed
        Random seed of every step.
    jobs
        Thread count of the boosting loop.
    """
    preprocessor = build_preprocessor(recipe, table)
    if recipe.boosting:
        booster = FeatureBooster(
            **vars(recipe.boosting),
            preprocessor=preprocessor,
            smote=recipe.smote,
            shrinkage=recipe.shrinkage,
            random_state=seed,
            n_jobs=jobs,
        )
        return Pipeline([("boost", booster)])
    if recipe.mixing:
        return Pipeline(preprocessor.steps + build_mixing_steps(recipe, table, seed))
    params = get_shrinkage_params(recipe.classifier, recipe.shrinkage)
    classifier_steps = build_classifier_steps(recipe.classifier, params, seed, recipe.smote)
    return Pipeline(preprocessor.steps + classifier_steps)


def compile_predictor(pipeline: Pipeline, table: DescriptorTable) -> Predictor:
    """Compose the steps of a fitted pipeline into an uncalibrated `Predictor`.

    Parameters
    ----------
    pipeline
        From `build_pipeline`, fitted with labels that index `table.emotions`.
    table
        The training table.

    Raises
    ------
    TypeError
        If a step has no compiled form. No step is ever skipped, except for samplers, which only
        affect training.
    """
    scaler, *transformers, adapter = _iterate_inference_steps(pipeline)
    if not isinstance(scaler, ClippedScaler):
        raise TypeError(f"The first step must be a ClippedScaler, not {type(scaler).__name__}")
    columns = np.arange(len(table.descriptors))
    names = [descriptor.name for descriptor in table.descriptors]
    affine_maps = []
    for transformer in transformers:
        if not hasattr(transformer, "get_affine_map"):
            raise TypeError(f"Cannot compile {type(transformer).__name__}: no get_affine_map()")
        affine_maps.append(transformer.get_affine_map())
        names = list(transformer.get_feature_names_out(names))
    if affine_maps:
        transform = reduce(AffineMap.compose, affine_maps)
        columns = np.flatnonzero(transform.weights.any(axis=1))
        affine_maps = [AffineMap(transform.weights[columns], transform.bias)]
    classifier_map = adapter.get_affine_map()
    output_layer = None
    if "mix" in pipeline.named_steps and not classifier_map:  # Too many rows for a snapshot.
        weights = adapter.estimator_.coefs_
        biases = adapter.estimator_.intercepts_
        classifier_map = AffineMap(weights[0], biases[0])
        output_layer = AffineMap(
            expand_binary_margins(weights[1]), expand_binary_margins(biases[1])
        )
    if classifier_map:
        affine_maps.append(classifier_map)
    linear = None
    if affine_maps:
        composed = reduce(AffineMap.compose, affine_maps)
        linear = AffineMap(composed.weights.astype(np.float32), composed.bias.astype(np.float64))
    return Predictor(
        emotions=[table.emotions[label] for label in adapter.classes_],
        columns=columns,
        mean=scaler.mean_[columns].astype(np.float32),
        scale=scaler.scale_[columns].astype(np.float32),
        limit=scaler.limit,
        linear=linear,
        classifier=None if classifier_map else ClassifierSnapshot.from_adapter(adapter),
        input_names=[] if classifier_map else [str(name) for name in names],
        output_layer=output_layer,
    )


def _iterate_inference_steps(pipeline: Pipeline) -> Iterator[Any]:
    for _, step in pipeline.steps:
        if isinstance(step, FeatureBooster):
            yield from _iterate_inference_steps(step.pipeline_)
        elif not hasattr(step, "fit_resample"):
            yield step
