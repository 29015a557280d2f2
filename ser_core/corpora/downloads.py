"""Download of published corpora from their official sources."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ser_core.corpora.archives import create_directory_atomically, unpack_archive
from ser_core.corpora.layouts import Layout
from ser_core.errors import SerError
from ser_core.execution import ProgressCallback, no_progress
from ser_core.paths import get_home_directory

_TIMEOUT_SECONDS = 20
_PROGRESS_INTERVAL_BYTES = 512 * 1024


def get_download_directory(layout: Layout) -> Path:
    """Return the directory under ``SER_HOME`` that the corpus of `layout` is extracted into."""
    return get_home_directory() / "downloads" / layout.name


def download_corpus(layout: Layout, *, progress: ProgressCallback = no_progress) -> Path:
    """Download a published corpus, verify its checksum and extract it.

    Parameters
    ----------
    layout
        The corpus to download.
    progress
        Receives the downloaded and total size in bytes.

    Returns
    -------
    Path
        The directory given by `get_download_directory`.

    Raises
    ------
    SerError
        If there is no public download, the request fails or the checksum differs. The message
        names the directory for a manual installation.
    """
    import pooch

    directory = get_download_directory(layout)
    download = layout.download
    if download is None:
        raise SerError(f"{layout.name} has no public download. Copy its files to {directory}")
    progress_bar = _ProgressAdapter(progress, f"Downloading {layout.name}")
    downloader = pooch.HTTPDownloader(progressbar=progress_bar, timeout=_TIMEOUT_SECONDS)
    with (
        create_directory_atomically(directory) as staging_directory,
        tempfile.TemporaryDirectory(dir=staging_directory.parent) as archive_directory,
    ):
        try:
            archive_path = pooch.retrieve(
                download.url, download.checksum, "archive", archive_directory, downloader=downloader
            )
        except (OSError, ValueError) as error:
            cause = "could not be reached" if isinstance(error, OSError) else "failed its checksum"
            raise SerError(
                f"{download.url} {cause}. Download it manually and extract it into {directory}"
            ) from None
        with Path(archive_path).open("rb") as file:
            unpack_archive(file, staging_directory, name=layout.name)
    return directory


@dataclass
class _ProgressAdapter:
    """Adapts a `ProgressCallback` to pooch's progress bar protocol. Counts are in bytes."""

    progress: ProgressCallback
    task: str
    total: int = 0  # assigned by pooch
    completed: int = 0

    def update(self, byte_count: int) -> None:
        previous_interval = self.completed // _PROGRESS_INTERVAL_BYTES
        self.completed += byte_count
        is_finished = self.completed >= self.total > 0
        if is_finished or self.completed // _PROGRESS_INTERVAL_BYTES != previous_interval:
            self.progress(self.task, self.completed, max(self.total, self.completed))

    def reset(self) -> None:
        self.completed = 0

    def close(self) -> None:
        pass
