"""Figures of evaluation metrics."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ser_core.figures.style import (
    ACCENT_COLOR,
    LINE_COLOR,
    MUTED_COLOR,
    WARNING_COLOR,
    Trace,
    assign_colors,
    escape_text,
    escape_texts,
    make_axis,
    make_category_axis,
    make_figure,
    make_reference_line,
)

# The color and hatch pattern of the published score and of the three protocols' scores.
_PROTOCOL_STYLES = ((MUTED_COLOR, ""), (WARNING_COLOR, "/"), ("#56B4E9", ""), (ACCENT_COLOR, ""))


def plot_confusion_matrix(counts: np.ndarray, emotions: list[str]) -> go.Figure:
    """Plot a confusion matrix, shaded by the percentage of each row.

    A heatmap emits no selection events, so each cell also has a transparent marker with its true
    and predicted class indices as `customdata`. The counts belong to the heatmap, so that a
    selection does not fade them.

    Parameters
    ----------
    counts : shape (n_emotions, n_emotions)
        Clip counts, with true classes as rows and predicted classes as columns.
    emotions : length n_emotions
        Class names.
    """
    names = escape_texts(emotions)
    row_percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    true_indices, predicted_indices = np.indices(counts.shape).reshape(2, -1)
    heatmap_trace = {
        "type": "heatmap",
        "z": row_percentages,
        "x": names,
        "y": names,
        "zmin": 0,
        "zmax": 100,
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
        "text": [[str(count or "") for count in row] for row in counts],
        "texttemplate": "%{text}",
        "textfont": {"size": 14, "weight": 600},
        # Opaque colors let Plotly choose a contrasting text color in both themes.
        "colorscale": [[0, "#EAF3F4"], [1, "#0F6569"]],
        "colorbar": {"title": {"text": "% of the row", "side": "right"}, "thickness": 10},
    }
    marker_trace = {
        "type": "scatter",
        "mode": "markers",
        "x": [names[index] for index in predicted_indices],
        "y": [names[index] for index in true_indices],
        "text": [str(count) for count in counts.ravel()],
        "customdata": np.column_stack([true_indices, predicted_indices]).tolist(),
        "marker": {"symbol": "square", "size": max(8, 220 // len(names)), "color": "rgba(0,0,0,0)"},
        "selected": {"marker": {"color": "rgba(230,159,0,0.45)"}},
        "hovertemplate": "%{y} labelled %{x}: %{text}<extra></extra>",
    }
    axis_range = [-0.5, len(names) - 0.5]
    return make_figure(
        [heatmap_trace, marker_trace],
        height=420,
        xaxis=make_category_axis("Predicted", range=axis_range),
        yaxis=make_category_axis("True", range=axis_range[::-1]),
    )


def plot_group_scores(
    scores: pd.DataFrame, group_column: str, overall_accuracy: float
) -> go.Figure:
    """Plot the accuracy of each speaker, sex or emotion.

    Parameters
    ----------
    scores
        From `metrics.score_by_group`: the columns `group_column`, `clips` and `accuracy` (%).
    group_column
        The column that identifies a group.
    overall_accuracy
        Accuracy over all clips in percent, drawn as a reference line.
    """
    groups = scores[group_column]
    color: str | list[str] = ACCENT_COLOR
    axis_title = "Accuracy (%)"
    if group_column == "emotion":
        emotion_colors = assign_colors(groups)
        color = [emotion_colors[emotion] for emotion in groups]
        axis_title = "Recall (%)"
    trace = {
        "type": "bar",
        "x": escape_texts(groups),
        "y": scores["accuracy"].to_numpy(),
        "marker": {"color": color},
        "customdata": scores["clips"].tolist(),
        "hovertemplate": "%{x}: %{y:.1f}% of %{customdata} clips<extra></extra>",
    }
    return make_figure(
        [trace],
        height=320,
        shapes=[make_reference_line(y=overall_accuracy)],
        xaxis=make_axis(group_column.capitalize(), type="category"),
        yaxis=make_axis(axis_title, range=[0, 100]),
    )


def plot_reliability(bins: pd.DataFrame) -> go.Figure:
    """Plot a reliability diagram, with marker sizes that grow with the clip count.

    Parameters
    ----------
    bins
        From `metrics.compute_reliability`: `confidence` and `accuracy` in [0, 1], and `clips`.
    """
    diagonal_trace: Trace = {
        "type": "scatter",
        "mode": "lines",
        "x": [0, 100],
        "y": [0, 100],
        "line": {"color": MUTED_COLOR, "dash": "dash"},
        "hoverinfo": "skip",
    }
    marker_sizes = 5 + 22 * np.sqrt(bins["clips"] / bins["clips"].sum())
    curve_trace = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": 100 * bins["confidence"].to_numpy(),
        "y": 100 * bins["accuracy"].to_numpy(),
        "marker": {"color": ACCENT_COLOR, "size": marker_sizes.tolist()},
        "line": {"color": ACCENT_COLOR},
        "customdata": bins["clips"].tolist(),
        "hovertemplate": "%{customdata} clips: said %{x:.0f}%, right %{y:.0f}%<extra></extra>",
    }
    return make_figure(
        [diagonal_trace, curve_trace],
        showlegend=False,
        xaxis=make_axis("Stated probability (%)"),
        yaxis=make_axis("Really right (%)"),
    )


def plot_coverage(curve: pd.DataFrame) -> go.Figure:
    """Plot accuracy against coverage, with clips included in descending order of confidence.

    Parameters
    ----------
    curve
        From `metrics.compute_coverage_curve`: `coverage` and `accuracy` in [0, 1].
    """
    trace = {
        "type": "scatter",
        "mode": "lines",
        "x": 100 * curve["coverage"].to_numpy(),
        "y": 100 * curve["accuracy"].to_numpy(),
        "line": {"color": ACCENT_COLOR},
        "hovertemplate": "Answering %{x:.0f}%: %{y:.1f}% right<extra></extra>",
    }
    return make_figure(
        [trace],
        xaxis=make_axis("Clips answered, surest first (%)"),
        yaxis=make_axis("Accuracy (%)"),
    )


def plot_robustness(scores: pd.DataFrame, clean_uar: float) -> go.Figure:
    """Plot the UAR under each degradation.

    Parameters
    ----------
    scores
        From `metrics.score_degradations`: the columns `kind`, `strength` and `uar` (%).
    clean_uar
        UAR on undegraded audio in percent, drawn as a reference line.
    """
    trace = {
        "type": "bar",
        "x": [escape_texts(scores["kind"]), escape_texts(scores["strength"])],
        "y": scores["uar"].to_numpy(),
        "marker": {"color": ACCENT_COLOR},
        "texttemplate": "%{y:.0f}",
        "hovertemplate": "%{y:.1f}%<extra></extra>",
    }
    return make_figure(
        [trace],
        height=380,
        shapes=[make_reference_line(y=clean_uar)],
        xaxis=make_axis(type="multicategory"),
        yaxis=make_axis("UAR (%)", range=[0, 100]),
    )


def plot_score_intervals(
    names: Sequence[str], scores: np.ndarray, bounds: np.ndarray, metric: str
) -> go.Figure:
    """Plot the scores of several runs with their confidence intervals.

    Parameters
    ----------
    names : length n_runs
        Run names.
    scores : shape (n_runs,)
        Scores in percent.
    bounds : shape (n_runs, 2)
        Lower and upper confidence bounds in percent.
    metric
        Name of the metric, for the axis title.
    """
    error_bars = {
        "type": "data",
        "array": bounds[:, 1] - scores,
        "arrayminus": scores - bounds[:, 0],
        "color": LINE_COLOR,
    }
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "y": escape_texts(names),
        "x": scores,
        "error_x": error_bars,
        "marker": {"color": ACCENT_COLOR, "size": 12},
        "texttemplate": "%{x:.1f}",
        "textposition": "top center",
        "hoverinfo": "skip",
    }
    return make_figure(
        [trace],
        height=110 + 46 * len(names),
        xaxis=make_axis(f"{metric} (%)"),
        yaxis=make_category_axis(range=[len(names) - 0.5, -0.7]),
    )


def plot_protocol_scores(
    scores: pd.DataFrame, labels: list[str], columns: list[str], metric: str
) -> go.Figure:
    """Plot a paper's published scores beside their reproductions under each protocol.

    Parameters
    ----------
    scores
        One row for each experiment, with `columns` in percent.
    labels : length n_experiments
        Label of each group of bars.
    columns : length 4
        The column of published scores, then `PROTOCOL_COLUMNS`. The second column is the leaky
        protocol, and its bars are hatched.
    metric
        Title of the score axis.
    """
    traces = [
        {
            "type": "bar",
            "name": escape_text(column),
            "x": escape_texts(labels),
            "y": scores[column].to_numpy(float),
            "marker": {"color": color, "pattern": {"shape": pattern}},
        }
        for column, (color, pattern) in zip(columns, _PROTOCOL_STYLES, strict=True)
    ]
    return make_figure(
        traces, height=380, xaxis=make_category_axis(), yaxis=make_axis(metric, range=[0, 100])
    )
