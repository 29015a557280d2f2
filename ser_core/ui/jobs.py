"""Submit background jobs and display their status."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from ser_core.jobs.queue import Job, list_jobs, submit_job
from ser_core.jobs.request import JobRequest
from ser_core.ui.server import get_workspace
from ser_core.ui.text import display_errors, escape_markdown

_WATCHED_KEY = "watched jobs"
_STARTED_KEY = "started request"
_FINISHED_KEY = "finished request"
_POLL_INTERVAL_SECONDS = 0.5
_MAX_DISPLAYED_TOTAL = 10**6  # larger totals count the bytes of a download


def list_unfinished_jobs(
    predicate: Callable[[JobRequest], bool] = lambda request: True,
) -> dict[Job, JobRequest]:
    """Return this workspace's unfinished jobs whose request satisfies `predicate`, newest first.

    Finished jobs are deleted, since their results are already stored. A toast announces the
    start and the end of a job that this session submitted or displayed.
    """
    if started := st.session_state.pop(_STARTED_KEY, None):
        st.toast(escape_markdown(f"Started: {started.title}"), icon=":material/play_arrow:")
    requests = {}
    for job in reversed(list_jobs(get_workspace())):
        with suppress(FileNotFoundError):  # another session deleted the job concurrently
            if job.read_status().state == "finished":
                _announce_completion(job)
                job.delete()
            elif predicate(request := job.read_request()):
                requests[job] = request
    return requests


def find_unfinished_job(request: JobRequest) -> Job | None:
    """Return the newest unfinished job whose request equals `request`, or None."""
    return next(iter(list_unfinished_jobs(lambda other: other == request)), None)


def start_job(request: JobRequest) -> Job:
    """Submit `request` to this session's workspace, and announce it on the next rerun."""
    job = submit_job(get_workspace(), request)
    st.session_state[_STARTED_KEY] = request
    _get_watched_jobs().add(job)
    return job


def show_job_button(label: str, request: JobRequest, key: str) -> None:
    """Draw a button `label` that submits `request`, or the job's status if it is submitted.

    `key` makes the widgets unique on the page.
    """
    if job := find_unfinished_job(request):
        show_job_status(job, key)
        return
    if st.button(label, key=key, icon=":material/play_arrow:"):
        start_job(request)
        st.rerun()
    if st.session_state.get(_FINISHED_KEY) == request:
        st.success(escape_markdown(f"Finished: {request.title}"))


def show_job_status(job: Job, key: str = "") -> None:
    """Draw the progress of `job`, or why it stopped. `key` makes the widgets unique on the page.

    The page reruns when the job changes state or writes a boosting iteration.
    """
    _get_watched_jobs().add(job)
    status = job.read_status()
    if status.state == "running":
        _poll_job(job, key, _get_history_mtime(job))
        return
    if status.state == "finished":
        st.rerun()
    has_failed = status.state == "failed"
    show_alert = st.error if has_failed else st.warning
    show_alert(escape_markdown(f"{status.state.capitalize()}. {status.task}."))
    with st.container(horizontal=True):
        if st.button("Try again" if has_failed else "Resume", key=f"resume {job.id}{key}"):
            job.start()
            st.rerun()
        if st.button("Dismiss", key=f"dismiss {job.id}{key}"):
            job.delete()
            st.rerun()


@st.fragment(run_every=_POLL_INTERVAL_SECONDS)
@display_errors()
def _poll_job(job: Job, key: str, history_mtime: int) -> None:
    """Draw the progress bar; rerun the page if `job` stopped or `history_mtime` is stale."""
    status = job.read_status()
    if status.state != "running" or _get_history_mtime(job) != history_mtime:
        st.rerun()
    text = status.task
    if 0 < status.total < _MAX_DISPLAYED_TOTAL:
        text += f": {status.completed} of {status.total}"
    elif status.total:
        text += f": {status.completed / 1e6:.0f} of {status.total / 1e6:.0f} MB"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(status.completed / max(status.total, 1), 1.0), escape_markdown(text))
        if st.button("Cancel", key=f"cancel {job.id}{key}"):
            job.cancel()
            st.rerun()


def _get_watched_jobs() -> set[Job]:
    """Return the mutable set of jobs whose completion this session announces."""
    jobs: set[Job] = st.session_state.setdefault(_WATCHED_KEY, set())
    return jobs


def _announce_completion(job: Job) -> None:
    if job in _get_watched_jobs():
        _get_watched_jobs().remove(job)
        request = st.session_state[_FINISHED_KEY] = job.read_request()
        st.toast(escape_markdown(f"Finished: {request.title}"), icon=":material/check:")


def _get_history_mtime(job: Job) -> int:
    """Return the modification time in ns of the boosting history of `job`, or 0 if it has none."""
    with suppress(OSError):
        return job.history_path.stat().st_mtime_ns
    return 0
