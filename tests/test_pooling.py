"""Pooled training, prediction sets, and scoring a trained model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import ser_core as ser
from ser_core.estimators.calibration import fit_label_threshold, fit_temperature_and_bias
from ser_core.features import encoder
from ser_core.features.table import compute_fingerprint
from ser_core.inference.prediction import predict_features
from ser_core.recipes.predictor import make_label_sets
from tests.synthetic_data import make_table

EMOTIONS = ("angry", "neutral", "sad")
COLUMN_COUNT = 8


def make_corpus(name, seed, *, emotions=EMOTIONS, offset=0.0, **options):
    """Return a table whose last column is shifted by `offset`, as by another microphone."""
    table = make_table(
        emotions=emotions, columns=COLUMN_COUNT, seed=seed, **{"signal": 2} | options
    )
    table.values[:, -1] += offset
    fingerprints = [compute_fingerprint(row) for row in table.values]
    return replace(table, corpus=name, clips=table.clips.assign(fingerprint=fingerprints))


def make_background(seed=9):
    table = make_corpus("speech", seed, speakers=30, takes=4)
    return table.take(np.flatnonzero(table.clips["emotion"] == "neutral"))


POOL = [make_corpus(name, seed, offset=3.0 * seed) for seed, name in enumerate("abc")]
UNSEEN = make_corpus("unseen", 7, offset=-2, speakers=20)


@pytest.fixture(scope="module", params=["logistic", "mlp"])
def pooled_model(request):
    return ser.train(POOL, "voice", classifier=request.param, background=make_background())


def test_pooled_model_is_accurate_and_covers_an_unseen_corpus(pooled_model):
    score = ser.evaluate_model(UNSEEN, pooled_model)
    assert score.uar > 0.78
    assert score.statistics["coverage"] == pytest.approx(0.91, abs=0.05)
    assert [score.corpus for score in pooled_model.card.scores] == ["a", "b", "c"]


def test_pooled_model_round_trips_with_its_name(pooled_model, tmp_path):
    ser.save(pooled_model, tmp_path / "pool.ser", "my pool")
    loaded = ser.load_model(tmp_path / "pool.ser")
    expected = predict_features(pooled_model, UNSEEN.values[0]).to_dict() | {"model": "my pool"}
    assert predict_features(loaded, UNSEEN.values[0]).to_dict() == expected


@given(st.integers(0, len(UNSEEN.clips) - 1))
def test_contributions_of_a_pooled_model_sum_to_its_log_odds(pooled_model, row):
    prediction = predict_features(pooled_model, UNSEEN.values[row])
    attribution = ser.explain(prediction).attribution
    probabilities = prediction.probabilities
    log_odds = np.log(probabilities[attribution.label] / probabilities[attribution.rival])
    total = attribution.base_value + attribution.descriptors["contribution"].sum()
    assert total == pytest.approx(log_odds, abs=1e-3)


def test_held_out_weights_do_not_depend_on_their_corpus():
    corrupted = replace(POOL[0], values=50 - POOL[0].values)
    original, changed = (ser.train([first, *POOL[1:]], "voice") for first in (POOL[0], corrupted))
    fingerprint = POOL[0].clips["fingerprint"][0]
    held_out = [model.get_held_out_model(fingerprint).predictor for model in (original, changed)]
    np.testing.assert_array_equal(held_out[0].linear.weights, held_out[1].linear.weights)
    assert not np.allclose(original.predictor.linear.weights, changed.predictor.linear.weights)


def test_mixing_ignores_a_corpus_offset_that_correlates_with_an_emotion():
    """Sad clips come mostly from the corpus with the offset, which plain training exploits."""
    skewed = make_corpus("skewed", 1, offset=4, takes=20)
    skewed = skewed.take(
        np.flatnonzero((skewed.clips["emotion"] == "sad") | (np.arange(360) % 20 < 2))
    )
    weights = ser.train([POOL[0], skewed], "voice").predictor.linear.weights
    assert np.abs(weights[-1]).max() < 0.3 * np.abs(weights[:3]).max()


def test_emotion_absent_from_a_corpus_is_still_learned():
    partial = make_corpus("partial", 4, emotions=("angry", "neutral"))
    model = ser.train([POOL[0], partial], "voice")
    assert model.emotions == list(EMOTIONS)
    assert ser.evaluate_model(UNSEEN, model).recall["sad"] > 0.6


@pytest.mark.parametrize(
    ("corpora", "options", "cause"),
    [
        ([POOL[0], POOL[0]], {}, "distinct names"),
        ([POOL[0], replace(POOL[0], corpus="copy")], {}, "also in another corpus"),
        (POOL, {"classifier": "svm"}, "logistic or mlp"),
        (POOL[0], {"background": make_background()}, "two or more"),
    ],
)
def test_invalid_pool_names_the_cause(corpora, options, cause):
    with pytest.raises(ser.SerError, match=cause):
        ser.train(corpora, "voice", **options)


def test_declined_clips_count_as_errors_and_unknown_emotions_are_listed():
    model = ser.train(POOL[0], "voice")
    table = make_corpus("test", 5, emotions=(*EMOTIONS, "calm"), signal=4)
    table.values[(table.clips["emotion"] == "sad") & (table.clips["sex"] == "male")] = np.nan
    score = ser.evaluate_model(table, model)
    assert score.groups["male"].recall["sad"] == 0
    assert score.recall["sad"] == pytest.approx(score.groups["female"].recall["sad"] / 2)
    assert score.uar == pytest.approx(np.mean(list(score.recall.values())))
    assert score.statistics["declined"] == pytest.approx(1 / 6)
    assert score.notes == ["36 clips are left out: the model has no label calm."]


def test_calibration_recovers_temperature_bias_and_coverage():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(6000, 4))
    probabilities = softmax(logits, axis=1)
    labels = (probabilities.cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)
    weights = np.ones(6000)
    temperature, bias = fit_temperature_and_bias(3 * (logits + [1, 0, 0, -1]), labels, weights)
    assert temperature == pytest.approx(3, rel=0.08)
    assert bias == pytest.approx([-1, 0, 0, 1], abs=0.15)
    threshold = fit_label_threshold(probabilities[:3000], labels[:3000], weights[:3000])
    label_sets = make_label_sets(probabilities[3000:], threshold)
    assert label_sets[np.arange(3000), labels[3000:]].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("probabilities", "headline"),
    [
        ([0.9, 0.05, 0.03, 0.02], "sad"),
        ([0.5, 0.4, 0.05, 0.05], "sad or neutral"),
        ([0.4, 0.3, 0.25, 0.05], "sad, neutral or happy"),
        ([0.3, 0.25, 0.25, 0.2], "no clear emotion"),
        ([], "no label"),
    ],
)
def test_headline_lists_the_prediction_set(probabilities, headline, voice_model):
    model = replace(voice_model, predictor=replace(voice_model.predictor, label_threshold=0.1))
    named = dict(zip(["sad", "neutral", "happy", "angry"], probabilities, strict=False))
    assert ser.Prediction(model, named).headline == headline


def test_clinical_answers_when_the_encoder_is_unavailable(home, monkeypatch, clip_path):
    monkeypatch.setenv("SER_ENCODER", str(home / "absent"))
    with pytest.warns(ser.FallbackWarning, match="clinical model answers"):
        assert ser.predict(clip_path("12b01Ta")).to_dict()["model"] == "clinical"
    with pytest.raises(encoder.EncoderUnavailableError):
        ser.predict(clip_path("12b01Ta"), "neural")


def test_neural_is_the_default_model(installed_encoder, clip_path):
    assert ser.predict(clip_path("12b01Ta")).to_dict()["model"] == "neural"
