"""Colors, axes and layout shared by all figures; legible in light and dark themes."""

import html
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import plotly.graph_objects as go

type Trace = dict[str, Any]

ACCENT_COLOR = "#1B8A8F"
WARNING_COLOR = "#C2571A"
MUTED_COLOR = "#A9B1B7"
LINE_COLOR = "#7C858D"

# The color-blind-safe palette of Okabe and Ito, with a darker yellow, a purple and a gray.
_EMOTION_COLORS = {
    "angry": "#D55E00",
    "sad": "#0072B2",
    "disgusted": "#009E73",
    "happy": "#E69F00",
    "fearful": "#CC79A7",
    "calm": "#56B4E9",
    "bored": "#7A4FB0",
    "surprised": "#C5C030",
    "neutral": "#8A8A8A",
}


def assign_colors(emotions: Iterable[str]) -> dict[str, str]:
    """Map each of `emotions` to a hex color, with the keys in sorted order.

    A known emotion has a fixed color. Other labels cycle through the unused colors.
    """
    emotions = sorted(emotions)
    unused_colors = [color for name, color in _EMOTION_COLORS.items() if name not in emotions]
    fallback_colors = cycle(unused_colors or _EMOTION_COLORS.values())
    return {name: _EMOTION_COLORS.get(name) or next(fallback_colors) for name in emotions}


def escape_text(value: object) -> str:
    """Convert `value` to text and escape it, since Plotly interprets a subset of HTML."""
    return html.escape(str(value), quote=False)


def escape_texts(values: Iterable[object]) -> list[str]:
    """Apply `escape_text` to each of `values`."""
    return [escape_text(value) for value in values]


def make_axis(title: str = "", **options: Any) -> dict[str, Any]:
    """Return an axis with an already escaped `title` and the Plotly axis attributes `options`."""
    return {
        "title": {"text": title, "standoff": 8},
        "automargin": True,
        "zeroline": False,
        **options,
    }


def make_category_axis(title: str = "", **options: Any) -> dict[str, Any]:
    """Return an axis that labels every category; `title` and `options` are as in `make_axis`."""
    return make_axis(title, type="category", showgrid=False, dtick=1, **options)


def make_reference_line(*, x: float | None = None, y: float | None = None) -> dict[str, Any]:
    """Return a dashed line shape: horizontal at data coordinate `y`, or else vertical at `x`."""
    if y is None:
        endpoints = {"x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    else:
        endpoints = {"y0": y, "y1": y, "x0": 0, "x1": 1, "xref": "paper"}
    line = {"color": LINE_COLOR, "dash": "dash", "width": 1.5}
    return {"type": "line", "line": line, **endpoints}


def make_line_annotation(x: float, text: str) -> dict[str, Any]:
    """Return an annotation that shows `text` above the plot area, at data coordinate `x`."""
    return {"x": x, "y": 1, "yref": "paper", "yanchor": "bottom", "text": text, "showarrow": False}


def make_figure(traces: list[Trace], height: int = 340, **layout: Any) -> go.Figure:
    """Build a figure with the shared layout.

    Plotly's schema validation is skipped, because it dominates the construction time. The tests
    validate the figures instead.

    Parameters
    ----------
    traces
        Plotly traces as dictionaries.
    height
        Figure height in pixels.
    **layout
        Plotly layout attributes, which override the shared ones.
    """
    default_layout = {
        "height": height,
        "template": {"layout": {"font": {"size": 13}}},
        "margin": {"l": 10, "r": 16, "t": 28, "b": 10},
        "legend": {
            "orientation": "h",
            "yanchor": "bottom",
            "y": 1.01,
            "x": 0,
            "traceorder": "normal",
        },
        "hovermode": "closest",
    }
    return go.Figure(traces, default_layout | layout, _validate=False)
