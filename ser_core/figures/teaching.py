"""Figures that only the Learn page uses."""

import pandas as pd
import plotly.graph_objects as go

from ser_core.figures.style import (
    ACCENT_COLOR,
    MUTED_COLOR,
    WARNING_COLOR,
    make_axis,
    make_category_axis,
    make_figure,
)
from ser_core.papers.selection_demo import DUPLICATE, NOISE, USEFUL

_KIND_COLORS = {USEFUL: ACCENT_COLOR, DUPLICATE: WARNING_COLOR, NOISE: MUTED_COLOR}


def plot_descriptor_survival(selection: pd.DataFrame) -> go.Figure:
    """Plot the number of iterations that each descriptor lasts, colored by its known kind.

    `selection` holds one recipe's rows of `api.teaching.compare_synthetic_selections`.
    """
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": str(kind).capitalize(),
            "y": rows["descriptor"].tolist(),
            "x": rows["iterations"].to_numpy(),
            "text": ["kept" if is_kept else "" for is_kept in rows["kept"]],
            "textposition": "inside",
            "constraintext": "none",
            "textfont": {"color": "white", "size": 12},
            "marker": {"color": _KIND_COLORS[str(kind)]},
            "hovertemplate": "%{y}: in the pool until iteration %{x}<extra></extra>",
        }
        for kind, rows in selection.groupby("kind", sort=False)
    ]
    return make_figure(
        traces,
        height=330,
        bargap=0.1,
        xaxis=make_axis("Iterations survived", dtick=1),
        yaxis=make_category_axis(autorange="reversed"),
    )
