"""Every view of every page through AppTest, and their agreement with the CLI and the API."""

import random
from unittest.mock import Mock

import numpy as np
import plotly.graph_objects as go
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import ser_core as ser
from ser_core.boosting.settings import BoostSettings
from ser_core.jobs.queue import Job, list_jobs
from ser_core.jobs.request import JobStatus
from ser_core.jobs.runner import run_job
from ser_core.storage.workspace import Workspace
from ser_core.ui.text import escape_markdown
from tests.conftest import ROOT

VIEWS = {
    "boosting": ["Combinations", "SHAP", "Importance", "Kept and dropped", "Classifiers"],
    "explain": ["Reasons", "In time", "What if", "Voice measures", "Similar clips", "Model card"],
    "data": ["Clips", "Descriptors", "Add a corpus"],
    "evaluate": ["Confusion", "By group", "Calibration", "Robustness", "SHAP"],
    "fusion": ["Results", "Vectors", "Augmentation"],
    "compare": ["Scores", "Two runs", "Stability"],
    "papers": ["Table 5", "Table 9", "Gain from boosting on EMO-DB"],
    "learn": list("123456789"),
    "library": ["Runs", "Models", "Corpora", "Jobs"],
}
PAGE_VIEW_PAIRS = [(page, view) for page, views in VIEWS.items() for view in views]
VIEW_PARAMETERS = {"evaluate": "scores", "papers": "table", "learn": "step"}
PAGE_SCRIPT = """
import runpy
from ser_core.ui.text import display_errors
with display_errors():
    runpy.run_path({!r})
"""


@pytest.fixture(autouse=True)
def patch_streamlit(home, monkeypatch):
    """Validate every figure, which the app skips for speed, and delete jobs after the test."""
    plotly_chart = st.plotly_chart

    def validate_and_plot(figure, **options):
        return plotly_chart(go.Figure(figure.to_dict()), **options)

    monkeypatch.setattr(st, "plotly_chart", validate_and_plot)
    monkeypatch.setattr(st, "page_link", lambda *args, **options: None)  # requires st.navigation
    yield
    for job in list_jobs(Workspace()):
        job.delete()


@pytest.fixture
def disable_job_start(monkeypatch):
    """Store submitted jobs without starting a worker process."""
    monkeypatch.setattr(Job, "start", lambda job: None)


@pytest.fixture
def small_corpus_name(small_corpus, disable_job_start, monkeypatch):
    """Offer `small_corpus` in the app, and leave submitted jobs for the test to run."""
    monkeypatch.setenv("SER_CORPORA", str(small_corpus.parent))
    return small_corpus.name


@pytest.fixture
def linked_encoder(installed_encoder, home):
    """Share the session's encoder with this test's `home`."""
    home.mkdir(exist_ok=True)
    (home / "encoder").symlink_to(installed_encoder.parent)


@pytest.fixture
def clip_file(corpora, emodb, clip_path, monkeypatch):
    """Offer the corpora in the app, and return the `file` of an angry EMO-DB clip."""
    monkeypatch.setenv("SER_CORPORA", str(corpora))
    return clip_path("03a02Wb").relative_to(emodb.root).as_posix()


def contains_text(elements, text):
    return any(escape_markdown(text) in element.value for element in elements)


def run_app(app):
    """Run `app` and assert that it shows no exception or error."""
    app.run()
    assert not app.exception
    assert [error.value for error in app.error] == []
    return app


def open_page(page, **query_parameters):
    script = PAGE_SCRIPT.format(str(ROOT / "pages" / f"{page}.py"))
    app = AppTest.from_string(script, default_timeout=90)
    app.query_params.update(query_parameters)
    return run_app(app)


def open_view(page, view):
    # Any `clip` parameter makes the Explain page select a corpus clip.
    return open_page(page, clip="any", **{VIEW_PARAMETERS.get(page, "view"): view})


def find_widget(app, label):
    widgets = [
        *app.selectbox,
        *app.multiselect,
        *app.toggle,
        *app.slider,
        *app.number_input,
        *app.button,
    ]
    return next(widget for widget in widgets if widget.label == label)


def set_widgets(app, values_by_label):
    """Set each widget in order, rerunning `app` after each."""
    for label, value in values_by_label.items():
        find_widget(app, label).set_value(value)
        run_app(app)


