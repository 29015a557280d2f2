"""Reproduced scores, and the tables that compare them with the published ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from ser_core.corpora.layouts import get_layout
from ser_core.estimators.registry import get_classifier_spec
from ser_core.estimators.scoring import compute_scores
from ser_core.evaluation.comparison import compute_t_test
from ser_core.papers.published import (
    AFTER,
    ANOVA_RANKING,
    BEFORE,
    FULL_CLIP_COUNTS,
    FUSION_CORPUS_ID,
    TABLES,
    PublishedTable,
    get_fusion_condition,
)

# Protocol ids. Every experiment runs under all three.
LEAKY = "leaky"  # fitted on test data, as in the papers
SPEAKER_DEPENDENT = "known"  # speaker-dependent, without leakage
SPEAKER_INDEPENDENT = "unseen"  # speaker-independent, without leakage
PROTOCOL_COLUMNS = {
    LEAKY: "Ours, LEAKY",
    SPEAKER_DEPENDENT: "Ours, known speakers",
    SPEAKER_INDEPENDENT: "Ours, unseen speakers",
}

_METRIC_TITLES = {"accuracy": "accuracy", "uar": "recall", "precision": "precision", "f1": "F1"}
_PROTOCOL_NOTES = {
    "boosting": (
        "LEAKY: combinations chosen on all clips, descriptors dropped and the iteration picked "
        "on the test clips; it overstates accuracy. Known speakers: stratified 80/10/10 splits, "
        "mean of 10 seeds. Unseen speakers: pooled over folds of speakers. Extra Trees guides "
        "the loop, and recall is unweighted."
    ),
    "fusion": (
        "LEAKY: copies made before the split and the reduction fitted on all clips; it "
        "overstates accuracy. Known speakers: the row's split with every step inside it "
        "(10-fold for Table 5). Unseen speakers: one left out at a time (two for ltso). Holdout "
        "is the mean of 5 seeds."
    ),
}
_NOT_RUN = "not run"
_MIN_COMPLETE_FRACTION = 0.99


@dataclass(frozen=True)
class ExperimentScore:
    """The result of one classifier under one condition and protocol.

    Attributes
    ----------
    condition
        Condition id: `BEFORE` or `AFTER` for the boosting paper, a `FusionCondition.id` for the
        fusion paper.
    classifier
        Key of `CLASSIFIERS`.
    protocol
        `LEAKY`, `SPEAKER_DEPENDENT` or `SPEAKER_INDEPENDENT`.
    scores
        Score in percent by metric.
    accuracies
        Accuracy in percent for each seed or fold.
    """

    condition: str
    classifier: str
    protocol: str
    scores: dict[str, float]
    accuracies: list[float]


@dataclass(frozen=True)
class Reproduction:
    """The results of one paper's experiments on one corpus.

    Attributes
    ----------
    paper
        Key of `PAPERS`.
    corpus_id
        The `Layout.id` of the corpus.
    clip_count
        Number of clips used.
    credit
        Citation and license of the corpus.
    scores
        One entry per condition, classifier and protocol.
    anova
        For the fusion paper, the top-ranked wavelet statistics by protocol.
    """

    storage_kind: ClassVar[str] = "reproduction"

    paper: str
    corpus_id: str
    clip_count: int
    credit: str
    scores: list[ExperimentScore]
    anova: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_partial(self) -> bool:
        """Whether more than 1% of the published corpus was missing."""
        return self.clip_count < _MIN_COMPLETE_FRACTION * FULL_CLIP_COUNTS[self.corpus_id]


@dataclass(frozen=True, eq=False)
class ResultTable:
    """A table of published and reproduced results for one metric.

    Attributes
    ----------
    name
        Unique file stem for exports, such as "boosting-table5-f1".
    table_id
        Identifier within the paper, such as "table5" or "gain-emodb". It is shared by all
        metrics of one table.
    title
        Display name.
    metric
        Display name and unit of the cell values.
    corpus_id
        The `Layout.id` of the evaluated corpus.
    caption
        Standalone caption, including the corpus coverage and the protocol definitions.
    table
        The cells, with one column per entry of `PROTOCOL_COLUMNS`.
    """

    name: str
    table_id: str
    title: str
    metric: str
    corpus_id: str
    caption: str
    table: pd.DataFrame


def aggregate_confusions(
    condition: str, classifier: str, protocol: str, confusions: np.ndarray, *, pool: bool
) -> ExperimentScore:
    """Reduce the confusion matrices of an experiment to its scores.

    Parameters
    ----------
    condition, classifier, protocol
        The corresponding fields of the result.
    confusions
        Clip counts, shape (n_splits, n_classes, n_classes), with true classes in rows.
    pool
        If True, score the sum of the matrices, as for disjoint folds. If False, average the
        scores of the splits, as for repeated holdout.
    """
    split_scores = compute_scores(confusions)
    overall_scores = compute_scores(confusions.sum(axis=0)) if pool else split_scores
    scores = {metric: 100 * float(values.mean()) for metric, values in overall_scores.items()}
    accuracies = (100 * split_scores["accuracy"]).tolist()
    return ExperimentScore(condition, classifier, protocol, scores, accuracies)


def build_result_tables(
    paper: str, load_reproduction: Callable[[str, str], Reproduction | None]
) -> Iterator[ResultTable]:
    """Yield all tables of a paper, with the reproduced results next to the published ones.

    Parameters
    ----------
    paper
        Key of `PAPERS`.
    load_reproduction
        Called with `paper` and a corpus id. If it returns None, the reproduced cells for that
        corpus are "not run".
    """
    published_tables = [table for table in TABLES if table.paper == paper]
    corpus_ids = dict.fromkeys(table.corpus_id for table in published_tables)
    reproductions = {corpus_id: load_reproduction(paper, corpus_id) for corpus_id in corpus_ids}

    def make_result_table(
        *, stem: str, table_id: str, title: str, metric: str, corpus_id: str, cells: pd.DataFrame
    ) -> ResultTable:
        coverage = _describe_coverage(corpus_id, reproductions[corpus_id])
        caption = (
            f"{paper.capitalize()} paper, {title}; {metric}. {coverage} {_PROTOCOL_NOTES[paper]}"
        )
        return ResultTable(f"{paper}-{stem}", table_id, title, metric, corpus_id, caption, cells)

    if paper == "fusion":
        yield make_result_table(
            stem="table2",
            table_id="table2",
            title="Table 2: ANOVA ranking",
            metric="wavelet statistics by F",
            corpus_id=FUSION_CORPUS_ID,
            cells=_tabulate_anova_rankings(reproductions[FUSION_CORPUS_ID]),
        )
    for published in published_tables:
        for metric in dict.fromkeys(metric for _, _, metric in published.figures):
            yield make_result_table(
                stem=f"table{published.number}-{metric}",
                table_id=f"table{published.number}",
                title=f"Table {published.number}: {published.caption}",
                metric=f"{_METRIC_TITLES[metric]} in %",
                corpus_id=published.corpus_id,
                cells=_tabulate_scores(published, reproductions[published.corpus_id], metric),
            )
    for corpus_id, reproduction in reproductions.items():
        if paper == "boosting" and reproduction:
            corpus_name = get_layout(corpus_id).name
            yield make_result_table(
                stem=f"gain-{corpus_name.lower()}",
                table_id=f"gain-{corpus_id}",
                title=f"Gain from boosting on {corpus_name}",
                metric="points of accuracy, with t-tests",
                corpus_id=corpus_id,
                cells=_tabulate_boosting_gain(reproduction),
            )


def _describe_coverage(corpus_id: str, reproduction: Reproduction | None) -> str:
    """Return the caption text that states how much of the corpus `reproduction` used."""
    corpus_name = get_layout(corpus_id).name
    full_count = FULL_CLIP_COUNTS[corpus_id]
    if reproduction is None:
        return f"Full {corpus_name} is not run."
    if reproduction.is_partial:
        return (
            f"Full {corpus_name} is not run. "
            f"Ours: {reproduction.clip_count} of its {full_count} clips."
        )
    return f"Ours: all {full_count} clips of {corpus_name}."


def _index_scores(reproduction: Reproduction) -> dict[tuple[str, str, str], ExperimentScore]:
    return {
        (score.condition, score.classifier, score.protocol): score for score in reproduction.scores
    }


def _tabulate_scores(
    published: PublishedTable, reproduction: Reproduction | None, metric: str
) -> pd.DataFrame:
    """Return the published and reproduced values of `metric` for each row of `published`."""
    reproduced = _index_scores(reproduction) if reproduction else {}
    rows = []
    for (condition, classifier, published_metric), published_score in published.figures.items():
        if published_metric != metric:
            continue
        row: dict[str, object] = {}
        if published.paper == "fusion":
            row["Setting"] = get_fusion_condition(condition).title
        row["Classifier"] = get_classifier_spec(classifier).title
        row["Published"] = published_score
        for protocol, column in PROTOCOL_COLUMNS.items():
            if reproduction:
                row[column] = round(reproduced[condition, classifier, protocol].scores[metric], 1)
            else:
                row[column] = _NOT_RUN
        rows.append(row)
    return pd.DataFrame(rows)


def _tabulate_boosting_gain(reproduction: Reproduction) -> pd.DataFrame:
    """Return the accuracy difference due to boosting, with a t-test over seeds or folds."""
    reproduced = _index_scores(reproduction)
    rows = []
    for classifier in dict.fromkeys(score.classifier for score in reproduction.scores):
        row = {"Classifier": get_classifier_spec(classifier).title}
        for protocol, column in PROTOCOL_COLUMNS.items():
            before = reproduced[BEFORE, classifier, protocol]
            after = reproduced[AFTER, classifier, protocol]
            gain = after.scores["accuracy"] - before.scores["accuracy"]
            p_value = compute_t_test(np.array(after.accuracies), np.array(before.accuracies))
            row[column] = f"{gain:+.1f} (p = {p_value:.3f})"
        rows.append(row)
    return pd.DataFrame(rows)


def _tabulate_anova_rankings(reproduction: Reproduction | None) -> pd.DataFrame:
    """Return Table 2 of the fusion paper, with one reproduced ranking per protocol."""
    table = pd.DataFrame({"Rank": range(1, len(ANOVA_RANKING) + 1), "Published": ANOVA_RANKING})
    for protocol, column in PROTOCOL_COLUMNS.items():
        table[column] = reproduction.anova[protocol] if reproduction else _NOT_RUN
    return table
