"""Whether the Boosting page shows the preview of its form instead of a run."""

import streamlit as st

_PREVIEW_KEY = "boosting preview"


def is_previewing() -> bool:
    """Return True if this session shows the preview."""
    return bool(st.session_state.get(_PREVIEW_KEY))


def start_preview() -> None:
    """Show the preview in this session."""
    st.session_state[_PREVIEW_KEY] = True


def stop_preview() -> None:
    """Show the selected run in this session."""
    st.session_state[_PREVIEW_KEY] = False
