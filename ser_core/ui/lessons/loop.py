"""Lessons on the boosting loop: the shipped run, and synthetic data with a known answer."""

import pandas as pd
import streamlit as st

from ser_core.api.teaching import compare_synthetic_selections
from ser_core.features.display_names import get_display_names
from ser_core.figures.boosting import plot_overview
from ser_core.figures.teaching import plot_descriptor_survival
from ser_core.papers.selection_demo import SELECTED_COUNT, USEFUL
from ser_core.ui.lessons.examples import load_shipped_run, show_boosting_link
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import bind_query_parameter, show_chart

_ITERATION_KEY = "iteration"
_SAMPLE_KEY = "sample"
_SAMPLE_COUNT = 10
_LISTED_DESCRIPTOR_COUNT = 4
_RECIPE_TITLES = {"boosting": "Our loop", "boosting-paper": "The paper's loop, with VRC"}


def show_iteration_lesson() -> None:
    """Draw the overview of the shipped run, and the outcome of a selected iteration."""
    st.markdown(
        "**Feature boosting** repeats it all: draw combinations, project them, train, and drop "
        "the descriptors with the least **evidence**. Evidence is the pairwise accuracy that all "
        "the descriptors together would lose without that one; Shapley values settle close calls. "
        "The paper uses Shapley values alone, and first drops whatever was in no kept "
        "combination.\n\n**Try it:** step through. How short can the list get before the score "
        "suffers?"
    )
    run = load_shipped_run()
    boosting = run.boosting
    assert boosting
    history = boosting.history
    numbers = range(1, len(history.iterations) + 1)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with bind_query_parameter(_ITERATION_KEY, numbers):
            st.segmented_control("Iteration", numbers, key=_ITERATION_KEY, required=True)
        number: int = st.session_state[_ITERATION_KEY]
        show_boosting_link(f"Open iteration {number} in Boosting", iteration=number)
    show_chart(
        plot_overview(boosting, number, run.scores["uar"]).update_layout(margin_b=48),
        "overview",
        f"The line is {history.validation}. The held-out score is for {run.protocol}.",
    )
    iteration = history.iterations[number - 1]
    columns = boosting.get_selection_table(iteration)["column"].head(_LISTED_DESCRIPTOR_COUNT)
    names = get_display_names(boosting.descriptors[column] for column in columns)
    st.markdown(
        f"Iteration {number} drops **{len(iteration.dropped):,}** of {len(iteration.pool):,} "
        f"descriptors. Most evidence: {escape_markdown(' · '.join(names))}."
    )


def show_synthetic_lesson() -> None:
    """Draw the descriptors that each recipe keeps of a selected synthetic sample."""
    st.markdown(
        f"With made-up data we know the answer. Each of {SELECTED_COUNT} **useful** descriptors "
        "marks one emotion, and Pitch is the strongest. The **duplicates** are blurred copies of "
        f"Pitch, and the **noise** means nothing. Each loop may keep {SELECTED_COUNT}. **Try it:** "
        "why does a copy tempt the VRC? Does it happen in every sample?"
    )
    numbers = range(1, _SAMPLE_COUNT + 1)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Random sample", width="content")
        with bind_query_parameter(_SAMPLE_KEY, numbers):
            st.segmented_control(
                "Random sample",
                numbers,
                key=_SAMPLE_KEY,
                required=True,
                label_visibility="collapsed",
            )
    selections = _compare_selections(st.session_state[_SAMPLE_KEY] - 1)
    for container, (recipe, title) in zip(st.columns(2), _RECIPE_TITLES.items(), strict=True):
        selection = selections[selections["recipe"] == recipe]
        useful_count = (selection["kept"] & (selection["kind"] == USEFUL)).sum()
        with container:
            st.markdown(f"**{title}** keeps {useful_count} of the {SELECTED_COUNT} useful ones.")
            show_chart(
                plot_descriptor_survival(selection),
                f"survival-{recipe}",
                f"Validation score: {selection['validation_score'].iloc[0]:.0%}. Each fold makes "
                "its own selection.",
            )


@st.cache_data(max_entries=_SAMPLE_COUNT, show_spinner="Running both loops")
def _compare_selections(seed: int) -> pd.DataFrame:
    return compare_synthetic_selections(seed)
