"""The feature matrix of a corpus, with its labels and provenance."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from ser_core.errors import SerError
from ser_core.features.catalog import Descriptor

PRECOMPUTED = "table"  # `DescriptorTable.features` of a feature table that the user supplied
FINGERPRINT_LENGTH = 16  # hexadecimal digits


@dataclass(frozen=True, eq=False)
class DescriptorTable:
    """The descriptors of every clip of a corpus.

    Attributes
    ----------
    corpus, credit
        The display name and the attribution of the corpus.
    features, version
        The name and version of the feature set, or `PRECOMPUTED` and 0.
    descriptors
        One for each column of `values`.
    clips
        One row per clip: the columns of `Corpus.clips`, and `fingerprint`, a hash of the content.
    values
        Shape (n_clips, n_descriptors); NaN where a descriptor is undefined.
    copies
        The `values` of the augmented clips, by augmentation kind.
    skipped
        One error message for each file that was excluded.
    corpus_id
        The `Layout.id` of a published corpus, otherwise "".
    """

    storage_kind: ClassVar[str] = "descriptortable"

    corpus: str
    credit: str
    features: str
    version: int
    descriptors: list[Descriptor]
    clips: pd.DataFrame
    values: np.ndarray
    copies: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    corpus_id: str = ""

    @property
    def emotions(self) -> list[str]:
        """The distinct labels, sorted."""
        return sorted(set(self.clips["emotion"]))

    @property
    def fingerprint(self) -> str:
        """A hash of the recordings, labels and speakers, in row order."""
        rows = self.clips[["fingerprint", "emotion", "speaker"]].to_numpy().tolist()
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:FINGERPRINT_LENGTH]

    @cached_property
    def key(self) -> str:
        """A cache key for derived results: the fingerprint, feature set and version."""
        return f"{self.fingerprint} {self.features} {self.version}"

    def take(self, rows: np.ndarray) -> DescriptorTable:
        """Return the table of the clips that `rows`, integer indices or a mask, selects."""
        return replace(
            self,
            clips=self.clips.iloc[rows].reset_index(drop=True),
            values=self.values[rows],
            copies={kind: values[rows] for kind, values in self.copies.items()},
        )

    def with_copies(self, kinds: Sequence[str]) -> DescriptorTable:
        """Return the table with only the augmented copies whose kind is in `kinds`."""
        return replace(
            self, copies={kind: values for kind, values in self.copies.items() if kind in kinds}
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the columns file, emotion and speaker, followed by one per descriptor."""
        names = [descriptor.name for descriptor in self.descriptors]
        values = pd.DataFrame(self.values, columns=names)
        return pd.concat([self.clips[["file", "emotion", "speaker"]], values], axis=1)


def concatenate_tables(
    tables: Sequence[DescriptorTable], *, rename_speakers: bool = True
) -> DescriptorTable:
    """Concatenate the rows of several tables.

    Parameters
    ----------
    tables
        One or more tables with equal descriptors.
    rename_speakers
        Whether to prefix each speaker with the name of the corpus.

    Returns
    -------
    DescriptorTable
        Its copies are NaN in the rows of a table that lacks that augmentation kind. Its
        `corpus_id` is "" unless all tables have the same one.
    """
    if any(table.descriptors != tables[0].descriptors for table in tables):
        names = " and ".join(table.corpus for table in tables)
        raise SerError(f"{names} do not have the same features")
    clips = [
        table.clips.assign(speaker=f"{table.corpus} " + table.clips["speaker"])
        if rename_speakers
        else table.clips
        for table in tables
    ]
    corpus_ids = {table.corpus_id for table in tables}
    return replace(
        tables[0],
        corpus=" + ".join(table.corpus for table in tables),
        credit=" ".join(dict.fromkeys(table.credit for table in tables)).strip(),
        clips=pd.concat(clips, ignore_index=True),
        values=np.concatenate([table.values for table in tables]),
        copies={
            kind: np.concatenate(
                [table.copies.get(kind, table.values * np.nan) for table in tables]
            )
            for kind in dict.fromkeys(kind for table in tables for kind in table.copies)
        },
        skipped=[message for table in tables for message in table.skipped],
        corpus_id=corpus_ids.pop() if len(corpus_ids) == 1 else "",
    )


def compute_fingerprint(array: np.ndarray) -> str:
    """Hash the bytes of `array`. Lossless encodings of a recording decode to equal fingerprints."""
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:FINGERPRINT_LENGTH]
