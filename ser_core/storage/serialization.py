"""Convert between dataclasses and schema-validated documents."""

from typing import Any, ClassVar, Protocol

import msgspec
import numpy as np
import pandas as pd

from ser_core.errors import SerError
from ser_core.storage.migrations import migrate_document
from ser_core.storage.schema import FORMAT_VERSION, RECORDS

# What malformed content raises during migration, validation or conversion.
DOCUMENT_ERRORS = (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError)


class Storable(Protocol):
    """A dataclass whose `storage_kind` is a key of `schema.RECORDS`."""

    storage_kind: ClassVar[str]


def serialize_item(item: Storable) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the JSON document of `item`, and its arrays by archive member name."""
    arrays: dict[str, np.ndarray] = {}

    def encode_value(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return value.to_dict("list")
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"Cannot store a value of type {type(value).__name__}")
        name = f"arrays/{len(arrays) + 1}.npy"
        arrays[name] = value
        return name

    document = msgspec.to_builtins(item, enc_hook=encode_value)
    msgspec.convert(document, RECORDS[item.storage_kind])
    return document, arrays


def deserialize_item[Item: Storable](
    document: dict[str, Any], arrays: dict[str, np.ndarray], cls: type[Item], version: int
) -> Item:
    """Migrate `document` and `arrays` from format `version`, validate them and build a `cls`."""

    def decode_value(target: type, value: Any) -> Any:
        return pd.DataFrame(value) if target is pd.DataFrame else arrays[value]

    migrate_document(document, arrays, cls.storage_kind, version)
    msgspec.convert(document, RECORDS[cls.storage_kind])
    return msgspec.convert(document, cls, dec_hook=decode_value)


def validate_format_version(version: int, file_name: str) -> None:
    """Raise `SerError` if `version` of `file_name` is newer than this release can read."""
    if version > FORMAT_VERSION:
        raise SerError(
            f"{file_name} has format {version}, from a later release. Upgrade to open it"
        )
