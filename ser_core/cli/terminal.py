"""Output of the commands: results on standard output, progress and messages on standard error."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ser_core.errors import FallbackWarning, SerError

if TYPE_CHECKING:
    from ser_core.execution import ProgressCallback

_PROGRESS_STEP_COUNT = 5


def print_message(message: str) -> None:
    """Print `message` on standard error."""
    print(message, file=sys.stderr, flush=True)


def print_result(data: object, text: str, *, as_json: bool) -> None:
    """Print `data` as one line of JSON if `as_json`, otherwise `text`, on standard output."""
    print(json.dumps(data) if as_json else text, flush=True)


def prepare_output_path(output: str, *inputs: str) -> Path:
    """Validate an output file and create its directory, before any computation starts.

    Parameters
    ----------
    output
        Path of the file to write, as the user gave it.
    *inputs
        Paths of the command's inputs, which must not be overwritten.

    Returns
    -------
    Path
        `output`, with a leading ``~`` expanded.
    """
    path = Path(output).expanduser()
    if path.is_dir():
        raise SerError(f"{output} is a directory; name a file")
    if path.resolve() in [Path(input_path).expanduser().resolve() for input_path in inputs]:
        raise SerError(f"{output} is also an input; name another file")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_output(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, and print the path on standard error."""
    from ser_core.paths import write_atomically

    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    print_message(f"Wrote {path}")


@contextmanager
def print_fallback_warnings() -> Iterator[None]:
    """Print each `FallbackWarning` of the block as one line on standard error."""
    with warnings.catch_warnings(action="always", category=FallbackWarning):
        show_other_warning = warnings.showwarning

        def show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
            if isinstance(message, FallbackWarning):
                print_message(" ".join(str(message).splitlines()))
            else:
                show_other_warning(message, *args, **kwargs)

        warnings.showwarning = show_warning
        yield


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback that draws a bar on a terminal, and logs lines elsewhere."""
    if not sys.stderr.isatty():
        yield _make_progress_logger()
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task_id = display.add_task("", total=None)

        def update_bar(task: str, completed: int, total: int) -> None:
            display.update(
                task_id, description=escape(task), completed=completed, total=max(total, 1)
            )

        yield update_bar


def _make_progress_logger() -> ProgressCallback:
    """Return a callback that prints a line per 1/`_PROGRESS_STEP_COUNT` of each task."""
    last_steps: dict[str, int] = {}

    def log_progress(task: str, completed: int, total: int) -> None:
        step = _PROGRESS_STEP_COUNT * completed // max(total, 1)
        if last_steps.get(task) != step:
            last_steps[task] = step
            print_message(f"{task}: {completed} of {total}" if total else task)

    return log_progress
