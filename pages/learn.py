"""Learn page: an interactive tutorial of the method."""

import streamlit as st

from ser_core.ui.lessons import LESSONS
from ser_core.ui.widgets import bind_query_parameter

STEP_KEY = "step"

titles = dict(enumerate(LESSONS, 1))
st.title("How it works", anchor=False)
with bind_query_parameter(STEP_KEY, list(titles)):
    step: int = st.session_state[STEP_KEY]
    st.segmented_control(
        "Step",
        list(titles),
        format_func=lambda number: f"{number} · {titles[number]}",
        key=STEP_KEY,
        required=True,
        label_visibility="collapsed",
    )
show_lesson = LESSONS[titles[step]]
show_lesson()
if step < len(titles):
    st.button(
        f"Next: {titles[step + 1]}",
        type="primary",
        on_click=st.session_state.update,
        args=({STEP_KEY: step + 1},),
    )
