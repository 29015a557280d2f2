"""Fusion page: the fusion paper's results, feature vectors and augmentations."""

from functools import partial

import streamlit as st

from ser_core import api
from ser_core.audio.augmentation import apply_augmentation
from ser_core.figures.boosting import plot_cumulative_variance
from ser_core.figures.corpus import plot_descriptor_boxes, plot_ranked_bars
from ser_core.figures.sound import plot_audio
from ser_core.storage.sources import CorpusSource
from ser_core.ui.artifacts import RUN_KEY, select_run
from ser_core.ui.clips import show_audio_player
from ser_core.ui.corpora import (
    CORPUS_KEY,
    MAX_LISTED_CLIPS,
    NO_AUDIO_MESSAGE,
    get_sources,
    load_clip_audio,
    load_clips,
    load_or_request_table,
)
from ser_core.ui.run_form import show_run_form
from ser_core.ui.run_views import show_run
from ser_core.ui.widgets import get_pending_selection, show_chart, show_tabs

AUGMENTATION_CAPTIONS = {
    "noise": "White noise, 15 to 20 dB below the speech.",
    "stretch": "0.8 to 1.25 times the speed, at the same pitch.",
    "shift": "Rotated in time by up to a fifth.",
    "pitch": "Three quarter tones higher, at the same speed.",
}
RETAINED_WAVELET_COUNT = 6
RETAINED_CHROMA_COMPONENT_COUNT = 3


def show_results() -> None:
    """Draw a run on the fusion features."""
    selection = select_run(
        "emodb-fusion-paper", tag="fusion", predicate=lambda recipe: recipe.features == "fusion"
    )
    show_run(selection)


def show_vectors(source: CorpusSource) -> None:
    """Draw the ANOVA ranking and the chroma PCA, fitted on all clips of `source`."""
    st.markdown(
        "**f** has 201 values: MFCC, chroma, mel and wavelet statistics. **f+fa** (207) repeats "
        "the six wavelet statistics with the highest ANOVA F. **f(r)** (178) keeps only those "
        "six, and three principal components of the chroma."
    )
    table = load_or_request_table(source, "fusion")
    if table is None:
        return
    reduction = api.fit_fusion_reduction(table)
    names = {int(column): table.descriptors[column].name for column in reduction.ranking_}
    left, middle, right = st.columns([3, 4, 3])
    with left:
        show_chart(
            plot_ranked_bars(
                list(names.values()), reduction.f_ratios_, "ANOVA F", RETAINED_WAVELET_COUNT
            ),
            "anova",
            "A higher F separates the emotions better. The top six are kept.",
        )
    with middle:
        column = st.selectbox("Wavelet statistic", list(names), format_func=names.__getitem__)
        show_chart(
            plot_descriptor_boxes(table.values[:, column], table.clips, table.descriptors[column]),
            "wavelet-boxes",
            "Each box holds the middle half of that emotion's clips.",
        )
    with right:
        show_chart(
            plot_cumulative_variance(reduction.chroma_shares_, RETAINED_CHROMA_COMPONENT_COUNT),
            "chroma-pca",
            "The variance of the 12 chroma means that each component holds. Three are kept.",
        )
    st.caption(
        "This view describes all clips. In a run, the ranking and the PCA are fitted inside "
        "each fold."
    )


def show_augmentation(source: CorpusSource) -> None:
    """Draw a clip of `source` beside an augmented copy."""
    clips = load_clips(source).head(MAX_LISTED_CLIPS)
    left, right = st.columns(2, vertical_alignment="bottom")
    file = left.selectbox("Clip", clips["file"])
    kind = right.segmented_control(
        "Augmentation", list(AUGMENTATION_CAPTIONS), default="noise", required=True
    )
    samples = load_clip_audio(source.name, clips[clips["file"] == file].iloc[0])
    if samples is None:
        st.info(NO_AUDIO_MESSAGE)
        return
    augmented_samples = apply_augmentation(samples, kind)
    left, right = st.columns(2)
    with left:
        show_audio_player(samples)
        show_chart(plot_audio(samples), "original", "The original.")
    with right:
        show_audio_player(augmented_samples)
        show_chart(
            plot_audio(augmented_samples),
            kind,
            f"{AUGMENTATION_CAPTIONS[kind]} A copy always stays on its clip's side of a split.",
        )


with st.sidebar:
    show_run_form(["fusion-paper"])
selected_source = get_sources()[st.session_state[CORPUS_KEY]]
st.title("Feature fusion", anchor=False)
if get_pending_selection(RUN_KEY):  # a submitted run is visible only on this tab
    st.session_state["view"] = "Results"
show_tabs(
    "view",
    {
        "Results": show_results,
        "Vectors": partial(show_vectors, selected_source),
        "Augmentation": partial(show_augmentation, selected_source),
    },
)
