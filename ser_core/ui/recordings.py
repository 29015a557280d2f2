"""Select a recording and predict its label. Uploads and their results stay in session memory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ser_core import api, limits
from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.decoding import decode_audio
from ser_core.errors import AudioError, SerError
from ser_core.explanation.wording import capitalize_first
from ser_core.features.table import DescriptorTable
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction
from ser_core.storage.sources import CorpusSource
from ser_core.ui.artifacts import load_model
from ser_core.ui.clips import CLIP_KEY, CORPUS_CLIP_MODE, INPUT_MODE_KEY
from ser_core.ui.corpora import (
    MAX_LISTED_CLIPS,
    load_available_table,
    load_clip_audio,
    load_clips,
    select_source,
)
from ser_core.ui.server import get_workspace, is_classroom_mode
from ser_core.ui.text import show_skipped_files
from ser_core.ui.widgets import (
    compute_table_height,
    get_pending_selection,
    select_option,
    show_table,
)

_UPLOAD_MODE = "Upload"
_RECORD_MODE = "Record"
_EMOTION_FILTER_KEY = "clip filter"
_ANY_EMOTION = "any"
_MIN_SEGMENTS_FOR_PROGRESS = 6


@dataclass(frozen=True, eq=False)
class Recording:
    """An upload or a corpus clip.

    Attributes
    ----------
    key
        Identifies the recording in this session's caches.
    name
        The file name to display.
    samples
        Shape (n_samples,), at `SAMPLE_RATE`; None for a corpus clip without audio.
    source, clip
        The corpus of a corpus clip, and its row of the clips frame.
    table, table_index
        The descriptor table of a corpus clip without audio, and its row index there.
    """

    key: str
    name: str
    samples: Samples | None
    source: CorpusSource | None = None
    clip: pd.Series | None = None
    table: DescriptorTable | None = None
    table_index: int = 0


@dataclass(frozen=True)
class _UploadResult:
    """One row of the table of uploads. `error` is the message of a file that was skipped."""

    file: str
    headline: str | None = None
    label: str | None = None
    probability_percent: int | None = None
    note: str = ""
    error: str = ""


def select_recording(model: Model, model_key: str) -> Recording | None:
    """Draw the inputs that `model` accepts, and return the recording, or None if there is none.

    `model_key` identifies `model` in this session's caches.
    """
    mode = _select_input_mode(model)
    if mode == CORPUS_CLIP_MODE:
        return _select_corpus_clip(model)
    if CLIP_KEY in st.query_params:
        del st.query_params[CLIP_KEY]
    if mode == _RECORD_MODE:
        microphone_input = st.audio_input("Say a sentence or two")
        uploads = [microphone_input] if microphone_input else []
    else:
        uploads = st.file_uploader(
            "One recording or many, in any common format, up to "
            f"{limits.MAX_RECORDING_SECONDS // 3600} hours each",
            accept_multiple_files=True,
            key="recordings",
        )
    if not uploads:
        st.info(
            "Add a recording of one person speaking, or try a corpus clip. What you add stays "
            "in memory: it is not saved, and no one else can see it."
        )
        return None
    upload = _select_upload(uploads, model, model_key) if len(uploads) > 1 else uploads[0]
    return _decode_upload(upload.file_id, upload)


def get_prediction(recording: Recording, model: Model, model_key: str) -> Prediction:
    """Return the prediction of `model` for `recording`, cached in the session under `model_key`."""
    if recording.samples is None:
        assert recording.table is not None
        return api.predict_table_row(recording.table, recording.table_index, model)
    cache: dict[tuple[str, str], Prediction] = st.session_state.setdefault("predictions", {})
    cache_key = (recording.key, model_key)
    if cache_key not in cache:
        progress_bar = st.empty()

        def report_progress(task: str, completed: int, total: int) -> None:
            if total >= _MIN_SEGMENTS_FOR_PROGRESS:
                text = f"{task}: segment {completed + 1} of {total}"
                progress_bar.progress(completed / total, text)

        cache[cache_key] = api.predict(
            recording.samples,
            model,
            sample_rate=SAMPLE_RATE,
            recording_id="" if recording.clip is None else recording.clip["recording_id"],
            progress=report_progress,
        )
        progress_bar.empty()
    return cache[cache_key]


def _select_input_mode(model: Model) -> str:
    if not model.accepts_audio or is_classroom_mode():
        st.session_state[INPUT_MODE_KEY] = CORPUS_CLIP_MODE
        return CORPUS_CLIP_MODE
    default_mode = CORPUS_CLIP_MODE if CLIP_KEY in st.query_params else _UPLOAD_MODE
    st.session_state.setdefault(INPUT_MODE_KEY, default_mode)
    mode = st.segmented_control(
        "Recording",
        [_UPLOAD_MODE, _RECORD_MODE, CORPUS_CLIP_MODE],
        key=INPUT_MODE_KEY,
        required=True,
        label_visibility="collapsed",
    )
    return mode or default_mode


@st.cache_resource(scope="session", max_entries=1, show_spinner="Reading the recording")
def _decode_upload(file_id: str, _upload: UploadedFile) -> Recording:
    return Recording(file_id, _upload.name, decode_audio(_upload.getvalue(), name=_upload.name))


def _select_upload(uploads: list[UploadedFile], model: Model, model_key: str) -> UploadedFile:
    """Draw a table with the label of each of `uploads`, and return the selected upload."""
    cache: dict[tuple[str, str], _UploadResult] = st.session_state.setdefault("upload results", {})
    progress_bar = st.empty()
    results = []
    for index, upload in enumerate(uploads):
        cache_key = (upload.file_id, model_key)
        if cache_key not in cache:
            text = f"Listening to file {index + 1} of {len(uploads)}"
            progress_bar.progress(index / len(uploads), text)
            cache[cache_key] = _predict_upload(upload, model, model_key)
        results.append(cache[cache_key])
    progress_bar.empty()
    frame = pd.DataFrame(
        [
            (row.file, row.headline, row.label, row.probability_percent, model.name, row.note)
            for row in results
        ],
        columns=["file", "headline", "label", "probability %", "model", "note"],
    )
    selected_rows = show_table(
        frame,
        "labels",
        "The headline names every emotion that the model cannot rule out, and the label is the "
        "most likely one. Click a header to sort, and a row's box to explain that file.",
        on_select="rerun",
        selection_mode="single-row-required",
        key=f"files {len(frame)}",
        height=compute_table_height(len(frame), 260),
    )
    show_skipped_files([result.error for result in results if result.error])
    return uploads[selected_rows[0] if selected_rows else 0]


def _predict_upload(upload: UploadedFile, model: Model, model_key: str) -> _UploadResult:
    try:
        prediction = get_prediction(_decode_upload(upload.file_id, upload), model, model_key)
    except AudioError as error:
        return _UploadResult(upload.name, note=f"Skipped. {error}", error=str(error))
    headline = capitalize_first(prediction.headline)
    if not prediction.label:
        return _UploadResult(upload.name, headline, note=prediction.reason or "")
    return _UploadResult(
        upload.name,
        headline,
        prediction.label,
        round(100 * prediction.probabilities[prediction.label]),
        "close call" if prediction.close_call else "",
    )


def _select_corpus_clip(model: Model) -> Recording:
    """Draw the corpus, emotion and clip selectors; raise `SerError` if `model` lacks its input."""
    left, middle, right = st.columns([1, 1, 2])
    with left:
        source = select_source()
    clips = load_clips(source)
    pending_file = get_pending_selection(CLIP_KEY)
    if pending_file:
        st.session_state[_EMOTION_FILTER_KEY] = _ANY_EMOTION
    emotion = middle.selectbox(
        "Labelled", [_ANY_EMOTION, *sorted(set(clips["emotion"]))], key=_EMOTION_FILTER_KEY
    )
    matching = clips if emotion == _ANY_EMOTION else clips[clips["emotion"] == emotion]
    # A clip that a link or another page requests is listed even beyond MAX_LISTED_CLIPS.
    is_requested = matching["file"].isin([pending_file, st.query_params.get(CLIP_KEY)])
    listed = pd.concat([matching.head(MAX_LISTED_CLIPS), matching[is_requested]])
    titles = {
        file: f"{file} ({label})"
        for file, label in zip(listed["file"], listed["emotion"], strict=True)
    }
    sad_files = list(listed["file"][listed["emotion"] == "sad"])
    default_file = sad_files[len(sad_files) // 2] if sad_files else None
    with right:
        file = select_option("Clip", titles, CLIP_KEY, default_file)

    clip = clips[clips["file"] == file].iloc[0]
    key = f"{source} {file}"
    samples = load_clip_audio(source.name, clip) if model.accepts_audio else None
    if samples is not None:
        return Recording(key, file, samples, source, clip)
    table = _load_compatible_table(source, model)
    table_index = int(np.flatnonzero(table.clips["file"] == file)[0])
    return Recording(key, file, None, source, clip, table, table_index)


def _load_compatible_table(source: CorpusSource, model: Model) -> DescriptorTable:
    """Return the table of `source` with the descriptors of `model`, or raise `SerError`.

    No table of neural features ships, so a neural model gets that of `api.FALLBACK_MODEL`.
    """
    table = load_available_table(source, model.features if model.accepts_audio else "voice")
    if table and table.version == model.version and table.descriptors == model.descriptors:
        return table
    if model.features == "neural":
        fallback_entry = get_workspace().models.find_entry(api.FALLBACK_MODEL)
        return _load_compatible_table(source, load_model(fallback_entry))
    if model.accepts_audio:
        requirement = "the audio of"
    else:
        requirement = "the columns of its training table, not those of"
    raise SerError(f"This model needs {requirement} {source.name}. Pick another model or corpus")
