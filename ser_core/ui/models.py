"""Select the model and speaker baseline of the Explain page, and show a second opinion."""

from dataclasses import dataclass, replace

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ser_core import api
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.explanation.wording import format_second_opinion, is_partial_agreement
from ser_core.features.encoder import DOWNLOAD_MEGABYTES
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction
from ser_core.ui.artifacts import load_model
from ser_core.ui.corpora import NO_AUDIO_MESSAGE
from ser_core.ui.encoder_download import is_encoder_missing, show_encoder_download
from ser_core.ui.recordings import Recording, get_prediction
from ser_core.ui.server import get_workspace, is_classroom_mode
from ser_core.ui.text import display_errors, escape_markdown
from ser_core.ui.widgets import select_option

_BASELINE_KEY = "baseline"


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """The model that answers on the Explain page.

    Attributes
    ----------
    model
        The model, with any speaker baseline applied.
    key
        Identifies the model and the baseline in this session's caches.
    is_fallback
        Whether `model` replaces the selected one, whose speech encoder is not installed.
    """

    model: Model
    key: str
    is_fallback: bool = False


def select_model() -> ModelSelection:
    """Draw the model selector and the speaker baseline uploader, and return the selection."""
    entries = {entry.id: entry for entry in get_workspace().models.list_entries() if entry.tags}
    titles = {model_id: entry.name for model_id, entry in entries.items()}
    with st.expander("Model and speaker baseline"):
        entry = entries[select_option("Model", titles, "model", api.DEFAULT_MODEL)]
        st.caption(escape_markdown(entry.summary))
        model = load_model(entry)
        if model.accepts_audio and not is_classroom_mode():
            st.file_uploader(
                "Speaker baseline: a few neutral clips of the same person",
                accept_multiple_files=True,
                key=_BASELINE_KEY,
                help="About three clips of the same person speaking neutrally. Descriptors are "
                "then taken relative to that voice.",
            )
    if is_encoder_missing(model):
        return replace(_load_fallback_model(), is_fallback=True)
    return _apply_uploaded_baseline(model, entry.id)


def resolve_model(selection: ModelSelection, recording: Recording) -> ModelSelection:
    """Return the model that can predict `recording`, and say so if it is not the selected one.

    Call this after the uploader is drawn, since the encoder download reruns the page.

    Parameters
    ----------
    selection
        The result of `select_model`.
    recording
        The recording to predict. If it has audio, a missing encoder is fetched.
    """
    if recording.table is not None:
        needs_audio = selection.model.features == "neural" and recording.table.features != "neural"
        if not (needs_audio or selection.is_fallback):
            return selection
        st.caption(
            f"The {api.FALLBACK_MODEL} model answers, because the neural model needs this clip's "
            f"audio. {NO_AUDIO_MESSAGE}"
        )
        return _load_fallback_model()
    if selection.is_fallback:
        st.caption(
            f"The {api.FALLBACK_MODEL} model answers for now. The more accurate neural model takes "
            f"over once its speech encoder ({DOWNLOAD_MEGABYTES} MB) is on this machine."
        )
        with display_errors():
            show_encoder_download(autostart=True)
    return selection


def show_second_opinion(
    recording: Recording, prediction: Prediction, *, is_segment: bool
) -> list[str]:
    """Show whether a second model agrees: `clinical` for a neural model, otherwise `neural`.

    Parameters
    ----------
    recording
        The whole recording.
    prediction
        The first model's prediction for one utterance.
    is_segment
        Whether that utterance is one of several in `recording`. If not, the whole recording is
        predicted, so that a training clip is still recognized by its fingerprint.

    Returns
    -------
    list of str
        The displayed paragraphs; empty if there is no second opinion.
    """
    if recording.samples is None:
        return []
    is_neural = prediction.model.features == "neural"
    model_id = api.FALLBACK_MODEL if is_neural else api.DEFAULT_MODEL
    model = load_model(get_workspace().models.find_entry(model_id))
    if prediction.label not in model.emotions:
        return []
    if is_encoder_missing(model):
        if not is_classroom_mode():
            st.caption("A second, more accurate model can give its opinion too.")
            show_encoder_download()
        return []
    if is_segment:
        recording = replace(
            recording,
            key=f"{recording.key} {prediction.start}",
            samples=prediction.slice_samples(recording.samples),
        )
    selection = _apply_uploaded_baseline(model, model_id)
    second_prediction = get_prediction(recording, selection.model, selection.key)
    paragraphs = [format_second_opinion(prediction, second_prediction, model_id)]
    if is_neural and second_prediction.label:
        paragraphs.append(
            f"Reasons of the {model_id} model, not of the neural one: "
            f"{api.explain(second_prediction).summary}"
        )
    if second_prediction.label == prediction.label:
        show_alert = st.success
    else:
        show_alert = st.info if is_partial_agreement(prediction, second_prediction) else st.warning
    show_alert("\n\n".join(map(escape_markdown, paragraphs)), icon=":material/forum:")
    return paragraphs


def _load_fallback_model() -> ModelSelection:
    entry = get_workspace().models.find_entry(api.FALLBACK_MODEL)
    return _apply_uploaded_baseline(load_model(entry), entry.id)


def _apply_uploaded_baseline(model: Model, model_id: str) -> ModelSelection:
    """Return `model` with the uploaded baseline, if any, and a cache key based on `model_id`."""
    uploads = st.session_state.get(_BASELINE_KEY)
    if not uploads:
        return ModelSelection(model, model_id)
    model_key = " ".join([model_id, *(upload.file_id for upload in uploads)])
    return ModelSelection(_prepare_model(model_key, model, uploads), model_key)


@st.cache_resource(scope="session", max_entries=4, show_spinner="Listening to the baseline")
def _prepare_model(model_key: str, _model: Model, _uploads: list[UploadedFile]) -> Model:
    baseline = [decode_audio(upload.getvalue(), name=upload.name) for upload in _uploads]
    return api.prepare_model(_model, baseline=baseline, sample_rate=SAMPLE_RATE)
