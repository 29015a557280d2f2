"""Score a model's predictions on a corpus."""

import numpy as np
import pandas as pd

from ser_core.estimators.scoring import compute_confusion, compute_scores
from ser_core.evaluation.metrics import bootstrap_intervals, measure_calibration_error
from ser_core.inference.card import CardScore, GroupScore

CONFIDENT_PROBABILITY = 0.6


def score_probabilities(
    clips: pd.DataFrame,
    emotions: list[str],
    probabilities: np.ndarray,
    label_sets: np.ndarray,
    corpus: str,
    protocol: str,
) -> CardScore:
    """Compute the scores of a card. A declined clip counts as an error.

    Parameters
    ----------
    clips
        One row for each clip, with `emotion`, `speaker` and `sex`.
    emotions
        Sorted class names, which include every label of `clips`.
    probabilities
        Shape (n_clips, n_emotions); all 0 for a declined clip.
    label_sets
        Membership of the prediction sets, shape (n_clips, n_emotions).
    corpus, protocol
        The corpus's name, and how its predictions were made.
    """
    y_true = np.searchsorted(emotions, clips["emotion"].to_numpy(str))
    confidence = probabilities.max(axis=1)
    answered = confidence > 0
    y_pred = np.where(answered, probabilities.argmax(axis=1), len(emotions))
    class_count = len(emotions) + 1  # The extra class is "declined".
    scores = compute_scores(compute_confusion(y_true, y_pred, class_count))
    is_correct = y_pred == y_true
    overall = _score_group(y_true, y_pred, emotions)
    by_sex = {
        sex: _score_group(y_true[rows], y_pred[rows], emotions)
        for sex, rows in clips.groupby("sex").indices.items()
        if sex
    }
    return CardScore(
        protocol=protocol,
        clip_count=len(clips),
        emotion_count=len(overall.recall),
        uar=float(scores["uar"]),
        interval=bootstrap_intervals(clips, y_true, y_pred, class_count)["uar"],
        calibration_error=measure_calibration_error(confidence[answered], is_correct[answered]),
        uar_by_sex={sex: float(np.mean([*group.recall.values()])) for sex, group in by_sex.items()},
        corpus=corpus,
        groups={"all": overall, **by_sex},
        statistics={
            "accuracy": float(scores["accuracy"]),
            "f1": float(scores["f1"]),
            "declined": float(1 - answered.mean()),
            "coverage": float(label_sets[np.arange(len(clips)), y_true].mean()),
            "set_size": float(label_sets.sum() / max(answered.sum(), 1)),
            "confident_errors": float(np.mean(~is_correct & (confidence >= CONFIDENT_PROBABILITY))),
        },
    )


def _score_group(y_true: np.ndarray, y_pred: np.ndarray, emotions: list[str]) -> GroupScore:
    is_correct = y_true == y_pred
    return GroupScore(
        recall={emotions[k]: float(is_correct[y_true == k].mean()) for k in np.unique(y_true)},
        precision={
            emotions[k]: float(is_correct[y_pred == k].mean())
            for k in np.intersect1d(y_true, y_pred)
        },
    )
