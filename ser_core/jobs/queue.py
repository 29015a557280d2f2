"""Submit, list, cancel and resume jobs."""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ser_core import limits
from ser_core.errors import SerError
from ser_core.jobs.request import JobRequest, JobStatus
from ser_core.paths import PACKAGE_DIRECTORY, get_home_directory, write_atomically
from ser_core.storage.artifacts import generate_id
from ser_core.storage.documents import read_document, write_document
from ser_core.storage.workspace import Workspace

_REQUEST_NAME = "request.json"
_STATUS_NAME = "status.json"
_PID_NAME = "process.json"
_start_lock = threading.Lock()
_submit_lock = threading.Lock()


@dataclass(frozen=True)
class Job:
    """A handle on the job in `directory`. The run or model that it stores gets its `id`."""

    directory: Path

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.directory.parent.parent)

    @property
    def history_path(self) -> Path:
        """The file with the boosting iterations completed so far."""
        return self.directory / "iterations.ser"

    @property
    def checkpoint_directory(self) -> Path:
        return self.directory / "folds"

    def read_request(self) -> JobRequest:
        return read_document(self.directory / _REQUEST_NAME, JobRequest)

    def write_request(self, request: JobRequest) -> None:
        write_document(request, self.directory / _REQUEST_NAME)

    def read_status(self) -> JobStatus:
        """Return the stored status, or "interrupted" if a running job has no process."""
        # Check the process first: it may finish while the status is read.
        is_alive = self.find_process() is not None
        status = JobStatus()
        with suppress(OSError, SerError):
            status = read_document(self.directory / _STATUS_NAME, JobStatus)
        if status.state == "running" and not is_alive:
            cause = "It was stopped by a restart, a full disk or a lack of memory"
            return JobStatus("interrupted", cause)
        return status

    def write_status(self, status: JobStatus) -> None:
        write_document(status, self.directory / _STATUS_NAME)

    def start(self) -> None:
        """Start the worker process. A restarted job reuses cached clips and finished folds."""
        with _start_lock:
            if self.find_process():
                return
            if _count_active_jobs() >= limits.MAX_QUEUED_JOBS:
                raise SerError(
                    f"The limit of {limits.MAX_QUEUED_JOBS} queued jobs is reached. Try again "
                    "when one is done"
                )
            self.write_status(JobStatus())
            with (self.directory / "log.txt").open("wb") as log:
                worker = subprocess.Popen(
                    [sys.executable, "-m", "ser_core.jobs.worker", str(self.directory)],
                    cwd=PACKAGE_DIRECTORY.parent,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            threading.Thread(target=worker.wait, daemon=True).start()  # Reap the process.
            with write_atomically(self.directory / _PID_NAME) as temporary_path:
                temporary_path.write_text(str(worker.pid))

    def cancel(self) -> None:
        """Kill the worker and its children, and wait for it to exit."""
        if worker := self.find_process():
            with suppress(psutil.NoSuchProcess):
                for process in [worker, *worker.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            while self.find_process():
                time.sleep(0.01)
        if self.read_status().state == "interrupted":
            self.write_status(JobStatus("cancelled", "It was cancelled"))

    def delete(self) -> None:
        """Cancel the job and remove its directory. A stored result is kept."""
        self.cancel()
        (self.directory / _REQUEST_NAME).unlink(missing_ok=True)
        shutil.rmtree(self.directory, ignore_errors=True)

    def find_process(self) -> psutil.Process | None:
        """Return the live worker. The command line is checked too, since PIDs are reused."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self.directory / _PID_NAME).read_text()))
            if str(self.directory) in process.cmdline():
                return process
        return None


def submit_job(workspace: Workspace, request: JobRequest) -> Job:
    """Start a job for `request` in `workspace`, reusing an unfinished job with an equal request."""
    with _submit_lock:
        if job := _find_reusable_job(workspace, request):
            if job.read_status().state not in ("running", "finished"):
                job.start()
            return job
        job = Job(workspace.directory / "jobs" / generate_id())
        try:
            job.write_request(request)
            job.start()
        except SerError, OSError:
            shutil.rmtree(job.directory, ignore_errors=True)
            raise
        return job


def list_jobs(workspace: Workspace) -> list[Job]:
    """Return the jobs of `workspace`, oldest first."""
    timestamped = []
    for path in workspace.directory.glob(f"jobs/*/{_REQUEST_NAME}"):
        with suppress(FileNotFoundError):  # Deleted concurrently.
            timestamped.append((path.stat().st_mtime_ns, path.parent))
    return [Job(directory) for _, directory in sorted(timestamped)]


def _find_reusable_job(workspace: Workspace, request: JobRequest) -> Job | None:
    for job in reversed(list_jobs(workspace)):
        with suppress(FileNotFoundError, SerError):  # Deleted concurrently, or unreadable.
            if job.read_status().state != "finished" and job.read_request() == request:
                return job
    return None


def _count_active_jobs() -> int:
    home = get_home_directory()
    directories = [*home.glob("jobs/*/"), *home.glob("visitors/*/jobs/*/")]
    return sum(Job(directory).find_process() is not None for directory in directories)
