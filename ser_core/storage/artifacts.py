"""Repositories of runs and models: the user's own, and those that ship."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from ser_core.errors import SerError
from ser_core.evaluation.run import Run
from ser_core.inference.model import Model
from ser_core.paths import SHIPPED_DIRECTORY, write_atomically
from ser_core.storage import archive
from ser_core.storage.validation import read_validated

_MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class ArtifactEntry:
    """A listed file. `id` is its stem and never changes; `tags` is empty if it is unreadable."""

    id: str
    path: Path
    name: str
    summary: str
    created: str
    shipped: bool
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArtifactRepository:
    """The files of one `kind`, "run" or "model", in `directory`, plus the shipped ones."""

    directory: Path
    kind: str

    def list_entries(self) -> list[ArtifactEntry]:
        """Return the user's entries, newest first, followed by the shipped ones."""
        pattern = f"*{archive.SUFFIX}"
        user_entries = [_read_entry(path) for path in self.directory.glob(pattern)]
        user_entries.sort(key=lambda entry: entry.created, reverse=True)
        shipped_directory = SHIPPED_DIRECTORY / ("" if self.kind == "model" else "runs")
        shipped_paths = sorted(shipped_directory.glob(pattern))
        return user_entries + [_read_entry(path, shipped=True) for path in shipped_paths]

    def find_entry(self, id_or_name: str) -> ArtifactEntry:
        """Return the entry with that id, or else the only one with that name."""
        entries = self.list_entries()
        matches = [entry for entry in entries if entry.id == id_or_name]
        matches = matches or [entry for entry in entries if entry.name == id_or_name]
        if len(matches) > 1:
            raise SerError(
                f"{len(matches)} {self.kind}s are named {id_or_name!r}; give the id of one"
            )
        if not matches:
            raise SerError(
                f"There is no {self.kind} {id_or_name!r}. `ser {self.kind}s list` lists them"
            )
        return matches[0]

    def resolve_path(self, path_id_or_name: str | Path) -> Path:
        """Like `find_entry`, but also accept any file path. Never pass a web visitor's input."""
        path = Path(path_id_or_name).expanduser()
        return path if path.is_file() else self.find_entry(str(path_id_or_name)).path

    def add(self, item: Run | Model, name: str = "", id: str = "") -> ArtifactEntry:
        """Store `item` under `id`, by default a new one, with the display `name`."""
        path = self.directory / f"{id or generate_id()}{archive.SUFFIX}"
        save(item, path, name)
        return _read_entry(path)

    def import_file(self, content: bytes) -> ArtifactEntry:
        """Validate the `content` of a `.ser` file and store it unchanged under a new id."""
        if self.kind == "run":
            read_validated(content, Run)
        else:
            read_validated(content, Model)
        path = self.directory / f"{generate_id()}{archive.SUFFIX}"
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
        return _read_entry(path)

    def rename(self, id_or_name: str, name: str) -> None:
        """Set the display `name` of one of the user's entries."""
        name = " ".join(name.split())
        if not 0 < len(name) <= _MAX_NAME_LENGTH:
            raise SerError(f"A name must have 1 to {_MAX_NAME_LENGTH} characters")
        archive.rename_artifact(self._find_writable_entry(id_or_name).path, name)

    def delete(self, id_or_name: str) -> None:
        """Delete one of the user's entries."""
        self._find_writable_entry(id_or_name).path.unlink(missing_ok=True)

    def _find_writable_entry(self, id_or_name: str) -> ArtifactEntry:
        entry = self.find_entry(id_or_name)
        if entry.shipped:
            raise SerError(f"{entry.name} ships with the program and cannot be changed")
        return entry


def generate_id() -> str:
    """Return a random identifier for a run, model, corpus or job."""
    return uuid.uuid4().hex[:12]


def save(item: Run | Model, path: str | Path, name: str = "") -> None:
    """Write a run or a model to a `.ser` file, atomically.

    Parameters
    ----------
    item
        The run or model.
    path
        The file to create or replace.
    name
        Display name in listings; by default derived from the corpus and recipe.
    """
    if isinstance(item, Run):
        title = item.title
        summary = f"UAR {item.scores['uar']:.1%} on {item.protocol}"
        tags = [item.settings.recipe.features]
        if item.boosting:
            tags.append("iterations")
    else:
        title = item.name
        summary = f"UAR {item.card.scores[0].uar:.1%} on {item.card.scores[0].protocol}"
        tags = [item.features]
    archive.write_artifact(item, Path(path), name or title, summary, tuple(tags))


def _read_entry(path: Path, *, shipped: bool = False) -> ArtifactEntry:
    try:
        manifest = archive.read_manifest(path)
    except SerError:
        summary = "Damaged, or from a later release"
        return ArtifactEntry(path.stem, path, path.stem, summary, "", shipped)
    name = manifest.name or path.stem
    return ArtifactEntry(
        path.stem, path, name, manifest.summary, manifest.created, shipped, manifest.tags
    )
