"""Figures of a corpus and its descriptors."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ser_core.evaluation.protocols import list_speakers
from ser_core.features.catalog import Descriptor
from ser_core.figures.style import (
    ACCENT_COLOR,
    MUTED_COLOR,
    assign_colors,
    escape_text,
    escape_texts,
    make_axis,
    make_category_axis,
    make_figure,
)


def plot_balance(clips: pd.DataFrame, group_column: str) -> go.Figure:
    """Plot the clip count of each group, stacked by emotion.

    Parameters
    ----------
    clips
        One row for each clip, with the columns `emotion` and `group_column`.
    group_column
        "emotion" or "speaker".
    """
    counts = pd.crosstab(clips[group_column].to_numpy(), clips["emotion"].to_numpy())
    if group_column == "speaker":
        counts = counts.loc[list_speakers(clips)]
    traces = [
        {
            "type": "bar",
            "name": escape_text(emotion),
            "x": escape_texts(counts.index),
            "y": counts[emotion].to_numpy(),
            "marker": {"color": color},
        }
        for emotion, color in assign_colors(counts.columns).items()
    ]
    return make_figure(
        traces,
        height=280,
        barmode="stack",
        showlegend=False,
        xaxis=make_axis(group_column.capitalize(), type="category"),
        yaxis=make_axis("Clips"),
    )


def plot_descriptor_boxes(
    values: np.ndarray, clips: pd.DataFrame, descriptor: Descriptor
) -> go.Figure:
    """Plot the distribution of one descriptor as a box for each emotion.

    Parameters
    ----------
    values : shape (n_clips,)
        Descriptor values, in `descriptor.unit`.
    clips
        One row for each of `values`, with the column `emotion`.
    descriptor
        Supplies the name and unit of the axis title.
    """
    emotions = clips["emotion"].to_numpy()
    traces = [
        {
            "type": "box",
            "name": escape_text(emotion),
            "y": values[emotions == emotion],
            "marker": {"color": color, "size": 4},
        }
        for emotion, color in assign_colors(set(emotions)).items()
    ]
    title = f"{descriptor.name} ({descriptor.unit})" if descriptor.unit else descriptor.name
    return make_figure(
        traces,
        showlegend=False,
        xaxis=make_category_axis("Emotion"),
        yaxis=make_axis(escape_text(title)),
    )


def plot_ranked_bars(
    names: list[str], values: np.ndarray, axis_title: str, highlight_count: int
) -> go.Figure:
    """Plot horizontal bars from top to bottom, in the order given.

    Parameters
    ----------
    names : length n_bars
        Bar labels.
    values : shape (n_bars,)
        Bar lengths, in the unit that `axis_title` states.
    axis_title
        Title of the value axis.
    highlight_count
        Number of leading bars that get the accent color.
    """
    colors = [
        ACCENT_COLOR if index < highlight_count else MUTED_COLOR for index in range(len(names))
    ]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": escape_texts(names),
        "x": values,
        "marker": {"color": colors},
        "hovertemplate": "%{y}: %{x:.3~g}<extra></extra>",
    }
    return make_figure(
        [trace],
        height=90 + 19 * len(names),
        xaxis=make_axis(axis_title),
        yaxis=make_category_axis(autorange="reversed"),
    )
