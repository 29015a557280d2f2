"""Nearest-neighbor search among the training clips of a model."""

import numpy as np
import pandas as pd

from ser_core.inference.model import Model


def find_nearest_clips(
    model: Model, values: np.ndarray, emotion: str, count: int = 3, exclude_speaker: str = ""
) -> pd.DataFrame:
    """Find the training clips of one emotion that are nearest to an utterance.

    Parameters
    ----------
    model
        The model fitted on all clips. A held-out model is not valid here, since the training
        embeddings depend on the columns and scaling of the full predictor.
    values : shape (n_descriptors,)
        Unscaled descriptor values of the utterance.
    emotion
        The emotion whose clips are searched.
    count
        Maximum number of clips to return.
    exclude_speaker
        A speaker whose clips are excluded, or "" to exclude none.

    Returns
    -------
    pd.DataFrame
        Rows of `model.clips` in ascending order of an added column `distance`: the Euclidean
        distance along the leading principal axes of the scaled descriptors.
    """
    embedding = model.predictor.standardize(values) @ model.reference.axes
    distances = np.linalg.norm(model.reference.training_embeddings - embedding, axis=1)
    clips = model.clips.assign(distance=distances)
    is_candidate = clips["emotion"] == emotion
    if exclude_speaker:
        is_candidate &= clips["speaker"] != exclude_speaker
    return clips[is_candidate].nsmallest(count, "distance")
