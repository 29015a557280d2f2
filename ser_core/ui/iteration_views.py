"""The content of each stage of one boosting iteration: figures, tables and their captions."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ser_core.boosting.history import Iteration
from ser_core.boosting.settings import CRITERIA, BoostSettings
from ser_core.estimators.registry import get_classifier_spec
from ser_core.estimators.scoring import compute_confusion
from ser_core.figures import boosting as figures
from ser_core.figures.scores import plot_confusion_matrix
from ser_core.figures.selection import MAX_RANK_LINES, plot_family_counts
from ser_core.recipes.boosting_result import BoostingResult

# The stages in the order of the flow, named as in the query parameter `view`.
STAGES = (
    "Descriptors",
    "Drawn",
    "Threshold",
    "Combinations",
    "Classifiers",
    "SHAP",
    "Kept and dropped",
)
# The stage of each view. The SHAP stage has a second view, for all emotions together.
VIEWS = {stage: stage for stage in STAGES} | {"Importance": "SHAP"}
DEFAULT_VIEW = "Combinations"
RANKS_FIGURE = "ranks"
_MAX_LISTED_COMBINATIONS = 50
_METRIC_HEADERS = {
    "uar": "Recall (UAR) %",
    "accuracy": "Accuracy %",
    "precision": "Precision %",
    "f1": "F1 %",
}


@dataclass(frozen=True)
class ViewRequest:
    """The stage to show, and the options of its figures.

    Attributes
    ----------
    view
        One of `VIEWS`.
    combination
        One-based number of the combination in the biplot, clipped to each iteration's count.
    emotion
        The class of the beeswarm; by default "sad" or the first.
    components
        Whether SHAP figures show components instead of descriptors.
    """

    view: str = DEFAULT_VIEW
    combination: int = 1
    emotion: str = ""
    components: bool = False


@dataclass(frozen=True, eq=False)
class Block:
    """A figure or a table of a stage. All text is plain.

    Attributes
    ----------
    name
        Identifies the block, and is the stem of its exported files.
    caption
        Says how to read it, and what it does not mean.
    weight
        Its relative width.
    figure
        None for a table, and for `RANKS_FIGURE`, which all iterations share.
    table
        The table as downloaded.
    columns
        The columns of `table` that are displayed.
    hover_columns
        The columns of `table` that make a row's tooltip.
    action
        What a click selects: "clip", "cell", "descriptor", "combination", or "" for nothing.
    """

    name: str
    caption: str
    weight: float = 1
    figure: go.Figure | None = None
    table: pd.DataFrame | None = None
    columns: list[str] = field(default_factory=list)
    hover_columns: list[str] = field(default_factory=list)
    action: str = ""


@dataclass(frozen=True)
class IterationViews:
    """The stages of one boosting iteration.

    Attributes
    ----------
    corpus_name
        The source that the clips come from.
    settings
        The settings of the boosting loop.
    boosting, iteration
        The loop's result, and the iteration of it to show.
    display_names
        The display name of each of `boosting.descriptors`.
    request
        The stage to build.
    """

    corpus_name: str
    settings: BoostSettings
    boosting: BoostingResult
    iteration: Iteration
    display_names: list[str]
    request: ViewRequest

    def build_blocks(self) -> list[Block]:
        """Return the figures and tables of the requested stage, from left to right."""
        builders = {
            "Descriptors": self._build_descriptors,
            "Drawn": self._build_draws,
            "Threshold": self._build_threshold,
            "Combinations": self._build_components,
            "Classifiers": self._build_classifiers,
            "SHAP": self._build_shap,
            "Importance": self._build_importance,
            "Kept and dropped": self._build_survivors,
        }
        return builders[self.request.view]()

    @property
    def _classifier_title(self) -> str:
        return get_classifier_spec(self.iteration.best_classifier).title

    @property
    def _explained_emotions(self) -> list[str]:
        """The emotions that have SHAP values in this iteration."""
        return [self.boosting.emotions[index] for index in self.iteration.importance.classes]

    def _get_names(self, columns: np.ndarray) -> list[str]:
        return [self.display_names[column] for column in columns]

    def _get_selection_table(self) -> pd.DataFrame:
        table = self.boosting.get_selection_table(self.iteration).round(4)
        table.insert(0, "descriptor", self._get_names(table["column"].to_numpy()))
        return table.rename(columns={"status": "fate", "reason": "why"})

    def _plot_sigma(self, alpha: float | None) -> go.Figure:
        selection = self.iteration.selection
        unit = CRITERIA[self.settings.criterion]
        return figures.plot_sigma_histogram(selection.counts, selection.edges, alpha, unit)

    def _build_descriptors(self) -> list[Block]:
        table = self._get_selection_table().sort_values("column")
        return [
            Block(
                "families",
                "A descriptor is one number measured on each clip. A long bar means a family has "
                "many descriptors, not that it matters more.",
                figure=plot_family_counts(self.boosting, self.iteration),
            ),
            Block(
                "pool",
                f"The {len(table):,} descriptors that iteration {self.iteration.number} starts "
                "with.",
                table=table[["descriptor", "name", "family", "meaning"]],
                columns=["descriptor", "family"],
                hover_columns=["name", "meaning"],
            ),
        ]

    def _build_draws(self) -> list[Block]:
        size = self.iteration.projection.combination_indices.shape[1]
        return [
            Block(
                "sigma-drawn",
                f"Each combination is {size} descriptors drawn at random. Its σ says how well they "
                "separate the emotions, against a baseline. σ is measured on training clips: it "
                "is not the score on new speakers.",
                figure=self._plot_sigma(None),
            )
        ]

    def _build_threshold(self) -> list[Block]:
        selection = self.iteration.selection
        indices = self.iteration.projection.combination_indices[:_MAX_LISTED_COMBINATIONS]
        table = pd.DataFrame(
            {
                "combination": np.arange(1, len(indices) + 1),
                "σ": selection.kept[: len(indices)].astype(float).round(2),
                "descriptors": ["; ".join(self._get_names(columns)) for columns in indices],
                "names": [", ".join(self.boosting.names(columns)) for columns in indices],
            }
        )
        counts = self.boosting.get_flow_counts(self.iteration)
        return [
            Block(
                "sigma",
                format_kept_count(counts["drawn"], counts["reached"], counts["kept"])
                + " α is the mean of the σ that are not negative, plus ε. It is not a "
                "significance level.",
                figure=self._plot_sigma(selection.alpha),
            ),
            Block(
                "combinations",
                f"The best {len(table)} of the {counts['kept']:,} kept. Click one to see its "
                "components.",
                table=table,
                columns=["combination", "σ", "descriptors"],
                hover_columns=["names"],
                action="combination",
            ),
        ]

    def _build_components(self) -> list[Block]:
        projection = self.iteration.projection
        index = min(self.request.combination, len(projection.counts)) - 1
        caption = (
            "Each point is a clip: click to hear it. An arrow shows where a descriptor grows. "
            "Emotions that overlap here may still differ in other components."
        )
        if projection.combination_indices.shape[1] > figures.MAX_BIPLOT_LABELS:
            caption += f" The {figures.MAX_BIPLOT_LABELS} longest arrows are named."
        caption += _format_sample_note(figures.MAX_BIPLOT_CLIPS, len(self.boosting.clips))
        count = projection.counts[index]
        return [
            Block(
                "biplot",
                caption,
                weight=3,
                figure=figures.plot_biplot(self.boosting, self.iteration, index),
                action="clip",
            ),
            Block(
                "cumulative-variance",
                f"The first {count} go to the classifier. Variance is not usefulness.",
                figure=figures.plot_cumulative_variance(
                    projection.shares[index], count, self.settings.variance_kept
                ),
            ),
        ]

    def _build_classifiers(self) -> list[Block]:
        history = self.boosting.history
        emotions = self.boosting.emotions
        counts = compute_confusion(
            get_validation_labels(self.boosting), self.iteration.predicted, len(emotions)
        )
        table = pd.DataFrame(
            {
                "Classifier": get_classifier_spec(row.classifier).title,
                **{
                    header: round(100 * row.scores.get(metric, np.nan), 1)
                    for metric, header in _METRIC_HEADERS.items()
                },
                "Protocol": history.validation,
                "Racing": f"{row.note} in iteration {row.iteration}" if row.note else "",
            }
            for row in self.iteration.leaderboard
        )
        caption = (
            f"Iteration {self.iteration.number} on {self.corpus_name}, by {history.validation}."
        )
        if history.tuned_params and self.iteration.number == history.best:
            params = ", ".join(f"{name} = {value}" for name, value in history.tuned_params.items())
            caption += f" Random grid search then chose {params}."
        return [
            Block(
                "confusion",
                f"{self._classifier_title} on validation clips, not held-out ones. The diagonal "
                "is right. Click a cell to hear its clips.",
                weight=1.6,
                figure=plot_confusion_matrix(counts, emotions),
                action="cell",
            ),
            Block(
                "leaderboard",
                caption,
                table=table,
                columns=["Classifier", *_METRIC_HEADERS.values()]
                + (["Racing"] if table["Racing"].any() else []),
            ),
        ]

    def _build_shap(self) -> list[Block]:
        importance = self.iteration.importance
        emotions = self._explained_emotions
        emotion = self.request.emotion if self.request.emotion in emotions else emotions[0]
        descriptor_shap = None if self.request.components else self.iteration.descriptor_shap
        subject = "descriptor" if descriptor_shap else "component"
        caption = (
            f"Each point is a clip: click to hear it. Further right, that {subject} pushed the "
            f"model towards {emotion}; colour is its value. This explains the model, not what "
            "causes an emotion."
        )
        if error := (descriptor_shap or importance).error:
            caption += f" Estimated, to about ±{error:.2g}."
        if not descriptor_shap and not self.request.components:
            caption += " Only components have Shapley values here."
        clip_count = descriptor_shap.values.shape[-1] if descriptor_shap else len(importance.rows)
        caption += _format_sample_note(
            min(clip_count, figures.MAX_BEESWARM_CLIPS), len(self.boosting.history.validation_rows)
        )
        figure = figures.plot_beeswarm(
            self.boosting, self.iteration, emotion, components=self.request.components
        )
        return [Block("beeswarm", caption, figure=figure, action="clip")]

    def _build_importance(self) -> list[Block]:
        importance = self.iteration.importance
        projection = self.iteration.projection
        if self.request.components:
            identifiers = projection.names
            names = [figures.format_component_name(name) for name in identifiers]
            values = importance.components
            caption = (
                "The components that the classifier relied on most, and for which emotions. A "
                "bar does not say in which direction a component pushed."
            )
        else:
            identifiers = self.boosting.names(projection.used)
            names = self._get_names(projection.used)
            values = importance.descriptors
            caption = (
                "The components' SHAP values, shared out among descriptors through the loadings. "
                "This is an allocation, not a descriptor's own Shapley value."
            )
        figure = figures.plot_class_importance(
            names,
            values,
            self._explained_emotions,
            f"Mean |SHAP| ({importance.unit})",
            figures.MAX_FEATURE_ROWS,
            identifiers,
        )
        return [Block("importance", caption, figure=figure)]

    def _build_survivors(self) -> list[Block]:
        iteration = self.iteration
        history = self.boosting.history
        is_final = bool(history.stop) and iteration.number == len(history.iterations)
        caption = (
            f"Iteration {iteration.number}: {len(iteration.dropped):,} of "
            f"{len(iteration.pool):,} are dropped for the next"
        )
        caption += ", had the loop gone on." if is_final and len(iteration.dropped) else "."
        if is_final:
            caption += f" The loop stopped because {history.stop}."
        rank_caption = (
            "A line ends when its descriptor is dropped; the final leaders are bold. Click a line "
            "or a row to follow it. A low rank may only mean that others say the same."
        )
        if self.settings.rank_whole_pool:
            rank_caption += " Rank is the separation lost without it; SHAP decides close calls."
        if len(self.boosting.descriptors) > MAX_RANK_LINES:
            rank_caption += f" The {MAX_RANK_LINES:,} that stay longest are drawn."
        return [
            Block(RANKS_FIGURE, rank_caption, weight=1.9, action="descriptor"),
            Block(
                "descriptors",
                caption,
                table=self._get_selection_table(),
                columns=["rank", "descriptor", "fate"],
                hover_columns=["name", "meaning", "why"],
                action="descriptor",
            ),
        ]


def get_validation_labels(boosting: BoostingResult) -> np.ndarray:
    """Return the true class index of each of `boosting.history.validation_rows`."""
    emotions = boosting.clips["emotion"].to_numpy(str)[boosting.history.validation_rows]
    return np.searchsorted(boosting.emotions, emotions)


def format_kept_count(drawn_count: int, reached_count: int, kept_count: int) -> str:
    """Return a sentence on how many combinations were drawn, reached α and were kept."""
    if not reached_count:
        return f"No combination of the {drawn_count:,} drawn reaches α, so the best one is used."
    verb = "reaches" if reached_count == 1 else "reach"
    noun = "combination" if drawn_count == 1 else "combinations"
    sentence = f"{reached_count:,} of {drawn_count:,} {noun} {verb} α"
    if kept_count < reached_count:
        return f"{sentence}; the cap keeps {kept_count:,}."
    return f"{sentence} and {'is' if reached_count == 1 else 'are'} kept."


def _format_sample_note(shown_count: int, total_count: int) -> str:
    return f" {shown_count:,} of {total_count:,} clips shown." if shown_count < total_count else ""
