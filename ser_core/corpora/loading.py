"""`load_corpus`, which detects the format of a corpus and dispatches to its loader."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ser_core import limits
from ser_core.corpora import sheets
from ser_core.corpora.archives import get_unpacked_directory, is_archive
from ser_core.corpora.corpus import Corpus
from ser_core.corpora.directories import AUDIO_SUFFIXES, list_files, load_labeled_directories
from ser_core.corpora.published import load_published_corpus
from ser_core.corpora.sidecars import SidecarTables
from ser_core.corpora.tables import guess_columns, load_table
from ser_core.errors import SerError

_MAX_INSPECTED_TABLES = 50
_OFFICE_LOCK_FILE_PREFIX = "~$"


def load_corpus(
    source: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    allowed_root: Path | None = None,
) -> Corpus:
    """List the clips and labels of a corpus, without decoding any audio.

    Parameters
    ----------
    source
        A directory, a zip or tar archive, a label table or a feature table.
    columns
        Maps the roles "file", "emotion", "speaker" and "sex" to table headers, overriding the
        detected ones.
    allowed_root
        If given, table cells and symbolic links that point outside this directory are ignored.
        An archive is always restricted to its own contents.

    Returns
    -------
    Corpus
        The labeled clips. Excluded files and rows are listed in `Corpus.skipped`.

    Raises
    ------
    SerError
        If `source` cannot be read, has no labeled clip, or exceeds an input limit.
    """
    path = Path(source).expanduser().absolute()
    columns = columns or {}
    if not path.exists():
        raise SerError(f"{source} does not exist")
    if path.is_dir():
        corpus = _load_directory(path, path.name, columns, allowed_root)
    elif is_archive(path.name):
        directory = get_unpacked_directory(path)
        corpus = _load_directory(directory, path.stem, columns, allowed_root=directory)
    elif path.name.lower().endswith(sheets.SUFFIXES):
        corpus = load_table(path, columns, allowed_root)
    else:
        raise SerError(f"{path.name} is not a directory, an archive or a table")

    if corpus.clips.empty:
        first_cause = corpus.skipped[0] if corpus.skipped else ""
        raise SerError(f"No usable clip in {path.name}. {first_cause}".strip())
    label_count = corpus.clips["emotion"].nunique()
    if label_count > limits.MAX_LABELS:
        raise SerError(
            f"{path.name} has {label_count} distinct labels, over the limit of "
            f"{limits.MAX_LABELS}. Check which column is mapped to emotion"
        )
    return replace(corpus, clips=corpus.clips.reset_index(drop=True).astype(str))


def list_tables(directory: Path, allowed_root: Path | None = None) -> list[Path]:
    """List the files in a directory tree that could be label or feature tables.

    Parameters
    ----------
    directory
        Directory to search recursively.
    allowed_root
        If given, symbolic links that resolve outside this directory are excluded.

    Returns
    -------
    list[Path]
        Sorted paths. ``.txt`` files are excluded, since most are notes or transcripts.
    """
    suffixes = tuple(suffix for suffix in sheets.SUFFIXES if suffix != ".txt")
    paths = [directory / file for file in list_files(directory, suffixes, allowed_root)]
    return [path for path in paths if not path.name.startswith(_OFFICE_LOCK_FILE_PREFIX)]


def _load_directory(
    root: Path, name: str, columns: Mapping[str, str], allowed_root: Path | None
) -> Corpus:
    """Load `root` as a published layout, else by its label table, else by its subdirectories."""
    files = list_files(root, AUDIO_SUFFIXES, allowed_root)
    table_paths = list_tables(root, allowed_root)
    sidecars = SidecarTables(root, table_paths[:_MAX_INSPECTED_TABLES], columns, allowed_root)
    if published_corpus := load_published_corpus(root, files, name, sidecars):
        return published_corpus

    label_tables = [
        path for path in table_paths[:_MAX_INSPECTED_TABLES] if _has_emotion_column(path, columns)
    ]
    if len(label_tables) > 1:
        raise SerError(
            f"{name} contains several label tables ({label_tables[0].name}, "
            f"{label_tables[1].name}). Specify the path of one"
        )
    if label_tables:
        return replace(load_table(label_tables[0], columns, allowed_root), name=name)

    try:
        return load_labeled_directories(root, files, name)
    except SerError:
        if table_paths:
            # Loading the table raises a more specific error, such as a missing column.
            return load_table(table_paths[0], columns, allowed_root)
        if not files:
            raise SerError(f"{name} contains no audio files and no table") from None
        raise


def _has_emotion_column(table_path: Path, columns: Mapping[str, str]) -> bool:
    try:
        headers = list(sheets.read_sheet(table_path).columns)
    except SerError:
        return False
    return (columns.get("emotion") or guess_columns(headers)["emotion"]) in headers