def submit_form(app, button_label="Evaluate"):
    """Click `button_label` in the sidebar of `app`, and return the submitted job."""
    find_widget(app.sidebar, button_label).click()
    run_app(app)
    (job,) = list_jobs(Workspace())
    return job


def complete_job(job):
    run_job(job.directory)
    status = job.read_status()
    assert status.state == "finished", status.task


def assert_runs_equal(actual, expected):
    assert actual.settings == expected.settings
    np.testing.assert_array_equal(actual.probabilities, expected.probabilities)


def change_random_widget(app, rng):
    """Set a random enabled widget to a bound or an option, and return it; None if there is none."""
    widgets = [*app.slider, *app.number_input, *app.toggle, *app.selectbox]
    widget = rng.choice([widget for widget in widgets if not widget.disabled] or [None])
    match getattr(widget, "type", ""):
        case "slider" if not isinstance(widget.value, tuple):
            widget.set_value(type(widget.value)(rng.choice([widget.min, widget.max])))
        case "number_input":
            widget.set_value(int(min(rng.choice([widget.min, widget.max]), 10_000)))
        case "toggle":
            widget.set_value(not widget.value)
        case "selectbox":
            # `select_index` sets the formatted title, to which AppTest would apply `format_func`.
            attributes = {"format_func": staticmethod(str)}
            widget.__class__ = type("PreformattedSelectbox", (type(widget),), attributes)
            widget.select_index(rng.randrange(len(widget.options)))
    return widget


@pytest.mark.parametrize(("page", "view"), PAGE_VIEW_PAIRS)
def test_view_renders_without_audio_or_network(page, view):
    assert open_view(page, view).title


@pytest.mark.parametrize(("page", "view"), PAGE_VIEW_PAIRS)
def test_random_widget_values_raise_no_exception(
    page, view, corpora, disable_job_start, monkeypatch
):
    monkeypatch.setenv("SER_CORPORA", str(corpora))
    app = open_view(page, view)
    rng = random.Random(page + view)
    for _ in range(4):
        changed_widget = change_random_widget(app, rng)
        assert not app.run().exception, changed_widget


@pytest.mark.parametrize("table", VIEWS["papers"])
def test_table_query_parameter_selects_the_table(table):
    assert find_widget(open_view("papers", table), "Table").value == table


@pytest.mark.parametrize(
    ("widget_values", "flags", "arguments"),
    [
        pytest.param({}, "--shap", {"shap": True}, id="defaults"),
        pytest.param(
            # One classifier; the default list is checked by a test that runs no job.
            {
                "Recipe": "fusion-paper",
                "Feature boosting": True,
                "Classifier": "lda",
                "Test on": "speaker-holdout",
            },
            "--recipe fusion-paper --boost --classifier lda --protocol speaker-holdout --shap",
            {
                "recipe": "fusion-paper",
                "boost": True,
                "classifier": "lda",
                "protocol": "speaker-holdout",
                "shap": True,
            },
            id="fusion-paper with boosting",
        ),
        pytest.param(
            {
                "Recipe": "fusion-paper",
                "Descriptors": "paper90",
                "Classifier": "lda",
                "SMOTE": False,
                "Keep SHAP values": False,
                "Test with a speaker baseline": True,
                "Seed": 3,
            },
            "--recipe fusion-paper --set paper90 --classifier lda --no-smote --baseline --seed 3",
            {
                "recipe": "fusion-paper",
                "features": "paper90",
                "classifier": "lda",
                "smote": False,
                "baseline": True,
                "seed": 3,
            },
            id="changed steps",
        ),
    ],
)
def test_form_cli_and_api_produce_equal_runs(
    widget_values, flags, arguments, small_corpus, small_corpus_name, run_cli
):
    expected = ser.evaluate(small_corpus, **arguments)

    app = open_page("evaluate", corpus=small_corpus_name)
    set_widgets(app, widget_values)
    job = submit_form(app)
    complete_job(job)
    assert_runs_equal(ser.load_run(job.id), expected)

    exit_code, (summary,), _ = run_cli("evaluate", small_corpus, *flags.split())
    assert exit_code == 0
    assert_runs_equal(ser.load_run(summary["run"]), expected)


def test_boosting_form_submits_only_changed_settings(disable_job_start):
    app = open_page("boosting")
    set_widgets(app, {"Combination size": 8, "Most combinations kept": 30})
    config = submit_form(app, "Run").read_request().config
    assert config.recipe == ser.recipe("boosting", combination_size=8, most_kept=30)
    assert config.shap


