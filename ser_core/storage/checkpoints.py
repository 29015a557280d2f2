"""Fitted folds on disk, from which an interrupted evaluation resumes."""

from collections import UserDict
from contextlib import suppress
from pathlib import Path

from ser_core.errors import SerError
from ser_core.features.table import DescriptorTable
from ser_core.recipes.predictor import Predictor
from ser_core.storage import archive


class FoldCheckpoints(UserDict[int, Predictor]):
    """Predictors by fold index, written through to a subdirectory of `directory`.

    The subdirectory is named after `table`, so a changed corpus has no checkpoints.
    """

    def __init__(self, directory: Path, table: DescriptorTable) -> None:
        super().__init__()
        self._directory = directory / f"{table.fingerprint}-{table.version}"
        for path in self._directory.glob(f"*{archive.SUFFIX}"):
            with suppress(SerError):
                self.data[int(path.stem)] = archive.read_artifact(path, Predictor)

    def __setitem__(self, fold: int, predictor: Predictor) -> None:
        archive.write_artifact(predictor, self._directory / f"{fold}{archive.SUFFIX}")
        self.data[fold] = predictor
