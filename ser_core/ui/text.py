"""Markdown escaping, and the display of errors and skipped files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ser_core.errors import SerError

_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit detects emoji codes and bare links after unescaping, so these prefixes are followed by
# an invisible word joiner (U+2060).
_AUTOLINK_PREFIX = re.compile(r"(:|@|www)(?=\S)", re.IGNORECASE)


def escape_markdown(text: object) -> str:
    """Return `text` on one line, escaped for a label, caption, alert or metric."""
    single_line = " ".join(str(text).split())
    without_autolinks = _AUTOLINK_PREFIX.sub("\\1\u2060", single_line)
    return _ASCII_PUNCTUATION.sub(r"\\\g<0>", without_autolinks)


@contextmanager
def display_errors() -> Iterator[None]:
    """Catch `SerError` and `OSError` and display them as alerts.

    Every fragment needs this as a decorator, because a fragment reruns outside the page's handler.
    """
    try:
        yield
    except SerError as error:
        st.error(escape_markdown(error), icon=":material/error:")
    except OSError as error:
        message = f"A file could not be read or written: {error.strerror}"
        st.error(escape_markdown(message), icon=":material/error:")


def show_skipped_files(messages: list[str]) -> None:
    """List `messages`, one for each skipped file, in an expander; show nothing if it is empty."""
    if messages:
        with st.expander(f"{len(messages)} skipped", icon=":material/warning:"):
            st.dataframe({"File and cause": messages}, hide_index=True)
