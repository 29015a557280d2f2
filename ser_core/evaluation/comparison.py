"""Significance tests and disagreements between two runs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ser_core.evaluation.metrics import score_by_group
from ser_core.evaluation.run import Run


class SignificanceTest(NamedTuple):
    """`difference` is the first run's accuracy minus the second's, in percentage points."""

    name: str
    difference: float
    p: float
    meaning: str


@dataclass(frozen=True, eq=False)
class RunComparison:
    """The result of `compare_runs`.

    Attributes
    ----------
    tests
        Every significance test that the runs' folds and clips allow.
    disagreements
        The clips that both runs scored, with differing labels in `first` and `second`.
    """

    tests: list[SignificanceTest]
    disagreements: pd.DataFrame


def compute_t_test(first: np.ndarray, second: np.ndarray) -> float:
    """Return the p-value of the boosting paper's two-sample t-test on two score vectors."""
    from scipy import stats

    if np.ptp(first) + np.ptp(second) == 0:
        return float(first[0] == second[0])
    summaries = [
        (np.mean(scores), np.std(scores, ddof=1), len(scores)) for scores in (first, second)
    ]
    return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue)


def compute_corrected_t_test(differences: np.ndarray, test_train_ratio: float) -> float:
    """Return the p-value of the corrected resampled t-test (Nadeau and Bengio, 2003).

    `differences` has one score difference for each fold, and `test_train_ratio` is the size of a
    test set over that of its training set.
    """
    from scipy import stats

    variance = np.var(differences, ddof=1) * (1 / len(differences) + test_train_ratio)
    if variance == 0:
        return float(differences[0] == 0)
    statistic = abs(np.mean(differences)) / np.sqrt(variance)
    return float(2 * stats.t.sf(statistic, len(differences) - 1))


def compute_significance(first: Run, second: Run) -> list[SignificanceTest]:
    """Return every test of `first` against `second` that their folds and clips allow."""
    first_scores = score_by_group(first, "fold")["accuracy"].to_numpy()
    second_scores = score_by_group(second, "fold")["accuracy"].to_numpy()
    difference = first_scores.mean() - second_scores.mean()
    pairs = _pair_predictions(first, second)
    tests = []
    if min(len(first_scores), len(second_scores)) > 1:
        p = compute_t_test(first_scores, second_scores)
        meaning = "Treats folds as independent, which they are not."
        tests.append(SignificanceTest("The paper's t-test", difference, p, meaning))
    same_clips = len(pairs) == len(first.clips) == len(second.clips)
    if same_clips and pairs["fold"].equals(pairs["fold_second"]) and len(first_scores) > 1:
        p = compute_corrected_t_test(first_scores - second_scores, 1 / (len(first_scores) - 1))
        meaning = "Allows for folds that share training clips. Go by this one."
        tests.append(SignificanceTest("Corrected paired t-test", difference, p, meaning))
    elif len(pairs):
        tests.append(_compute_mcnemar_test(pairs))
    return tests


def find_disagreements(first: Run, second: Run) -> pd.DataFrame:
    """Return the clips that `first` and `second` both scored and labeled differently."""
    pairs = _pair_predictions(first, second)
    columns = ["file", "speaker", "emotion", "recording_id", "first", "second"]
    return pairs.loc[pairs["first"] != pairs["second"], columns]


def _compute_mcnemar_test(pairs: pd.DataFrame) -> SignificanceTest:
    from scipy import stats

    first_correct = pairs["first"] == pairs["emotion"]
    second_correct = pairs["second"] == pairs["emotion"]
    first_only = int((first_correct & ~second_correct).sum())
    second_only = int((second_correct & ~first_correct).sum())
    discordant_count = first_only + second_only
    p = stats.binomtest(first_only, discordant_count).pvalue if discordant_count else 1.0
    return SignificanceTest(
        "McNemar's exact test",
        100 * (first_only - second_only) / len(pairs),
        float(p),
        f"On the {len(pairs)} clips that both scored. It ignores variation between speakers.",
    )


def _pair_predictions(first: Run, second: Run) -> pd.DataFrame:
    """Join the runs' clips by fingerprint, with their predictions in `first` and `second`."""
    frames = [
        run.clips.assign(
            occurrence=run.clips.groupby(["fingerprint", "emotion"]).cumcount(),
            **{column: np.array(run.emotions)[run.predicted]},
        )
        for column, run in (("first", first), ("second", second))
    ]
    keys = ["fingerprint", "emotion", "occurrence"]
    return frames[0].merge(frames[1], on=keys, suffixes=("", "_second"))
