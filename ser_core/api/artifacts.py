"""Load stored runs and models."""

from functools import lru_cache
from pathlib import Path

from ser_core.evaluation.run import Run
from ser_core.inference.model import Model
from ser_core.storage.validation import read_validated
from ser_core.storage.workspace import Workspace

ModelLike = str | Path | Model
RunLike = str | Path | Run
DEFAULT_MODEL = "neural"
FALLBACK_MODEL = "clinical"  # needs no download


def load_model(model: ModelLike = DEFAULT_MODEL) -> Model:
    """Load a model in any released format.

    Parameters
    ----------
    model
        A `.ser` path, or the id or name of a shipped or stored model. A `Model` is returned as is.
    """
    if isinstance(model, Model):
        return model
    path = Workspace().models.resolve_path(model).resolve()
    stat = path.stat()
    return _read_model(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns))


@lru_cache(maxsize=4)
def _read_model(path: Path, file_version: tuple[int, ...]) -> Model:
    return read_validated(path, Model)


def load_run(run: RunLike) -> Run:
    """Load a run in any released format.

    Parameters
    ----------
    run
        A `.ser` path, or the id or name of a shipped or stored run. A `Run` is returned as is.
    """
    if isinstance(run, Run):
        return run
    return read_validated(Workspace().runs.resolve_path(run), Run)
