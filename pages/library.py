"""Library page: the runs, models, corpora and jobs in the user's workspace."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from ser_core.storage.archive import SUFFIX
from ser_core.storage.artifacts import ArtifactEntry, ArtifactRepository
from ser_core.ui.artifacts import load_model, show_model_card
from ser_core.ui.jobs import list_unfinished_jobs, show_job_status
from ser_core.ui.server import get_workspace, is_classroom_mode
from ser_core.ui.text import display_errors, escape_markdown
from ser_core.ui.widgets import compute_table_height, select_row, show_download_button, show_tabs


def show_delete_button(name: str, key: str, on_confirm: Callable[[], None]) -> None:
    """Draw a popover under `key` that asks before it calls `on_confirm` to delete `name`."""
    with st.popover("Delete", icon=":material/delete:", key=f"confirm {key}"):
        st.markdown(f"Delete **{escape_markdown(name)}** for good?")
        if st.button("Yes, delete it", type="primary", key=f"delete {key}"):
            on_confirm()
            st.rerun()


def show_rename_button(repository: ArtifactRepository, entry: ArtifactEntry) -> None:
    """Draw a popover that renames `entry` in `repository`."""
    with (
        st.popover("Rename", icon=":material/edit:"),
        st.form(f"rename {entry.id}", border=False),
        display_errors(),
    ):
        name = st.text_input("New name", entry.name)
        if st.form_submit_button("Save"):
            repository.rename(entry.id, name)
            st.rerun()


def format_creation_time(entry: ArtifactEntry) -> str:
    """Return the ISO 8601 creation time of `entry` to the minute, or "shipped"."""
    return "shipped" if entry.shipped else entry.created[:16].replace("T", " ")


def show_repository(repository: ArtifactRepository) -> None:
    """List the entries of `repository`, with the actions for the selected one."""
    entries = repository.list_entries()
    frame = pd.DataFrame(
        [(entry.name, entry.summary, format_creation_time(entry)) for entry in entries],
        columns=["Name", "Score", "Made (UTC)"],
    )
    # The entry count is in the key, so that an import or a deletion resets the widgets.
    key = f"{repository.kind} {len(entries)}"
    entry = entries[select_row(frame, key, height=compute_table_height(len(entries), 360))]
    st.subheader(escape_markdown(entry.name), anchor=False)
    with st.container(horizontal=True):
        file_name = f"{repository.kind}-{entry.id}{SUFFIX}"
        show_download_button("Export", entry.path.read_bytes, file_name)
        if not entry.shipped and not is_classroom_mode():
            show_rename_button(repository, entry)
            show_delete_button(entry.name, entry.id, partial(repository.delete, entry.id))
    if repository.kind == "model" and entry.tags:
        with display_errors():
            model = load_model(entry)
            show_model_card(model)
            st.caption(model.card.limits)
    if not is_classroom_mode():
        with st.expander(f"Import a {repository.kind}"):
            upload = st.file_uploader(
                f"A {SUFFIX} file. It holds only numbers and text, so importing runs no code.",
                key=f"import {key}",
            )
            if upload:
                repository.import_file(upload.getvalue())
                st.rerun()


def show_corpora() -> None:
    """List the uploaded corpora."""
    workspace = get_workspace()
    sources = workspace.list_sources()
    for source in sources:
        with st.container(horizontal=True, border=True, vertical_alignment="center"):
            st.markdown(escape_markdown(source.name), width="stretch")
            if not is_classroom_mode():
                delete_corpus = partial(workspace.delete_corpus, source.name)
                show_delete_button(source.name, source.name, delete_corpus)
    if not sources:
        st.info("Corpora that you upload on the Data page are listed here.")


def show_jobs() -> None:
    """List the unfinished jobs."""
    requests = list_unfinished_jobs()
    for job, request in requests.items():
        with st.container(border=True):
            st.markdown(escape_markdown(request.title))
            show_job_status(job)
    if not requests:
        st.info("No job is running, waiting or interrupted.")


st.title("Library", anchor=False)
show_tabs(
    "view",
    {
        "Runs": partial(show_repository, get_workspace().runs),
        "Models": partial(show_repository, get_workspace().models),
        "Corpora": show_corpora,
        "Jobs": show_jobs,
    },
)
