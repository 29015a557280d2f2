"""Execute a job through the API and record its outcome."""

import errno
import math
import shutil
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ser_core import api
from ser_core.corpora.downloads import download_corpus
from ser_core.corpora.layouts import get_layout
from ser_core.errors import SerError
from ser_core.execution import ProgressCallback
from ser_core.jobs.queue import Job
from ser_core.jobs.request import JobRequest, JobStatus
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.storage.archive import write_artifact
from ser_core.storage.sources import get_cached_table_path

_STATUS_INTERVAL_SECONDS = 0.2
_HISTORY_INTERVAL_SECONDS = 1.0  # Each write makes the page redraw.


def run_job(directory: Path) -> None:
    """Run the job in `directory` in this process, and write its final status."""
    job = Job(directory)
    try:
        _dispatch_request(job, job.read_request(), _make_status_callback(job))
        outcome = JobStatus("finished", "Done")
        shutil.rmtree(job.checkpoint_directory, ignore_errors=True)
    except SerError as error:
        outcome = JobStatus("failed", str(error))
    except MemoryError:
        outcome = JobStatus("interrupted", "Memory ran out")
    except OSError as error:
        cause = "The disk is full" if error.errno == errno.ENOSPC else error.strerror or str(error)
        outcome = JobStatus("interrupted", cause)
    except Exception as error:
        traceback.print_exc()
        message = f"An unexpected {type(error).__name__}; the job's log.txt has the details"
        outcome = JobStatus("failed", message)
    with suppress(OSError):  # Without a final status, the job is reported as interrupted.
        job.write_status(outcome)


def _make_status_callback(job: Job) -> ProgressCallback:
    """Return a callback that writes the status, throttled within one task."""
    last_task = ""
    last_time = 0.0

    def write_progress(task: str, completed: int, total: int) -> None:
        nonlocal last_task, last_time
        if task != last_task or time.monotonic() - last_time > _STATUS_INTERVAL_SECONDS:
            last_task = task
            last_time = time.monotonic()
            job.write_status(JobStatus("running", task, completed, total))

    return write_progress


def _make_history_callback(job: Job) -> Callable[[BoostingResult], None]:
    """Return a callback that writes the history, throttled except for the last iteration."""
    last_time = -math.inf

    def write_history(boosting: BoostingResult) -> None:
        nonlocal last_time
        if boosting.history.stop or time.monotonic() - last_time > _HISTORY_INTERVAL_SECONDS:
            write_artifact(boosting, job.history_path)
            last_time = time.monotonic()

    return write_history


def _dispatch_request(job: Job, request: JobRequest, progress: ProgressCallback) -> None:
    workspace = job.workspace
    match request.kind, request.source, request.config:
        case "encoder", _, _:
            api.prepare_model("neural", progress=progress)
        case "download", source, _ if source:
            download_corpus(get_layout(source.corpus_id), progress=progress)
        case "reproduce", source, _ if source:
            api.reproduce_papers(
                source, [request.paper], directory=workspace.directory, progress=progress
            )
        case "measure", source, _ if source:
            table = api.describe(source, request.features, progress=progress)
            write_artifact(table, get_cached_table_path(source.load_corpus(), request.features))
        case "train", source, config if source and config:
            model = api.run_training(
                source, config, progress=progress, checkpoint_directory=job.checkpoint_directory
            )
            workspace.models.add(model, id=job.id)
        case "evaluate", source, config if source and config:
            run = api.run_evaluation(
                source,
                config,
                test=request.test,
                progress=progress,
                on_iteration=_make_history_callback(job),
                checkpoint_directory=job.checkpoint_directory,
            )
            workspace.runs.add(run, id=job.id)
        case _:
            raise SerError(f"The {request.kind} request lacks its corpus or configuration")
