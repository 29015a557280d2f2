"""Figures of descriptor selection: families, ranks through the iterations, and the effect of ε."""

from collections import Counter
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ser_core.boosting.history import Iteration
from ser_core.features.display_names import get_display_names
from ser_core.figures.style import (
    ACCENT_COLOR,
    LINE_COLOR,
    WARNING_COLOR,
    Trace,
    escape_text,
    escape_texts,
    make_axis,
    make_category_axis,
    make_figure,
    make_line_annotation,
    make_reference_line,
)
from ser_core.recipes.boosting_result import BoostingResult

MAX_RANK_LINES = 1200
_FAMILY_COLORS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#56B4E9",
    "#CC79A7",
    "#8E63C7",
    "#B5B020",
    "#9C6644",
    "#8A8A8A",
)
_LEADER_COUNT = 8
_RANK_TICKS = (1, 3, 10, 30, 100, 300, 1000, 3000)


def assign_family_colors(boosting: BoostingResult) -> dict[str, str]:
    """Map each descriptor family of `boosting` to a hex color, with the keys in sorted order."""
    families = sorted({descriptor.family for descriptor in boosting.descriptors})
    return dict(zip(families, cycle(_FAMILY_COLORS)))


def plot_family_counts(boosting: BoostingResult, iteration: Iteration) -> go.Figure:
    """Plot how many descriptors of each family `iteration` of `boosting` starts with."""
    colors = assign_family_colors(boosting)
    totals = Counter(descriptor.family for descriptor in boosting.descriptors)
    counts = Counter(boosting.descriptors[column].family for column in iteration.pool)
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": escape_texts(colors),
        "x": [counts[family] for family in colors],
        "text": [f"{counts[family]} of {totals[family]}" for family in colors],
        "textposition": "outside",
        "marker": {"color": list(colors.values())},
        "hoverinfo": "skip",
    }
    return make_figure(
        [trace],
        xaxis=make_axis("Descriptors", range=[0, 1.4 * max(counts.values())]),
        yaxis=make_category_axis(autorange="reversed"),
    )


def plot_descriptor_ranks(boosting: BoostingResult) -> go.Figure:
    """Plot each descriptor's rank in every iteration of `boosting`, colored by family.

    The `MAX_RANK_LINES` descriptors that stay longest are drawn. Each vertex has the descriptor's
    column index as `customdata`, and its hover text says when and why the descriptor was dropped.
    The last trace and the annotation are empty, and styled to highlight one descriptor.
    """
    iteration_count = len(boosting.history.iterations)
    table = boosting.get_rank_table().sort_values(["column", "iteration"])
    last_rows = table.drop_duplicates("column", keep="last")
    last_rows = last_rows.sort_values(["iteration", "rank"], ascending=[False, True])
    last_rows = last_rows.head(MAX_RANK_LINES).set_index("column")
    names = get_display_names(boosting.descriptors)
    summaries = {
        column: f"<b>{escape_text(names[column])}</b> ({escape_text(name)})<br>"
        + (
            f"Left after iteration {number}: {escape_text(reason)}"
            if status == "dropped" and number < iteration_count
            else f"Still there in iteration {number}"
        )
        for column, name, number, status, reason in last_rows[
            ["name", "iteration", "status", "reason"]
        ].itertuples()
    }
    table = table[table["column"].isin(last_rows.index)]
    table = table.assign(
        summary=table["column"].map(summaries),
        is_leader=table["column"].isin(last_rows.index[:_LEADER_COUNT]),
    )
    traces = [
        _make_rank_trace(rows, family, color, is_leader=is_leader)
        for is_leader in (False, True)
        for family, color in assign_family_colors(boosting).items()
        if len(rows := table[(table["family"] == family) & (table["is_leader"] == is_leader)])
    ]
    legend_entries = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": escape_text(family),
            "legendgroup": escape_text(family),
            "x": [None],
            "y": [None],
            "customdata": [],
            "line": {"color": color, "width": 4},
        }
        for family, color in assign_family_colors(boosting).items()
    ]
    highlight = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [],
        "y": [],
        "line": {"color": LINE_COLOR, "width": 4},
        "marker": {"size": 9},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    summary_annotation = make_line_annotation(0, "") | {
        "xref": "paper",
        "xanchor": "left",
        "align": "left",
        "font": {"size": 12},
    }
    return make_figure(
        [*traces, *legend_entries, highlight],
        legend={"font": {"size": 11}, "tracegroupgap": 0, "x": 1, "y": 0, "yanchor": "bottom"},
        margin={"l": 56, "r": 16, "t": 36, "b": 42},
        annotations=[summary_annotation],
        xaxis=make_axis(
            "Iteration",
            tick0=1,
            dtick=1 + iteration_count // 10,
            range=[0.5, iteration_count + 0.5],
            fixedrange=True,
            showgrid=False,
        ),
        yaxis=make_axis(
            "Rank (1 is best)",
            type="log",
            tickvals=_RANK_TICKS,
            range=[float(np.log10(table["rank"].max())) + 0.05, -0.08],
        ),
    )


