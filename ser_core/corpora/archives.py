"""Extraction of zip and tar archives, with size limits and path traversal checks."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ser_core import limits
from ser_core.errors import SerError
from ser_core.paths import get_home_directory

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DIGEST_LENGTH = 20


class _Member(NamedTuple):
    """A regular file in an archive. `size` is its uncompressed size in bytes."""

    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(name: str) -> bool:
    """Return whether the file name `name` has a zip or tar extension."""
    return name.lower().endswith(_ARCHIVE_SUFFIXES)


def is_hidden_path(path: PurePosixPath) -> bool:
    """Return whether any component of `path` is a dotfile or macOS's ``__MACOSX`` directory."""
    return any(part == "__MACOSX" or part.startswith(".") for part in path.parts)


def validate_member_path(name: str) -> PurePosixPath:
    """Convert the name of an archive member or an upload to a relative path.

    Parameters
    ----------
    name
        Untrusted path, with forward slashes or backslashes.

    Raises
    ------
    SerError
        If `name` is empty or absolute, or has a drive letter or a ``..`` component.
    """
    path = PurePosixPath(name.replace("\\", "/"))
    has_drive_letter = str(path)[1:2] == ":"
    if not path.parts or path.is_absolute() or ".." in path.parts or has_drive_letter:
        raise SerError(f"The path {name!r} points outside the destination directory")
    return path


def get_unpacked_directory(archive_path: Path) -> Path:
    """Return the directory with the contents of an archive, extracting it on first use.

    Parameters
    ----------
    archive_path
        A zip or tar file. Its path, size and modification time are the cache key under
        ``SER_HOME/unpacked``.
    """
    stat = archive_path.stat()
    cache_key = f"{archive_path.resolve()} {stat.st_size} {stat.st_mtime_ns}"
    digest = hashlib.sha256(cache_key.encode()).hexdigest()[:_DIGEST_LENGTH]
    directory = get_home_directory() / "unpacked" / digest
    if not directory.is_dir():
        with (
            create_directory_atomically(directory) as staging_directory,
            archive_path.open("rb") as file,
        ):
            unpack_archive(file, staging_directory, name=archive_path.name)
    return directory


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a staging directory, and rename it when the block exits without an exception.

    Parameters
    ----------
    directory
        Final path. If it exists by then, it is kept and the staged files are discarded.
    """
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".") as temporary_directory:
        staging_directory = Path(temporary_directory, "content")
        staging_directory.mkdir()
        yield staging_directory
        if not directory.exists():
            staging_directory.rename(directory)


def unpack_archive(file: IO[bytes], output_directory: Path, *, name: str) -> None:
    """Extract the regular, non-hidden files of an archive. Links are never created.

    Parameters
    ----------
    file
        Seekable binary stream of a zip or tar archive.
    output_directory
        Directory to extract into.
    name
        Name of the archive in error messages.

    Raises
    ------
    SerError
        If the archive is corrupt or encrypted, exceeds `limits.MAX_FILES` or
        `limits.MAX_UNPACKED_BYTES`, or has a member outside `output_directory`.
    """
    try:
        for member in _list_members(file, name):
            _extract_member(member, output_directory)
    except zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError:
        raise SerError(f"{name} is not a zip or tar archive, or is corrupt or truncated") from None
    except RuntimeError:
        raise SerError(
            f"{name} is encrypted or uses an unsupported compression method; extract it first"
        ) from None


def _list_members(file: IO[bytes], name: str) -> list[_Member]:
    """List the members of `file`, enforcing the limits before anything is written."""
    members = []
    total_bytes = 0
    for member in _iterate_members(file):
        members.append(member)
        total_bytes += member.size
        if len(members) > limits.MAX_FILES:
            raise SerError(f"{name} exceeds the limit of {limits.MAX_FILES:,} files")
        if total_bytes > limits.MAX_UNPACKED_BYTES:
            gigabytes = limits.MAX_UNPACKED_BYTES / 1e9
            raise SerError(f"{name} exceeds the limit of {gigabytes:g} GB when extracted")
    return members


def _iterate_members(file: IO[bytes]) -> Iterator[_Member]:
    if zipfile.is_zipfile(file):
        zip_archive = zipfile.ZipFile(file)
        for zip_info in zip_archive.infolist():
            if not zip_info.filename.endswith(("/", "\\")):
                opener = partial(zip_archive.open, zip_info)
                yield _Member(zip_info.filename, zip_info.file_size, opener)
    else:
        file.seek(0)
        # Not closed here, because the members are read after this generator is exhausted.
        tar_archive = tarfile.open(fileobj=file)  # noqa: SIM115
        for tar_info in tar_archive:
            if tar_info.isfile():
                extractor = partial(tar_archive.extractfile, tar_info)
                yield _Member(tar_info.name, tar_info.size, extractor)


def _extract_member(member: _Member, output_directory: Path) -> None:
    relative_path = validate_member_path(member.name)
    if is_hidden_path(relative_path):
        return
    source = member.open()
    if source is None:
        return
    output_path = output_directory / relative_path
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with source, output_path.open("wb") as destination:
        shutil.copyfileobj(source, destination)
