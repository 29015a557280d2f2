"""Loading of a published corpus that follows one of `LAYOUTS`."""

from pathlib import Path

import pandas as pd

from ser_core.corpora.corpus import Corpus
from ser_core.corpora.disambiguation import (
    MetadataByFile,
    has_conflicting_emotions,
    select_ravdess_or_banglaser,
)
from ser_core.corpora.layouts import LAYOUTS, Layout, get_layout
from ser_core.corpora.sidecars import SidecarTables
from ser_core.corpora.speakers import assign_common_voice_speakers, assign_crema_d_sexes
from ser_core.errors import SerError

# A user's labels take precedence over these layouts: "s01 (1).wav" is also a generic file name,
# and Common Voice has no emotion ratings of its own.
_OVERRIDABLE_IDS = ("aesdd", "common-voice")
_AMBIGUITY_CAVEAT = (
    "The file names also fit BanglaSER; to load them as that, name their directory BanglaSER"
)


def load_published_corpus(
    root: Path, files: list[str], name: str, sidecars: SidecarTables
) -> Corpus | None:
    """Load a published corpus by parsing its file names.

    Parameters
    ----------
    root
        Corpus directory.
    files
        Audio paths relative to `root`.
    name
        Name of the corpus directory or archive.
    sidecars
        The tables in `root`, for metadata that the file names lack.

    Returns
    -------
    Corpus or None
        None unless more than half of `files` follow a layout in `LAYOUTS`.

    Raises
    ------
    SerError
        If `files` follow more than one layout, or are Common Voice clips without speakers.
    """
    matches = {layout.id: _parse_paths(layout, root, files) for layout in LAYOUTS}
    if not _is_majority(matches, files):
        return None
    is_ambiguous = False
    if matches["banglaser"]:
        selected_id = select_ravdess_or_banglaser(
            matches["ravdess"], matches["banglaser"], name, sidecars
        )
        is_ambiguous = selected_id is None and bool(matches["ravdess"])
        del matches["ravdess" if selected_id == "banglaser" else "banglaser"]
    for corpus_id in _OVERRIDABLE_IDS:
        if matches[corpus_id] and has_conflicting_emotions(matches[corpus_id], sidecars):
            del matches[corpus_id]
    if not _is_majority(matches, files):
        return None

    layouts = [get_layout(corpus_id) for corpus_id, metadata in matches.items() if metadata]
    if len(layouts) > 1:
        names = " and ".join(layout.name for layout in layouts)
        raise SerError(f"{name} contains {names}. Specify the directory of one corpus")
    layout = layouts[0]
    clips, skipped = _build_clips(layout, matches[layout.id], files, sidecars)
    description = f"{layout.name}, recognised by its file names"
    if caveat := _AMBIGUITY_CAVEAT if is_ambiguous else layout.caveat:
        description += f". {caveat}"
    return Corpus(
        name=layout.name,
        root=root,
        clips=clips,
        format_description=description,
        credit=layout.credit,
        skipped=skipped,
        corpus_id=layout.id,
    )


def _parse_paths(layout: Layout, root: Path, files: list[str]) -> MetadataByFile:
    """Return the metadata of those `files` that follow `layout`."""
    # The name of `root` is included because it can be the speaker id, as in SAVEE's DC/a01.wav.
    return {
        file: metadata for file in files if (metadata := layout.parse_path(f"{root.name}/{file}"))
    }


def _is_majority(matches: dict[str, MetadataByFile], files: list[str]) -> bool:
    """Return whether more than half of `files` follow any layout in `matches`."""
    return len(set().union(*matches.values())) > len(files) / 2


def _build_clips(
    layout: Layout, metadata: MetadataByFile, files: list[str], sidecars: SidecarTables
) -> tuple[pd.DataFrame, list[str]]:
    """Return the clips in `metadata` that have a speaker, and a message per excluded file."""
    clips = pd.DataFrame(list(metadata.values()))
    clips.insert(0, "file", list(metadata))
    if layout.id == "common-voice":
        clips = assign_common_voice_speakers(clips, sidecars)
    elif layout.id == "crema-d":
        clips = assign_crema_d_sexes(clips, sidecars)
    skipped = [
        f"{file}: the file name does not match the {layout.name} speech layout"
        for file in files
        if file not in metadata
    ]
    has_speaker = clips["speaker"] != ""
    skipped += [
        f"{file}: no speaker in validated.tsv or in a label table"
        for file in clips["file"][~has_speaker]
    ]
    return clips[has_speaker], skipped
