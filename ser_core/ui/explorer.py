"""The iteration explorer: a component that steps through a boosting history in the browser.

The browser holds the open stage's figures for all iterations, so a step needs no rerun. It asks
for another stage through the state `request`, and reports clicks through triggers.
"""

import base64
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import streamlit as st

from ser_core.exports.tables import encode_csv, encode_latex
from ser_core.ui.assets import PLOTLY_FILE_NAME
from ser_core.ui.clips import show_audio_player, show_explain_button
from ser_core.ui.corpora import MAX_LISTED_CLIPS, NO_AUDIO_MESSAGE, load_clip_audio
from ser_core.ui.explorer_data import ExplorerSource, encode_outline, encode_stage
from ser_core.ui.iteration_views import (
    DEFAULT_VIEW,
    VIEWS,
    ViewRequest,
    get_validation_labels,
)
from ser_core.ui.text import display_errors, escape_markdown
from ser_core.ui.widgets import get_image_options

_COMPONENT_KEY = "explorer"
_SOURCE_KEY = "explorer source"
_SELECTION_KEY = "explorer selection"
_DEFAULT_EMOTION = "sad"
_EVENT_NAMES = ("request", "selection", "download", "poll")

# Takes whether the browser has polled, and returns the `curve` entry of the component's data.
type CurveGetter = Callable[[bool], dict[str, str] | None]


def show_explorer(source: ExplorerSource, get_curve: CurveGetter | None = None) -> None:
    """Draw the explorer of `source`, and the player of the clips that the user clicked.

    `get_curve` supplies the figure that replaces the overview in a preview. The browser polls
    while it returns None.
    """
    # A superseded script run can still replace a fragment's stored arguments, but not the state.
    st.session_state[_SOURCE_KEY] = (source, get_curve)
    _draw_explorer()


@st.fragment
@display_errors()
def _draw_explorer() -> None:
    source, get_curve = st.session_state[_SOURCE_KEY]
    events = st.session_state.get(_COMPONENT_KEY) or {}
    request = _parse_request(events.get("request") or st.query_params, source.boosting.emotions)
    data = {
        "plotlyFile": PLOTLY_FILE_NAME,
        "version": str(hash(source.version)),
        "outline": _encode_outline(source.version, source),
        "request": asdict(request),
        "stage": _encode_stage(source.version, request, source),
        "imageOptions": get_image_options(),
        "curve": get_curve(bool(events.get("poll"))) if get_curve else None,
        # Changed data makes the browser render, and so poll, again.
        "poll": events.get("poll"),
        "download": _encode_download(source, events.get("download")),
    }
    # Each Streamlit runtime has its own registry, so the component is registered on every run.
    mount = st.components.v2.component(
        "iteration_explorer",
        js=_read_asset("explorer.js"),
        css=_read_asset("explorer.css"),
        isolate_styles=False,  # Plotly puts its styles in the document's head
    )
    callbacks: dict[str, Any] = {f"on_{name}_change": lambda: None for name in _EVENT_NAMES}
    result = mount(key=_COMPONENT_KEY, data=data, **callbacks)
    if selection := result.get("selection"):
        st.session_state[_SELECTION_KEY] = (source.version, *_resolve_selection(source, selection))
    version, title, rows = st.session_state.get(_SELECTION_KEY, ("", "", []))
    if version == source.version and title:
        _show_player(source, title, rows)


def _parse_request(values: Mapping[str, Any], emotions: list[str]) -> ViewRequest:
    """Return the request in `values`, with defaults for invalid ones. `emotions` are the valid."""
    view = str(values.get("view"))
    combination = str(values.get("combination"))
    is_number = combination.isdecimal() and len(combination) < 10
    candidates = (values.get("emotion"), _DEFAULT_EMOTION, emotions[0])
    return ViewRequest(
        view if view in VIEWS else DEFAULT_VIEW,
        max(int(combination), 1) if is_number else 1,
        next(str(emotion) for emotion in candidates if emotion in emotions),
        values.get("components") in (True, "true"),
    )


def _encode_download(source: ExplorerSource, event: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return the file that the trigger `event` asks for, or None if there is no such table."""
    if not event:
        return None
    iterations = source.boosting.history.iterations
    iteration = iterations[min(event["iteration"], len(iterations)) - 1]
    for block in source.build_blocks(iteration, _parse_request(event, source.boosting.emotions)):
        if block.name == event["name"] and block.table is not None:
            table = block.table.drop(columns="column", errors="ignore")
            is_csv = event["format"] == "CSV"
            content = encode_csv(table) if is_csv else encode_latex(table, block.caption)
            return {
                "id": event["id"],
                "fileName": f"{block.name}.{'csv' if is_csv else 'tex'}",
                "content": base64.b64encode(content).decode(),
            }
    return None


def _resolve_selection(source: ExplorerSource, event: dict[str, Any]) -> tuple[str, list[int]]:
    """Return a title and the clip rows of the trigger `event`. An empty title closes the player."""
    boosting = source.boosting
    if "cell" not in event:
        rows = [row for row in dict.fromkeys(event["rows"]) if 0 <= row < len(boosting.clips)]
        title = "The clip you picked" if len(rows) == 1 else "The clips you picked"
        return (title if rows else ""), rows
    iterations = boosting.history.iterations
    predicted = iterations[min(event["iteration"], len(iterations)) - 1].predicted
    true_index, predicted_index = event["cell"]
    mask = (get_validation_labels(boosting) == true_index) & (predicted == predicted_index)
    title = f"{boosting.emotions[true_index]}, labelled {boosting.emotions[predicted_index]}"
    title += f" in iteration {event['iteration']}"
    return title, np.unique(boosting.history.validation_rows[mask]).tolist()


def _show_player(source: ExplorerSource, title: str, rows: list[int]) -> None:
    """Play one of the clips `rows` of `source`, in a card that floats over the page."""
    clips = source.boosting.clips
    with st.container(key="clip-player", border=True, gap="xsmall"):
        with st.container(
            horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
        ):
            st.markdown(f"**{escape_markdown(title)}**")
            st.button(
                "Close", type="tertiary", on_click=st.session_state.pop, args=(_SELECTION_KEY, None)
            )
        if not rows:
            st.caption("There is no such clip.")
            return

        def format_clip(row: int) -> str:
            return f"{clips['emotion'].iloc[row]}: {clips['file'].iloc[row]}"

        row = rows[0]
        if len(rows) > 1:
            row = st.selectbox(f"{len(rows):,} clips", rows[:MAX_LISTED_CLIPS], 0, format_clip)
        else:
            st.caption(escape_markdown(format_clip(row)))
        samples = load_clip_audio(source.corpus_name, clips.iloc[row])
        if samples is None:
            st.caption(NO_AUDIO_MESSAGE)
        else:
            show_audio_player(samples, autoplay=True)
        show_explain_button(source.corpus_name, clips.iloc[row], "player")


@cache
def _read_asset(name: str) -> str:
    return (files("ser_core.ui") / name).read_text("utf-8")


@st.cache_resource(max_entries=32, show_spinner=False)
def _encode_outline(version: str, _source: ExplorerSource) -> str:
    return encode_outline(_source)


@st.cache_resource(max_entries=32, show_spinner=False)
def _encode_stage(version: str, request: ViewRequest, _source: ExplorerSource) -> str:
    return encode_stage(_source, request)
