"""Stored reproductions of the papers."""

from contextlib import suppress
from pathlib import Path

from ser_core.corpora.layouts import get_layout
from ser_core.errors import SerError
from ser_core.papers.results import Reproduction
from ser_core.paths import SHIPPED_DIRECTORY
from ser_core.storage import archive


def save_reproduction(reproduction: Reproduction, directory: Path) -> None:
    """Store `reproduction` under `directory`, replacing only one with the same clip count."""
    prefix = _get_file_prefix(reproduction.paper, reproduction.corpus_id)
    path = directory / "papers" / f"{prefix}{reproduction.clip_count}{archive.SUFFIX}"
    archive.write_artifact(reproduction, path)


def load_largest_reproduction(paper: str, corpus_id: str, directory: Path) -> Reproduction | None:
    """Return the reproduction with most clips, preferring `directory`'s to a shipped one."""
    reproductions = []
    pattern = f"{_get_file_prefix(paper, corpus_id)}*{archive.SUFFIX}"
    for root in (directory, SHIPPED_DIRECTORY):
        for path in (root / "papers").glob(pattern):
            with suppress(SerError):
                reproductions.append(archive.read_artifact(path, Reproduction))
    return max(reproductions, key=lambda reproduction: reproduction.clip_count, default=None)


def _get_file_prefix(paper: str, corpus_id: str) -> str:
    return f"{paper}-{get_layout(corpus_id).name}-".lower()
