"""The corpora that the app offers, and where their descriptor tables are stored."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ser_core.corpora.archives import is_archive
from ser_core.corpora.corpus import Corpus
from ser_core.corpora.downloads import get_download_directory
from ser_core.corpora.layouts import LAYOUTS
from ser_core.corpora.loading import load_corpus
from ser_core.corpora.sheets import SUFFIXES
from ser_core.errors import SerError
from ser_core.features.cache import FeatureCache
from ser_core.features.catalog import get_feature_set
from ser_core.paths import SHIPPED_DIRECTORY
from ser_core.storage import archive

_BUILT_IN_CLIP_COUNT = 535


@dataclass(frozen=True)
class CorpusSource:
    """A storable reference to a corpus.

    Attributes
    ----------
    name
        Display name, unique among a user's sources.
    path
        Directory, archive or table; empty for the built-in corpus without audio.
    allowed_root
        If set, no file outside this directory is read.
    columns
        Table headers by role, overriding the detected ones.
    built_in
        Whether this is the complete EMO-DB, whose descriptor tables ship with the package.
    corpus_id
        Identifier of the published layout, if any.
    """

    name: str
    path: str = ""
    allowed_root: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    built_in: bool = False
    corpus_id: str = ""

    def load_corpus(self) -> Corpus:
        """List the clips. Raises `SerError` if the source has no `path`."""
        if not self.path:
            raise SerError(
                f"This needs the audio of {self.name}. Get it on the Data page, under Add a corpus"
            )
        allowed_root = Path(self.allowed_root) if self.allowed_root else None
        corpus = load_corpus(self.path, columns=self.columns, allowed_root=allowed_root)
        return replace(corpus, name=self.name)

    def get_shipped_table_path(self, features: str, copies: Sequence[str] = ()) -> Path | None:
        """Return the shipped table of `features`, if there is one and no `copies` are needed."""
        path = get_shipped_table_path(features)
        return path if self.built_in and not copies and path.exists() else None


BUILT_IN_SOURCE = CorpusSource("EMO-DB", built_in=True, corpus_id="emodb")


def get_shipped_table_path(features: str) -> Path:
    """Return the path of the built-in corpus's table of the feature set `features`."""
    return SHIPPED_DIRECTORY / "tables" / f"emodb-{features}{archive.SUFFIX}"


def get_cached_table_path(corpus: Corpus, features: str) -> Path:
    """Return the cache path of `corpus`'s whole table; it changes with any file or label."""
    file_stats = []
    for file in corpus.clips["file"]:
        with suppress(OSError):
            stat = os.stat(os.path.join(corpus.root, file))  # noqa: PTH116, PTH118 (faster)
            file_stats.append((stat.st_size, stat.st_mtime_ns))
    version = get_feature_set(features).version
    key = f"{corpus.root} {corpus.name} {features} {version} {file_stats} {corpus.clips.to_csv()}"
    return FeatureCache().get_path(key)


def list_corpus_paths() -> list[Path]:
    """Return the downloaded corpora, and the corpora in the directory `SER_CORPORA`."""
    paths = [path for path in map(get_download_directory, LAYOUTS) if path.is_dir()]
    root = os.environ.get("SER_CORPORA")
    if root and (directory := Path(root).expanduser().absolute()).is_dir():
        paths += filter(_is_corpus_path, sorted(directory.iterdir()))
    return paths


def list_corpus_sources(paths: Sequence[Path]) -> list[CorpusSource]:
    """Return the built-in source, with audio if one of `paths` has it, and the other `paths`."""
    sources = {BUILT_IN_SOURCE.name: BUILT_IN_SOURCE}
    for path in paths:
        # `path` itself may be a link, but links inside it may not lead outside.
        allowed_root = path if path.is_dir() else path.parent
        source = CorpusSource(path.name, str(path), str(allowed_root))
        with suppress(SerError):  # An invalid corpus is listed, and reports its error on use.
            corpus = load_corpus(path, allowed_root=allowed_root)
            source = replace(source, name=corpus.name, corpus_id=corpus.corpus_id)
            is_emodb = corpus.corpus_id == BUILT_IN_SOURCE.corpus_id
            if is_emodb and len(corpus.clips) == _BUILT_IN_CLIP_COUNT:
                sources[BUILT_IN_SOURCE.name] = replace(source, built_in=True)
                continue
        name = f"{source.name} ({path.name})" if source.name in sources else source.name
        sources[name] = replace(source, name=name)
    return list(sources.values())


def _is_corpus_path(path: Path) -> bool:
    if path.name.startswith((".", "__MACOSX")):
        return False
    return path.is_dir() or is_archive(path.name) or path.suffix.lower() in set(SUFFIXES) - {".txt"}
