"""Attributions, summaries, timelines, counterfactuals, voice measures and nearest neighbors."""

import io
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import ser_core as ser
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.audio.resynthesis import Resynthesizer
from ser_core.explanation.attribution import compute_attribution
from ser_core.explanation.counterfactuals import WhatIf
from ser_core.explanation.explain import explain_prediction
from ser_core.explanation.neighbors import find_nearest_clips
from ser_core.explanation.timeline import EXACT_CAPTION, OCCLUSION_CAPTION, compute_timeline
from ser_core.explanation.voice_report import compute_voice_report
from ser_core.explanation.wording import format_number, format_second_opinion
from ser_core.features.catalog import convert_to_display_unit
from ser_core.inference.prediction import predict_features, predict_recording
from tests.synthetic_data import make_table, measure_paper90, synthesize_voice


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"classifier": "extra-trees"},
        {"classifier": "svm", "smote": True},
        {"boost": True, "classifier": "knn", "folds": 2, "most_iterations": 1},
    ],
    ids=str,
)
def test_contributions_sum_to_log_odds_and_rank_informative_columns_first(settings):
    table = make_table(signal=4, speakers=2, takes=20, columns=12)
    model = ser.train(table, "voice", jobs=1, **settings)
    prediction = predict_features(model, table.values[0])
    attribution = explain_prediction(prediction, "sad").attribution
    total = attribution.base_value + attribution.descriptors["contribution"].sum()
    log_odds = np.log(prediction.probabilities["angry"] / prediction.probabilities["sad"])
    assert total == pytest.approx(attribution.output, abs=1e-4)
    assert attribution.output == pytest.approx(log_odds, abs=1e-3)
    assert set(attribution.descriptors.nlargest(2, "contribution")["name"]) == {"d0", "d2"}


def test_owen_values_of_a_linear_model_equal_the_closed_form():
    table = make_table()
    model = ser.train(table, "voice", classifier="lda", jobs=1)
    classifier = SimpleNamespace(
        adapter=SimpleNamespace(predict_scores=model.predictor.linear.apply)
    )
    black_box = replace(
        model, predictor=replace(model.predictor, linear=None, classifier=classifier)
    )
    expected = compute_attribution(model, table.values[3], "sad", "happy")
    actual = compute_attribution(black_box, table.values[3], "sad", "happy")
    assert expected.exact
    assert not actual.exact
    np.testing.assert_allclose(
        actual.descriptors["contribution"], expected.descriptors["contribution"], atol=1e-5
    )


def test_summary_cites_the_top_family_and_measured_values(emodb_model, speech):
    explanation = explain_prediction(predict_recording(emodb_model, speech), "angry")
    attribution = explanation.attribution
    summary = explanation.summary
    top_family = attribution.families.index[0]
    assert summary.startswith("Sad (")
    assert f"rather than angry (under 1%), mainly because of {top_family}" in summary
    assert "PC_" not in summary
    cited_rows = [
        row for row in attribution.descriptors.itertuples() if f"the {row.meaning} was" in summary
    ]
    assert len(cited_rows) >= 2
    for row in cited_rows:
        display_value, _ = convert_to_display_unit(row.value, row.unit)
        assert f"({format_number(float(display_value))}" in summary


@pytest.mark.parametrize("rather_than", ["sad", "unknown"])
def test_invalid_rival_raises(rather_than, emodb_model, clip_path):
    with pytest.raises(ser.SerError, match="compare it with one of"):
        ser.explain(clip_path("12b01Ta"), emodb_model, rather_than=rather_than)


def test_explaining_a_prediction_equals_explaining_its_recording(emodb_model, clip_path):
    path = clip_path("12b01Ta")
    prediction = ser.predict(path, emodb_model)
    fields = json.loads(json.dumps(ser.explain(prediction).to_dict()))
    assert fields == ser.explain(path, emodb_model).to_dict()
    assert fields["rival"] == prediction.ranking[1]
    assert fields["notes"] == prediction.notes
    for key in ("contributions", "families"):
        total = fields["base_value"] + sum(fields[key].values())
        assert total == pytest.approx(fields["output"], abs=1e-4)


