"""The pipeline steps and row weights of a recipe with speaker mixing."""

from typing import Any

import numpy as np
import pandas as pd

from ser_core.estimators.adapter import build_classifier_steps
from ser_core.estimators.mixing import SpeakerMixer
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.selection import ColumnSelector
from ser_core.features.table import DescriptorTable
from ser_core.recipes.baseline import NEUTRAL
from ser_core.recipes.configuration import Recipe

_LOGISTIC_SAMPLE_COUNT = 20_000
_LOGISTIC_PARAMS = {"C": 1 / (0.15 * _LOGISTIC_SAMPLE_COUNT)}  # L2 weight of 0.15 on the mean loss
_MLP_SAMPLE_COUNT = 60_000
_MLP_NOISE_SCALE = 0.8
_MLP_PARAMS = {
    "hidden_layer_sizes": 128,
    "alpha": 25.0,
    "batch_size": 512,
    "learning_rate_init": 4e-4,
    "max_iter": 3,
}
_COPY_WEIGHT = 0.5  # of augmented rows together, relative to the clean rows


def build_mixing_steps(recipe: Recipe, table: DescriptorTable, seed: int) -> list[tuple[str, Any]]:
    """Return the unfitted steps of `recipe` after the preprocessor, for `table` and `seed`."""
    steps: list[tuple[str, Any]] = []
    if table.features == "neural":  # The SDs of encoder units do not transfer between corpora.
        is_mean = [descriptor.name.endswith("_mean") for descriptor in table.descriptors]
        steps.append(("select", ColumnSelector(is_mean)))
    is_mlp = recipe.classifier == "mlp"
    mixer = SpeakerMixer(
        sample_count=_MLP_SAMPLE_COUNT if is_mlp else _LOGISTIC_SAMPLE_COUNT,
        reference_label=table.emotions.index(NEUTRAL) if NEUTRAL in table.emotions else None,
        noise_scale=_MLP_NOISE_SCALE if is_mlp else 0,
        random_state=seed,
    )
    params = _MLP_PARAMS if is_mlp else _LOGISTIC_PARAMS
    return [*steps, ("mix", mixer), *build_classifier_steps(recipe.classifier, params, seed, False)]


def make_mixer_params(clips: pd.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the per-row parameters of the step "mix".

    Emotions have equal weight. Within one, a corpus is weighted by the logarithm of its speaker
    count, so that no corpus dominates by its number of clips.

    Parameters
    ----------
    clips
        The table's clips. A pool has the columns `corpus` and `background`.
    rows
        Indices into the clips stacked with their augmented copies.
    """
    frame = pd.DataFrame({"corpus": "", "background": False}, clips.index).assign(**clips)
    frame = frame.iloc[rows % len(clips)].assign(is_copy=rows >= len(clips))
    cell_sizes = frame.groupby(["corpus", "emotion", "is_copy"])["file"].transform("size")
    speaker_counts = frame.groupby("corpus")["speaker"].transform("nunique")
    weights = np.log1p(speaker_counts) * np.where(frame["is_copy"], _COPY_WEIGHT, 1) / cell_sizes
    weights = weights.to_numpy() * ~frame["background"].to_numpy()
    labels = encode_labels(frame["emotion"])
    return {
        "mix__groups": encode_labels(frame["speaker"]),
        "mix__sample_weight": weights / np.maximum(np.bincount(labels, weights), 1e-12)[labels],
        "mix__is_background": frame["background"].to_numpy(),
    }
