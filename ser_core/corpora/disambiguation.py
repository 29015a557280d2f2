"""Selection of a layout for file names that more than one corpus could have."""

import re
from pathlib import PurePosixPath

from ser_core.corpora.labels import get_canonical_emotion
from ser_core.corpora.layouts import ClipMetadata
from ser_core.corpora.sidecars import SidecarTables
from ser_core.errors import SerError

type MetadataByFile = dict[str, ClipMetadata]

# The fields are modality, channel, emotion, intensity, statement, repetition and actor.
# RAVDESS has 2 statements, 2 repetitions and 24 actors, and its neutral has only intensity 01.
_RAVDESS_NAME = re.compile(r"0[13]-01-(01-01|0[2-8]-0[12])-0[12]-0[12]-([01]\d|2[0-4])")
# BanglaSER has 3 statements, 3 repetitions and 34 actors, and one intensity per emotion.
_BANGLASER_NAME = re.compile(r"0[13]-01-(0[125]-01|0[34]-02)-0[1-3]-0[1-3]-([0-2]\d|3[0-4])")


def select_ravdess_or_banglaser(
    ravdess: MetadataByFile, banglaser: MetadataByFile, name: str, sidecars: SidecarTables
) -> str | None:
    """Decide between the two corpora that share a naming scheme but not its emotion codes.

    The evidence, in order of precedence, is file names that only one corpus has, emotions in a
    label table or in directory names, and a directory named after one corpus.

    Parameters
    ----------
    ravdess, banglaser
        The files that each layout parses, with their metadata under that layout.
    name
        Name of the corpus directory or archive.
    sidecars
        The tables of the corpus directory.

    Returns
    -------
    str or None
        "ravdess" or "banglaser", or None if there is no evidence.

    Raises
    ------
    SerError
        If each corpus has a file name that the other cannot have.
    """
    ravdess_only = [
        file
        for file in ravdess
        if _matches_name(_RAVDESS_NAME, file) and not _matches_name(_BANGLASER_NAME, file)
    ]
    banglaser_only = [file for file in banglaser if not _matches_name(_RAVDESS_NAME, file)]
    if ravdess_only and banglaser_only:
        raise SerError(
            f"{name} contains RAVDESS ({ravdess_only[0]}) and BanglaSER ({banglaser_only[0]}). "
            "Specify the directory of one corpus"
        )
    if ravdess_only:
        return "ravdess"
    if banglaser_only:
        return "banglaser"

    stated_emotions = _get_stated_emotions(list(banglaser), sidecars)
    for corpus_id, metadata in (("ravdess", ravdess), ("banglaser", banglaser)):
        if _count_agreements(metadata, stated_emotions) > len(stated_emotions) / 2:
            return corpus_id

    paths = re.sub(r"[-_ ]", "", "/".join([name, *banglaser])).casefold()
    named_ids = [corpus_id for corpus_id in ("ravdess", "banglaser") if corpus_id in paths]
    return named_ids[0] if len(named_ids) == 1 else None


def has_conflicting_emotions(metadata: MetadataByFile, sidecars: SidecarTables) -> bool:
    """Return whether a label table or a directory name contradicts a layout.

    Parameters
    ----------
    metadata
        The files that the layout parses, with their metadata.
    sidecars
        The tables of the corpus directory.
    """
    stated_emotions = _get_stated_emotions(list(metadata), sidecars)
    return _count_agreements(metadata, stated_emotions) < len(stated_emotions)


def _matches_name(pattern: re.Pattern[str], file: str) -> bool:
    return pattern.fullmatch(PurePosixPath(file).stem) is not None


def _get_stated_emotions(files: list[str], sidecars: SidecarTables) -> dict[str, set[str]]:
    """Return the emotions that the label tables, else the directory names, give for `files`."""
    cells_by_file = sidecars.get_labels("emotion", files)
    stated_emotions = {}
    for file in files:
        if file in cells_by_file:
            emotions = {get_canonical_emotion(cell) or cell for cell in cells_by_file[file]}
        else:
            directories = PurePosixPath(file).parts[:-1]
            emotions = set(filter(None, map(get_canonical_emotion, directories)))
        if emotions:
            stated_emotions[file] = emotions
    return stated_emotions


def _count_agreements(metadata: MetadataByFile, stated_emotions: dict[str, set[str]]) -> int:
    return sum(clip.emotion in stated_emotions.get(file, ()) for file, clip in metadata.items())