def test_boosting_form_keeps_settings_while_classifier_list_is_empty(disable_job_start):
    app = open_page("boosting")
    set_widgets(app, {"Seed": 7, "Combination size": 8, "Classifiers": []})
    assert "Run" not in [button.label for button in app.sidebar.button]
    set_widgets(app, {"Classifiers": ["lda"]})
    config = submit_form(app, "Run").read_request().config
    assert config.seed == 7
    assert config.recipe == ser.recipe("boosting", combination_size=8, classifiers=("lda",))


@pytest.mark.parametrize(
    ("widget_values", "expected_classifiers"),
    [
        ({"Feature boosting": True}, BoostSettings().classifiers),
        ({"Feature boosting": True, "Classifier": "svm"}, ("svm",)),
        ({"Classifier": "lda", "Feature boosting": True}, ("lda",)),
    ],
)
def test_boosting_compares_default_classifiers_unless_one_is_selected(
    widget_values, expected_classifiers, small_corpus_name
):
    app = open_page("fusion", corpus=small_corpus_name)
    set_widgets(app, widget_values)
    recipe = submit_form(app).read_request().config.recipe
    assert recipe.boosting.classifiers == expected_classifiers
    assert recipe == ser.recipe("fusion-paper", boost=True, classifiers=expected_classifiers)


def test_shap_is_off_by_default_for_neural_features():
    app = open_page("evaluate")
    assert find_widget(app, "Keep SHAP values").value
    set_widgets(app, {"Recipe": "neural"})
    assert not find_widget(app, "Keep SHAP values").value


def test_page_cli_and_api_agree_on_a_training_clip(clip_file, emodb, linked_encoder, run_cli):
    path = emodb.get_path(clip_file)
    expected = ser.predict(path)
    assert "never saw it" in expected.notes[0]

    app = open_page("explain", clip=clip_file)
    page_prediction, second_opinion = app.session_state["predictions"].values()
    assert page_prediction.probabilities == expected.probabilities
    assert contains_text(app.header, expected.headline.capitalize())
    assert contains_text(app.caption, "Model: neural.")
    assert contains_text(app.caption, expected.notes[0])
    assert not contains_text(app.caption, "too sure")
    assert contains_text(
        [*app.success, *app.info, *app.warning],
        f"Reasons of the clinical model, not of the neural one: "
        f"{ser.explain(second_opinion).summary}",
    )

    exit_code, (record,), _ = run_cli("predict", path)
    assert exit_code == 0
    assert record["probabilities"] == expected.probabilities


def test_clinical_answers_while_encoder_job_starts_once(clip_file, monkeypatch):
    start_job = Mock()
    monkeypatch.setattr(Job, "start", start_job)
    open_page("explain")
    assert list_jobs(Workspace()) == []

    app = open_page("explain", clip=clip_file)
    assert contains_text(app.caption, "Model: clinical.")
    (job,) = list_jobs(Workspace())
    assert job.read_request().kind == "encoder"

    job.write_status(JobStatus("failed", "No network"))
    find_widget(app.run(), "Dismiss").click().run()
    app = open_page("explain", clip=clip_file)
    assert start_job.call_count == 1
    find_widget(app, "Get the neural model (183 MB, once)").click().run()
    assert start_job.call_count == 2


def test_classroom_starts_no_encoder_job(clip_file, disable_job_start, monkeypatch):
    monkeypatch.setenv("SER_CLASSROOM", "1")
    monkeypatch.setenv("SER_SINGLE_USER", "1")
    assert contains_text(open_page("explain", clip=clip_file).caption, "Model: clinical.")
    assert list_jobs(Workspace()) == []


def test_clip_without_audio_is_explained_by_clinical(linked_encoder):
    app = open_page("explain", clip="any")
    assert find_widget(app, "Model").value == "neural"
    assert contains_text(app.caption, "because the neural model needs")
    assert contains_text(app.caption, "Model: clinical.")


def test_similar_clips_have_audio_and_another_speaker(clip_file):
    app = open_page("explain", clip=clip_file, model="clinical", view="Similar clips")
    titles = [caption for caption in app.caption if contains_text([caption], "EMO-DB: ")]
    assert len(titles) == 6
    assert not contains_text(titles, "speaker 03")


def test_shapley_lesson_offers_only_known_emotions():
    options = find_widget(open_view("learn", "6"), "Clip").options
    assert not [option for option in options if "bored" in option]