def test_abstention_has_a_summary_but_no_attribution(emodb_model):
    silence = np.zeros(SAMPLE_RATE, np.float32)
    explanation = ser.explain(silence, emodb_model, sample_rate=SAMPLE_RATE)
    assert explanation.attribution is None
    assert explanation.summary == "No label. The recording is silent."
    assert explanation.to_dict()["output"] is None
    assert explanation.to_dict()["contributions"] == {}


@pytest.mark.parametrize(
    ("model_name", "expected_method"),
    [("emodb", OCCLUSION_CAPTION), ("neural", EXACT_CAPTION)],
    ids=["occlusion", "exact"],
)
def test_timeline_localizes_concatenated_emotions(model_name, expected_method, clip_path, request):
    model = request.getfixturevalue(f"{model_name}_model")
    sad = decode_audio(clip_path("03a02Ta"))[2000:-2000]
    angry = decode_audio(clip_path("03a02Wb"))[2000:-2000]
    samples = np.concatenate([sad / sad.std(), angry / angry.std()])
    attribution = compute_attribution(model, model.measure(samples), "sad", "angry")
    timeline = compute_timeline(model, samples, attribution)
    is_sad = (timeline.edges[:-1] + timeline.edges[1:]) / 2 < len(sad) / SAMPLE_RATE
    assert timeline.method == expected_method
    assert timeline.evidence[is_sad].sum() > 0 > timeline.evidence[~is_sad].sum()
    if expected_method == EXACT_CAPTION:
        expected_total = attribution.output - attribution.base_value
        assert timeline.evidence.sum() == pytest.approx(expected_total, abs=1e-3)


@pytest.mark.parametrize(
    ("sad_probability", "expected"),
    [(0.99, "model agrees: sad"), (0.4, "partly agrees"), (0.01, "disagrees: it hears angry")],
)
def test_second_opinion_reports_agreement_and_disagreement(sad_probability, expected, neural_model):
    primary = ser.Prediction(neural_model, {"sad": 0.99, "angry": 0.01})
    secondary = ser.Prediction(neural_model, {"sad": sad_probability, "angry": 1 - sad_probability})
    assert expected in format_second_opinion(primary, secondary, "neural")


def test_each_control_scales_its_acoustic_measure():
    phrase = synthesize_voice(150, vibrato=2, syllables=2, seconds=1)
    pause = np.zeros(SAMPLE_RATE // 4, np.float32)
    resynthesizer = Resynthesizer(np.concatenate([phrase, pause, phrase]))
    reference = measure_paper90(resynthesizer.render({}))

    def measure_ratio(descriptor_name, **changes):
        values = measure_paper90(resynthesizer.render(changes))
        return values[descriptor_name] / reference[descriptor_name]

    assert measure_ratio("median_pitch", pitch=5) == pytest.approx(2 ** (5 / 12), rel=0.02)
    assert measure_ratio("sd_pitch", range=2) == pytest.approx(2, rel=0.1)
    assert measure_ratio("duration", tempo=1.25) == pytest.approx(0.8, rel=0.05)
    assert measure_ratio("pause_longest", pauses=3) == pytest.approx(3, rel=0.2)
    assert measure_ratio("mean_centroid", tilt=3) > 1.1


def test_apply_what_if_changes_the_audio_and_the_prediction(emodb_model, clip_path):
    path = clip_path("12b01Ta")
    unchanged = ser.apply_what_if(path, {}, emodb_model)
    changed = ser.apply_what_if(path, {"pitch": 6, "tempo": 1.25, "tilt": 0}, emodb_model)
    assert unchanged.description == "resynthesis alone"
    assert changed.description == "pitch level +6 semitones, tempo ×1.25"
    assert len(changed.samples) / len(unchanged.samples) == pytest.approx(0.8, rel=0.02)
    assert changed.prediction.probabilities["sad"] < unchanged.prediction.probabilities["sad"]
    assert len(changed.prediction.slice_samples(changed.samples)) == len(changed.samples)


def test_apply_what_if_uses_the_held_out_model_for_any_input_type(emodb_model, speech, clip_path):
    path = clip_path("12b01Ta")
    changes = {"pitch": 3}
    expected = ser.apply_what_if(path, changes, emodb_model)
    assert expected.prediction.model.predictor is ser.predict(path, emodb_model).model.predictor
    for actual in (
        ser.apply_what_if(io.BytesIO(path.read_bytes()), changes, emodb_model),
        ser.apply_what_if(speech, changes, emodb_model, sample_rate=SAMPLE_RATE),
    ):
        np.testing.assert_array_equal(actual.samples, expected.samples)
        assert actual.prediction.probabilities == expected.prediction.probabilities


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"speed": 1.2}, "Unknown control 'speed'"),
        ({"tempo": 0}, "'tempo' must be a number from 0.6 to 1.6"),
        ({"pitch": float("nan")}, "'pitch' must be"),
        ({"range": "2"}, "'range' must be"),
    ],
    ids=["unknown-name", "out-of-range", "nan", "string"],
)
def test_apply_what_if_rejects_invalid_changes(changes, expected_message, emodb_model, clip_path):
    with pytest.raises(ser.SerError, match=expected_message):
        ser.apply_what_if(clip_path("12b01Ta"), changes, emodb_model)


