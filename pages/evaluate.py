"""Evaluate page: a run's scores overall, by group and under degradations."""

import streamlit as st

from ser_core.ui.artifacts import select_run
from ser_core.ui.run_form import show_run_form
from ser_core.ui.run_views import show_run

with st.sidebar:
    show_run_form(["voice", "clinical", "neural", "boosting", "boosting-paper", "fusion-paper"])
heading, selector = st.columns([1, 2], vertical_alignment="center")
heading.title("Evaluate", anchor=False)
with selector:
    selection = select_run("emodb-voice")
show_run(selection)
