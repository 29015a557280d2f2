"""The Boosting page's names, slider positions and figure data."""

import json
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import pytest

import ser_core as ser
from ser_core.boosting.candidates import Candidates
from ser_core.features import SET_NAMES
from ser_core.features.catalog import Descriptor, get_feature_set
from ser_core.features.display_names import get_display_names
from ser_core.ui.boosting_form import list_epsilons
from ser_core.ui.explorer_data import ExplorerSource, encode_outline, encode_stage
from ser_core.ui.iteration_views import VIEWS, ViewRequest, format_kept_count
from tests.conftest import ROOT

RUN_PATHS = [ROOT / "tests/formats/1/run.ser", ROOT / "models/runs/emodb-boosting.ser"]
MARKUP = "<i>x</i>"


@pytest.fixture(scope="module", params=RUN_PATHS, ids=["format 1", "shipped"])
def source(request):
    """A stored run whose descriptors are renamed to a user's columns that contain markup."""
    run = ser.load_run(request.param)
    names = [f"{MARKUP}{index}" for index in range(len(run.boosting.descriptors))]
    descriptors = [Descriptor(name, "", MARKUP, name) for name in names]
    boosting = replace(run.boosting, descriptors=descriptors)
    return ExplorerSource("id", "version", "corpus", run.settings.recipe.boosting, boosting, run)


@pytest.mark.parametrize("view", VIEWS)
def test_view_has_valid_escaped_figures_for_every_iteration(source, view):
    stage = json.loads(encode_stage(source, ViewRequest(view, combination=10**6)))
    assert len(stage["iterations"]) == len(json.loads(encode_outline(source))["iterations"])
    figures = [stage["sharedFigure"], *(block["figure"] for block in stage["iterations"][-1])]
    assert any(figures)
    for figure in filter(None, figures):
        figure["layout"].pop("meta", None)  # only used as a tooltip attribute
        go.Figure(figure)
        assert MARKUP not in json.dumps(figure)


@pytest.mark.parametrize("set_name", SET_NAMES)
def test_display_names_are_short_unique_and_not_identifiers(set_name):
    descriptors = get_feature_set(set_name).descriptors
    names = get_display_names(descriptors)
    assert len(set(names)) == len(descriptors)
    assert max(map(len, names)) <= 34
    assert not set(names) & {descriptor.name for descriptor in descriptors}


def test_user_column_keeps_its_name():
    name = "average of the pitch"
    assert get_display_names([Descriptor(name, "", "table columns", name)]) == [name]


@pytest.mark.parametrize(("mean", "scale"), [(0, 1), (-50, 3), (0.01, 0.001), (200, 80)])
def test_every_slider_position_keeps_another_count_from_all_to_one(mean, scale):
    sigma = np.sort(np.random.default_rng(0).normal(mean, scale, 200))[::-1]
    candidates = Candidates(np.zeros((200, 2), int), sigma)
    counts = [candidates.count_reaching(epsilon) for epsilon in list_epsilons(candidates)]
    assert (counts[0], counts[-1]) == (200, 1)
    assert (np.diff(counts) < 0).all()


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((1, 0, 1), "No combination of the 1 drawn reaches α, so the best one is used."),
        ((9, 1, 1), "1 of 9 combinations reaches α and is kept."),
        ((9, 5, 2), "5 of 9 combinations reach α; the cap keeps 2."),
    ],
)
def test_kept_count_sentence(counts, expected):
    assert format_kept_count(*counts) == expected
