"""Model cards: training data, scores and limitations."""

from dataclasses import dataclass, field

import pandas as pd

ACTED_CORPUS_LIMITS = (
    "The label means that the clip resembles actors portraying that emotion. It is no diagnosis, "
    "and says nothing of depression or suicide risk. The models are not validated on patients or "
    "children."
)
USER_CORPUS_LIMITS = (
    "The label means that the clip resembles the training clips that carry that label. It is no "
    "diagnosis, and says nothing of depression or suicide risk. The scores hold only for "
    "recordings like those it was tested on."
)


@dataclass(frozen=True)
class GroupScore:
    """`recall` and `precision` by emotion, in [0, 1]. Precision omits emotions never predicted."""

    recall: dict[str, float]
    precision: dict[str, float]


@dataclass(frozen=True)
class CardScore:
    """One evaluation of a model. Scores are in [0, 1], and a declined clip counts as an error.

    Attributes
    ----------
    protocol
        The test clips, and how they were held out.
    clip_count, emotion_count
        Size of the test set.
    uar, interval, uar_by_sex
        Unweighted average recall, its 95% bootstrap interval, and its value for each sex.
    calibration_error
        Expected calibration error on the clips that were answered.
    corpus
        Name of the test corpus. This and the following are empty in format 1.
    groups
        Recall and precision for "all" clips and for each sex.
    statistics
        `accuracy`, `f1`, the share `declined`, the prediction sets' `coverage` and mean
        `set_size`, and `confident_errors`, the share of clips with a wrong label at 60% or more.
        On request also `uar_with_baseline`, `uar_without_baseline` and `uar_<degradation id>`.
    notes, skipped
        Which clips were not scored, and why.
    """

    protocol: str
    clip_count: int
    emotion_count: int
    uar: float
    interval: tuple[float, float]
    calibration_error: float
    uar_by_sex: dict[str, float]
    corpus: str = ""
    groups: dict[str, GroupScore] = field(default_factory=dict)
    statistics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def recall(self) -> dict[str, float]:
        """Recall by emotion, over all clips."""
        return self.groups["all"].recall if self.groups else {}

    @property
    def precision(self) -> dict[str, float]:
        """Precision by emotion, over all clips."""
        return self.groups["all"].precision if self.groups else {}


@dataclass(frozen=True)
class ModelCard:
    """The training data and `scores` of a model.

    `corpus_id` is empty for a pool, `is_published` is True if every training corpus has a known
    layout, and `skipped` lists the files not trained on.
    """

    corpus: str
    corpus_id: str
    is_published: bool
    credit: str
    clip_count: int
    speaker_count: int
    scores: list[CardScore]
    notes: list[str]
    skipped: list[str] = field(default_factory=list)

    @property
    def limits(self) -> str:
        """What a label does not mean. The emotions of every known layout are acted."""
        return ACTED_CORPUS_LIMITS if self.is_published else USER_CORPUS_LIMITS

    @property
    def training(self) -> str:
        """The training data and its credit, in words."""
        speakers = f" of {self.speaker_count} speakers" if self.speaker_count else ""
        summary = f"Trained on {self.corpus}: {self.clip_count:,} clips{speakers}."
        return f"{summary} {self.credit}".strip()

    def score_table(self) -> pd.DataFrame:
        """Return one row for each of `scores`, formatted for display."""
        return pd.DataFrame(
            {
                "Tested on": score.protocol,
                "Clips": score.clip_count,
                "UAR %": (
                    f"{100 * score.uar:.1f} ({100 * score.interval[0]:.0f} to "
                    f"{100 * score.interval[1]:.0f})"
                ),
                "Emotions": score.emotion_count,
                **{f"UAR %, {sex}": round(100 * uar, 1) for sex, uar in score.uar_by_sex.items()},
                "Calibration error": round(score.calibration_error, 3),
                **{
                    title: round(100 * score.statistics[key], 1)
                    for key, title in [
                        ("coverage", "Right label in set %"),
                        ("declined", "Declined %"),
                    ]
                    if key in score.statistics
                },
            }
            for score in self.scores
        )

    def get_emotion_table(self) -> pd.DataFrame:
        """Return recall and precision in percent, by test corpus, sex and emotion."""
        rows = [
            (score.corpus, sex, emotion, recall, group.precision.get(emotion))
            for score in self.scores
            for sex, group in score.groups.items()
            for emotion, recall in group.recall.items()
        ]
        table = pd.DataFrame(rows, columns=["Corpus", "Sex", "Emotion", "Recall %", "Precision %"])
        percentages = 100 * table[["Recall %", "Precision %"]].astype(float)
        return table.assign(**percentages.round(1))
