"""The experimental conditions of the two papers, and the scores that they report."""

from dataclasses import dataclass
from itertools import product

from ser_core.corpora.layouts import get_layout
from ser_core.errors import SerError

# Citations by paper id.
PAPERS = {
    "boosting": (
        'Nfissi, Bouachir, Bouguila and Mishara, "Unveiling Hidden Factors: Explainable AI for '
        'Feature Boosting in Speech Emotion Recognition"'
    ),
    "fusion": (
        'Shinde and Patil 2024, "Effect of Data Augmentation, Cross-Validation Methods in '
        'Robustness of Explainable Speech Based Emotion Recognition"'
    ),
}
# Size of each complete corpus, by corpus id.
FULL_CLIP_COUNTS = {"tess": 2800, "emodb": 535, "ravdess": 1440, "savee": 480}

# Condition ids of the boosting paper.
BEFORE = "before"
AFTER = "after"

FUSION_CORPUS_ID = "emodb"
# Table 2 of the fusion paper: the wavelet statistics with the highest ANOVA F-ratio.
ANOVA_RANKING = ("cA4_sd", "cA4_min", "cD4_sd", "cD4_max", "cD4_min", "cA4_max")

_BOOSTING_METRICS = ("accuracy", "uar", "precision", "f1")
_FUSION_CLASSIFIERS = ("svm", "mlp", "xgboost")


@dataclass(frozen=True)
class FusionCondition:
    """An experimental condition of the fusion paper.

    Attributes
    ----------
    vector
        Feature vector: "f", "f+fa" or "f(r)".
    augmented
        Whether augmented copies of the clips are used.
    protocol
        Evaluation protocol, as accepted by `make_splits`.
    """

    vector: str
    augmented: bool
    protocol: str

    @property
    def id(self) -> str:
        """The identifier stored in `ExperimentScore.condition`, such as "f/basic/holdout"."""
        return f"{self.vector}/{self._dataset_name}/{self.protocol}"

    @property
    def title(self) -> str:
        """The display name, such as "f, basic, holdout"."""
        return f"{self.vector}, {self._dataset_name}, {self.protocol}"

    @property
    def _dataset_name(self) -> str:
        return "augmented" if self.augmented else "basic"


_FUSION_CONDITIONS = [
    FusionCondition(vector, augmented, protocol)
    for vector, augmented, protocol in product(
        ("f", "f+fa", "f(r)"), (False, True), ("holdout", "kfold:5", "kfold:10", "loso", "ltso")
    )
]
_FUSION_CONDITION_BY_ID = {condition.id: condition for condition in _FUSION_CONDITIONS}


def get_fusion_condition(condition_id: str) -> FusionCondition:
    """Return the condition whose `id` is `condition_id`, or raise `SerError` if there is none."""
    if condition_id not in _FUSION_CONDITION_BY_ID:
        raise SerError(f"The fusion paper has no condition {condition_id!r}")
    return _FUSION_CONDITION_BY_ID[condition_id]


@dataclass(frozen=True)
class PublishedTable:
    """A results table of a paper.

    Attributes
    ----------
    paper
        Key of `PAPERS`.
    number
        Table number in the paper.
    corpus_id
        The `Layout.id` of the evaluated corpus.
    caption
        Short description of the table.
    figures
        Reported scores in percent, keyed by (condition id, classifier, metric).
    """

    paper: str
    number: int
    corpus_id: str
    caption: str
    figures: dict[tuple[str, str, str], float]


def _make_boosting_table(
    number: int,
    corpus_id: str,
    condition_id: str,
    rows: dict[str, tuple[float, ...]],
    metrics: tuple[str, ...] = _BOOSTING_METRICS,
) -> PublishedTable:
    """Build a table from `rows`, which maps each classifier to its scores for `metrics`."""
    scores = {
        (condition_id, classifier, metric): score
        for classifier, row in rows.items()
        for metric, score in zip(metrics, row, strict=True)
    }
    caption = f"{get_layout(corpus_id).name} {condition_id} boosting"
    return PublishedTable("boosting", number, corpus_id, caption, scores)


def _make_fusion_table(
    number: int, caption: str, rows: dict[str, tuple[float, ...]]
) -> PublishedTable:
    """Build a table from `rows`, which maps each condition id to one accuracy per classifier."""
    scores = {
        (condition_id, classifier, "accuracy"): accuracy
        for condition_id, row in rows.items()
        for classifier, accuracy in zip(_FUSION_CLASSIFIERS, row, strict=True)
    }
    return PublishedTable("fusion", number, FUSION_CORPUS_ID, caption, scores)


