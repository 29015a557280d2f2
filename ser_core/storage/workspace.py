"""One user's directory of runs, models, uploaded corpora and jobs."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, ClassVar

from ser_core import limits
from ser_core.corpora.archives import (
    create_directory_atomically,
    is_archive,
    is_hidden_path,
    unpack_archive,
    validate_member_path,
)
from ser_core.errors import SerError
from ser_core.paths import get_home_directory
from ser_core.storage.artifacts import ArtifactRepository, generate_id
from ser_core.storage.documents import read_document, write_document
from ser_core.storage.sources import CorpusSource

_RECORD_NAME = "corpus.json"
_FILES_NAME = "files"


@dataclass(frozen=True)
class UploadedCorpus:
    """The record of a confirmed upload. `table` is the label table's relative path, or "."."""

    storage_kind: ClassVar[str] = "corpus"

    name: str
    table: str
    columns: dict[str, str]


@dataclass(frozen=True)
class Workspace:
    """The stored data under `directory`, by default `SER_HOME`."""

    directory: Path = field(default_factory=get_home_directory)

    @property
    def runs(self) -> ArtifactRepository:
        return ArtifactRepository(self.directory / "runs", "run")

    @property
    def models(self) -> ArtifactRepository:
        return ArtifactRepository(self.directory / "models", "model")

    def list_sources(self) -> list[CorpusSource]:
        """Return the corpora that were uploaded and confirmed."""
        sources = []
        for path in sorted((self.directory / "corpora").glob(f"*/{_RECORD_NAME}")):
            record = read_document(path, UploadedCorpus)
            root = path.parent / _FILES_NAME
            sources.append(
                CorpusSource(record.name, str(root / record.table), str(root), record.columns)
            )
        return sources

    def stage_uploads(self, uploads: Iterable[tuple[str, IO[bytes]]]) -> Path:
        """Write `uploads`, pairs of name and file, to a new directory and return it.

        Archives are unpacked. An earlier unconfirmed upload is discarded.
        """
        self.discard_staged()
        root = self.directory / "corpora" / generate_id() / _FILES_NAME
        with create_directory_atomically(root) as temporary_directory:
            for file_count, (name, file) in enumerate(uploads, 1):
                if file_count > limits.MAX_FILES:
                    raise SerError(
                        f"The upload has more than the limit of {limits.MAX_FILES:,} files"
                    )
                file.seek(0)
                if not is_hidden_path(path := validate_member_path(name)):
                    _write_upload(file, path, temporary_directory)
        return root

    def discard_staged(self) -> None:
        """Delete the uploads that were not confirmed."""
        for directory in (self.directory / "corpora").glob("[!.]*/"):
            if not (directory / _RECORD_NAME).exists():
                shutil.rmtree(directory, ignore_errors=True)

    def confirm_corpus(self, source: CorpusSource) -> None:
        """Keep a staged upload, with the name, table and columns of `source`, if it loads."""
        source.load_corpus()
        root = Path(source.allowed_root)
        table = Path(source.path).relative_to(root).as_posix()
        record = UploadedCorpus(source.name, table, source.columns)
        write_document(record, root.parent / _RECORD_NAME)

    def delete_corpus(self, name: str) -> None:
        """Delete the uploaded corpus called `name`."""
        for source in self.list_sources():
            if source.name == name:
                directory = Path(source.allowed_root).parent
                (directory / _RECORD_NAME).unlink()
                shutil.rmtree(directory, ignore_errors=True)

    def get_visitor_workspace(self, visitor_id: str) -> Workspace:
        """Return the private workspace of `visitor_id` on a shared server."""
        return Workspace(self.directory / "visitors" / visitor_id)


def _write_upload(file: IO[bytes], path: PurePosixPath, directory: Path) -> None:
    if is_archive(path.name):
        unpack_archive(file, directory, name=path.name)
        return
    target = directory / path
    suffix_number = 1
    while target.exists():  # Uploads with equal names are distinct clips.
        suffix_number += 1
        target = directory / path.with_stem(f"{path.stem} ({suffix_number})")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as output:
        shutil.copyfileobj(file, output)
