"""Wall-clock time of a function, and time and peak memory of a subprocess."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SER_COMMAND = [sys.executable, "-m", "ser_core.cli"]
_POLL_INTERVAL_SECONDS = 0.05
_ERROR_TAIL_CHARACTERS = 3000


class CommandResult(NamedTuple):
    """`peak_gigabytes` is the peak resident memory of the whole process tree."""

    seconds: float
    peak_gigabytes: float
    stdout: str


def time_function(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the minimum time in seconds of `repeat_count` calls to `function`."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def time_command(
    command: Sequence[str | Path], home_directory: Path | None = None
) -> CommandResult:
    """Run a subprocess to completion; raise `RuntimeError` if it fails.

    Parameters
    ----------
    command
        Program and arguments.
    home_directory
        Both `SER_HOME` and the working directory. None inherits them.
    """
    environment = dict(os.environ)
    if home_directory:
        environment["SER_HOME"] = str(home_directory)
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        peak_bytes = 0
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=stdout, stderr=stderr, env=environment, cwd=home_directory
        )
        while process.returncode is None:
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, _get_resident_bytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise RuntimeError(stderr.read().decode()[-_ERROR_TAIL_CHARACTERS:])
        return CommandResult(seconds, peak_bytes / 1e9, stdout.read().decode())


def _get_resident_bytes(pid: int) -> int:
    """Return the summed resident set size of process `pid` and its descendants."""
    parent = psutil.Process(pid)
    return sum(process.memory_info().rss for process in [parent, *parent.children(recursive=True)])
