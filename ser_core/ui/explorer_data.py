"""The JSON that the iteration explorer draws. All strings in it are plain text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from plotly.io.json import to_json_plotly

from ser_core.boosting.history import Iteration
from ser_core.boosting.settings import BoostSettings
from ser_core.evaluation.run import Run
from ser_core.features.display_names import get_display_names
from ser_core.figures.boosting import make_iteration_highlight, plot_overview
from ser_core.figures.selection import plot_descriptor_ranks
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.ui.iteration_views import (
    DEFAULT_VIEW,
    RANKS_FIGURE,
    STAGES,
    VIEWS,
    Block,
    IterationViews,
    ViewRequest,
    format_kept_count,
)

_NAMED_DESCRIPTOR_COUNT = 2


@dataclass(frozen=True, eq=False)
class ExplorerSource:
    """A boosting history to explore.

    Attributes
    ----------
    run_id
        The stored run or job; empty for a preview.
    version
        The cache key. It differs between any two sources with different content.
    corpus_name
        The source that the clips come from.
    settings, boosting
        The settings of the loop, and its result.
    run
        The finished run, if there is one.
    """

    run_id: str
    version: str
    corpus_name: str
    settings: BoostSettings
    boosting: BoostingResult
    run: Run | None = None

    @cached_property
    def display_names(self) -> list[str]:
        """The display name of each of `boosting.descriptors`."""
        return get_display_names(self.boosting.descriptors)

    def build_blocks(self, iteration: Iteration, request: ViewRequest) -> list[Block]:
        """Return the figures and tables of `iteration` for `request`."""
        return IterationViews(
            self.corpus_name, self.settings, self.boosting, iteration, self.display_names, request
        ).build_blocks()


def encode_outline(source: ExplorerSource) -> str:
    """Return what every stage of `source` shows: scores, flow counts and the overview."""
    boosting = source.boosting
    history = boosting.history
    run = source.run
    outline = {
        "runId": source.run_id,
        "views": VIEWS,
        "defaultView": DEFAULT_VIEW,
        "stages": STAGES,
        "emotions": boosting.emotions,
        "best": history.best,
        "validation": f"By {history.validation}, on {len(boosting.clips):,} clips.",
        "heldOut": f"Held-out UAR {run.scores['uar']:.1%}" if run else "",
        "protocol": f" on {run.protocol}." if run else "",
        "notes": run.notes if run else [],
        "iterations": [_summarize_iteration(source, item) for item in history.iterations],
    }
    if source.run_id:
        outline["overview"] = plot_overview(boosting, None, run.scores["uar"] if run else None)
        outline["overviewCaption"] = boosting.explain_best(source.settings)
    return str(to_json_plotly(outline))


def encode_stage(source: ExplorerSource, request: ViewRequest) -> str:
    """Return the blocks of the stage `request` in every iteration of `source`."""
    stages = [source.build_blocks(item, request) for item in source.boosting.history.iterations]
    has_ranks = any(block.name == RANKS_FIGURE for block in stages[0])
    stage = {
        "sharedFigure": plot_descriptor_ranks(source.boosting) if has_ranks else None,
        "iterations": [[_describe_block(block) for block in blocks] for blocks in stages],
    }
    return str(to_json_plotly(stage))


def _describe_block(block: Block) -> dict[str, Any]:
    description: dict[str, Any] = {
        "name": block.name,
        "caption": block.caption,
        "weight": block.weight,
        "action": block.action,
        "figure": block.figure,
    }
    if (table := block.table) is not None:
        keys = table["column"] if "column" in table else np.arange(1, len(table) + 1)
        description["table"] = {
            "headers": block.columns,
            "rows": table[block.columns].fillna("").to_numpy().tolist(),
            "tooltips": [
                "\n".join(dict.fromkeys(row)) for row in table[block.hover_columns].to_numpy()
            ],
            "keys": keys.tolist(),
        }
    return description


def _summarize_iteration(source: ExplorerSource, iteration: Iteration) -> dict[str, Any]:
    counts = source.boosting.get_flow_counts(iteration)
    threshold_label = "reach α"
    if counts["kept"] != counts["reached"]:
        threshold_label += f", {counts['kept']:,} used"
    flow = [
        (f"{counts['descriptors']:,}", "descriptors"),
        (f"{counts['drawn']:,}", "combinations drawn"),
        (f"{counts['reached']:,}", threshold_label),
        (f"{counts['components']:,}", "components"),
        ("Classifier", "confusion matrix"),
        ("SHAP", "what it relied on"),
        (f"{counts['survivors']:,}", "descriptors kept"),
    ]
    return {
        "flow": flow,
        "score": f"Validation UAR {iteration.validation_score:.1%}",
        "sigmas": iteration.selection.kept.astype(float).round(2).tolist(),
        "highlight": make_iteration_highlight(iteration.number),
        "change": _describe_change(source, iteration),
    }


def _describe_change(source: ExplorerSource, iteration: Iteration) -> list[tuple[str, str]]:
    """Return what changed since the last iteration, as pairs of a text and its tooltip."""
    boosting = source.boosting

    def list_names(columns: list[int]) -> list[tuple[str, str]]:
        parts = []
        for column in columns[:_NAMED_DESCRIPTOR_COUNT]:
            parts += [(f"“{source.display_names[column]}”", boosting.descriptors[column].name)]
            parts += [(" and ", "")]
        return [*parts[:-1], (".", "")]

    if iteration.number == 1:
        counts = boosting.get_flow_counts(iteration)
        text = (
            f"{format_kept_count(counts['drawn'], counts['reached'], counts['kept'])} "
            f"{counts['survivors']:,} descriptors survive, led by "
        )
        return [(text, ""), *list_names(boosting.get_selection_table(iteration)["column"].tolist())]
    previous = boosting.history.iterations[iteration.number - 2]
    score_change = 100 * (iteration.validation_score - previous.validation_score)
    text = f"Since iteration {previous.number}: UAR {score_change:+.1f} points, and "
    if not len(previous.dropped):
        return [(f"{text}no descriptor was dropped.", "")]
    table = boosting.get_selection_table(previous)
    dropped_columns = table["column"][table["status"] == "dropped"].tolist()
    count = len(dropped_columns)
    text += f"{count:,} {'descriptor was' if count == 1 else 'descriptors were'} dropped"
    text += ", such as " if count > _NAMED_DESCRIPTOR_COUNT else ": "
    return [(text, ""), *list_names(dropped_columns)]
