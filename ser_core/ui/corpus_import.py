"""Download a published corpus, or upload a corpus and confirm its labels."""

from pathlib import Path

import streamlit as st

from ser_core import limits
from ser_core.corpora.corpus import CLIP_COLUMNS, Corpus
from ser_core.corpora.downloads import get_download_directory
from ser_core.corpora.layouts import LAYOUTS, Layout
from ser_core.corpora.loading import list_tables
from ser_core.corpora.sheets import read_sheet
from ser_core.corpora.tables import guess_columns
from ser_core.jobs.request import JobRequest
from ser_core.storage.sources import BUILT_IN_SOURCE, CorpusSource
from ser_core.ui.corpora import CORPUS_KEY, get_corpus_id, get_sources
from ser_core.ui.jobs import show_job_button
from ser_core.ui.server import get_workspace, is_classroom_mode
from ser_core.ui.text import display_errors, escape_markdown, show_skipped_files
from ser_core.ui.widgets import set_pending_selection

CORPUS_ADDED_KEY = "corpus added"
_STAGED_UPLOAD_KEY = "staged upload"
_MAX_NAME_LENGTH = 60
_PREVIEW_ROW_COUNT = 200


def show_corpus_import() -> None:
    """Draw the upload form beside the published corpora that can be downloaded."""
    left, right = st.columns([3, 2], gap="large")
    with left, display_errors():
        st.subheader("Your own", anchor=False)
        directory, default_name = st.session_state.get(_STAGED_UPLOAD_KEY, (None, ""))
        if is_classroom_mode():
            st.info("Uploads are turned off in this classroom.")
        elif directory and directory.exists():
            _show_confirmation_form(directory, default_name)
        else:
            _show_upload_form()
    with right:
        st.subheader("Published", anchor=False)
        for layout in LAYOUTS:
            if layout.download:
                _show_download(layout, layout.download.megabytes)


def _show_download(layout: Layout, megabytes: int) -> None:
    with st.container(border=True):
        st.markdown(escape_markdown(layout.credit))
        if _has_local_audio(layout):
            st.caption("Its audio is on this machine.")
            return
        source = CorpusSource(layout.name, corpus_id=layout.id)
        show_job_button(
            f"Accept the terms and download ({megabytes} MB)",
            JobRequest("download", f"Downloading {layout.name}", source=source),
            f"download {layout.id}",
        )


def _has_local_audio(layout: Layout) -> bool:
    """Return True if `layout` is on disk. The built-in corpus counts only if it is complete."""
    if get_download_directory(layout).is_dir():
        return True
    is_built_in = layout.id == BUILT_IN_SOURCE.corpus_id
    return any(
        source.path and source.built_in == is_built_in and get_corpus_id(source) == layout.id
        for source in get_sources().values()
    )


def _show_upload_form() -> None:
    st.markdown(
        "Bring a zip or a folder with **one subfolder for each emotion**, or audio with a "
        "**label table** (CSV, TSV or Excel) of file, emotion and speaker. A **table of "
        "features** needs no audio."
    )
    is_directory = st.toggle("Upload a whole folder")
    uploads = st.file_uploader(
        f"Up to {limits.MAX_UPLOAD_MEGABYTES} MB a file",
        accept_multiple_files="directory" if is_directory else True,
        key=f"corpus upload {is_directory}",
    )
    if st.button("Read these files", type="primary", disabled=not uploads):
        with st.spinner("Unpacking"):
            directory = get_workspace().stage_uploads((upload.name, upload) for upload in uploads)
        first_component = uploads[0].name.replace("\\", "/").split("/")[0]
        st.session_state[_STAGED_UPLOAD_KEY] = (directory, first_component.split(".")[0])
        st.rerun()


def _show_confirmation_form(directory: Path, default_name: str) -> None:
    """Preview the staged upload in `directory`, and add or discard it."""
    left, right = st.columns(2)
    name = " ".join(left.text_input("Name", default_name, max_chars=_MAX_NAME_LENGTH).split())
    table_names = [
        path.relative_to(directory).as_posix() for path in list_tables(directory, directory)
    ]
    table_name = right.selectbox(
        "Labels from",
        [*table_names, ""],
        format_func=lambda option: option or "Folder or file names",
    )
    is_valid = False
    with display_errors():
        columns = _select_columns(directory / table_name) if table_name else {}
        source = CorpusSource(name, str(directory / table_name), str(directory), columns)
        _show_preview(source.load_corpus())
        is_valid = bool(name) and name not in get_sources()
        if not is_valid:
            st.warning("Give it a name that no other corpus has.")
    with st.container(horizontal=True):
        if st.button("Add this corpus", type="primary", disabled=not is_valid):
            get_workspace().confirm_corpus(source)
            del st.session_state[_STAGED_UPLOAD_KEY]
            st.session_state[CORPUS_ADDED_KEY] = True
            set_pending_selection(CORPUS_KEY, name)
            st.rerun()
        if st.button("Discard"):
            get_workspace().discard_staged()
            st.rerun()


def _select_columns(table_path: Path) -> dict[str, str]:
    """Return the header of `table_path` selected for each role in `CLIP_COLUMNS`, or ""."""
    headers = list(read_sheet(table_path).columns)
    defaults = guess_columns(headers)
    options = ["", *headers]
    return {
        role: container.selectbox(
            f"Column for {role}",
            options,
            index=options.index(defaults[role]),
            format_func=lambda header: header or "(none)",
        )
        for container, role in zip(st.columns(len(CLIP_COLUMNS)), CLIP_COLUMNS, strict=True)
    }


def _show_preview(corpus: Corpus) -> None:
    clips = corpus.clips
    speaker_count = len(set(clips["speaker"]) - {""})
    emotion_counts = ", ".join(
        f"{count} {emotion}" for emotion, count in clips["emotion"].value_counts().items()
    )
    summary = (
        f"{corpus.format_description}. {len(clips):,} clips of {speaker_count or 'unknown'} "
        f"speakers: {emotion_counts}."
    )
    st.success(escape_markdown(summary))
    if not speaker_count:
        st.warning(
            "Without speaker ids, every score will be for known speakers, and too high for "
            "new ones."
        )
    st.dataframe(clips[CLIP_COLUMNS].head(_PREVIEW_ROW_COUNT), hide_index=True, height=180)
    show_skipped_files(corpus.skipped)
