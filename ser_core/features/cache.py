"""A size-limited disk cache of feature vectors."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from ser_core import limits
from ser_core.paths import get_home_directory

_CHECKSUM_SIZE = 4  # bytes
_FILE_NAME_LENGTH = 32


class FeatureCache:
    """A key-value store with one file per entry and least-recently-used eviction.

    Each file starts with a CRC-32, so a corrupt or partially written entry is a cache miss.
    File system errors are never raised: they only cause recomputation.
    """

    def __init__(self) -> None:
        self._directory = get_home_directory() / "cache"
        self._has_new_entries = False

    def get(self, key: str) -> bytes | None:
        """Return the content stored under `key` and update its access time, or return None."""
        path = self.get_path(key)
        with suppress(OSError):
            entry = path.read_bytes()
            content = entry[_CHECKSUM_SIZE:]
            if entry[:_CHECKSUM_SIZE] == _compute_checksum(key, content):
                os.utime(path)
                return content
        return None

    def put(self, key: str, content: bytes) -> None:
        """Store `content` under `key`."""
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            self.get_path(key).write_bytes(_compute_checksum(key, content) + content)
            self._has_new_entries = True

    def evict_entries(self) -> None:
        """Delete the least recently used entries beyond `limits.MAX_CACHE_BYTES`."""
        if not self._has_new_entries:
            return
        with suppress(OSError):  # another process may be deleting the same files
            entries = [(entry.stat(), entry.path) for entry in os.scandir(self._directory)]
            total_size = 0
            for file_stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
                total_size += file_stat.st_size
                if total_size > limits.MAX_CACHE_BYTES:
                    Path(path).unlink()

    def get_path(self, key: str) -> Path:
        """Return the path of the entry for `key`, whether or not it exists."""
        return self._directory / hashlib.sha256(key.encode()).hexdigest()[:_FILE_NAME_LENGTH]


def _compute_checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(key.encode() + content).to_bytes(_CHECKSUM_SIZE)
