"""Data page: the clips and descriptors of a corpus, and corpus import."""

from functools import partial

import pandas as pd
import streamlit as st

from ser_core.corpora.corpus import CLIP_COLUMNS
from ser_core.corpora.layouts import get_layout
from ser_core.evaluation.protocols import list_speakers
from ser_core.exports.tables import encode_csv
from ser_core.figures.corpus import plot_balance, plot_descriptor_boxes
from ser_core.figures.sound import plot_audio
from ser_core.storage.sources import CorpusSource
from ser_core.ui.clips import show_audio_player, show_explain_button
from ser_core.ui.corpora import (
    NO_AUDIO_MESSAGE,
    load_clip_audio,
    load_clips,
    load_corpus,
    load_or_request_table,
    select_source,
)
from ser_core.ui.corpus_import import CORPUS_ADDED_KEY, show_corpus_import
from ser_core.ui.text import display_errors, escape_markdown, show_skipped_files
from ser_core.ui.widgets import (
    deduplicate_titles,
    select_row,
    show_chart,
    show_download_button,
    show_tabs,
)


def show_class_balance(clips: pd.DataFrame) -> None:
    """Draw the number of `clips` by emotion and by speaker."""
    left, right = st.columns([2, 3])
    with left:
        show_chart(
            plot_balance(clips, "emotion"),
            "balance-emotion",
            f"{len(clips):,} clips. Where the bars are uneven, UAR is fairer than accuracy.",
        )
    with right:
        if speakers := list_speakers(clips):
            show_chart(
                plot_balance(clips, "speaker"),
                "balance-speaker",
                f"{len(speakers)} speakers, coloured by emotion. Each should have every colour.",
            )
        else:
            st.warning("This corpus has no speaker ids, so its scores are for known speakers.")


def select_clip(clips: pd.DataFrame, key: str) -> pd.Series | None:
    """Draw a filtered list of `clips` under `key`; return the selected row, or None if empty."""
    with st.container(horizontal=True):
        emotions = st.multiselect("Emotions", sorted(set(clips["emotion"])), placeholder="All")
        speakers = st.multiselect("Speakers", list_speakers(clips), placeholder="All")
    if emotions:
        clips = clips[clips["emotion"].isin(emotions)]
    if speakers:
        clips = clips[clips["speaker"].isin(speakers)]
    row_index = select_row(clips[CLIP_COLUMNS], f"list {key} {emotions} {speakers}")
    return None if clips.empty else clips.iloc[row_index]


def show_clips(source: CorpusSource) -> None:
    """Draw the class balance of `source`, its clips, and the selected clip's audio."""
    clips = load_clips(source)
    show_class_balance(clips)
    left, right = st.columns([2, 3])
    with left:
        clip = select_clip(clips, source.name)
    if clip is None:
        right.info("No clip matches.")
        return
    with right, display_errors():
        samples = load_clip_audio(source.name, clip)
        with st.container(horizontal=True, vertical_alignment="center"):
            if samples is None:
                st.info(NO_AUDIO_MESSAGE)
            else:
                show_audio_player(samples)
            show_explain_button(source.name, clip, "data")
        if samples is not None:
            show_chart(
                plot_audio(samples),
                "clip",
                f"{clip['file']}: its waveform, its spectrogram (brighter is louder) and its "
                "pitch.",
            )
    if source.path:
        corpus = load_corpus(source)
        st.caption(escape_markdown(f"{corpus.format_description}. {corpus.credit}"))
        show_skipped_files(corpus.skipped)
    else:
        st.caption(escape_markdown(get_layout(source.corpus_id).credit))


def show_descriptors(source: CorpusSource) -> None:
    """Draw the distribution by emotion of one descriptor of `source`."""
    left, middle, right = st.columns([1, 2, 4])
    features = left.selectbox("Set", ["paper90", "voice", "clinical", "fusion"])
    table = load_or_request_table(source, features)
    if table is None:
        return
    families = list(dict.fromkeys(descriptor.family for descriptor in table.descriptors))
    family = middle.selectbox("Family", families)
    titles = deduplicate_titles(
        {
            index: f"{descriptor.name}: {descriptor.meaning}"
            for index, descriptor in enumerate(table.descriptors)
            if descriptor.family == family
        }
    )
    column = right.selectbox("Descriptor", sorted(titles), format_func=titles.__getitem__)
    show_chart(
        plot_descriptor_boxes(table.values[:, column], table.clips, table.descriptors[column]),
        "descriptor",
        "Each box holds the middle half of that emotion's clips. Boxes that lie apart are easy "
        "to tell apart.",
    )
    show_download_button(
        "All descriptors as CSV", lambda: encode_csv(table.to_frame()), f"{table.features}.csv"
    )
    show_skipped_files(table.skipped)


heading, selector = st.columns([2, 1], vertical_alignment="center")
heading.title("Data", anchor=False)
with selector:
    selected_source = select_source(label_visibility="collapsed")
if st.session_state.pop(CORPUS_ADDED_KEY, False):
    st.session_state["view"] = "Clips"
    st.toast("The corpus is added. You can pick it on every page.")
show_tabs(
    "view",
    {
        "Clips": partial(show_clips, selected_source),
        "Descriptors": partial(show_descriptors, selected_source),
        "Add a corpus": show_corpus_import,
    },
)
