"""Standalone JSON documents: run settings, corpus records, job requests and job statuses."""

from pathlib import Path

import msgspec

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


def encode_document(item: Storable) -> bytes:
    """Return `item`, which holds no arrays, as indented JSON with its `format` and `type`."""
    document, _ = serialize_item(item)
    header = {"format": FORMAT_VERSION, "type": item.storage_kind}
    return msgspec.json.format(msgspec.json.encode(header | document)) + b"\n"


def write_document(item: Storable, path: Path) -> None:
    """Write `item` to `path` atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_document(item))


def read_document[Item: Storable](path: Path, cls: type[Item]) -> Item:
    """Read a `cls` from `path`, in any released format. Raises `SerError` for invalid content."""
    kind = cls.storage_kind
    try:
        document = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict)
        version = document.pop("format", 1)  # Most format 1 documents have no header.
        validate_format_version(version, path.name)
        if (stored_kind := document.pop("type", kind)) != kind:
            raise SerError(f"{path.name} is a {stored_kind} file, not a {kind} file")
        return deserialize_item(document, {}, cls, version)
    except SerError:
        raise
    except DOCUMENT_ERRORS as error:
        cause = f"missing field {error}" if isinstance(error, KeyError) else error
        raise SerError(f"{path.name} is not a valid {kind} file: {cause}") from None
