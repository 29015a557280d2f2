"""Parallel execution on local cores or a Dask cluster, and progress reporting."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ser_core.errors import SerError

# Arguments: task description, completed count, total count (0 if unknown).
ProgressCallback = Callable[[str, int, int], None]

_on_cluster = ContextVar("on_cluster", default=False)


def no_progress(task: str, completed: int, total: int) -> None:
    """Ignore a progress update."""


def run_parallel(tasks: Iterable[Any], *, jobs: int, threads: bool = False) -> Iterator[Any]:
    """Yield the results of `tasks` in submission order.

    Parameters
    ----------
    tasks
        Calls wrapped in `joblib.delayed`.
    jobs
        Worker count; -1 or 0 uses all cores. Ignored inside `cluster`.
    threads
        Use threads instead of processes, for tasks that release the GIL.
    """
    from joblib import Parallel, parallel_config

    if _on_cluster.get():
        return Parallel(-1, return_as="generator")(tasks)
    with parallel_config("threading" if threads else "loky"):
        return Parallel(jobs or -1, return_as="generator")(tasks)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Run extraction, folds and seeds on a Dask cluster inside this context.

    Parameters
    ----------
    address
        Scheduler address, such as ``tcp://host:8786``. None runs locally.
    """
    if not address:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise SerError("A cluster needs Dask: install this package's `cluster` extra") from None
    try:
        client = Client(address, timeout=10)
    except OSError, ValueError:
        raise SerError(f"Cannot connect to a Dask scheduler at {address}") from None
    token = _on_cluster.set(True)
    try:
        # Arguments are not scattered, so a task is resubmitted with its data if a worker dies.
        with client, parallel_config("dask"):
            yield
    finally:
        _on_cluster.reset(token)
