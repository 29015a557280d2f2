"""Stored runs and models: cached loading, run selection and submission, and model cards."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from ser_core.evaluation.run import Run, RunConfig, format_run_title
from ser_core.explanation.wording import EMOTION_TABLE_CAPTION, format_score_caption
from ser_core.inference.model import Model
from ser_core.jobs.queue import Job
from ser_core.jobs.request import JobRequest
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.recipes.configuration import Recipe
from ser_core.storage.archive import read_artifact
from ser_core.storage.artifacts import ArtifactEntry
from ser_core.storage.sources import CorpusSource
from ser_core.storage.validation import read_validated
from ser_core.ui.jobs import list_unfinished_jobs, start_job
from ser_core.ui.server import get_workspace
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import select_option, set_pending_selection, show_table

RUN_KEY = "run"


def load_run(entry: ArtifactEntry) -> Run:
    """Return the run of `entry`, from a cache that all sessions share."""
    return _read_run(entry.path, entry.path.stat().st_mtime_ns)


def load_model(entry: ArtifactEntry) -> Model:
    """Return the model of `entry`, from a cache that all sessions share."""
    return _read_model(entry.path, entry.path.stat().st_mtime_ns)


def load_job_history(job: Job) -> BoostingResult | None:
    """Return the boosting iterations that `job` has finished, or None before the first."""
    return read_artifact(job.history_path, BoostingResult) if job.history_path.exists() else None


def select_run(
    default_id: str, *, tag: str = "", predicate: Callable[[Recipe], bool] = lambda recipe: True
) -> ArtifactEntry | Job:
    """Draw a select box of stored runs and unfinished evaluation jobs, and return the selection.

    Parameters
    ----------
    default_id
        The shipped run to select if the user has none; otherwise the user's newest is selected.
    tag
        If not empty, list only the stored runs with this tag.
    predicate
        List only the jobs whose recipe satisfies this.
    """
    requests = list_unfinished_jobs(
        lambda request: (
            request.kind == "evaluate"
            and request.config is not None
            and predicate(request.config.recipe)
        )
    )
    entries = [
        entry
        for entry in get_workspace().runs.list_entries()
        if entry.tags and (not tag or tag in entry.tags)  # an unreadable file has no tags
    ]
    runs: dict[str, ArtifactEntry | Job] = {job.id: job for job in requests}
    runs |= {entry.id: entry for entry in entries}
    titles = {job.id: request.title for job, request in requests.items()}
    titles |= {entry.id: entry.name for entry in entries}

    user_ids = [job.id for job in requests] + [entry.id for entry in entries if not entry.shipped]
    initial_id = user_ids[0] if user_ids else default_id
    run_id = select_option("Run", titles, RUN_KEY, initial_id, label_visibility="collapsed")
    _warn_if_run_missing(run_id, titles, f"displayed run {default_id}")
    return runs[run_id]


def submit_run(source: CorpusSource, config: RunConfig, test: CorpusSource | None = None) -> None:
    """Submit an evaluation of `config` on `source`, and rerun the page with that job selected.

    `test` is a second corpus to score on, instead of a protocol.
    """
    title = format_run_title(source.name, config, test.name if test else "")
    request = JobRequest("evaluate", title, source=source, config=config, test=test)
    set_pending_selection(RUN_KEY, start_job(request).id)
    st.rerun()


def show_model_card(model: Model) -> None:
    """Draw the training data, recipe, scores and notes of `model`."""
    card = model.card
    if model.features == "neural":
        inputs = "the middle layers of Whisper small's encoder (OpenAI, Apache-2.0)"
    else:
        inputs = f"{len(model.predictor.columns):,} descriptors"
    summary = (
        f"{card.training} The recipe is {model.recipe.title}, on {inputs}. It knows "
        f"{', '.join(model.emotions)}."
    )
    st.markdown(escape_markdown(summary))
    show_table(card.score_table(), "model-card", format_score_caption(card), height="content")
    emotion_table = card.get_emotion_table()
    if not emotion_table.empty:
        show_table(emotion_table, "model-card-emotions", EMOTION_TABLE_CAPTION)
    for note in card.notes:
        st.caption(escape_markdown(note))


def _warn_if_run_missing(run_id: str, titles: dict[str, str], state_key: str) -> None:
    """Warn for as long as `run_id` replaces a displayed or linked run that is not in `titles`."""
    previous_id, cause = st.session_state.get(state_key, (run_id, ""))
    linked_id = st.query_params.get(RUN_KEY, run_id)
    if previous_id not in titles and linked_id in (previous_id, run_id):
        is_selected = st.query_params.get(RUN_KEY) == run_id
        cause = "" if is_selected else "The run you were viewing was deleted or dismissed."
    elif previous_id != run_id:
        cause = ""
    if linked_id not in titles and not cause:
        cause = "The run in this link is not in your library."
    st.session_state[state_key] = (run_id, cause)
    if cause:
        st.warning(escape_markdown(f"{cause} This is another run: {titles[run_id]}."))


# `mtime_ns` is part of the cache key, so that a rewritten file is read again.
@st.cache_resource(max_entries=16, show_spinner=False)
def _read_run(path: Path, mtime_ns: int) -> Run:
    return read_artifact(path, Run)


@st.cache_resource(max_entries=8, show_spinner=False)
def _read_model(path: Path, mtime_ns: int) -> Model:
    return read_validated(path, Model)
