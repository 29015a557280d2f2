"""Audio playback, and the clip lists that a selection in a figure opens."""

import numpy as np
import pandas as pd
import streamlit as st

from ser_core.audio import Samples
from ser_core.audio.encoding import encode_data_uri
from ser_core.estimators.scoring import compute_confusion
from ser_core.figures.scores import plot_confusion_matrix
from ser_core.ui.corpora import (
    CORPUS_KEY,
    NO_AUDIO_MESSAGE,
    find_clip_file,
    get_sources,
    load_clip_audio,
)
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import compute_table_height, select_row, set_pending_selection, show_chart

CLIP_KEY = "clip"
INPUT_MODE_KEY = "input"
CORPUS_CLIP_MODE = "Corpus clip"
_HIDDEN_COLUMNS = ["fingerprint", "recording_id", "sex", "fold"]


def show_audio_player(samples: Samples, *, autoplay: bool = False) -> None:
    """Draw a player for `samples`, shape (n_samples,), that starts at once if `autoplay`.

    The audio is a data URI, so it has no URL that another client could request.
    """
    st.audio(encode_data_uri(samples), autoplay=autoplay)


def show_clip_list(corpus_name: str, clips: pd.DataFrame, title: str, key: str) -> None:
    """List clips, with a player and an explain button for the selected one.

    Parameters
    ----------
    corpus_name
        The source that the clips come from.
    clips
        Rows of a clips frame, with `file` and `recording_id`.
    title
        Plain text above the list.
    key
        Makes the widgets unique on the page.
    """
    with st.container(border=True):
        st.markdown(f"**{escape_markdown(title)}**")
        if clips.empty:
            st.caption("There is no such clip.")
            return
        row_index = select_row(
            clips.drop(columns=_HIDDEN_COLUMNS, errors="ignore"),
            f"clips {key} {hash(tuple(clips['file']))}",
            height=compute_table_height(len(clips), 220),
        )
        clip = clips.iloc[row_index]
        with st.container(horizontal=True, vertical_alignment="center"):
            samples = load_clip_audio(corpus_name, clip)
            if samples is None:
                st.caption(NO_AUDIO_MESSAGE)
            else:
                show_audio_player(samples)
            show_explain_button(corpus_name, clip, key)


def show_explain_button(corpus_name: str, clip: pd.Series, key: str) -> None:
    """Draw a button that opens `clip` on the Explain page, if `corpus_name` is available.

    `key` makes the button unique on the page.
    """
    source = get_sources().get(corpus_name)
    if source is None:
        return
    if st.button("Explain this clip", key=f"explain {key}", icon=":material/arrow_forward:"):
        set_pending_selection(CORPUS_KEY, corpus_name)
        set_pending_selection(CLIP_KEY, find_clip_file(source, clip))
        st.session_state[INPUT_MODE_KEY] = CORPUS_CLIP_MODE
        st.switch_page("pages/explain.py")


def show_confusion_matrix(
    corpus_name: str,
    clips: pd.DataFrame,
    y_true: np.ndarray,
    y_pred: np.ndarray,
    emotions: list[str],
    subject: str,
    key: str,
) -> None:
    """Draw a confusion matrix, and list the clips of the selected cell.

    Parameters
    ----------
    corpus_name
        The source that the clips come from.
    clips
        The scored clips, n_clips rows.
    y_true, y_pred
        Shape (n_clips,): true and predicted indices into `emotions`.
    emotions
        The class names.
    subject
        The first sentence of the caption, which says what was scored.
    key
        The selection is cleared when this value changes.
    """
    left, right = st.columns([3, 2])
    with left:
        cells = show_chart(
            plot_confusion_matrix(compute_confusion(y_true, y_pred, len(emotions)), emotions),
            "confusion",
            f"{subject}. Rows are the true emotions, and the diagonal is right. Click a cell for "
            "its clips.",
            selection_key=key,
        )
    if cells:
        true_index, predicted_index = cells[0]
        with right:
            show_clip_list(
                corpus_name,
                clips[(y_true == true_index) & (y_pred == predicted_index)],
                f"{emotions[true_index]}, labelled {emotions[predicted_index]}",
                "cell",
            )
