"""The `.ser` file: a zip of JSON and NumPy arrays, without code or pickle."""

import zipfile
import zlib
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np

from ser_core import limits
from ser_core.errors import SerError
from ser_core.paths import write_atomically
from ser_core.storage.schema import FORMAT_VERSION
from ser_core.storage.serialization import (
    DOCUMENT_ERRORS,
    Storable,
    deserialize_item,
    serialize_item,
    validate_format_version,
)

SUFFIX = ".ser"
_MANIFEST_NAME = "manifest.json"
_CONTENT_NAME = "content.json"
_MAX_MANIFEST_BYTES = 100_000
_ARCHIVE_ERRORS = (
    *DOCUMENT_ERRORS,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    MemoryError,
)


class Manifest(msgspec.Struct, frozen=True):
    """The header of an archive in every format. Listings use `name`, `summary` and `tags`."""

    format: int
    kind: str = ""
    name: str = ""
    summary: str = ""
    created: str = ""
    tags: tuple[str, ...] = ()


def write_artifact(
    item: Storable, path: Path, name: str = "", summary: str = "", tags: tuple[str, ...] = ()
) -> None:
    """Write `item` to `path` atomically, with `name`, `summary` and `tags` in its manifest."""
    document, arrays = serialize_item(item)
    created = datetime.now(UTC).isoformat(timespec="microseconds")
    manifest = Manifest(FORMAT_VERSION, item.storage_kind, name, summary, created, tags)
    with (
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_MANIFEST_NAME, msgspec.json.format(msgspec.json.encode(manifest)))
        archive.writestr(_CONTENT_NAME, msgspec.json.encode(document))
        for member_name, array in arrays.items():
            with archive.open(member_name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_artifact[Item: Storable](source: Path | bytes, cls: type[Item]) -> Item:
    """Read a `cls` from the file `source`, migrating it from any released format.

    Raises `SerError` if the file is damaged, of another kind or from a later release.
    """
    manifest = read_manifest(source)
    if manifest.kind != cls.storage_kind:
        raise SerError(f"{format_source(source)} holds a {manifest.kind}, not a {cls.storage_kind}")
    try:
        with _open_archive(source) as archive:
            document = msgspec.json.decode(archive.read(_CONTENT_NAME), type=dict)
            arrays = {}
            for member_name in archive.namelist():
                if member_name.startswith("arrays/") and member_name.endswith(".npy"):
                    with archive.open(member_name) as member:
                        arrays[member_name] = np.lib.format.read_array(member, allow_pickle=False)
        return deserialize_item(document, arrays, cls, manifest.format)
    except msgspec.ValidationError as error:
        raise SerError(f"{format_source(source)} is damaged: {error}") from None
    except (OSError, *_ARCHIVE_ERRORS):
        raise SerError(f"{format_source(source)} is damaged") from None


def read_manifest(source: Path | bytes) -> Manifest:
    """Read the manifest of the file `source`, and check its format version and size."""
    file_name = format_source(source)
    try:
        with _open_archive(source) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
            with archive.open(_MANIFEST_NAME) as member:
                manifest = msgspec.json.decode(member.read(_MAX_MANIFEST_BYTES), type=Manifest)
    except OSError as error:
        raise SerError(f"{file_name}: {error.strerror}") from None
    except _ARCHIVE_ERRORS:
        raise SerError(f"{file_name} is not a SER Explorer file, or is damaged") from None
    validate_format_version(manifest.format, file_name)
    if byte_count > limits.MAX_ARTIFACT_BYTES:
        gigabytes = limits.MAX_ARTIFACT_BYTES / 1e9
        raise SerError(f"{file_name} unpacks to more than the limit of {gigabytes:g} GB")
    return manifest


def rename_artifact(path: Path, name: str) -> None:
    """Set `name` in the manifest of `path`, atomically. The content is copied unchanged."""
    manifest = msgspec.json.encode(msgspec.structs.replace(read_manifest(path), name=name))
    with (
        write_atomically(path) as temporary_path,
        _open_archive(path) as source,
        zipfile.ZipFile(temporary_path, "w") as target,
    ):
        for member in source.infolist():
            is_manifest = member.filename == _MANIFEST_NAME
            target.writestr(member, manifest if is_manifest else source.read(member))


def format_source(source: Path | bytes) -> str:
    """Return how error messages refer to `source`."""
    return "The file" if isinstance(source, bytes) else source.name


def _open_archive(source: Path | bytes) -> zipfile.ZipFile:
    return zipfile.ZipFile(BytesIO(source) if isinstance(source, bytes) else source)
