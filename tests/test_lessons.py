"""The examples of the Learn page, and its URL state."""

from unittest.mock import Mock

import numpy as np
import pytest
import shap
import streamlit as st
from streamlit.testing.v1 import AppTest

from ser_core.api.teaching import compare_synthetic_selections
from ser_core.explanation.shapley_demo import (
    compute_coalition_scores,
    compute_marginal_contributions,
    predict_scores,
)
from ser_core.papers.selection_demo import DUPLICATE, USEFUL
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def page_link(home, monkeypatch):
    """Replace `st.page_link`, which requires `st.navigation`, with a mock."""
    monkeypatch.setattr(st, "page_link", mock := Mock())
    return mock


def open_step(step, **query_parameters):
    app = AppTest.from_file(ROOT / "pages" / "learn.py", default_timeout=90)
    app.query_params.update(step=str(step), **query_parameters)
    app.run()
    assert not app.exception
    return app


def test_our_loop_keeps_useful_descriptors_and_vrc_usually_keeps_duplicates():
    kept_duplicate = []
    for seed in range(10):
        kept = compare_synthetic_selections(seed).query("kept")
        ours, paper = (kept[kept["recipe"] == name] for name in ("boosting", "boosting-paper"))
        assert ours["kind"].tolist() == [USEFUL] * 4
        assert len(paper) == 4
        assert ours["validation_score"].min() > paper["validation_score"].max()
        kept_duplicate.append(DUPLICATE in set(paper["kind"]))
    assert kept_duplicate[0]  # The sample that the page opens with.
    assert sum(kept_duplicate) >= 8


@pytest.mark.parametrize("inputs", [(2, 2, 1), (-3, 1, 0), (1, -2, 3)])
def test_enumerated_shapley_values_equal_exact_explainer(inputs):
    contributions = compute_marginal_contributions(compute_coalition_scores(inputs))
    explainer = shap.ExactExplainer(predict_scores, np.zeros((1, 3)))
    expected = explainer(np.array([inputs], float)).values[0]
    assert len(contributions) == 6
    np.testing.assert_allclose(np.mean(list(contributions.values()), axis=0), expected, atol=1e-9)


def test_shapley_lesson_follows_its_inputs():
    app = open_step(5)
    assert app.table[0].value["Anger"].tolist() == ["10", "18", "22", "12", "42", "20", "24", "44"]
    assert app.table[1].value.iloc[-1].tolist() == ["14", "18", "2", "34"]
    app.slider(key="loudness").set_value(0).run()
    assert app.table[1].value.iloc[-1].tolist() == ["8", "0", "2", "10"]


def test_criteria_disagree_on_near_copies(monkeypatch):
    monkeypatch.setattr(st, "plotly_chart", plotly_chart := Mock())
    open_step(2)
    pairwise, vrc = (
        dict(zip(call.args[0].data[0].y, call.args[0].data[0].x, strict=True))
        for call in plotly_chart.call_args_list
    )
    near_copies = {"Median pitch", "Pitch, mean"}
    assert set(sorted(vrc, key=vrc.get)[-2:]) == near_copies
    assert all(pairwise[name] < pairwise["Harmonicity, mean"] for name in near_copies)


def test_criterion_lesson_requires_two_descriptors():
    app = open_step(2)
    app.multiselect[0].set_value(["Jitter"]).run()
    assert app.info[0].value == "Choose at least two descriptors."


@pytest.mark.parametrize(("step", "name"), [(4, "combination"), (7, "iteration")])
@pytest.mark.parametrize(("requested", "expected"), [("3", "3"), ("999", "1"), ("x", "1")])
def test_url_parameter_reaches_boosting_link(page_link, step, name, requested, expected):
    open_step(step, **{name: requested})
    query_parameters = page_link.call_args.kwargs["query_params"]
    assert (query_parameters["run"], query_parameters[name]) == ("emodb-boosting", expected)


def test_clip_is_restored_from_url():
    app = open_step(6)
    file = app.selectbox[0].select_index(20).run().selectbox[0].value
    assert file != open_step(6).selectbox[0].value
    assert open_step(6, clip=app.query_params["clip"]).selectbox[0].value == file
