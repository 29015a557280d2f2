"""Entry point of a worker process. It acquires the job lock before any heavy import."""

import sys
from pathlib import Path

import psutil
from filelock import FileLock

from ser_core.paths import get_home_directory


def lower_process_priority() -> None:
    """Lower the scheduling priority of this process and its future children."""
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 19))


def main(directory: Path) -> None:
    lower_process_priority()
    with FileLock(get_home_directory() / "job.lock"):
        from ser_core.jobs.runner import run_job

        run_job(directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
