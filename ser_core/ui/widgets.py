"""Charts, tables, tabs and select boxes with the captions, exports and URL state of every page."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from ser_core.exports.tables import encode_csv, encode_latex
from ser_core.ui.text import escape_markdown

_IMAGE_FORMAT_KEY = "image_format"
_IMAGE_SCALE = 3
_HEADER_HEIGHT_PIXELS = 38
_ROW_HEIGHT_PIXELS = 35


def show_chart(figure: go.Figure, name: str, caption: str, *, selection_key: str = "") -> list[Any]:
    """Draw a Plotly figure with a caption and an image export.

    Parameters
    ----------
    figure
        The figure to draw.
    name
        Prefix of the widget key, and stem of the exported image file.
    caption
        Plain text that says how to read the figure. It is also the alternative text.
    selection_key
        If not empty, points are selectable. The selection is cleared when this value changes.

    Returns
    -------
    list
        The `customdata` of each selected point.
    """
    event: Any = st.plotly_chart(
        figure,
        key=f"{name} {selection_key}" if selection_key else name,
        on_select="rerun" if selection_key else "ignore",
        config={
            "displaylogo": False,
            "toImageButtonOptions": get_image_options() | {"filename": name},
            "modeBarButtonsToRemove": ["autoScale2d", "zoomIn2d", "zoomOut2d"],
        },
        alt=caption or name,
    )
    if caption:
        st.caption(escape_markdown(caption))
    points = event.selection.points if selection_key else []
    rows = [point["customdata"] for point in points if "customdata" in point]
    # The browser serializes a typed array as a mapping from index to value.
    return [list(row.values()) if isinstance(row, Mapping) else row for row in rows]


def get_image_options() -> dict[str, str | int]:
    """Return Plotly's image export options for this session, without the file name."""
    return {"format": st.session_state.get(_IMAGE_FORMAT_KEY, "svg").lower(), "scale": _IMAGE_SCALE}


def select_image_format() -> None:
    """Draw the control that sets the export format of every chart in this session."""
    st.segmented_control(
        "Save figures as",
        ["SVG", "PNG"],
        default="SVG",
        required=True,
        key=_IMAGE_FORMAT_KEY,
        persist_state="session",
        help="Hover over any figure and press its camera to save it.",
    )


def show_table(frame: pd.DataFrame, name: str, caption: str, **options: Any) -> list[int]:
    """Draw a data frame with a caption, and with CSV and LaTeX downloads.

    Parameters
    ----------
    frame
        The table. Its index is hidden.
    name
        Stem of the downloaded files.
    caption
        Plain text that names the protocol. It is also the caption of the LaTeX table.
    **options
        Passed to `st.dataframe`.

    Returns
    -------
    list of int
        Indices of the selected rows; empty unless `options` has `on_select`.
    """
    event: Any = st.dataframe(frame, hide_index=True, placeholder="", **options)
    with st.container(horizontal=True, vertical_alignment="top"):
        st.caption(escape_markdown(caption))
        show_download_button("CSV", lambda: encode_csv(frame), f"{name}.csv", type="tertiary")
        show_download_button(
            "LaTeX", lambda: encode_latex(frame, caption), f"{name}.tex", type="tertiary"
        )
    return list(event.selection.rows) if "on_select" in options else []


def select_row(frame: pd.DataFrame, key: str, **options: Any) -> int:
    """Draw `frame` under the widget `key` and return the index of its one selected row.

    `options` are passed to `st.dataframe`.
    """
    event = st.dataframe(
        frame,
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row-required",
        key=key,
        **options,
    )
    return event.selection.rows[0] if event.selection.rows else 0


def compute_table_height(row_count: int, max_height: int) -> int:
    """Return the height in pixels that fits `row_count` rows, up to `max_height`."""
    return min(max_height, _HEADER_HEIGHT_PIXELS + _ROW_HEIGHT_PIXELS * row_count)


def show_download_button(
    label: str, make_content: Callable[[], bytes], file_name: str, **options: Any
) -> None:
    """Draw a button `label` that calls `make_content` on click and saves it as `file_name`.

    `options` are passed to `st.download_button`.
    """
    options = {"icon": ":material/download:", "key": f"download {file_name}"} | options
    st.download_button(
        label, make_content, file_name, "application/octet-stream", on_click="ignore", **options
    )