TABLES = [
    _make_boosting_table(
        2,
        "tess",
        BEFORE,
        {
            "extra-trees": (95.8, 95.8, 95.8, 95.8),
            "lightgbm": (95.0, 94.9, 95.0, 94.7),
            "random-forest": (94.6, 94.6, 94.7, 94.5),
            "knn": (94.4, 94.4, 97.3, 97.4),
            "gradient-boosting": (94.3, 94.3, 94.3, 94.3),
            "logistic": (94.0, 94.0, 94.1, 93.9),
            "lda": (92.9, 93.0, 93.3, 92.9),
            "decision-tree": (92.9, 92.1, 92.3, 92.1),
            "svm": (91.6, 91.7, 92.2, 91.6),
            "ridge": (88.4, 88.5, 89.3, 87.9),
            "naive-bayes": (85.4, 85.4, 86.1, 85.2),
            "qda": (83.2, 83.3, 85.7, 82.0),
            "adaboost": (51.7, 51.9, 50.4, 45.4),
            "dummy": (14.6, 14.3, 2.1, 3.7),
        },
    ),
    _make_boosting_table(
        3,
        "tess",
        AFTER,
        {
            "extra-trees": (99.4, 99.9, 99.4, 99.4),
            "lightgbm": (99.0, 99.0, 99.0, 99.0),
            "random-forest": (98.9, 98.9, 98.9, 98.9),
            "qda": (98.6, 98.7, 98.7, 98.6),
            "gradient-boosting": (98.6, 98.6, 98.7, 98.7),
            "lda": (98.5, 98.5, 98.6, 98.5),
            "decision-tree": (93.3, 93.3, 93.6, 93.2),
            "ridge": (50.1, 50.0, 59.8, 50.9),
            "adaboost": (39.4, 39.2, 39.2, 30.9),
            "naive-bayes": (24.0, 23.6, 13.4, 16.2),
            "knn": (22.9, 22.7, 21.8, 21.6),
            "dummy": (14.6, 14.3, 2.1, 3.7),
            "logistic": (14.5, 14.3, 2.1, 3.7),
            "svm": (14.5, 14.3, 2.1, 3.7),
        },
    ),
    _make_boosting_table(
        4,
        "emodb",
        BEFORE,
        {
            "extra-trees": (75.3, 71.5, 77.4, 73.9),
            "lightgbm": (64.6, 61.2, 66.9, 63.5),
            "logistic": (63.1, 60.0, 62.6, 61.4),
            "random-forest": (62.8, 59.4, 64.4, 60.7),
            "gradient-boosting": (62.2, 58.7, 62.9, 61.0),
            "lda": (60.7, 58.5, 63.4, 59.8),
            "ridge": (60.4, 55.6, 59.6, 56.8),
            "knn": (56.3, 50.8, 55.7, 52.7),
            "svm": (54.7, 51.9, 57.3, 53.1),
            "qda": (51.1, 43.1, 50.0, 47.1),
            "decision-tree": (50.3, 47.9, 50.9, 48.9),
            "naive-bayes": (49.4, 46.1, 50.7, 47.6),
            "adaboost": (37.5, 31.9, 34.4, 31.5),
            "dummy": (23.5, 14.3, 5.5, 9.0),
        },
    ),
    _make_boosting_table(
        5,
        "emodb",
        AFTER,
        {
            "extra-trees": (88.3, 86.8, 88.6, 87.4),
            "lightgbm": (73.8, 69.4, 74.0, 70.5),
            "lda": (73.2, 71.2, 75.9, 72.6),
            "random-forest": (70.0, 65.1, 70.6, 67.3),
            "gradient-boosting": (69.0, 65.4, 72.3, 68.4),
            "ridge": (62.0, 56.6, 61.1, 58.9),
            "decision-tree": (50.6, 48.0, 52.0, 49.3),
            "adaboost": (37.5, 31.0, 27.2, 28.2),
            "naive-bayes": (27.7, 20.0, 12.6, 15.8),
            "knn": (24.1, 21.6, 24.5, 22.9),
            "dummy": (23.5, 14.3, 5.5, 9.0),
            "qda": (23.2, 17.1, 14.2, 15.2),
            "svm": (13.1, 14.3, 1.9, 3.2),
            "logistic": (11.6, 14.3, 1.4, 2.4),
        },
    ),
    _make_boosting_table(
        8, "ravdess", AFTER, {"extra-trees": (87.3, 87.3)}, metrics=("accuracy", "f1")
    ),
    _make_boosting_table(
        9, "savee", AFTER, {"extra-trees": (85.4, 85.5)}, metrics=("accuracy", "f1")
    ),
    _make_fusion_table(
        3,
        "The three vectors, 80:20 holdout",
        {
            "f/basic/holdout": (62.62, 66.35, 60.75),
            "f+fa/basic/holdout": (65.42, 68.14, 62.23),
            "f(r)/basic/holdout": (69.16, 68.22, 63.55),
            "f/augmented/holdout": (90.88, 94.16, 84.81),
            "f+fa/augmented/holdout": (91.12, 94.15, 83.88),
            "f(r)/augmented/holdout": (93.69, 94.63, 86.68),
        },
    ),
    _make_fusion_table(
        4,
        "5- and 10-fold cross-validation",
        {
            "f(r)/basic/kfold:5": (71.96, 71.40, 68.60),
            "f(r)/basic/kfold:10": (73.07, 74.94, 71.02),
            "f(r)/augmented/kfold:5": (92.57, 93.41, 86.51),
            "f(r)/augmented/kfold:10": (93.18, 94.07, 87.15),
        },
    ),
    _make_fusion_table(
        5,
        "Leaving out one and two speakers",
        {
            "f(r)/basic/loso": (52.35, 55.16, 55.42),
            "f(r)/basic/ltso": (55.88, 55.18, 56.28),
            "f(r)/augmented/loso": (58.75, 58.29, 60.94),
            "f(r)/augmented/ltso": (58.04, 57.69, 58.59),
        },
    ),
]
