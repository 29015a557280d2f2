"""Scores recomputed from real audio match the shipped runs and meet their minimums."""

from dataclasses import replace

import pytest

import ser_core as ser
from benchmarks.reporting import format_markdown_table
from benchmarks.shipped_models import tabulate_cards
from ser_core.evaluation import metrics
from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("recipe", "min_uar"), [("voice", 0.82), ("boosting", 0.76), ("fusion-paper", 0.52)]
)
def test_shipped_run_is_reproduced_from_audio(recipe, min_uar, emodb):
    shipped = ser.load_run(f"emodb-{recipe}")
    run = ser.evaluate(emodb, recipe)
    assert run.settings.recipe == shipped.settings.recipe
    assert run.settings.fingerprint == shipped.settings.fingerprint
    assert run.scores["uar"] == pytest.approx(shipped.scores["uar"], abs=0.025)
    assert run.scores["uar"] > min_uar
    assert all(len(names) <= 40 for names in run.selected)
    if recipe == "voice":
        assert metrics.compute_calibration_error(run) <= 0.06


@pytest.mark.parametrize(("directory", "step"), [("ravdess", 11), ("tess", 5)])
@pytest.mark.parametrize(
    ("name", "min_uar"), [("neural", 0.44), ("clinical", 0.36), ("voice", 0.36)]
)
def test_card_scores_are_reproduced_from_audio(name, min_uar, directory, step, corpora, request):
    if name == "neural":
        request.getfixturevalue("installed_encoder")
    corpus = ser.load_corpus(corpora / directory)
    sample = replace(corpus, clips=corpus.clips[::step].reset_index(drop=True))
    model = ser.load_model(name)
    (published,) = [score for score in model.card.scores if score.corpus == corpus.name]
    measured = ser.evaluate_model(sample, model)
    assert measured.protocol == published.protocol == f"{corpus.name}, which the model never saw"
    assert measured.uar == pytest.approx(published.uar, abs=0.08)  # two standard errors
    assert measured.uar > min_uar
    assert measured.statistics["coverage"] > 0.82
    assert measured.statistics["declined"] < 0.05


@pytest.mark.parametrize("name", ["neural", "clinical", "voice"])
def test_shipped_model_is_trained_on_the_open_corpora_only(name):
    model = ser.load_model(name)
    assert model.emotions == ["angry", "disgusted", "fearful", "happy", "neutral", "sad"]
    assert set(model.clips["corpus"]) == {"EMO-DB", "CREMA-D", "BanglaSER", "MESD", "Common Voice"}


def test_documented_scores_are_those_of_the_shipped_cards():
    table = format_markdown_table(list(tabulate_cards(ROOT)))
    assert table in (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    readme = (ROOT / "README.md").read_text("utf-8")
    for summary in list(next(tabulate_cards(ROOT)).values())[1:]:
        assert f"| {summary.split()[0]} |" in readme