@contextmanager
def bind_query_parameter(key: str, options: Sequence[Any], default: Any = None) -> Iterator[None]:
    """Synchronize the widget drawn in this context with the URL's query string.

    A changed URL overrides the session value. Each write to the URL adds a history entry, so the
    parameter is written only if the URL would otherwise select another value.

    Parameters
    ----------
    key
        The widget key, which is also the name of the query parameter.
    options
        The valid values. An invalid session value is replaced by the query parameter's.
    default
        The value if the query parameter is invalid too. Falls back to the first option.
    """
    state = st.session_state
    context = get_script_run_ctx()
    is_history_navigation = bool(context and context.is_history_navigation)
    binding_key = f"binding {key}"
    implicit_key = f"implicit {key} {context.page_script_hash if context else ''}"
    parameter = st.query_params.get(key)
    previous_parameter, previous_value = state.get(binding_key, (None, None))
    fallback = default if default in options else options[0]
    # The implicit value is the one that this page showed while its URL had no valid parameter.
    implicit = state[implicit_key] if state.get(implicit_key) in options else fallback
    options_by_parameter = {str(option): option for option in options}
    is_linked = parameter in options_by_parameter
    url_value = options_by_parameter[str(parameter)] if is_linked else implicit

    if is_history_navigation:
        state[key] = url_value
    elif state.get(key) not in options:
        state[key] = url_value = url_value if is_linked else fallback
    elif is_linked and parameter != previous_parameter and state[key] == previous_value:
        state[key] = url_value
    if not is_linked:
        state[implicit_key] = url_value
    yield
    if state[key] != url_value:
        parameter = st.query_params[key] = str(state[key])
    state[binding_key] = (parameter, state[key])


def set_value_on_change(key: str, value: object, dependency: object) -> None:
    """Assign `value` to the widget `key` if it has none or `dependency` changed since last run.

    The browser keeps a select box's old title, and resets a slider whose range changed, unless
    the widget's value is assigned in the same run.
    """
    dependency_key = f"dependency {key}"
    if key not in st.session_state or st.session_state.get(dependency_key) != dependency:
        st.session_state[key] = value
        st.session_state[dependency_key] = dependency


def select_option[Option](
    label: str,
    titles: Mapping[Option, str],
    key: str,
    default: Option | None = None,
    **options: Any,
) -> Option:
    """Draw a select box that is bound to a query parameter, and return the selected option.

    Parameters
    ----------
    label
        The widget's label.
    titles
        The display title of each option.
    key
        The widget key and query parameter. `set_pending_selection` takes the same key.
    default
        The option selected if the URL names none. Falls back to the first option.
    **options
        Passed to `st.selectbox`.
    """
    pending = st.session_state.pop(f"pending {key}", None)
    if pending in titles:
        st.session_state[key] = pending
    unique_titles = deduplicate_titles(titles)
    with bind_query_parameter(key, list(titles), default):
        current = st.session_state[key]
        set_value_on_change(key, current, unique_titles[current])
        selected: Option = st.selectbox(
            label, list(titles), format_func=unique_titles.__getitem__, key=key, **options
        )
    return selected


def set_pending_selection(key: str, option: object) -> None:
    """Make the next `select_option` call with `key` select `option`, on any page."""
    st.session_state[f"pending {key}"] = option


def get_pending_selection(key: str) -> Any:
    """Return the option that `set_pending_selection` stored for `key`, or None."""
    return st.session_state.get(f"pending {key}")


def deduplicate_titles[Option](titles: Mapping[Option, str]) -> dict[Option, str]:
    """Number repeated `titles`, since Streamlit identifies an option by its title.

    The last occurrence keeps its title. The result is in reverse order.
    """
    counts: Counter[str] = Counter()
    unique_titles = {}
    for option, title in reversed(list(titles.items())):
        counts[title] += 1
        unique_titles[option] = title if counts[title] == 1 else f"{title} ({counts[title]})"
    return unique_titles


def show_tabs(key: str, renderers: Mapping[str, Callable[[], object]]) -> None:
    """Draw tabs bound to the query parameter `key`, calling only the open one of `renderers`."""
    # Streamlit's own `bind` replaces the history entry, so the Back button would skip the tabs.
    with bind_query_parameter(key, list(renderers)):
        tabs = st.tabs(list(renderers), key=key, on_change="rerun")
    for tab, render in zip(tabs, renderers.values(), strict=True):
        if tab.open:
            with tab:
                render()
