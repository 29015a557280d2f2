"""Sliders that resynthesize an utterance with other prosody and predict it again."""

import streamlit as st

from ser_core.audio import Samples
from ser_core.audio.resynthesis import CONTROLS
from ser_core.explanation.counterfactuals import WhatIf
from ser_core.figures.explanation import plot_counterfactuals
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction
from ser_core.ui.clips import show_audio_player
from ser_core.ui.text import display_errors, escape_markdown
from ser_core.ui.widgets import show_chart


@st.fragment
@display_errors()
def show_what_if(samples: Samples, prediction: Prediction, key: str) -> None:
    """Draw the resynthesis controls beside the probabilities that result.

    Parameters
    ----------
    samples
        The utterance, shape (n_samples,), at `SAMPLE_RATE`.
    prediction
        The prediction for `samples`. It must have a label.
    key
        Identifies the utterance and the model in widget keys and caches.
    """
    what_if = _create_what_if(key, prediction.model, samples)
    left, right = st.columns([2, 3], gap="large")
    with left:
        changes = _select_changes(what_if, prediction.ranking[0], key)
    is_changed = any(value != CONTROLS[name].neutral for name, value in changes.items())
    counterfactual = what_if.apply(changes) if is_changed else what_if.unchanged
    probabilities = {
        "Original": prediction.probabilities,
        "Resynthesis alone": what_if.unchanged.prediction.probabilities,
    }
    if is_changed:
        probabilities["With your changes"] = counterfactual.prediction.probabilities
    with right:
        st.markdown(
            f"With {escape_markdown(counterfactual.description)}, it is most like "
            f"**{escape_markdown(counterfactual.prediction.label)}**"
        )
        show_audio_player(counterfactual.samples, autoplay=is_changed)
        show_chart(
            plot_counterfactuals(probabilities),
            "what-if",
            "The model scores the new audio afresh. Resynthesis itself alters a voice a little, "
            "so compare your changes with that row.",
        )
        if not what_if.has_pauses:
            st.caption("This clip has no pause to lengthen or shorten.")


def _select_changes(what_if: WhatIf, label: str, key: str) -> dict[str, float]:
    """Draw the search and reset buttons and the sliders, and return each control's value."""
    with st.container(horizontal=True):
        search_clicked = st.button("Find the smallest change that flips the label", type="primary")
        reset_clicked = st.button("Reset")
    initial_values = _search_counterfactual(what_if, label) if search_clicked else {}
    changes = {}
    for name, control in CONTROLS.items():
        slider_key = f"{name} {key}"
        if search_clicked or reset_clicked or slider_key not in st.session_state:
            st.session_state[slider_key] = initial_values.get(name, control.neutral)
        changes[name] = st.slider(
            f"{control.title} ({control.unit})",
            control.low,
            control.high,
            step=control.step,
            key=slider_key,
        )
    return changes


def _search_counterfactual(what_if: WhatIf, label: str) -> dict[str, float]:
    """Show and return the smallest change that flips `label`; empty if there is none."""
    with st.spinner("Trying changes"):
        counterfactual = what_if.find_counterfactual(label)
    if counterfactual is None:
        message = (
            f"No change that was tried, within natural limits, takes the label away from {label}."
        )
        st.info(escape_markdown(message))
        return {}
    if counterfactual is what_if.unchanged:
        st.warning("Resynthesis alone flips the label, so this clip is on the edge.")
    else:
        message = f"With {counterfactual.description} it becomes {counterfactual.prediction.label}."
        st.success(escape_markdown(message))
    return counterfactual.changes


@st.cache_resource(scope="session", max_entries=2, show_spinner=False)
def _create_what_if(key: str, _model: Model, _samples: Samples) -> WhatIf:
    return WhatIf(_model, _samples)
