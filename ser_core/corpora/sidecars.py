"""Lookup of the tables that accompany the audio of a published corpus."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import pandas as pd

from ser_core.corpora.sheets import read_sheet
from ser_core.corpora.tables import guess_columns
from ser_core.errors import SerError

# These have no emotions, can have millions of rows, and have quotes that `read_sheet` misparses.
_COMMON_VOICE_TABLES = {"validated.tsv", "invalidated.tsv", "other.tsv", "reported.tsv"}


def get_file_key(file: str) -> str:
    """Return the case-folded name of `file`, without its directories and extension."""
    return PurePosixPath(file.replace("\\", "/")).stem.casefold()


@dataclass
class SidecarTables:
    """The tables in a corpus directory, which are read on first use.

    Attributes
    ----------
    root
        Corpus directory.
    table_paths
        Candidate label tables under `root`.
    columns
        Maps roles in `CLIP_COLUMNS` to headers, overriding `guess_columns`.
    allowed_root
        If given, tables that resolve outside this directory are ignored.
    """

    root: Path
    table_paths: list[Path]
    columns: Mapping[str, str]
    allowed_root: Path | None

    def find_table(self, directory: PurePosixPath, table_name: str) -> Path | None:
        """Find the nearest table with a given name.

        Parameters
        ----------
        directory
            Directory relative to `root`. It and its ancestors are searched, up to the parent of
            `root`, because `root` can be an audio subdirectory such as ``clips``.
        table_name
            File name of the table.

        Returns
        -------
        Path or None
            None if there is no such file inside `allowed_root`.
        """
        ancestors = [self.root / ancestor for ancestor in (directory, *directory.parents)]
        for ancestor in (*ancestors, self.root.resolve().parent):
            path = ancestor / table_name
            if self.allowed_root and not path.resolve().is_relative_to(self.allowed_root.resolve()):
                continue
            if path.is_file():
                return path
        return None

    def get_labels(self, role: str, files: list[str]) -> dict[str, set[str]]:
        """Look up audio files in the label tables.

        Parameters
        ----------
        role
            "emotion", "speaker" or "sex".
        files
            Audio paths, which are matched to rows by `get_file_key`.

        Returns
        -------
        dict[str, set[str]]
            The distinct non-empty cells for each of `files` that has any.
        """
        cells_by_key: dict[str, set[str]] = {}
        for sheet in self._sheets:
            if isinstance(sheet, SerError):
                continue
            header_by_role = guess_columns(list(sheet.columns)) | dict(self.columns)
            file_header = header_by_role["file"]
            label_header = header_by_role[role]
            if file_header not in sheet or label_header not in sheet:
                continue
            for file, cell in zip(sheet[file_header], sheet[label_header], strict=True):
                if cell:
                    cells_by_key.setdefault(get_file_key(file), set()).add(cell)
        return {file: cells for file in files if (cells := cells_by_key.get(get_file_key(file)))}

    def list_errors(self) -> list[str]:
        """Return one message for each label table that `read_sheet` rejected."""
        return [str(sheet) for sheet in self._sheets if isinstance(sheet, SerError)]

    @cached_property
    def _sheets(self) -> list[pd.DataFrame | SerError]:
        sheets: list[pd.DataFrame | SerError] = []
        for path in self.table_paths:
            if path.name in _COMMON_VOICE_TABLES:
                continue
            try:
                sheets.append(read_sheet(path))
            except SerError as error:
                sheets.append(error)
        return sheets
