"""Start the job that installs the speech encoder, and display its progress."""

import threading
from pathlib import Path

import streamlit as st

from ser_core.features import encoder
from ser_core.inference.model import Model
from ser_core.jobs.queue import submit_job
from ser_core.jobs.request import JobRequest
from ser_core.ui.jobs import find_unfinished_job, show_job_button
from ser_core.ui.server import get_workspace, is_classroom_mode

_REQUEST = JobRequest("encoder", "Getting the speech encoder")


def is_encoder_missing(model: Model) -> bool:
    """Return whether `model` needs the speech encoder and that is not installed."""
    return model.features == "neural" and not encoder.is_encoder_installed()


def show_encoder_download(*, autostart: bool = False) -> None:
    """Draw the status of the download, or a button that starts it; nothing in classroom mode.

    This may rerun the page, which discards the files of any uploader that is not yet drawn.

    Parameters
    ----------
    autostart
        Start the download, unless this server process has started it automatically before.
    """
    if is_classroom_mode():
        return
    job = find_unfinished_job(_REQUEST)
    if encoder.is_encoder_installed():  # The job finished during this script run.
        st.rerun()
    if autostart and _get_autostart_lock(encoder.get_graph_path()).acquire(blocking=False):
        if job:
            job.start()
        else:
            submit_job(get_workspace(), _REQUEST)
    label = f"Get the neural model ({encoder.DOWNLOAD_MEGABYTES} MB, once)"
    show_job_button(label, _REQUEST, "encoder")


@st.cache_resource(show_spinner=False)
def _get_autostart_lock(graph_path: Path) -> threading.Lock:
    """Return a lock that all sessions share. It is acquired once and never released."""
    return threading.Lock()
