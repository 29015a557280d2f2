"""The lesson on data leakage."""

import numpy as np
import streamlit as st

from ser_core.figures.corpus import plot_ranked_bars
from ser_core.papers.leak_demo import score_random_labels
from ser_core.papers.results import LEAKY, SPEAKER_DEPENDENT, SPEAKER_INDEPENDENT
from ser_core.storage.reproductions import load_largest_reproduction
from ser_core.storage.sources import BUILT_IN_SOURCE
from ser_core.ui.lessons.examples import load_shipped_table
from ser_core.ui.server import get_workspace
from ser_core.ui.widgets import show_chart

_LEAK_DESCRIPTOR_COUNT = 20
_LEAK_CONDITION = "f(r)/augmented/kfold:10"


def show_leakage_lesson() -> None:
    """Draw the accuracy on random labels, with and without leaky feature selection."""
    st.markdown(
        "Give some clips labels by tossing a coin. No honest model can beat 50%. Now choose the "
        "best descriptors on **all** the clips, and only then split them into training and "
        "test. That is a **leak**.\n\n**Try it:** use fewer clips, and watch the leaky score "
        "climb."
    )
    clip_count = st.slider("Clips", 20, 200, 40, step=10)
    values = load_shipped_table("voice").values
    leaky_score = 100 * score_random_labels(values, clip_count, _LEAK_DESCRIPTOR_COUNT, leaky=True)
    valid_score = 100 * score_random_labels(values, clip_count, _LEAK_DESCRIPTOR_COUNT, leaky=False)
    figure = plot_ranked_bars(
        ["LEAKY: chosen on all clips", "Honest: chosen inside each fold"],
        np.array([leaky_score, valid_score]),
        "Accuracy on coin tosses (%)",
        1,
    )
    show_chart(
        figure,
        "leak",
        f"5-fold accuracy with the {_LEAK_DESCRIPTOR_COUNT} best descriptors, over ten tosses: "
        f"{leaky_score:.0f}% against {valid_score:.0f}%.",
    )
    reproduction = load_largest_reproduction(
        "fusion", BUILT_IN_SOURCE.corpus_id, get_workspace().directory
    )
    if reproduction:
        accuracies = {
            score.protocol: score.scores["accuracy"]
            for score in reproduction.scores
            if score.condition == _LEAK_CONDITION and score.classifier == "svm"
        }
        st.markdown(
            "It happens in real papers. With copies of a clip on both sides of the split, the "
            f"fusion method scores **{accuracies[LEAKY]:.0f}%** (leaky). With the copies kept "
            f"together it scores **{accuracies[SPEAKER_DEPENDENT]:.0f}%**, and on new speakers "
            f"**{accuracies[SPEAKER_INDEPENDENT]:.0f}%**."
        )
    st.page_link(
        "pages/papers.py", label="See both papers reproduced", icon=":material/arrow_forward:"
    )
