"""Lessons on Shapley values: derived by enumeration, then applied to a clip."""

import numpy as np
import pandas as pd
import streamlit as st

from ser_core import api
from ser_core.explanation.shapley_demo import (
    FEATURE_NAMES,
    FORMULA,
    compute_coalition_scores,
    compute_marginal_contributions,
)
from ser_core.figures.explanation import plot_waterfall
from ser_core.storage.sources import BUILT_IN_SOURCE
from ser_core.ui.artifacts import load_model
from ser_core.ui.clips import CLIP_KEY, show_explain_button
from ser_core.ui.lessons.examples import load_shipped_table
from ser_core.ui.server import get_workspace
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import select_option, set_pending_selection, show_chart

_MODEL_ID = "clinical"
_DEFAULT_CLIP_INDEX = 5
_DEFAULT_INPUTS = (2, 2, 1)
_INPUT_LIMIT = 3


def show_enumeration_lesson() -> None:
    """Draw the coalitions, permutations and Shapley values of three adjustable inputs."""
    st.markdown(
        "A **Shapley value** is an input's fair share of a model's output. Take a toy model, in "
        f"which 0 is an ordinary voice: **anger = {FORMULA}**.\n\n**Try it:** who gets the last "
        "term, which needs both Pitch and Loudness? Set Loudness to 0, and watch Pitch's share."
    )
    input_column, coalition_column, order_column = st.columns([3, 4, 7], gap="medium")
    input_column.markdown("**1. Choose a voice**")
    inputs = [
        input_column.slider(
            name, -_INPUT_LIMIT, _INPUT_LIMIT, default, key=name.lower(), bind="query-params"
        )
        for name, default in zip(FEATURE_NAMES, _DEFAULT_INPUTS, strict=True)
    ]

    scores = compute_coalition_scores(inputs)
    coalition_titles = [
        ", ".join(sorted(coalition, key=FEATURE_NAMES.index)) or "None" for coalition in scores
    ]
    coalition_column.markdown("**2. Score each coalition** (the rest are 0)")
    coalition_index = pd.Index(coalition_titles, name="Inputs used")
    coalition_frame = pd.DataFrame({"Anger": list(scores.values())}, coalition_index)
    coalition_column.table(coalition_frame.map(_format_number))

    contributions = compute_marginal_contributions(scores)
    order_titles = pd.Index([" → ".join(order) for order in contributions], name="Order")
    frame = pd.DataFrame(list(contributions.values()), order_titles, list(FEATURE_NAMES))
    shapley_values = frame.mean()
    frame.loc["**Mean: the Shapley value**"] = shapley_values
    order_column.markdown("**3. Add the inputs in every order,** noting what each adds")
    order_column.table(frame.assign(Sum=frame.sum(axis=1)).map(_format_number))
    terms = " ".join(
        f"{'−' if value < 0 else '+'} {abs(value):g} ({name})"
        for name, value in shapley_values.items()
    )
    order_column.markdown(
        f"**4. Check:** {_format_number(scores[frozenset()])} {terms} = "
        f"**{_format_number(scores[frozenset(FEATURE_NAMES)])}**"
    )


def show_clip_lesson() -> None:
    """Draw the Shapley values of a selected EMO-DB clip."""
    st.markdown(
        "A real model has many more inputs, but the shares still add up. They tell what the model "
        "did, not what the speaker felt.\n\n**Try it:** find a clip that the model gets wrong, "
        "and see what misled it."
    )
    model = load_model(get_workspace().models.find_entry(_MODEL_ID))
    table = load_shipped_table(model.features)
    clips = table.clips[table.clips["emotion"].isin(model.emotions)]
    titles = {
        file: f"{file} ({emotion})"
        for file, emotion in zip(clips["file"], clips["emotion"], strict=True)
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        file = select_option("Clip", titles, CLIP_KEY, list(titles)[_DEFAULT_CLIP_INDEX])
        row_index = int(np.flatnonzero(table.clips["file"] == file)[0])
        # The button's key. Its click switches the page, so the model must be set before that.
        if st.session_state.get("explain lesson"):
            set_pending_selection("model", _MODEL_ID)
        show_explain_button(BUILT_IN_SOURCE.name, table.clips.iloc[row_index], "lesson")
    prediction = api.predict_table_row(table, row_index, model)
    explanation = api.explain(prediction)
    st.info(escape_markdown(explanation.summary))
    if explanation.attribution:
        show_chart(
            plot_waterfall(prediction.model, explanation.attribution),
            "waterfall",
            f"From a copy of the {model.name} model that never heard this corpus. Bars to the "
            f"right speak for {explanation.attribution.label}.",
        )


def _format_number(value: float) -> str:
    return f"{value:zg}".replace("-", "−")
