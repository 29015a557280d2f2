"""Papers page: the published tables beside the reproduced scores under three protocols."""

from functools import partial

import streamlit as st

from ser_core.corpora.layouts import get_layout
from ser_core.figures.scores import plot_protocol_scores
from ser_core.jobs.request import JobRequest
from ser_core.papers.published import PAPERS
from ser_core.papers.results import PROTOCOL_COLUMNS, ResultTable, build_result_tables
from ser_core.storage.reproductions import load_largest_reproduction
from ser_core.ui.corpora import get_corpus_id, get_sources
from ser_core.ui.jobs import show_job_button
from ser_core.ui.server import get_workspace
from ser_core.ui.text import escape_markdown
from ser_core.ui.widgets import select_image_format, select_option, show_chart, show_table

DEFAULT_TABLES = {"boosting": "Table 5", "fusion": "Table 4"}


def format_query_value(result: ResultTable) -> str:
    """Return the `table` query parameter of `result`: "Table 5" for "table5", else its title."""
    number = result.table_id.removeprefix("table")
    return f"Table {number}" if number.isdecimal() else result.title


def select_result_table() -> tuple[str, ResultTable]:
    """Draw the paper, table and metric selectors, and return the paper and the table."""
    left, middle, right = st.columns([2, 4, 2])
    with left:
        paper = select_option("Paper", {name: f"The {name} paper" for name in PAPERS}, "paper")
    load_reproduction = partial(load_largest_reproduction, directory=get_workspace().directory)
    results = list(build_result_tables(paper, load_reproduction))
    with middle:
        titles = {format_query_value(result): result.title for result in results}
        query_value = select_option("Table", titles, "table", DEFAULT_TABLES[paper])
    results_by_metric = {
        result.metric: result for result in results if format_query_value(result) == query_value
    }
    metric = right.selectbox(
        "Measure", list(results_by_metric), disabled=len(results_by_metric) == 1
    )
    return paper, results_by_metric[metric]


def show_result_table(result: ResultTable) -> None:
    """Draw `result`, below a bar chart if all of its score columns are numeric."""
    frame = result.table
    score_columns = ["Published", *PROTOCOL_COLUMNS.values()]
    if all(column in frame and frame[column].dtype == float for column in score_columns):
        labels = frame["Classifier"]
        if "Setting" in frame:
            labels = labels + ", " + frame["Setting"].str.removeprefix("f(r), ")
        show_chart(
            plot_protocol_scores(frame, list(labels), score_columns, result.metric),
            f"{result.name}-with-leaky-column",
            "The hatched bars let the test clips leak into training, and overstate accuracy. The "
            "last bar of each group is what to expect on a new speaker.",
        )
    show_table(frame, result.name, result.caption, height="content")


def show_reproduction_buttons(paper: str, corpus_id: str) -> None:
    """Draw a button that reproduces `paper` for each local copy of the corpus `corpus_id`."""
    st.markdown(
        f"`ser reproduce FOLDER --paper {paper}` remakes these figures from the audio of "
        f"{get_layout(corpus_id).name}. It takes up to half an hour on two cores."
    )
    for source in get_sources().values():
        if source.path and get_corpus_id(source) == corpus_id:
            title = f"Reproducing the {paper} paper on {source.name}"
            show_job_button(
                escape_markdown(f"Run on {source.name}"),
                JobRequest("reproduce", title, source=source, paper=paper),
                f"reproduce {source.name}",
            )


heading, export_settings = st.columns([4, 1], vertical_alignment="center")
heading.title("The papers, reproduced", anchor=False)
with export_settings:
    select_image_format()
selected_paper, selected_result = select_result_table()
st.caption(escape_markdown(PAPERS[selected_paper]))
show_result_table(selected_result)
with st.expander("Run it yourself"):
    show_reproduction_buttons(selected_paper, selected_result.corpus_id)
