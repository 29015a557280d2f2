"""Boosting page: step through a boosting run, preview other settings, and submit new runs."""

import streamlit as st

from ser_core.jobs.queue import Job
from ser_core.storage.artifacts import ArtifactEntry
from ser_core.ui.artifacts import load_job_history, load_run, select_run
from ser_core.ui.explorer import show_explorer
from ser_core.ui.explorer_data import ExplorerSource
from ser_core.ui.jobs import show_job_status
from ser_core.ui.preview_state import is_previewing, stop_preview
from ser_core.ui.text import display_errors


def load_source(selection: ArtifactEntry | Job) -> ExplorerSource | None:
    """Return the history of `selection`, or None if it has no iteration yet."""
    if isinstance(selection, Job):
        request = selection.read_request()
        assert request.source and request.config
        run = None
        boosting = load_job_history(selection)
        corpus_name = request.source.name
        settings = request.config.recipe.boosting
        version = f"{selection.directory} {len(boosting.history.iterations) if boosting else 0}"
    else:
        run = load_run(selection)
        boosting = run.boosting
        corpus_name = run.settings.corpus
        settings = run.settings.recipe.boosting
        version = f"{selection.path} {selection.path.stat().st_mtime_ns}"
    if not boosting or not settings:
        return None
    version += f" {boosting.history.best}"
    return ExplorerSource(selection.id, version, corpus_name, settings, boosting, run)


def show_run(selection: ArtifactEntry | Job) -> None:
    """Draw the iterations of the run or job `selection`."""
    if source := load_source(selection):
        show_explorer(source)
    elif isinstance(selection, Job) and selection.read_status().state == "running":
        st.info(
            "Iterations appear here as they finish. The run goes on if you leave or reload the "
            "page."
        )
    else:
        st.info("No iteration has finished.")


def track_selection(selection: ArtifactEntry | Job) -> None:
    """Leave the preview if `selection` changed, or its job has just finished."""
    current = (selection.id, isinstance(selection, Job))
    if st.session_state.get("boosting selection", current) != current:
        stop_preview()
    st.session_state["boosting selection"] = current


header = st.container(gap="xxsmall")
heading, selector = header.columns([2, 3], vertical_alignment="center")
heading.title("Feature boosting", anchor=False)
selector_row = selector.container(horizontal=True, vertical_alignment="center")
with selector_row:
    selection = select_run(
        "emodb-boosting", tag="iterations", predicate=lambda recipe: recipe.boosting is not None
    )
track_selection(selection)
if is_previewing():
    selector_row.button("Back to this run", on_click=stop_preview, icon=":material/undo:")
header.markdown(
    "Boosting measures a voice in many ways and drops the weakest measures, round by round, to "
    "find the few that tell emotions apart."
)
if isinstance(selection, Job):
    with header:
        show_job_status(selection)
main_container = st.container()
if not is_previewing():
    with main_container, display_errors():
        show_run(selection)

with st.sidebar:
    # This import is slow, so it comes after the run is drawn.
    from ser_core.ui.boosting_form import show_boosting_form

    preview = None
    with display_errors():
        preview = show_boosting_form()

if is_previewing():
    with main_container, display_errors():
        if preview:
            preview.show()
        else:
            st.info("The preview appears when the settings on the left are ready.")
elif preview and not st.session_state.get("preview warmed"):
    # This also fills the caches that the first preview needs.
    st.session_state["preview warmed"] = True
    preview.start_curve()
