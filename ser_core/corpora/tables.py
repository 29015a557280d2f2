"""Corpora defined by a table: labels for audio files, or precomputed features."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

import pandas as pd

from ser_core.corpora.corpus import CLIP_COLUMNS, Corpus
from ser_core.corpora.directories import AUDIO_SUFFIXES, list_files
from ser_core.corpora.labels import normalize_emotions, normalize_sex, normalize_speakers
from ser_core.corpora.sheets import parse_numeric_columns, read_sheet
from ser_core.errors import SerError

# Normalized headers for each role, in order of precedence.
_HEADER_ALIASES = {
    "file": "file filename filepath path audio audiofile audiopath wav clip recording name datei",
    "emotion": "emotion emotionlabel label class target category",
    "speaker": "speaker speakerid spk spkid actor subject subjectid participant participantid",
    "sex": "sex gender",
}
# Row indices and offsets are never features: they would leak the label of a sorted table.
_INDEX_HEADERS = {"id", "index", "unnamed0", "column1", "row", "start", "end", "frametime", "fold"}
_MIN_FEATURE_COUNT = 2
# Label tables often have a few numeric columns, such as age or rating, that are not features.
_MIN_FEATURE_COUNT_WITH_AUDIO = 20
_MAX_LISTED_HEADERS = 12


def guess_columns(headers: list[str]) -> dict[str, str]:
    """Detect the header of each role in `CLIP_COLUMNS`.

    Parameters
    ----------
    headers
        Column names of a table. Case, whitespace and punctuation are ignored.

    Returns
    -------
    dict[str, str]
        The header for each role, or "" if none matches.
    """
    header_by_alias = {_normalize_header(header): header for header in reversed(headers)}
    return {
        role: next(
            (header_by_alias[alias] for alias in aliases.split() if alias in header_by_alias), ""
        )
        for role, aliases in _HEADER_ALIASES.items()
    }


def load_table(path: Path, columns: Mapping[str, str], allowed_root: Path | None) -> Corpus:
    """Load a label table or a feature table.

    The table is a feature table if it has at least 2 numeric columns and none of its audio files
    exists, or at least 20 numeric columns.

    Parameters
    ----------
    path
        Table file. Audio paths in it are relative to its directory.
    columns
        Maps roles in `CLIP_COLUMNS` to headers, overriding `guess_columns`.
    allowed_root
        If given, audio files outside this directory are treated as missing.

    Raises
    ------
    SerError
        If a required column is missing, a speaker cell is empty, or a file has conflicting rows.
    """
    sheet = read_sheet(path)
    header_by_role = _resolve_columns(sheet, columns, path.name)
    clips, skipped = _extract_clips(sheet, header_by_role, path.name)
    column_summary = ", ".join(
        f"{role} from {header!r}" for role, header in header_by_role.items() if header
    )
    resolver = _AudioPathResolver(path.parent, allowed_root)
    resolved_files = clips["file"].map(resolver.resolve_path)

    unmapped_headers = [header for header in sheet if header not in header_by_role.values()]
    values = _extract_features(
        sheet.loc[clips.index, unmapped_headers], path.name, has_audio=resolved_files.notna().any()
    )
    if values is not None:
        row_names = "row " + clips.index.astype(str)
        clips["file"] = clips["file"].where(clips["file"] != "", row_names)
        description = f"A table of {values.shape[1]} features, with {column_summary}"
        if unused_headers := [header for header in unmapped_headers if header not in values]:
            description += f". Not used: {_format_headers(unused_headers)}"
        return Corpus(path.stem, path.parent, clips, description, skipped=skipped, values=values)

    if not header_by_role["file"]:
        raise SerError(
            f"{path.name} has no file column and no numeric features; it has "
            f"{_format_headers(sheet.columns)}"
        )
    skipped += [
        f"{path.name}, row {row_number}: {cell!r} {resolver.describe_failure(cell)}"
        for row_number, cell in clips.loc[resolved_files.isna(), "file"].items()
    ]
    clips = clips.assign(file=resolved_files).dropna().drop_duplicates()
    conflicts = clips["file"][clips["file"].duplicated()]
    if not conflicts.empty:
        raise SerError(
            f"{path.name}, row {conflicts.index[0]}: {conflicts.iloc[0]} is already listed with "
            "a different label or speaker. Keep one row per file"
        )
    description = f"A label table, with {column_summary}"
    return Corpus(path.stem, path.parent, clips, description, skipped=skipped)


def _resolve_columns(
    sheet: pd.DataFrame, columns: Mapping[str, str], table_name: str
) -> dict[str, str]:
    """Return the header of each role in `sheet`, with the overrides in `columns` validated."""
    header_by_role = guess_columns(list(sheet.columns)) | dict(columns)
    available = _format_headers(sheet.columns)
    for header in header_by_role.values():
        if header and header not in sheet:
            raise SerError(f"{table_name} has no column {header!r}; it has {available}")
    if not header_by_role["emotion"]:
        raise SerError(f"{table_name} has no emotion or label column; it has {available}")
    return header_by_role


def _extract_clips(
    sheet: pd.DataFrame, header_by_role: dict[str, str], table_name: str
) -> tuple[pd.DataFrame, list[str]]:
    """Return the labeled rows of `sheet` as normalized clips, and a message per unlabeled row."""
    clips = pd.DataFrame(
        {role: sheet[header_by_role[role]] if header_by_role[role] else "" for role in CLIP_COLUMNS}
    )
    is_unlabeled = clips["emotion"] == ""
    skipped = [f"{table_name}, row {number}: no label" for number in clips.index[is_unlabeled]]
    clips = clips[~is_unlabeled]
    has_no_speaker = clips["speaker"] == ""
    if header_by_role["speaker"] and has_no_speaker.any():
        raise SerError(
            f"{table_name}, row {has_no_speaker.idxmax()}: the speaker is empty. Fill in every "
            "speaker, or one speaker's clips could be in both the training and the test set"
        )
    clips = clips.assign(
        emotion=normalize_emotions(clips["emotion"]),
        speaker=normalize_speakers(clips["speaker"]),
        sex=clips["sex"].map(normalize_sex),
        recording_id="",
    )
    return clips, skipped


def _extract_features(
    sheet: pd.DataFrame, table_name: str, *, has_audio: bool
) -> pd.DataFrame | None:
    """Return the numeric columns of `sheet`, or None if they are too few for a feature table."""
    headers = [header for header in sheet if _normalize_header(header) not in _INDEX_HEADERS]
    if has_audio and len(headers) < _MIN_FEATURE_COUNT_WITH_AUDIO:
        return None
    values = parse_numeric_columns(sheet[headers], name=table_name)
    min_count = _MIN_FEATURE_COUNT_WITH_AUDIO if has_audio else _MIN_FEATURE_COUNT
    return values if values.shape[1] >= min_count else None


def _normalize_header(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


def _format_headers(headers: Iterable[str]) -> str:
    return ", ".join(list(headers)[:_MAX_LISTED_HEADERS])


class _AudioPathResolver:
    """Resolves the cells of a file column to audio files under `root`.

    A cell that is not an existing path, such as an absolute path from another machine, is matched
    by its trailing components. Files outside `allowed_root` are never returned.
    """

    def __init__(self, root: Path, allowed_root: Path | None) -> None:
        self._root = root
        self._allowed_root = allowed_root.resolve() if allowed_root else None

    def resolve_path(self, cell: str) -> str | None:
        """Return the POSIX path that `cell` refers to, or None if it is missing or ambiguous."""
        if not cell:
            return None
        posix_path = cell.replace("\\", "/")
        try:
            path = (self._root / posix_path).resolve()
            is_allowed = self._allowed_root is None or path.is_relative_to(self._allowed_root)
            if is_allowed and path.is_file():
                return PurePosixPath(posix_path).as_posix()
        except OSError, ValueError:
            return None
        matches = self._find_suffix_matches(cell)
        return matches[0] if len(matches) == 1 else None

    def describe_failure(self, cell: str) -> str:
        """Return the reason why `resolve_path` returned None for `cell`."""
        matches = self._find_suffix_matches(cell)
        return f"matches both {matches[0]} and {matches[1]}" if matches[1:] else "was not found"

    @cached_property
    def _files_by_name(self) -> dict[str, list[str]]:
        """The audio files under `root`, by normalized file name with and without its extension."""
        files_by_name = defaultdict(list)
        for file in list_files(self._root, AUDIO_SUFFIXES, self._allowed_root):
            name = _split_path(file)[-1]
            for key in {name, PurePosixPath(name).stem}:
                files_by_name[key].append(file)
        return files_by_name

    def _find_suffix_matches(self, cell: str) -> list[str]:
        """Return the longest matches among files whose path is a suffix of `cell` or vice versa."""
        *cell_directories, name = _split_path(cell)
        match_lengths = {}
        for file in self._files_by_name.get(name, []):
            file_directories = _split_path(file)[:-1]
            pairs = list(zip(reversed(file_directories), reversed(cell_directories), strict=False))
            if all(actual == expected for actual, expected in pairs):
                match_lengths[file] = len(pairs)
        max_length = max(match_lengths.values(), default=0)
        return [file for file, length in match_lengths.items() if length == max_length]


def _split_path(path: str) -> list[str]:
    """Split a POSIX or Windows `path` into case-folded, NFC-normalized components."""
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
