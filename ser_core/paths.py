"""Application directories and atomic file writes."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel bundles app.py, pages and models inside the package; a clone has them beside it.
_BUNDLED_DIRECTORY = PACKAGE_DIRECTORY / "bundled"
PROJECT_DIRECTORY = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parent
SHIPPED_DIRECTORY = PROJECT_DIRECTORY / "models"


def get_home_directory() -> Path:
    """Return the directory of caches, runs and downloads: `SER_HOME` or the platform default."""
    override = os.environ.get("SER_HOME")
    return Path(override).expanduser().absolute() if override else user_data_path("ser-explorer")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is synced and renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