def test_find_counterfactual_returns_a_reproducible_label_change(emodb_model, clip_path):
    path = clip_path("12b01Ta")
    counterfactual = ser.find_counterfactual(path, emodb_model)
    assert ser.apply_what_if(path, {}, emodb_model).prediction.label == "sad"
    assert counterfactual.prediction.label not in ("sad", None)
    repeated = ser.apply_what_if(path, counterfactual.changes, emodb_model)
    assert repeated.prediction.probabilities == counterfactual.prediction.probabilities


def test_find_counterfactual_returns_none_for_a_constant_model(emodb_model, speech):
    linear = emodb_model.predictor.linear
    bias = linear.bias + 1e4 * (np.array(emodb_model.emotions) == "sad")
    predictor = replace(emodb_model.predictor, linear=replace(linear, bias=bias))
    what_if = WhatIf(replace(emodb_model, predictor=predictor), speech)
    assert what_if.find_counterfactual("sad") is None
    assert what_if.find_counterfactual("angry") is what_if.unchanged
    with pytest.raises(ser.SerError, match="Unknown label 'unknown'"):
        what_if.find_counterfactual("unknown")


def test_voice_report_recovers_synthetic_pitch_and_jitter():
    report = compute_voice_report(synthesize_voice(140, jitter=0.01))
    values = report.set_index("measure")["value"]
    assert values["Median pitch"] == pytest.approx(140, rel=0.2)
    assert values["Jitter (local)"] == pytest.approx(1, rel=0.2)


def test_nearest_clip_is_the_query_unless_its_speaker_is_excluded(emodb_model, speech):
    values = emodb_model.measure(speech)
    assert "12b01Ta" in find_nearest_clips(emodb_model, values, "sad")["file"].iloc[0]
    neighbors = find_nearest_clips(emodb_model, values, "sad", exclude_speaker="12")
    assert len(neighbors) == 3
    assert "12" not in set(neighbors["speaker"])


def test_pitch_spans_are_displayed_in_semitones(emodb_model, speech):
    names = [descriptor.name for descriptor in emodb_model.descriptors]
    values = dict(zip(names, emodb_model.measure(speech), strict=True))
    descriptor = emodb_model.descriptors[names.index("melody_iqr")]
    span, unit = convert_to_display_unit(values["melody_iqr"], descriptor.unit)
    assert span == pytest.approx(values["melody_q3"] - values["melody_q1"], abs=1e-3)
    assert unit == "semitones"
