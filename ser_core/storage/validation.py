"""Consistency checks on runs and models that come from a file."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ser_core.errors import SerError
from ser_core.estimators.registry import get_classifier_spec
from ser_core.evaluation.run import Run
from ser_core.inference.model import Model
from ser_core.storage.archive import format_source, read_artifact, read_manifest
from ser_core.storage.serialization import DOCUMENT_ERRORS

_CLIP_COLUMNS = {"file", "emotion", "speaker", "sex", "fingerprint", "recording_id", "fold"}


def read_validated[Item: (Run, Model)](source: Path | bytes, cls: type[Item]) -> Item:
    """Read a `cls` from `source`, and raise `SerError` if its shapes or indices disagree."""
    item = read_artifact(source, cls)
    try:
        consistent = _is_run_valid(item) if isinstance(item, Run) else _is_model_valid(item)
    except DOCUMENT_ERRORS:
        consistent = False
    if not consistent:
        raise SerError(
            f"{format_source(source)} is damaged: its arrays and tables are inconsistent"
        )
    if isinstance(item, Model):  # A rename changes only the manifest.
        model: Model = item
        return cast(Item, replace(model, name=read_manifest(source).name or model.name))
    return item


def _is_run_valid(run: Run) -> bool:
    get_classifier_spec(run.settings.recipe.classifier)
    if boosting := run.boosting:
        for iteration in boosting.history.iterations:  # Each call raises on a shape mismatch.
            boosting.get_selection_table(iteration)
            boosting.get_scaled_values(iteration.projection.used) @ iteration.projection.matrix
    return (
        run.probabilities.shape == (len(run.clips), len(run.emotions))
        and set(run.clips) >= _CLIP_COLUMNS
        and set(run.clips["emotion"]) <= set(run.emotions)
        and all(len(predicted) == len(run.clips) for predicted in run.degraded.values())
    )


def _is_model_valid(model: Model) -> bool:
    get_classifier_spec(model.recipe.classifier)
    reference = model.reference
    return (
        reference.class_means.shape == (len(model.all_emotions), len(model.descriptors))
        and bool(np.isfinite(model.predictor.predict_proba(reference.class_means)).all())
        and reference.training_embeddings.shape == (len(model.clips), reference.axes.shape[1])
        and model.clips["fold"].between(0, len(model.fold_predictors) - 1).all()
        and set(model.clips) >= _CLIP_COLUMNS
    )
