"""Figures of the feature boosting loop."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ser_core.boosting.history import Iteration
from ser_core.features.display_names import get_display_names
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
    make_line_annotation,
    make_reference_line,
)
from ser_core.recipes.boosting_result import BoostingResult

_MARKER_SYMBOLS = (
    "circle",
    "square",
    "diamond",
    "triangle-up",
    "x",
    "cross",
    "star",
    "triangle-down",
    "hexagon",
)
# Larger corpora are subsampled, since drawing time is proportional to the number of SVG points.
MAX_BIPLOT_CLIPS = 600
MAX_BEESWARM_CLIPS = 80
MAX_BIPLOT_LABELS = 10
MAX_FEATURE_ROWS = 10
_MAX_OVERVIEW_COUNTS = 7  # more descriptor counts overlap on a narrow axis
# The largest loading is scaled to this quantile of the absolute component scores.
_LOADING_SCALE_QUANTILE = 0.9
_MIN_LABEL_GAP = 0.085  # fraction of the y axis range
_LABEL_MARGIN = 0.3  # fraction of the x range of the points, added on both sides
_BEESWARM_BIN_COUNT = 50
_BEESWARM_LEVEL_EDGES = (-1.2, -0.4, 0.4, 1.2)  # z-scores
_BEESWARM_LEVEL_COLORS = {
    "very low": "#2166AC",
    "low": "#67A9CF",
    "usual": "#B8B8C0",
    "high": "#EF8A62",
    "very high": "#D6283B",
}
# Both are fractions of the distance between two rows of a beeswarm.
_MAX_BEESWARM_SPACING = 0.1
_MAX_BEESWARM_OFFSET = 0.4


def plot_sigma_histogram(
    counts: np.ndarray, edges: np.ndarray, alpha: float | None, unit: str, height: int = 300
) -> go.Figure:
    """Plot the histogram of the separation gain σ, with the bins that reach α highlighted.

    Parameters
    ----------
    counts : shape (n_bins,)
        Number of descriptor combinations in each bin.
    edges : shape (n_bins + 1,)
        Bin edges, in `unit`.
    alpha
        Selection threshold, in `unit`; None omits it.
    unit
        Unit of the separation criterion.
    height
        Figure height in pixels.
    """
    centers = (edges[:-1] + edges[1:]) / 2
    is_reached = centers >= (np.inf if alpha is None else alpha)
    trace = {
        "type": "bar",
        "x": centers,
        "y": counts,
        "marker": {"color": np.where(is_reached, ACCENT_COLOR, MUTED_COLOR).tolist()},
        "hovertemplate": "σ near %{x:.2f}: %{y}<extra></extra>",
    }
    return make_figure(
        [trace],
        height,
        bargap=0.05,
        shapes=[] if alpha is None else [make_reference_line(x=alpha)],
        annotations=[] if alpha is None else [make_line_annotation(alpha, f"α = {alpha:.2f}")],
        xaxis=make_axis(f"σ ({unit})"),
        yaxis=make_axis("Combinations"),
    )


def make_iteration_highlight(number: int) -> dict[str, Any]:
    """Return a shape that shades iteration `number` in a figure whose x axis is the iteration."""
    return {
        "type": "rect",
        "x0": number - 0.45,
        "x1": number + 0.45,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "fillcolor": ACCENT_COLOR,
        "opacity": 0.22,
        "line": {"width": 0},
    }


def plot_overview(
    boosting: BoostingResult,
    selected_number: int | None,
    held_out_uar: float | None,
    height: int = 235,
) -> go.Figure:
    """Plot the validation UAR and the descriptor count of each iteration, and mark the model.

    Parameters
    ----------
    boosting
        A result with at least one iteration.
    selected_number
        One-based number of the iteration to highlight; None omits the highlight.
    held_out_uar
        Test UAR in [0, 1], drawn after the last iteration; None omits it.
    height
        Figure height in pixels.
    """
    history = boosting.history
    numbers = [iteration.number for iteration in history.iterations]
    descriptor_counts = [len(iteration.pool) for iteration in history.iterations]
    scores = [100 * iteration.validation_score for iteration in history.iterations]
    count_stride = math.ceil(len(numbers) / _MAX_OVERVIEW_COUNTS)
    tick_labels = [
        f"{number}<br>{'' if (len(numbers) - number) % count_stride else count}"
        for number, count in zip(numbers, descriptor_counts, strict=True)
    ]
    traces: list[Trace] = [
        {
            "type": "scatter",
            "x": numbers,
            "y": scores,
            "customdata": descriptor_counts,
            "mode": "lines+markers",
            "line": {"color": ACCENT_COLOR},
            "marker": {"size": 7},
            "hovertemplate": "%{y:.1f}% with %{customdata} descriptors<extra></extra>",
        }
    ]
    if history.best:
        traces.append(_make_score_marker(history.best, scores[history.best - 1], "model", "star"))
    last_position = len(numbers)
    if held_out_uar is not None:
        last_position += 1
        scores = [*scores, 100 * held_out_uar]
        traces.append(_make_score_marker(last_position + 0.2, scores[-1], "held<br>out", "diamond"))
    score_span = max(max(scores) - min(scores), 4)
    row_titles = {
        "text": "Iteration<br>Descriptors",
        "xref": "paper",
        "yref": "paper",
        "x": 0,
        "y": 0,
        "xshift": -5,
        "xanchor": "right",
        "yanchor": "top",
        "align": "right",
        "showarrow": False,
        "font": {"size": 11},
    }
    return make_figure(
        traces,
        height,
        showlegend=False,
        hovermode="x",
        margin={"l": 74, "r": 16, "t": 4, "b": 32},
        shapes=[make_iteration_highlight(selected_number)] if selected_number else [],
        annotations=[row_titles],
        xaxis=make_axis(
            tickvals=numbers,
            ticktext=tick_labels,
            tickangle=0,
            tickfont={"size": 11},
            automargin=False,
            range=[0.4, last_position + 0.9],
            showgrid=False,
            fixedrange=True,
        ),
        yaxis=make_axis(
            "UAR (%)",
            range=[min(scores) - 0.25 * score_span, max(scores) + 0.6 * score_span],
            nticks=4,
            fixedrange=True,
        ),
    )


def _make_score_marker(position: float, score: float, label: str, symbol: str) -> Trace:
    """Return one labelled marker of the overview, at x = `position` and `score` percent."""
    return {
        "type": "scatter",
        "x": [position],
        "y": [score],
        "mode": "markers+text",
        "text": [label],
        "textposition": "top center",
        "textfont": {"size": 11, "weight": 600},
        "cliponaxis": False,
        "marker": {"color": WARNING_COLOR, "size": 13, "symbol": symbol},
        "hoverinfo": "skip",
    }


def plot_biplot(
    boosting: BoostingResult, iteration: Iteration, combination_index: int, height: int = 440
) -> go.Figure:
    """Plot the clips and loadings on the first two principal components of a combination.

    At most `MAX_BIPLOT_CLIPS` clips are drawn, and the `MAX_BIPLOT_LABELS` longest loadings are
    labelled. The others have their names on hover.

    Parameters
    ----------
    boosting
        The result that `iteration` belongs to. Each point has its row index in `boosting.clips`
        as `customdata`.
    iteration
        Supplies the projection.
    combination_index
        Zero-based index among the retained combinations of `iteration`.
    height
        Figure height in pixels.
    """
    projection = iteration.projection
    columns = projection.combination_indices[combination_index]
    rows = _sample_indices(len(boosting.clips), MAX_BIPLOT_CLIPS)
    # Zero padding supplies a second component for a combination that has only one.
    variance_ratios = np.append(projection.shares[combination_index], 0)
    loadings = np.pad(projection.axes[combination_index], ((0, 0), (0, 1)))[:, :2]
    centered = boosting.get_scaled_values(columns)[rows] - projection.means[combination_index]
    points = (centered @ loadings).astype(np.float32)
    arrow_length = np.quantile(np.abs(points), _LOADING_SCALE_QUANTILE)
    endpoints = loadings / np.abs(loadings).max() * arrow_length

    extent = np.r_[points, endpoints]
    padding = np.maximum(np.ptp(extent, axis=0), 1e-3) * [_LABEL_MARGIN, 0.05]
    x_range, y_range = np.c_[extent.min(axis=0) - padding, extent.max(axis=0) + padding].tolist()
    descriptors = [boosting.descriptors[column] for column in columns]
    names = escape_texts(get_display_names(descriptors))
    identifiers = escape_texts(boosting.names(columns))
    x_title, y_title = (
        f"Component {number} ({ratio:.0%} of variance)"
        for number, ratio in enumerate(variance_ratios[:2], 1)
    )
    return make_figure(
        [
            *_make_clip_traces(boosting, rows, points),
            _make_loading_trace(names, identifiers, endpoints),
        ],
        height,
        margin={"l": 48, "r": 16, "t": 28, "b": 42},
        annotations=_make_loading_labels(names, identifiers, endpoints, x_range, y_range),
        xaxis=make_axis(x_title, range=x_range, showgrid=False, automargin=False),
        yaxis=make_axis(y_title, range=y_range, showgrid=False, automargin=False),
    )


def _sample_indices(count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` sorted indices below `count`, the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(count)[:max_count])


def _make_clip_traces(
    boosting: BoostingResult, rows: np.ndarray, points: np.ndarray
) -> list[Trace]:
    """Return one scatter trace for each emotion, from the `points` (n_rows, 2) of clip `rows`."""
    emotions = boosting.clips["emotion"].to_numpy()[rows]
    files = boosting.clips["file"].to_numpy()[rows]
    traces = []
    for index, (emotion, color) in enumerate(assign_colors(boosting.emotions).items()):
        mask = emotions == emotion
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": escape_text(emotion),
                "x": points[mask, 0],
                "y": points[mask, 1],
                "customdata": rows[mask, None].tolist(),
                "text": escape_texts(files[mask]),
                "marker": {
                    "color": color,
                    "size": 7,
                    "opacity": 0.75,
                    "symbol": _MARKER_SYMBOLS[index % len(_MARKER_SYMBOLS)],
                },
                "hoverinfo": "text+name",
            }
        )
    return traces


def _make_loading_trace(names: list[str], identifiers: list[str], endpoints: np.ndarray) -> Trace:
    """Return arrows from the origin to `endpoints`, shape (n_names, 2), with escaped hover text."""
    vertices = np.zeros((len(endpoints), 3, 2), np.float32)  # origin, endpoint, gap
    vertices[:, 1] = endpoints
    vertices[:, 2] = np.nan
    texts = [
        text
        for name, identifier in zip(names, identifiers, strict=True)
        for text in ("", f"{name}<br>{identifier}", "")
    ]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": vertices[..., 0].ravel(),
        "y": vertices[..., 1].ravel(),
        "text": texts,
        "line": {"color": LINE_COLOR, "width": 1.5},
        "marker": {
            "symbol": "arrow",
            "angleref": "previous",
            "size": [0, 10, 0] * len(names),
            "color": LINE_COLOR,
            "opacity": 1,
            "line": {"width": 0},
        },
        "hoverinfo": "text",
        "showlegend": False,
    }


def _make_loading_labels(
    names: list[str],
    identifiers: list[str],
    endpoints: np.ndarray,
    x_range: list[float],
    y_range: list[float],
) -> list[dict[str, Any]]:
    """Label the longest `endpoints` at the left and right edges, each with a leader line."""
    longest = np.argsort(-np.hypot(*endpoints.T), kind="stable")[:MAX_BIPLOT_LABELS]
    # Splitting at the median gives both edges the same number of labels.
    halves = np.array_split(longest[np.argsort(endpoints[longest, 0])], 2)
    labels = []
    for indices, edge, anchor in zip(halves, x_range, ("left", "right"), strict=True):
        order = indices[np.argsort(endpoints[indices, 1])]
        positions = _spread_positions(endpoints[order, 1], y_range)
        labels += [
            {
                "x": float(endpoints[index, 0]),
                "y": float(endpoints[index, 1]),
                "ax": edge,
                "ay": position,
                "axref": "x",
                "ayref": "y",
                "xanchor": anchor,
                "text": names[index],
                "hovertext": identifiers[index],
                "arrowhead": 0,
                "arrowwidth": 0.6,
                "arrowcolor": LINE_COLOR,
                "font": {"size": 12, "color": "#1F2428"},
                "bgcolor": "rgba(240, 242, 246, 0.88)",
                "borderpad": 1,
            }
            for index, position in zip(order, positions, strict=True)
        ]
    return labels


def _spread_positions(positions: np.ndarray, bounds: list[float]) -> list[float]:
    """Shift ascending `positions` to a minimum gap, keeping them within `bounds`."""
    gap = _MIN_LABEL_GAP * (bounds[1] - bounds[0])
    offsets = gap * np.arange(len(positions))
    lowest, highest = bounds[0] + gap / 2, bounds[1] - gap * (len(positions) - 0.5)
    bases = np.clip(np.maximum.accumulate(positions - offsets), lowest, highest)
    return [float(position) for position in bases + offsets]


def plot_cumulative_variance(
    variance_ratios: np.ndarray,
    retained_count: int,
    threshold: float | None = None,
    height: int = 440,
) -> go.Figure:
    """Plot the individual and cumulative explained variance of principal components.

    Parameters
    ----------
    variance_ratios : shape (n_components,)
        Fraction of the variance that each component explains.
    retained_count
        Number of leading components to highlight.
    threshold
        Required cumulative fraction in (0, 1], drawn as a reference line; None omits it.
    height
        Figure height in pixels.
    """
    component_numbers = np.arange(1, len(variance_ratios) + 1)
    colors = np.where(component_numbers <= retained_count, ACCENT_COLOR, MUTED_COLOR)
    traces = [
        {
            "type": "bar",
            "name": "Each",
            "x": component_numbers,
            "y": 100 * variance_ratios,
            "marker": {"color": colors.tolist()},
        },
        {
            "type": "scatter",
            "name": "Cumulative",
            "x": component_numbers,
            "y": 100 * variance_ratios.cumsum(),
            "mode": "lines+markers",
            "line": {"color": LINE_COLOR},
        },
    ]
    return make_figure(
        traces,
        height,
        shapes=[make_reference_line(y=100 * threshold)] if threshold else [],
        margin={"l": 52, "r": 16, "t": 28, "b": 42},
        xaxis=make_axis("Component", tick0=1, dtick=1 + len(variance_ratios) // 4, tickangle=0),
        yaxis=make_axis("Variance explained (%)", range=[0, 104], hoverformat=".1f"),
    )


def plot_beeswarm(
    boosting: BoostingResult,
    iteration: Iteration,
    emotion: str,
    *,
    components: bool = False,
    height: int = 480,
) -> go.Figure:
    """Plot the SHAP values of the most important inputs, for up to `MAX_BEESWARM_CLIPS` clips.

    Parameters
    ----------
    boosting
        The result that `iteration` belongs to. Each point has its row index in `boosting.clips`
        as `customdata`.
    iteration
        Supplies the SHAP values.
    emotion
        The class whose output is explained; one that the iteration's classifier was fitted on.
    components
        Whether to plot components instead of descriptors. It is implied for an iteration that
        has no `descriptor_shap`.
    height
        Figure height in pixels.
    """
    importance = iteration.importance
    class_index = importance.classes.tolist().index(boosting.emotions.index(emotion))
    descriptor_shap = iteration.descriptor_shap
    if components or descriptor_shap is None:
        indices = importance.top_component_indices[class_index, :MAX_FEATURE_ROWS]
        identifiers = np.array(iteration.projection.names)[indices].tolist()
        names = [format_component_name(identifier) for identifier in identifiers]
        shap_values = importance.top_component_shap[class_index]
        input_values = importance.top_component_values[class_index]
        unit = importance.unit
    else:
        columns = descriptor_shap.columns[class_index, :MAX_FEATURE_ROWS]
        identifiers = boosting.names(columns)
        names = get_display_names(boosting.descriptors[column] for column in columns)
        shap_values = descriptor_shap.values[class_index]
        input_values = descriptor_shap.feature_values[class_index]
        unit = descriptor_shap.unit
    sample = _sample_indices(shap_values.shape[1], MAX_BEESWARM_CLIPS)
    # Both have shape (n_names, n_sampled_clips).
    shap_values = shap_values[: len(names), sample].astype(np.float32)
    input_values = input_values[: len(names), sample].astype(np.float32)

    value_range = np.ptp(shap_values)
    y_positions = np.array(
        [
            index + _compute_beeswarm_offsets(values, value_range)
            for index, values in enumerate(shap_values)
        ],
        np.float32,
    )
    clip_rows = np.broadcast_to(importance.rows[sample], shap_values.shape)
    clip_emotions = escape_texts(boosting.clips["emotion"].to_numpy()[clip_rows[0]])
    texts = np.array(
        [
            [f"{identifier}<br>{clip_emotion} clip" for clip_emotion in clip_emotions]
            for identifier in escape_texts(identifiers)
        ]
    )
    # One trace for each color draws several times faster than a color scale.
    levels = np.digitize(input_values, _BEESWARM_LEVEL_EDGES)
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": shap_values[levels == level],
            "y": y_positions[levels == level],
            "marker": {"color": color, "size": 6},
            "customdata": clip_rows[levels == level][:, None].tolist(),
            "text": texts[levels == level].tolist(),
            "hovertemplate": "%{text}: %{x:+.3f}<extra></extra>",
        }
        for level, (name, color) in enumerate(_BEESWARM_LEVEL_COLORS.items())
    ]
    return make_figure(
        traces,
        height,
        shapes=[make_reference_line(x=0)],
        meta={"identifiers": dict(zip(names, identifiers, strict=True))},
        xaxis=make_axis(f"Push towards {escape_text(emotion)} ({unit})"),
        yaxis=make_axis(
            tickvals=list(range(len(names))),
            ticktext=escape_texts(names),
            range=[len(names) - 0.4, -0.6],
        ),
    )


def format_component_name(identifier: str) -> str:
    """Return the plain name of the component `identifier`, which has the form ``PC_i_j``."""
    _, combination, component = identifier.split("_")
    return f"Combination {combination}, component {component}"


def _compute_beeswarm_offsets(values: np.ndarray, value_range: float) -> np.ndarray:
    """Return vertical offsets that alternate in sign among `values` in a bin of `value_range`."""
    bins = np.round(values / (value_range + 1e-12) * _BEESWARM_BIN_COUNT)
    order = np.argsort(bins, kind="stable")
    ranks_in_bin = np.empty(len(values))
    ranks_in_bin[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    offsets = np.ceil(ranks_in_bin / 2) * (-1) ** ranks_in_bin
    spacing = min(_MAX_BEESWARM_SPACING, _MAX_BEESWARM_OFFSET / max(np.abs(offsets).max(), 1))
    return offsets * spacing


def plot_class_importance(
    names: list[str],
    importances: np.ndarray,
    emotions: list[str],
    axis_title: str,
    max_features: int = 15,
    identifiers: list[str] | None = None,
) -> go.Figure:
    """Plot the features with the highest total importance, as bars stacked by emotion.

    Parameters
    ----------
    names : length n_features
        Feature names.
    importances : shape (n_features, n_emotions)
        Non-negative importances, in the unit that `axis_title` states.
    emotions : length n_emotions
        Class names.
    axis_title
        Title of the importance axis.
    max_features
        Maximum number of features to plot.
    identifiers : length n_features
        Shown on hover; by default `names`.
    """
    top_indices = np.argsort(-importances.sum(axis=1), kind="stable")[:max_features]
    tick_labels = escape_texts(names[index] for index in top_indices)
    top_identifiers = [(identifiers or names)[index] for index in top_indices]
    colors = assign_colors(emotions)
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": escape_text(emotion),
            "y": tick_labels,
            "x": importances[top_indices, class_index],
            "marker": {"color": colors[emotion]},
            "hovertext": escape_texts(top_identifiers),
        }
        for class_index, emotion in enumerate(emotions)
    ]
    return make_figure(
        traces,
        height=130 + 22 * len(top_indices),
        barmode="stack",
        meta={
            "identifiers": {
                names[index]: identifier
                for index, identifier in zip(top_indices, top_identifiers, strict=True)
            }
        },
        xaxis=make_axis(axis_title, hoverformat=".3f"),
        yaxis=make_category_axis(autorange="reversed"),
    )
