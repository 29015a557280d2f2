"""Figures of the prediction for one recording, and of its attribution."""

import textwrap

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ser_core.explanation.attribution import Attribution
from ser_core.explanation.wording import format_number
from ser_core.features.catalog import convert_to_display_unit
from ser_core.figures.style import (
    LINE_COLOR,
    MUTED_COLOR,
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
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction

_MAX_PROBABILITY_BARS = 10
_MIN_LABELED_PROBABILITY = 0.15
_MAX_WATERFALL_DESCRIPTORS = 12
_TICK_LABEL_WIDTH = 52  # characters
_TOTAL_COLOR = "#4A545C"
# Plotly's box attributes, in the order of the quantiles in `TrainingReference.ranges`.
_BOX_STATISTICS = ("lowerfence", "q1", "median", "q3", "upperfence")


def plot_probabilities(probabilities: dict[str, float]) -> go.Figure:
    """Plot the ten most probable emotions as horizontal bars.

    Parameters
    ----------
    probabilities
        Probability in [0, 1] by emotion.
    """
    colors = assign_colors(probabilities)
    ranking = sorted(probabilities, key=lambda emotion: -probabilities[emotion])
    emotions = ranking[:_MAX_PROBABILITY_BARS]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": escape_texts(emotions),
        "x": [100 * probabilities[emotion] for emotion in emotions],
        "marker": {"color": [colors[emotion] for emotion in emotions]},
        "texttemplate": "%{x:.0f}%",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    return make_figure(
        [trace],
        height=80 + 24 * len(emotions),
        xaxis=make_axis("Probability (%)", range=[0, 112]),
        yaxis=make_category_axis(autorange="reversed"),
    )


def plot_counterfactuals(probabilities_by_variant: dict[str, dict[str, float]]) -> go.Figure:
    """Plot one bar of stacked probabilities for each variant of an utterance.

    Parameters
    ----------
    probabilities_by_variant
        Maps each bar's label to its probabilities, in [0, 1] by emotion. All variants have the
        same emotions.
    """
    rows = list(probabilities_by_variant.values())
    traces: list[Trace] = []
    for emotion, color in assign_colors(rows[0]).items():
        name = escape_text(emotion)
        probabilities = [row[emotion] for row in rows]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "y": escape_texts(probabilities_by_variant),
                "x": [100 * probability for probability in probabilities],
                "marker": {"color": color},
                "text": [
                    f"{name} {probability:.0%}" if probability > _MIN_LABELED_PROBABILITY else ""
                    for probability in probabilities
                ],
                "textposition": "inside",
                "insidetextanchor": "middle",
            }
        )
    return make_figure(
        traces,
        height=130 + 40 * len(rows),
        barmode="stack",
        xaxis=make_axis("Probability (%)", hoverformat=".0f"),
        yaxis=make_category_axis(autorange="reversed"),
    )


def get_contrast_colors(model: Model, attribution: Attribution) -> dict[str, str]:
    """Return the colors of the label and the rival of `attribution`, among those of `model`."""
    colors = assign_colors(model.emotions)
    return {emotion: colors[emotion] for emotion in (attribution.label, attribution.rival)}


def plot_waterfall(model: Model, attribution: Attribution, family: str | None = None) -> go.Figure:
    """Plot the contributions that lead from the base value to the output, in log-odds.

    Parameters
    ----------
    model
        The model that `attribution` explains.
    attribution
        The contributions to plot.
    family
        None plots one step for each family. A family name plots the largest contributions of its
        descriptors, and "" those of all descriptors; the remainder is aggregated.
    """
    if family is None:
        steps = attribution.families
        row_height = 28
    else:
        steps = _list_descriptor_steps(attribution.descriptors, family)
        row_height = 36
    tick_labels = [
        "<br>".join(escape_texts(textwrap.wrap(text, _TICK_LABEL_WIDTH)))
        for text in ["base value", *steps.index, "model's output"]
    ]
    positions = list(range(len(tick_labels)))
    label_color, rival_color = get_contrast_colors(model, attribution).values()
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": positions,
        "x": [attribution.base_value, *steps.tolist(), 0],
        "measure": ["absolute", *["relative"] * len(steps), "total"],
        "text": [
            f"{attribution.base_value:.2f}",
            *(f"{step:+.2f}" for step in steps),
            f"{attribution.output:.2f}",
        ],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "connector": {"line": {"color": MUTED_COLOR, "width": 1}},
        "increasing": {"marker": {"color": label_color}},
        "decreasing": {"marker": {"color": rival_color}},
        "totals": {"marker": {"color": _TOTAL_COLOR}},
    }
    bar_ends = np.array([0, attribution.base_value, *(attribution.base_value + steps.cumsum())])
    padding = 0.15 * np.ptp(bar_ends) + 1e-3
    return make_figure(
        [trace],
        height=90 + row_height * len(positions),
        shapes=[make_reference_line(x=0)],
        xaxis=make_axis(
            escape_text(f"Log-odds of {attribution.label} over {attribution.rival}"),
            range=[bar_ends.min() - padding, bar_ends.max() + padding],
        ),
        yaxis=make_axis(
            tickvals=positions, ticktext=tick_labels, autorange="reversed", showgrid=False
        ),
    )


