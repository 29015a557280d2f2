"""Compare page: scores, significance tests and feature stability of stored runs."""

from functools import partial
from string import ascii_uppercase

import numpy as np
import pandas as pd
import streamlit as st

from ser_core import api
from ser_core.estimators.scoring import METRIC_TITLES
from ser_core.evaluation.metrics import compute_intervals
from ser_core.evaluation.run import Run
from ser_core.figures.scores import plot_score_intervals
from ser_core.ui.artifacts import load_run
from ser_core.ui.clips import show_clip_list
from ser_core.ui.run_views import HEADLINE_METRICS, show_stability
from ser_core.ui.server import get_workspace
from ser_core.ui.widgets import (
    deduplicate_titles,
    select_image_format,
    show_chart,
    show_table,
    show_tabs,
)

DEFAULT_SHIPPED_RUN_IDS = ("emodb-neural", "emodb-voice", "emodb-fusion-paper")
DEFAULT_USER_RUN_COUNT = 3


def select_runs() -> dict[str, Run]:
    """Draw the run selector, and return the selected runs by lettered title."""
    entries = {entry.id: entry for entry in get_workspace().runs.list_entries() if entry.tags}
    titles = deduplicate_titles({run_id: entry.name for run_id, entry in entries.items()})
    user_ids = [run_id for run_id, entry in entries.items() if not entry.shipped]
    if len(user_ids) > 1:
        default_ids = user_ids[:DEFAULT_USER_RUN_COUNT][::-1]
    else:
        default_ids = user_ids + [run_id for run_id in DEFAULT_SHIPPED_RUN_IDS if run_id in entries]
    selected_ids = st.multiselect(
        "Runs",
        list(titles),
        default=default_ids,
        format_func=titles.__getitem__,
        max_selections=len(ascii_uppercase),
    )
    return {
        f"{letter}. {titles[run_id]}": load_run(entries[run_id])
        for letter, run_id in zip(ascii_uppercase, selected_ids, strict=False)
    }


def show_scores(runs: dict[str, Run]) -> None:
    """Draw the scores of `runs` with their bootstrap intervals."""
    intervals = {title: compute_intervals(run) for title, run in runs.items()}
    uar_percent = 100 * np.array([run.scores["uar"] for run in runs.values()])
    uar_intervals = 100 * np.array([interval["uar"] for interval in intervals.values()])
    show_chart(
        plot_score_intervals(list(runs), uar_percent, uar_intervals, "UAR"),
        "comparison",
        "Unweighted average recall with its 95% bootstrap interval, over speakers where there "
        "are five or more.",
    )
    if len({(run.settings.fingerprint, run.protocol) for run in runs.values()}) > 1:
        st.warning(
            "These runs differ in corpus or protocol, so their scores are not like for like."
        )
    rows = []
    for title, run in runs.items():
        row: dict[str, object] = {"Run": title}
        for metric in HEADLINE_METRICS:
            low, high = intervals[title][metric]
            row[f"{METRIC_TITLES[metric]} %"] = (
                f"{100 * run.scores[metric]:.1f} ({100 * low:.1f} to {100 * high:.1f})"
            )
        rows.append(row | {"Clips": len(run.clips), "Protocol": run.protocol})
    show_table(
        pd.DataFrame(rows),
        "comparison",
        "Scores over pooled test clips, with 95% bootstrap intervals.",
    )


def show_pairwise_comparison(runs: dict[str, Run]) -> None:
    """Draw the significance tests and the disagreements of two of `runs`."""
    if len(runs) < 2:
        st.info("Pick a second run to compare.")
        return
    left, right = st.columns(2)
    first_title = left.selectbox("First", list(runs))
    second_title = right.selectbox("Second", [title for title in runs if title != first_title])
    comparison = api.compare_runs(runs[first_title], runs[second_title])
    if comparison.tests:
        rows = [
            (test.name, round(test.difference, 1), round(test.p, 4), test.meaning)
            for test in comparison.tests
        ]
        show_table(
            pd.DataFrame(rows, columns=["Test", "Difference (points)", "p", "Note"]),
            "significance",
            f"Accuracy of {first_title} less that of {second_title}. A p below 0.05 is unlikely "
            "to be chance.",
        )
    else:
        st.info("These runs share no test clips and have too few folds for a test.")
    settings = runs[first_title].settings
    show_clip_list(
        settings.test_corpus or settings.corpus,
        comparison.disagreements,
        f"{len(comparison.disagreements)} clips on which they disagree",
        "disagreements",
    )


def show_pooled_stability(runs: dict[str, Run]) -> None:
    """Draw the feature stability over those of `runs` that use boosting."""
    if boosting_runs := [run for run in runs.values() if run.selected]:
        show_stability(boosting_runs)
    else:
        st.info(
            "Pick boosting runs, with several seeds if you like, to see which descriptors survive."
        )


heading, export_settings = st.columns([4, 1], vertical_alignment="center")
heading.title("Compare runs", anchor=False)
with export_settings:
    select_image_format()
if selected_runs := select_runs():
    show_tabs(
        "view",
        {
            "Scores": partial(show_scores, selected_runs),
            "Two runs": partial(show_pairwise_comparison, selected_runs),
            "Stability": partial(show_pooled_stability, selected_runs),
        },
    )
else:
    st.info("Pick some runs. New ones are made on the Boosting, Evaluate and Fusion pages.")
