"""Explain page: the prediction for a recording, with its attribution, timeline and what-if."""

import streamlit as st

from ser_core import api
from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.explanation.wording import capitalize_first, describe_prediction_set
from ser_core.exports.report import render_report
from ser_core.exports.segments import encode_textgrid, make_segment_table
from ser_core.exports.tables import encode_csv
from ser_core.figures.explanation import plot_probabilities, plot_segments
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction
from ser_core.ui.clip_views import ClipViews
from ser_core.ui.clips import show_audio_player
from ser_core.ui.corpora import get_corpus_id
from ser_core.ui.models import ModelSelection, resolve_model, select_model, show_second_opinion
from ser_core.ui.recordings import Recording, get_prediction, select_recording
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import show_chart, show_download_button

MAX_ABSTENTION_PLAYBACK_SECONDS = 60


def format_segment_title(number: int, segment: Prediction) -> str:
    """Return the `number`, start time and headline of `segment`."""
    minutes, seconds = divmod(int(segment.start), 60)
    return f"{number}: {minutes}:{seconds:02}, {segment.headline}"


def select_segment(prediction: Prediction, key: str) -> Prediction:
    """Return the segment of `prediction` last selected in the timeline or the select box.

    `key` identifies the recording and the model in widget keys.
    """
    st.subheader("The whole recording", anchor=False)
    segments = prediction.segments
    widget_key = f"segment {key}"
    default_index = segments.index(prediction.representative_segment)
    index = st.session_state.setdefault(widget_key, default_index)
    selected_points = show_chart(
        plot_segments(prediction, prediction.model.emotions, index),
        "segments",
        f"Overall: {prediction.headline}. The recording is cut at pauses, and each bar is one "
        "stretch of speech in the row of its most likely emotion. Click a bar to have it "
        "explained.",
        selection_key=f"{hash(key)} {index}",
    )
    if selected_points and selected_points[0][0] != index:
        st.session_state[widget_key] = selected_points[0][0]
        st.rerun()
    titles = [format_segment_title(number, segment) for number, segment in enumerate(segments, 1)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Segment",
            range(len(segments)),
            format_func=titles.__getitem__,
            key=widget_key,
            width=320,
        )
        show_download_button(
            "Segments as CSV", lambda: encode_csv(make_segment_table(prediction)), "segments.csv"
        )
        show_download_button(
            "Praat TextGrid",
            lambda: encode_textgrid(prediction, prediction.stop),
            "segments.TextGrid",
        )
    st.divider()
    return segments[index]


def show_headline(utterance: Prediction) -> None:
    """Draw the prediction set of `utterance`, the model's name, and what the set means."""
    st.header(escape_markdown(capitalize_first(utterance.headline)), anchor=False)
    st.caption(escape_markdown(describe_prediction_set(utterance)))


def show_abstention(utterance: Prediction, samples: Samples | None) -> None:
    """Draw the reason why `utterance` has no label, and a player for its `samples`."""
    left, right = st.columns([3, 2], gap="large")
    with left:
        show_headline(utterance)
    left.warning(escape_markdown(utterance.reason), icon=":material/block:")
    if samples is not None:
        with right:
            show_audio_player(samples[: MAX_ABSTENTION_PLAYBACK_SECONDS * SAMPLE_RATE])


def is_pooled(model: Model) -> bool:
    """Return whether `model` was trained on several corpora, and calibrated across them."""
    return "corpus" in model.clips


def get_training_speaker(recording: Recording, model: Model) -> str:
    """Return the speaker of `recording` if it is from a training corpus of `model`, else ""."""
    if recording.source is None or recording.clip is None:
        return ""
    if is_pooled(model):
        clips = model.clips
        matches = (clips["corpus"] == recording.source.name) & (clips["file"] == recording.name)
        if recording_id := recording.clip["recording_id"]:
            matches |= clips["recording_id"] == recording_id
        return next(iter(clips["speaker"][matches]), "")
    if model.card.corpus_id:
        is_training_corpus = get_corpus_id(recording.source) == model.card.corpus_id
    else:
        is_training_corpus = recording.source.name == model.card.corpus
    return recording.clip["speaker"] if is_training_corpus else ""


def show_explanation(recording: Recording, selection: ModelSelection) -> None:
    """Draw the prediction for `recording` of the model in `selection`."""
    model = selection.model
    key = f"{recording.key} {selection.key}"
    prediction = get_prediction(recording, model, selection.key)
    utterance = select_segment(prediction, key) if prediction.segments else prediction
    samples = None if recording.samples is None else utterance.slice_samples(recording.samples)
    if not utterance.label:
        show_abstention(utterance, samples)
        return

    notes = list(prediction.notes)
    if recording.clip is not None:
        emotion = recording.clip["emotion"]
        caveat = "" if emotion in model.emotions else ", which this model does not know"
        notes.insert(0, f"The corpus labels this clip {emotion}{caveat}.")
    left, right = st.columns([3, 2], gap="large")
    with left:
        show_headline(utterance)
        summary_container = st.container()
        opinion_container = st.container()
        toolbar = st.container(horizontal=True, vertical_alignment="bottom")
    rather_than = toolbar.selectbox("Rather than", utterance.ranking[1:], width=170)
    explanation = api.explain(utterance, rather_than=rather_than)
    summary_container.markdown(escape_markdown(explanation.summary))
    if notes:
        summary_container.caption(escape_markdown(" ".join(notes)))
    caption = "How likely the model finds each emotion."
    if not is_pooled(model):
        caption += " On recordings unlike its training clips it is too sure."
    with right:
        show_chart(plot_probabilities(utterance.probabilities), "probabilities", caption)
        if samples is not None:
            show_audio_player(samples)
    st.info(model.card.limits, icon=":material/info:")

    assert explanation.attribution
    ClipViews(
        prediction=utterance,
        attribution=explanation.attribution,
        full_model=model,
        samples=samples,
        speaker=get_training_speaker(recording, model),
        key=f"{key} {utterance.start}",
    ).show()
    # The second model is slow, so it runs after everything else is drawn.
    if not selection.is_fallback:
        with opinion_container:
            notes += show_second_opinion(recording, utterance, is_segment=bool(prediction.segments))
    if (all_samples := recording.samples) is not None:
        with toolbar:
            show_download_button(
                "Printable report",
                lambda: render_report(recording.name, all_samples, prediction, explanation, notes),
                "report.html",
            )


heading, settings = st.columns([3, 2], vertical_alignment="center")
heading.title("Explain a clip", anchor=False)
with settings:
    selected_model = select_model()
if selected_recording := select_recording(selected_model.model, selected_model.key):
    with st.container():  # One element, so that the positions of the later ones are stable.
        selected_model = resolve_model(selected_model, selected_recording)
    show_explanation(selected_recording, selected_model)
