"""Escaping of user-supplied text in exports and figures, and the HTML report."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from ser_core import api
from ser_core.audio import SAMPLE_RATE
from ser_core.explanation import wording
from ser_core.exports.report import render_report
from ser_core.exports.segments import encode_textgrid, make_segment_table
from ser_core.exports.tables import encode_csv, encode_latex
from ser_core.figures.corpus import plot_balance
from ser_core.figures.style import assign_colors
from ser_core.inference.prediction import Prediction
from ser_core.ui.text import escape_markdown


@given(st.text('=+-@\ta,"ü1\n', min_size=1))
def test_csv_escapes_formula_prefixes_in_text_but_not_in_numbers(text):
    content = encode_csv(pd.DataFrame({text: [text], "number": [-1.5]}))
    header, row = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    assert header[0] == row[0]
    assert row[0] in (text, f"'{text}")
    assert row[0][0] not in "=+-@\t"
    assert row[1] == "-1.5"


def test_latex_escapes_cells_and_caption():
    table = pd.DataFrame({"a_b": [r"\input{x} 5% & $"], "n": [1.25]})
    source = encode_latex(table, "ε #1").decode()
    assert r"\textbackslash{}input\{x\} 5\% \& \$ & 1.25 \\" in source
    assert r"\caption{$\varepsilon$ \#1}" in source


def test_markdown_syntax_is_escaped():
    assert escape_markdown("![x](y) *z*") == r"\!\[x\]\(y\) \*z\*"


def test_figure_escapes_html_in_labels():
    clips = pd.DataFrame({"emotion": ["<a href='x'>"], "speaker": ["03"]})
    trace = plot_balance(clips, "emotion").data[0]
    assert "<a" not in trace.name
    assert "<a" not in trace.x[0]


def test_emotion_colors_are_stable_and_distinct():
    colors = assign_colors(["sad", "tired", "angry", "Zen"])
    assert colors["sad"] == assign_colors(["sad"])["sad"]
    assert len(set(colors.values())) == 4


def test_report_has_every_section_and_escapes_text(speech, voice_model):
    explanation = api.explain(speech, voice_model, sample_rate=SAMPLE_RATE)
    html = render_report(
        "<b>name</b>", speech, explanation.prediction, explanation, ["<i>note</i>"]
    ).decode()
    assert "<h1>&lt;b&gt;name&lt;/b&gt;</h1>" in html
    assert "<p>&lt;i&gt;note&lt;/i&gt;</p>" in html
    assert '<audio controls src="data:' in html
    for title in ["Probabilities", "Reasons", "In time", "Voice measures", "Model card"]:
        assert f"<h2>{title}" in html
    assert f">{explanation.prediction.headline.capitalize()}</h2>" in html
    assert "Model: voice." in html
    assert "<h2>Recall / precision" in html
    assert "emotions that both have" not in html


@pytest.mark.parametrize(
    ("probabilities", "expected_headline"),
    [
        ({}, "no label"),
        ({"sad": 0.9, "neutral": 0.1}, "sad"),
        ({"sad": 0.6, "neutral": 0.4}, "sad or neutral"),
        ({"sad": 0.4, "neutral": 0.3, "angry": 0.3}, "sad, neutral or angry"),
        (dict.fromkeys(["sad", "neutral", "angry", "happy"], 0.25), "no clear emotion"),
    ],
)
def test_exports_carry_headline_and_model(probabilities, expected_headline, voice_model, tmp_path):
    model = replace(voice_model, predictor=replace(voice_model.predictor, label_threshold=0.2))
    prediction = Prediction(model, probabilities, stop=1.0)
    assert prediction.to_dict()["headline"] == prediction.headline == expected_headline
    (row,) = make_segment_table(prediction).itertuples()
    assert (row.headline, row.model) == (expected_headline, "voice")

    path = tmp_path / "segments.TextGrid"
    path.write_bytes(encode_textgrid(prediction, 1.0))
    textgrid = parselmouth.read(str(path))
    texts = [call(textgrid, "Get label of interval", tier, 1) for tier in (1, 2, 3)]
    assert texts == [prediction.label or "?", expected_headline, "voice"]


@pytest.mark.parametrize(("threshold", "is_single_label"), [(1.0, True), (0.0, False)])
def test_summary_opens_with_label_only_if_headline_does(
    threshold, is_single_label, speech, voice_model
):
    prediction = api.predict(speech, voice_model, sample_rate=SAMPLE_RATE)
    predictor = replace(prediction.model.predictor, label_threshold=threshold)
    prediction = replace(prediction, model=replace(prediction.model, predictor=predictor))
    summary = api.explain(prediction).summary
    assert summary.startswith(prediction.label.capitalize()) == is_single_label


def test_score_caption_discloses_retraining_of_format_1_scores(voice_model):
    scores = [replace(score, corpus="") for score in voice_model.card.scores]
    caption = wording.format_score_caption(replace(voice_model.card, scores=scores))
    assert "emotions that both have" in caption


def test_report_on_an_abstention_has_no_figures(voice_model):
    silence = np.zeros(SAMPLE_RATE, np.float32)
    explanation = api.explain(silence, voice_model, sample_rate=SAMPLE_RATE)
    html = render_report("silence", silence, explanation.prediction, explanation, []).decode()
    assert "Plotly" not in html
    assert "<h2>Model card" in html
