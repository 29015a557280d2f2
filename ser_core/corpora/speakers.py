"""Speaker ids and sexes of the published corpora whose file names do not encode them."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import pandas as pd

from ser_core.corpora.labels import normalize_sex, normalize_speakers
from ser_core.corpora.sheets import read_sheet
from ser_core.corpora.sidecars import SidecarTables, get_file_key
from ser_core.corpora.tables import guess_columns
from ser_core.errors import SerError

# A client_id is a hash of 128 hexadecimal digits. A prefix of 48 bits is enough to identify it.
_CLIENT_ID_LENGTH = 12
_HASH_PATTERN = re.compile(r"[0-9a-f]{64,}")


def assign_common_voice_speakers(clips: pd.DataFrame, sidecars: SidecarTables) -> pd.DataFrame:
    """Set `speaker` and `sex` from each language's ``validated.tsv``, else from a label table.

    Parameters
    ----------
    clips
        Common Voice clips, with the columns of `Corpus.clips`.
    sidecars
        The tables of the corpus directory.

    Returns
    -------
    pd.DataFrame
        A copy of `clips`. `speaker` is "" for a clip that no table lists.

    Raises
    ------
    SerError
        If no clip has a speaker, ``validated.tsv`` is malformed, or rows conflict.
    """
    speakers: dict[str, str] = {}
    sexes: dict[str, str] = {}
    for path, files in _group_files_by_table(clips, sidecars, "validated.tsv").items():
        rows = _read_validated_rows(path, set(map(get_file_key, files)))
        for file in files:
            if row := rows.get(get_file_key(file)):
                speakers[file] = _unquote_cell(row["client_id"])
                sexes[file] = _decode_sex(_unquote_cell(row.get("gender", "")))
    if unlisted_files := [file for file in clips["file"] if file not in speakers]:
        speakers |= _get_unique_labels(sidecars, "speaker", unlisted_files, str)
        sexes |= _get_unique_labels(sidecars, "sex", unlisted_files, _decode_sex)
    if not any(speakers.values()):
        message = (
            "No speakers found for the Common Voice clips, so one speaker could be in both the "
            "training and the test set. Add each language's validated.tsv, or a table with the "
            "columns file and speaker"
        )
        raise SerError(". ".join([message, *sidecars.list_errors()[:1]]))
    speaker_ids = clips["file"].map(lambda file: _shorten_client_id(speakers.get(file, "")))
    return clips.assign(
        speaker=normalize_speakers(speaker_ids),
        sex=[sexes.get(file, "") for file in clips["file"]],
    )


def assign_crema_d_sexes(clips: pd.DataFrame, sidecars: SidecarTables) -> pd.DataFrame:
    """Set `sex` from ``VideoDemographics.csv``, else from a label table.

    Parameters
    ----------
    clips
        CREMA-D clips, with the columns of `Corpus.clips`.
    sidecars
        The tables of the corpus directory.

    Returns
    -------
    pd.DataFrame
        A copy of `clips`. `sex` is "" for a clip that no table covers.

    Raises
    ------
    SerError
        If ``VideoDemographics.csv`` is malformed, or rows conflict.
    """
    sex_by_actor: dict[str, str] = {}
    for path in _group_files_by_table(clips, sidecars, "VideoDemographics.csv"):
        sex_by_actor |= _read_demographics(path)
    if sex_by_actor:
        return clips.assign(sex=[sex_by_actor.get(actor, "") for actor in clips["speaker"]])
    sexes = _get_unique_labels(sidecars, "sex", list(clips["file"]), _decode_sex)
    return clips.assign(sex=[sexes.get(file, "") for file in clips["file"]])


def _group_files_by_table(
    clips: pd.DataFrame, sidecars: SidecarTables, table_name: str
) -> dict[Path, list[str]]:
    """Group the files of `clips` by their nearest `table_name`, omitting those without one."""
    files_by_directory = defaultdict(list)
    for file in clips["file"]:
        files_by_directory[PurePosixPath(file).parent].append(file)
    files_by_table: dict[Path, list[str]] = defaultdict(list)
    for directory, files in files_by_directory.items():
        if path := sidecars.find_table(directory, table_name):
            files_by_table[path] += files
    return files_by_table


def _read_validated_rows(path: Path, file_keys: set[str]) -> dict[str, dict[str, str]]:
    """Return the rows for `file_keys`. The table is streamed, as it can exceed the row limit."""
    location = f"{path.parent.name}/{path.name}"
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        # Quotes in the sentence column are literal and can be unbalanced.
        reader = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
        try:
            reader.fieldnames = [
                _unquote_cell(header).casefold() for header in reader.fieldnames or []
            ]
            if not {"client_id", "path"} <= set(reader.fieldnames):
                raise SerError(
                    f"{location} must be tab-separated UTF-8, with the columns client_id and path "
                    "in its first row. Restore the published file"
                )
            return {
                key: row
                for row in reader
                if (key := get_file_key(_unquote_cell(row["path"]))) in file_keys
            }
        except csv.Error as error:
            raise SerError(f"{location} is malformed: {error}") from None


def _unquote_cell(cell: str) -> str:
    """Strip whitespace, and the quotes that a program adds when it rewrites the table."""
    return cell.strip().strip('"')


def _read_demographics(path: Path) -> dict[str, str]:
    """Return the sex of each actor id in the table at `path`."""
    sheet = read_sheet(path)
    sheet.columns = [re.sub(r"(?i)actor[\W_]*id", "actor", header) for header in sheet.columns]
    header_by_role = guess_columns(list(sheet.columns))
    if not header_by_role["speaker"] or not header_by_role["sex"]:
        raise SerError(f"{path.name} must have the columns ActorID and Sex")
    actors = sheet[header_by_role["speaker"]].str.removesuffix(".0")
    return dict(zip(actors, map(_decode_sex, sheet[header_by_role["sex"]]), strict=True))


def _get_unique_labels(
    sidecars: SidecarTables, role: str, files: list[str], decode_cell: Callable[[str], str]
) -> dict[str, str]:
    """Return the decoded `role` cell of each listed file, or raise `SerError` on a conflict."""
    labels = {}
    for file, cells in sidecars.get_labels(role, files).items():
        label, *other_labels = sorted(set(map(decode_cell, cells)))
        if other_labels:
            raise SerError(
                f"{file} is listed with the {role} {label!r} and {other_labels[0]!r}. "
                "Keep one row per file"
            )
        labels[file] = label
    return labels


def _decode_sex(cell: str) -> str:
    """Return "female", "male" or "". A suffix, as in ``female_feminine``, is ignored."""
    sex = normalize_sex(cell.partition("_")[0])
    return sex if sex in {"female", "male"} else ""


def _shorten_client_id(speaker: str) -> str:
    return speaker[:_CLIENT_ID_LENGTH] if _HASH_PATTERN.fullmatch(speaker) else speaker
