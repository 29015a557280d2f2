"""State that must survive reruns: form settings, query parameters, jobs and the displayed run."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from streamlit.testing.v1 import AppTest

from ser_core.jobs.queue import Job, list_jobs, submit_job
from ser_core.jobs.request import JobRequest, JobStatus
from ser_core.storage.workspace import Workspace
from tests.conftest import ROOT
from tests.test_pages import (
    PAGE_SCRIPT,
    contains_text,
    find_widget,
    open_page,
    run_app,
    set_widgets,
    submit_form,
)


@pytest.fixture(autouse=True)
def disable_job_start(home, monkeypatch):
    """Store submitted jobs without starting a worker process."""
    monkeypatch.setattr(Job, "start", lambda job: None)


def test_form_settings_survive_a_rerun_without_the_form():
    script = "import streamlit as st\nif st.session_state.get('hidden'): st.stop()\n"
    script += PAGE_SCRIPT.format(str(ROOT / "pages" / "evaluate.py"))
    app = run_app(AppTest.from_string(script, default_timeout=90))
    values = {
        "Recipe": "fusion-paper",
        "Test on": "speaker-holdout",
        "Classifier": "lda",
        "SMOTE": False,
        "Test with a speaker baseline": True,
        "Keep SHAP values": False,
        "Seed": 7,
    }
    set_widgets(app, values)
    for is_hidden in (True, True, False):
        app.session_state["hidden"] = is_hidden
        run_app(app)
    assert {label: find_widget(app, label).value for label in values} == values
    config = submit_form(app).read_request().config
    assert (config.seed, config.baseline, config.shap) == (7, True, False)
    assert (config.recipe.classifier, config.protocol) == ("lda", "speaker-holdout")


def test_changed_query_parameter_overrides_session_state():
    app = open_page("papers", table="Table 5")
    app.query_params["table"] = "Table 9"
    assert find_widget(run_app(app), "Table").value == "Table 9"


def test_concurrent_equal_requests_share_one_unfinished_job():
    request = JobRequest("encoder", "Encoder")
    with ThreadPoolExecutor(4) as executor:
        (job,) = set(executor.map(lambda _: submit_job(Workspace(), request), range(4)))
    assert submit_job(Workspace(), JobRequest("encoder", "Other")) != job
    job.write_status(JobStatus("finished", "Done"))
    assert submit_job(Workspace(), request) != job


def test_start_and_completion_of_training_are_announced():
    app = open_page("evaluate")
    job = submit_form(app, "Train a model on all clips")
    assert contains_text(app.toast, "Started: Training")
    job.write_status(JobStatus("finished", "Done"))
    assert contains_text(run_app(app).success, "Finished: Training")


def test_fusion_shows_a_run_submitted_from_another_tab():
    app = open_page("fusion", view="Augmentation")
    job = submit_form(app)
    assert find_widget(app, "Run").value == job.id


@pytest.mark.parametrize("state", ["cancelled", "failed", "interrupted"])
def test_stopped_job_is_not_described_as_running(state):
    app = open_page("evaluate")
    submit_form(app).write_status(JobStatus(state, "Cause"))
    app.run()
    assert contains_text([*app.warning, *app.error], state.capitalize())
    assert not contains_text(app.info, "goes on")


def test_dismissed_run_is_reported_until_another_is_selected():
    app = open_page("evaluate")
    submit_form(app)
    find_widget(app, "Dismiss").click()
    for _ in range(2):
        assert contains_text(run_app(app).warning, "deleted or dismissed")
    assert list_jobs(Workspace()) == []
    set_widgets(app, {"Run": "emodb-fusion-paper"})
    assert not contains_text(app.warning, "This is another run")


def test_unknown_linked_run_is_reported():
    assert contains_text(open_page("evaluate", run="unknown").warning, "not in your library")


@pytest.mark.parametrize(
    ("run_id", "tab", "name_column", "identifier_column"),
    [
        ("emodb-voice", "SHAP", "Name", "Identifier"),
        ("emodb-boosting", "Stability", "name", "descriptor"),
    ],
)
def test_figures_show_display_names(run_id, tab, name_column, identifier_column):
    app = open_page("evaluate", run=run_id, scores=tab)
    labels = json.loads(app.get("plotly_chart")[0].proto.spec)["data"][0]["y"]
    table = app.dataframe[0].value
    assert labels[0] == table[name_column].iloc[0]
    assert set(labels) - set(table[identifier_column])
