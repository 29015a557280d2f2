"""The `Corpus` container."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

# The roles that the columns of a user's table can be mapped to.
CLIP_COLUMNS = ["file", "emotion", "speaker", "sex"]


@dataclass(frozen=True, eq=False)
class Corpus:
    """A collection of labeled clips. It holds paths and metadata, not decoded audio.

    Attributes
    ----------
    name
        Display name.
    root
        Directory that the `file` column of `clips` is relative to.
    clips
        One row per clip, with the text columns `file`, `emotion`, `speaker`, `sex` and
        `recording_id`; unknown values are "". `recording_id` identifies a recording of a
        published corpus whatever its directory or encoding, such as ``"emodb/03a01fa"``.
    format_description
        How the source was interpreted, for display.
    credit
        Citation and license of a published corpus.
    skipped
        One message per file or row that was excluded.
    values
        Precomputed features, shape (n_clips, n_features), or None if the corpus has audio.
    corpus_id
        The `Layout.id` of a published corpus, or "" for any other corpus.
    """

    name: str
    root: Path
    clips: pd.DataFrame
    format_description: str
    credit: str = ""
    skipped: list[str] = field(default_factory=list)
    values: pd.DataFrame | None = None
    corpus_id: str = ""

    def get_path(self, file: str) -> Path:
        """Return the path of `file`, a value of the `file` column of `clips`."""
        return self.root / file
