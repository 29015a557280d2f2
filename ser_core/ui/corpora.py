"""The corpora available to a session, with cached access to their clips, tables and audio.

Streamlit does not hash a parameter whose name starts with an underscore, so each cached function
takes `source_key`, the `repr` of its source, as the cache key.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from ser_core import api
from ser_core.audio import Samples
from ser_core.audio.decoding import decode_audio
from ser_core.corpora.corpus import Corpus
from ser_core.errors import SerError
from ser_core.features.table import DescriptorTable
from ser_core.jobs.queue import submit_job
from ser_core.jobs.request import JobRequest
from ser_core.storage.archive import read_artifact
from ser_core.storage.sources import (
    CorpusSource,
    get_cached_table_path,
    list_corpus_paths,
    list_corpus_sources,
)
from ser_core.ui.jobs import find_unfinished_job, show_job_button, show_job_status
from ser_core.ui.server import get_workspace
from ser_core.ui.widgets import select_option

CORPUS_KEY = "corpus"
MAX_LISTED_CLIPS = 2000  # options in a select box
NO_AUDIO_MESSAGE = "The audio is not on this machine. The Data page can get it, under Add a corpus."
_CACHE_TTL_SECONDS = 60  # upper bound on the delay until a change on disk is detected


def get_sources() -> dict[str, CorpusSource]:
    """Return the server's corpora and then the workspace's uploads, by unique name."""
    paths = tuple(str(path) for path in list_corpus_paths())
    sources = {source.name: source for source in _list_server_sources(paths)}
    for source in get_workspace().list_sources():
        name = f"{source.name} (uploaded)" if source.name in sources else source.name
        sources[name] = replace(source, name=name)
    return sources


def select_source(**options: Any) -> CorpusSource:
    """Draw the corpus select box, which all pages share. `options` go to `st.selectbox`."""
    sources = get_sources()
    titles = {name: name for name in sources}
    return sources[select_option("Corpus", titles, CORPUS_KEY, persist_state="session", **options)]


def load_corpus(source: CorpusSource) -> Corpus:
    """Return the corpus of `source`, which must have a path."""
    return _load_corpus(repr(source), source)


def get_corpus_id(source: CorpusSource) -> str:
    """Return the `corpus_id` of `source`, or "". That of an upload is known only after loading."""
    with suppress(SerError):
        return source.corpus_id or load_corpus(source).corpus_id
    return ""


def load_clips(source: CorpusSource) -> pd.DataFrame:
    """Return the clips of `source`; without a path, those of its shipped table."""
    if not source.path and (shipped_path := source.get_shipped_table_path("voice")):
        return _read_table(shipped_path).clips
    return load_corpus(source).clips


def load_available_table(source: CorpusSource, features: str) -> DescriptorTable | None:
    """Return the `features` table of `source`, or None if it needs feature extraction."""
    if shipped_path := source.get_shipped_table_path(features):
        return _read_table(shipped_path)
    if not source.path:
        return None
    if load_corpus(source).values is not None:
        return _load_precomputed_table(repr(source), source)
    cached_path = _get_cached_table_path(repr(source), features, source)
    with suppress(SerError):  # a missing or corrupt file is a cache miss
        return _read_table(cached_path)
    return None


def load_or_request_table(source: CorpusSource, features: str) -> DescriptorTable | None:
    """Return the `features` table of `source`, or show its extraction job and return None."""
    request = JobRequest("measure", f"Measuring {source.name}", source=source, features=features)
    # Look up the job first: if it finishes in between, the table is already on disk.
    job = find_unfinished_job(request)
    table = load_available_table(source, features)
    if table is not None:
        return table
    # A request is submitted automatically only once, so that a dismissed job stays dismissed.
    if job or st.session_state.get("measure request") != request:
        st.session_state["measure request"] = request
        show_job_status(job or submit_job(get_workspace(), request))
    else:
        _get_cached_table_path.clear()
        show_job_button("Measure this corpus", request, "measure")
    return None


def find_clip_file(source: CorpusSource, clip: pd.Series) -> str | None:
    """Return the `file` of `clip` in `source`, or None if `source` does not contain it.

    A clip is matched by `file` and then by `recording_id`, because copies of a published corpus
    differ in their directory layout and audio format.
    """
    files, files_by_recording_id = _index_clips(repr(source), source)
    if clip["file"] in files:
        return str(clip["file"])
    return files_by_recording_id.get(clip["recording_id"])


def load_clip_audio(corpus_name: str, clip: pd.Series) -> Samples | None:
    """Decode a clip from a corpus on this machine.

    Parameters
    ----------
    corpus_name
        The source to search first. A clip with a `recording_id` is then searched for in every
        published corpus, since a model may be trained on several.
    clip
        A row of a clips frame, with `file` and `recording_id`.

    Returns
    -------
    Samples or None
        Shape (n_samples,), at `SAMPLE_RATE`; None if no source has the audio.
    """
    for name, source in _get_audio_sources(corpus_name).items():
        if name == corpus_name:
            file = find_clip_file(source, clip)
        else:  # File names are not unique across corpora: BanglaSER has those of RAVDESS.
            file = _index_clips(repr(source), source)[1].get(clip["recording_id"])
        if file:
            return decode_audio(load_corpus(source).get_path(file))
    return None


def find_clips_with_audio(clips: pd.DataFrame) -> pd.Series:
    """Return a mask of the `clips` whose audio `load_clip_audio` finds.

    `clips` has the columns `corpus`, `file` and `recording_id`.
    """
    has_audio = pd.Series(False, clips.index)
    for name, source in _get_audio_sources(*clips["corpus"].unique()).items():
        files, files_by_recording_id = _index_clips(repr(source), source)
        has_audio |= (clips["corpus"] == name) & clips["file"].isin(files)
        has_audio |= clips["recording_id"].isin(files_by_recording_id.keys())
    return has_audio


def _get_audio_sources(*corpus_names: str) -> dict[str, CorpusSource]:
    """Return the sources with audio among `corpus_names` and then the published corpora."""
    sources = get_sources()
    candidates = {name: sources[name] for name in corpus_names if name in sources}
    candidates |= {name: source for name, source in sources.items() if source.corpus_id}
    return {
        name: source
        for name, source in candidates.items()
        if source.path and load_corpus(source).values is None
    }


@st.cache_resource(ttl=_CACHE_TTL_SECONDS, show_spinner=False)
def _list_server_sources(paths: tuple[str, ...]) -> list[CorpusSource]:
    return list_corpus_sources([Path(path) for path in paths])


@st.cache_resource(ttl=_CACHE_TTL_SECONDS, max_entries=32, show_spinner="Reading the corpus")
def _load_corpus(source_key: str, _source: CorpusSource) -> Corpus:
    return _source.load_corpus()


@st.cache_resource(ttl=_CACHE_TTL_SECONDS, max_entries=32, show_spinner=False)
def _index_clips(source_key: str, _source: CorpusSource) -> tuple[set[str], dict[str, str]]:
    """Return the files of `_source`, and the file of each non-empty `recording_id`."""
    clips = load_clips(_source)
    files_by_recording_id = dict(zip(clips["recording_id"], clips["file"], strict=True))
    files_by_recording_id.pop("", None)
    return set(clips["file"]), files_by_recording_id


@st.cache_resource(ttl=_CACHE_TTL_SECONDS, max_entries=64, show_spinner=False)
def _get_cached_table_path(source_key: str, features: str, _source: CorpusSource) -> Path:
    return get_cached_table_path(load_corpus(_source), features)


@st.cache_resource(ttl=_CACHE_TTL_SECONDS, max_entries=4, show_spinner=False)
def _load_precomputed_table(source_key: str, _source: CorpusSource) -> DescriptorTable:
    return api.describe(_source)


@st.cache_resource(max_entries=8, show_spinner=False)
def _read_table(path: Path) -> DescriptorTable:
    return read_artifact(path, DescriptorTable)
