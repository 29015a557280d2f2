"""The chain of migrations. Each upgrades a document by one format version, in place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ser_core.storage.migrations import format_1
from ser_core.storage.schema import FORMAT_VERSION

Migration = Callable[[dict[str, Any], dict[str, np.ndarray]], None]

# By source format version, then by kind.
_MIGRATIONS: dict[int, dict[str, Migration]] = {1: format_1.MIGRATIONS}


def migrate_document(
    document: dict[str, Any], arrays: dict[str, np.ndarray], kind: str, version: int
) -> None:
    """Upgrade `document` of `kind` and its `arrays` from format `version` to the current one."""
    for source_version in range(version, FORMAT_VERSION):
        if migration := _MIGRATIONS[source_version].get(kind):
            migration(document, arrays)
