"""Intervals, group scores, calibration, robustness and selection stability of runs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scoring import compute_confusion, compute_scores, compute_uar
from ser_core.evaluation.run import Run

_RESAMPLE_COUNT = 2000
_MIN_BOOTSTRAP_SPEAKERS = 5
_CONFIDENCE_BIN_COUNT = 10


def get_resampling_unit(clips: pd.DataFrame) -> str:
    """Return "speakers" if `clips` has enough of them for a cluster bootstrap, else "clips"."""
    return "speakers" if clips["speaker"].nunique() >= _MIN_BOOTSTRAP_SPEAKERS else "clips"


def compute_intervals(run: Run) -> dict[str, tuple[float, float]]:
    """Return the 95% percentile bootstrap interval of each of `run.scores`."""
    return bootstrap_intervals(run.clips, run.y_true, run.predicted, len(run.emotions))


def bootstrap_intervals(
    clips: pd.DataFrame, y_true: np.ndarray, y_pred: np.ndarray, class_count: int
) -> dict[str, tuple[float, float]]:
    """Like `compute_intervals`, for the class indices `y_true` and `y_pred` of `clips`."""
    rng = np.random.default_rng(0)
    confusion = compute_confusion(y_true, y_pred, class_count)
    if get_resampling_unit(clips) == "speakers":
        speakers = encode_labels(clips["speaker"])
        speaker_count = speakers.max() + 1
        by_speaker = np.zeros((speaker_count, *confusion.shape))
        np.add.at(by_speaker, (speakers, y_true, y_pred), 1)
        uniform = np.ones(speaker_count) / speaker_count
        weights = rng.multinomial(speaker_count, uniform, _RESAMPLE_COUNT)
        resamples = np.tensordot(weights, by_speaker, 1)
    else:
        cell_probabilities = confusion.ravel() / confusion.sum()
        resamples = rng.multinomial(confusion.sum(), cell_probabilities, _RESAMPLE_COUNT)
    return {
        metric: (float(np.quantile(values, 0.025)), float(np.quantile(values, 0.975)))
        for metric, values in compute_scores(resamples.reshape(-1, *confusion.shape)).items()
    }


def score_by_group(run: Run, column: str) -> pd.DataFrame:
    """Return `clips`, `accuracy` and `uar` in percent for each value of `run.clips[column]`."""
    rows = []
    for group, indices in run.clips.groupby(column).indices.items():
        confusion = compute_confusion(
            run.y_true[indices], run.predicted[indices], len(run.emotions)
        )
        scores = compute_scores(confusion)
        accuracy = 100 * float(scores["accuracy"])
        rows.append((group, len(indices), accuracy, 100 * float(scores["uar"])))
    table = pd.DataFrame(rows, columns=[column, "clips", "accuracy", "uar"])
    return table[table[column] != ""]


def compute_reliability(run: Run) -> pd.DataFrame:
    """Return mean `confidence`, `accuracy` and `clips` in ten equal-width confidence bins."""
    return _bin_by_confidence(run.probabilities.max(axis=1), run.predicted == run.y_true)


def compute_calibration_error(run: Run) -> float:
    """Return the expected calibration error of `run`; see `measure_calibration_error`."""
    return measure_calibration_error(run.probabilities.max(axis=1), run.predicted == run.y_true)


def measure_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error (Naeini et al., 2015) in [0, 1]; 0 without rows.

    `confidence` is each clip's top probability, and `is_correct` whether that label is right.
    """
    bins = _bin_by_confidence(confidence, is_correct)
    gaps = (bins["accuracy"] - bins["confidence"]).abs()
    return float(gaps @ bins["clips"] / max(len(confidence), 1))


def _bin_by_confidence(confidence: np.ndarray, is_correct: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame({"confidence": confidence.astype(float), "accuracy": is_correct})
    bin_indices = np.minimum(frame["confidence"] * _CONFIDENCE_BIN_COUNT, _CONFIDENCE_BIN_COUNT - 1)
    bins = frame.groupby(bin_indices.to_numpy(int))
    return bins.mean().assign(clips=bins.size())


def compute_coverage_curve(run: Run) -> pd.DataFrame:
    """Return the `accuracy` on the most confident fraction of clips, for each `coverage`."""
    order = np.argsort(-run.probabilities.max(axis=1), kind="stable")
    correct_counts = np.cumsum((run.predicted == run.y_true)[order])
    clip_counts = np.ceil(np.linspace(0.05, 1, 96) * len(order)).astype(int)
    clip_counts = np.unique(clip_counts.clip(1, len(order)))
    accuracy = correct_counts[clip_counts - 1] / clip_counts
    return pd.DataFrame({"coverage": clip_counts / len(order), "accuracy": accuracy})


def score_degradations(run: Run) -> pd.DataFrame:
    """Return UAR, its loss and the most frequent label's share by degradation, in percent."""
    from ser_core.audio.degradation import TEST_DEGRADATIONS

    rows = []
    for degradation_id, predicted in run.degraded.items():
        degradation = TEST_DEGRADATIONS[degradation_id]
        uar = 100 * compute_uar(run.y_true, predicted)
        loss = 100 * run.scores["uar"] - uar
        majority_share = 100 * np.bincount(predicted).max() / len(predicted)
        rows.append((degradation.kind, degradation.strength, uar, loss, majority_share))
    return pd.DataFrame(rows, columns=["kind", "strength", "uar", "loss", "commonest label"])


def compute_baseline_gain(run: Run) -> dict[str, float]:
    """Return UAR `without` and `with` a speaker baseline, on the `clips` outside that baseline."""
    if run.with_baseline is None:
        return {}
    scored = run.with_baseline >= 0
    return {
        "without": compute_uar(run.y_true[scored], run.predicted[scored]),
        "with": compute_uar(run.y_true[scored], run.with_baseline[scored]),
        "clips": int(scored.sum()),
    }


def compute_stability(runs: Sequence[Run]) -> pd.DataFrame:
    """Return the `share`, in percent, of the folds of `runs` that selected each `descriptor`."""
    selections = [names for run in runs for names in run.selected]
    counts = Counter(name for names in selections for name in names)
    rows = [(name, 100 * count / len(selections)) for name, count in counts.most_common()]
    return pd.DataFrame(rows, columns=["descriptor", "share"])
