"""Listing of directory trees, and corpora with one subdirectory per label."""

import os
from pathlib import Path, PurePosixPath

import pandas as pd

from ser_core import limits
from ser_core.corpora.archives import is_hidden_path
from ser_core.corpora.corpus import Corpus
from ser_core.corpora.labels import get_canonical_emotion, normalize_emotions
from ser_core.errors import SerError

_EXTENSIONS = "wav wave flac mp3 m4a aac ogg oga opus webm aif aiff aifc mp4 mov caf au amr wma sph"
AUDIO_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())


def list_files(
    root: Path, suffixes: tuple[str, ...], allowed_root: Path | None = None
) -> list[str]:
    """List the non-hidden files in a directory tree.

    Parameters
    ----------
    root
        Directory to search recursively.
    suffixes
        Lowercase extensions to include, each with its leading dot.
    allowed_root
        If given, symbolic links that resolve outside this directory are excluded.

    Returns
    -------
    list[str]
        Sorted POSIX paths relative to `root`.

    Raises
    ------
    SerError
        If more than `limits.MAX_FILES` files match.
    """
    resolved_root = allowed_root.resolve() if allowed_root else None
    files = []
    for directory, subdirectories, file_names in os.walk(root):
        subdirectories[:] = [
            name for name in subdirectories if not is_hidden_path(PurePosixPath(name))
        ]
        for name in file_names:
            if name.startswith(".") or not name.lower().endswith(suffixes):
                continue
            path = Path(directory, name)
            if resolved_root and _is_external_symlink(path, resolved_root):
                continue
            files.append(path.relative_to(root).as_posix())
        if len(files) > limits.MAX_FILES:
            raise SerError(f"{root.name} exceeds the limit of {limits.MAX_FILES:,} files")
    return sorted(files)


def load_labeled_directories(root: Path, files: list[str], name: str) -> Corpus:
    """Load a corpus that has one subdirectory per label.

    Labels come from the directory level at which the most files have a known emotion name. If
    only one level has several distinct names, those are the labels, known emotions or not.

    Parameters
    ----------
    root
        Corpus directory.
    files
        Audio paths relative to `root`.
    name
        Display name of the corpus.

    Raises
    ------
    SerError
        If no level, or more than one, can be the label level.
    """
    components = pd.DataFrame([PurePosixPath(file).parts[:-1] for file in files]).fillna("")
    levels = [level for _, level in components.items() if level[level != ""].nunique() > 1]
    if not levels:
        raise SerError(
            f"No labels found for {name}. Put the clips in one subdirectory per emotion, or add "
            "a table with the columns file, emotion and speaker"
        )
    labels = max(levels, key=_count_known_emotions)
    if len(levels) > 1 and _count_known_emotions(labels) == 0:
        raise SerError(
            f"{name} has several directory levels and none has emotion names. Add a label table"
        )
    clips = pd.DataFrame({"file": files, "emotion": normalize_emotions(labels)})
    clips = clips.assign(speaker="", sex="", recording_id="")
    is_labeled = labels != ""
    return Corpus(
        name=name,
        root=root,
        clips=clips[is_labeled],
        format_description="One folder for each label",
        skipped=[f"{file}: not in a label subdirectory" for file in clips["file"][~is_labeled]],
    )


def _is_external_symlink(path: Path, resolved_root: Path) -> bool:
    return path.is_symlink() and not path.resolve().is_relative_to(resolved_root)


def _count_known_emotions(labels: pd.Series) -> int:
    return int(labels.map(get_canonical_emotion).notna().sum())