def _list_descriptor_steps(descriptors: pd.DataFrame, family: str) -> pd.Series:
    """Return the waterfall steps of `family` by tick label; they sum over all `descriptors`."""
    selected = descriptors[descriptors["family"] == family] if family else descriptors
    largest_indices = selected["contribution"].abs().nlargest(_MAX_WATERFALL_DESCRIPTORS).index
    largest = selected.loc[largest_indices].sort_values("contribution", ascending=False)
    steps = pd.Series(
        largest["contribution"].to_numpy(),
        index=[_format_descriptor_label(row) for _, row in largest.iterrows()],
    )
    selected_total = selected["contribution"].sum()
    if len(selected) > len(largest):
        steps[f"{len(selected) - len(largest)} more descriptors"] = selected_total - steps.sum()
    if len(descriptors) > len(selected):
        steps["all other families"] = descriptors["contribution"].sum() - selected_total
    return steps


def _format_descriptor_label(row: pd.Series) -> str:
    """Return the meaning and measured value of a `row` of `Attribution.descriptors`."""
    value, unit = convert_to_display_unit(row["value"], row["unit"].removeprefix("unitless"))
    value_text = "missing" if np.isnan(value) else f"{format_number(float(value))} {unit}"
    return f"{row['meaning']}: {value_text}"


def plot_reference_ranges(model: Model, column: int, value: float) -> go.Figure:
    """Plot one descriptor value against its training distribution for each emotion.

    Boxes span the quartiles, and whiskers the 5th to the 95th percentile.

    Parameters
    ----------
    model
        A model whose `reference.ranges` is not None.
    column
        Index into `model.descriptors`.
    value
        The measured value, in the descriptor's unit. NaN omits the reference line.
    """
    assert model.reference.ranges is not None
    descriptor = model.descriptors[column]
    quantiles, unit = convert_to_display_unit(model.reference.ranges[:, :, column], descriptor.unit)
    display_value = float(convert_to_display_unit(value, descriptor.unit)[0])
    traces: list[Trace] = []
    for index, (emotion, color) in enumerate(assign_colors(model.all_emotions).items()):
        statistics = zip(_BOX_STATISTICS, quantiles[:, index].tolist(), strict=True)
        traces.append(
            {
                "type": "box",
                "orientation": "h",
                "y": [escape_text(emotion)],
                "marker": {"color": color},
                "hoverinfo": "skip",
                **{name: [quantile] for name, quantile in statistics},
            }
        )
    shapes = []
    annotations = []
    if not np.isnan(display_value):
        shapes.append(make_reference_line(x=display_value))
        text = f"this clip: {format_number(display_value)}"
        annotations.append(make_line_annotation(display_value, text))
    return make_figure(
        traces,
        height=90 + 24 * len(traces),
        showlegend=False,
        shapes=shapes,
        annotations=annotations,
        xaxis=make_axis(escape_text(f"{descriptor.name} ({unit})" if unit else descriptor.name)),
        yaxis=make_category_axis(autorange="reversed"),
    )


def plot_segments(
    prediction: Prediction, emotions: list[str], selected_index: int | None = None
) -> go.Figure:
    """Plot the segments of a recording over time, in one row for each predicted label.

    Parameters
    ----------
    prediction
        A prediction with segments. Each bar has its index in `segments` as `customdata`.
    emotions
        The emotions of the model, which determine the colors.
    selected_index
        Index of the segment to outline, if any.
    """
    label_colors: list[tuple[str | None, str]] = [
        *assign_colors(emotions).items(),
        (None, MUTED_COLOR),
    ]
    traces: list[Trace] = []
    for label, color in label_colors:
        segments = {
            index: segment
            for index, segment in enumerate(prediction.segments)
            if segment.label == label
        }
        if not segments:
            continue
        outline_widths = [4 if index == selected_index else 0 for index in segments]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "y": [escape_text(label or "no label")] * len(segments),
                "base": [segment.start for segment in segments.values()],
                "x": [segment.stop - segment.start for segment in segments.values()],
                "customdata": [[index] for index in segments],
                "marker": {"color": color, "line": {"color": LINE_COLOR, "width": outline_widths}},
                "hovertext": [
                    f"Segment {index + 1}: {segment.start:.1f} to {segment.stop:.1f} s, "
                    f"{escape_text(segment.headline)}"
                    for index, segment in segments.items()
                ],
                "hoverinfo": "text",
            }
        )
    return make_figure(
        traces,
        height=100 + 28 * len(traces),
        barmode="overlay",
        showlegend=False,
        xaxis=make_axis("Time (s)", range=[0, prediction.stop]),
        yaxis=make_category_axis(autorange="reversed"),
    )
