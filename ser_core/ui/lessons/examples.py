"""The shipped EMO-DB tables and run that the lessons use."""

import streamlit as st

from ser_core.evaluation.run import Run
from ser_core.features.table import DescriptorTable
from ser_core.storage.sources import BUILT_IN_SOURCE
from ser_core.ui.artifacts import load_run
from ser_core.ui.corpora import CORPUS_KEY, load_available_table
from ser_core.ui.server import get_workspace

_RUN_ID = "emodb-boosting"


def load_shipped_table(features: str) -> DescriptorTable:
    """Return the EMO-DB table of the feature set `features`."""
    table = load_available_table(BUILT_IN_SOURCE, features)
    assert table
    return table


def load_shipped_run() -> Run:
    """Return the run that the Boosting page shows by default."""
    return load_run(get_workspace().runs.find_entry(_RUN_ID))


def show_boosting_link(label: str, **query_parameters: int | str) -> None:
    """Draw a link `label` to the shipped run on the Boosting page, with `query_parameters`."""
    st.page_link(
        "pages/boosting.py",
        label=label,
        icon=":material/arrow_forward:",
        query_params={"run": _RUN_ID, CORPUS_KEY: BUILT_IN_SOURCE.name}
        | {name: str(value) for name, value in query_parameters.items()},
    )