def _make_rank_trace(rows: pd.DataFrame, family: str, color: str, *, is_leader: bool) -> Trace:
    """Return the lines of one `family`, from `rows` sorted by column and then iteration.

    `is_leader` says whether these descriptors rank highest in the end; the others are faint.
    """
    gap_indices = np.flatnonzero(np.diff(rows["column"])) + 1

    def insert_gaps(name: str) -> list[object]:
        return list(np.insert(rows[name].to_numpy(object), gap_indices, np.array(None)))

    has_one_iteration = rows["iteration"].max() == 1
    return {
        "type": "scatter",
        "mode": "markers" if has_one_iteration else "lines",
        "name": escape_text(family),
        "legendgroup": escape_text(family),
        "showlegend": False,
        "x": insert_gaps("iteration"),
        "y": insert_gaps("rank"),
        "customdata": insert_gaps("column"),
        "text": insert_gaps("summary"),
        "line": {"color": color, "width": 2.6 if is_leader else 0.8},
        "marker": {"color": color},
        "opacity": 1 if is_leader else 0.3,
        "hovertemplate": "%{text}<br>Rank %{y} in iteration %{x}<extra></extra>",
    }


def plot_epsilon_curve(curve: pd.DataFrame, epsilon: float, height: int = 235) -> go.Figure:
    """Plot the validation UAR and the descriptor counts against ε.

    Parameters
    ----------
    curve
        From `api.compute_epsilon_curve`.
    epsilon
        The slider's value, drawn as a reference line.
    height
        Figure height in pixels.
    """
    series = (
        ("UAR (%)", 100 * curve["validation_score"], "y", ACCENT_COLOR, "solid"),
        ("Descriptors used", curve["descriptors_used"], "y2", WARNING_COLOR, "solid"),
        ("Surviving", curve["descriptors_kept"], "y2", LINE_COLOR, "dot"),
    )
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            "x": curve["epsilon"].tolist(),
            "y": values.round(1).tolist(),
            "yaxis": axis,
            "line": {"color": color, "dash": dash},
            "marker": {"size": 5},
        }
        for name, values, axis, color, dash in series
    ]
    label = make_line_annotation(epsilon, f"ε = {epsilon:g}") | {"y": 0, "font": {"weight": 600}}
    return make_figure(
        traces,
        height,
        hovermode="x",
        showlegend=False,
        margin={"l": 46, "r": 84, "t": 6, "b": 22},
        shapes=[make_reference_line(x=epsilon)],
        annotations=[label | {"xanchor": "right"}],
        xaxis=make_axis(tickprefix="ε ", showgrid=False, hoverformat=".2f"),
        yaxis=make_axis("UAR (%)", nticks=4, color=ACCENT_COLOR),
        yaxis2=make_axis(
            "Descriptors",
            overlaying="y",
            side="right",
            showgrid=False,
            rangemode="tozero",
            tickmode="auto",
            nticks=4,
            color=WARNING_COLOR,
        ),
    )
