"""Prediction: input types, held-out models, abstention, segmentation and speaker baselines."""

import io

import numpy as np
import parselmouth
import pytest
import soundfile
import soxr
from parselmouth.praat import call
from scipy.ndimage import uniform_filter1d
from scipy.signal import ShortTimeFFT

import ser_core as ser
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.exports.segments import encode_textgrid, make_segment_table
from ser_core.features.table import compute_fingerprint
from ser_core.inference.prediction import (
    apply_speaker_baseline,
    predict_features,
    predict_recording,
)
from ser_core.storage.sources import BUILT_IN_SOURCE
from tests.synthetic_data import encode_sound_file

TIMES = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
WHITE_NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIMES))
FILE_SAMPLE_RATE = 44_100


def synthesize_chords():
    """Return eight decaying major triads, each note with six harmonics."""
    times = TIMES[:6000]
    chords = []
    for root in (0, 5, 7, 0, 9, 5, 7, 12):
        partials = [
            np.sin(2 * np.pi * 220 * 2 ** ((root + interval) / 12) * harmonic * times) / harmonic
            for harmonic in range(1, 7)
            for interval in (0, 4, 7)
        ]
        chords.append(sum(partials) * np.exp(-5 * times) / 9)
    return np.concatenate(chords)


@pytest.fixture(scope="module")
def stereo_path(speech, tmp_path_factory):
    """A file that needs both downmixing and resampling."""
    resampled = soxr.resample(speech, SAMPLE_RATE, FILE_SAMPLE_RATE)
    stereo = np.column_stack([0.8 * resampled, 0.4 * resampled])
    path = tmp_path_factory.mktemp("audio") / "stereo.wav"
    path.write_bytes(encode_sound_file(stereo, FILE_SAMPLE_RATE))
    return path


@pytest.mark.parametrize("function_name", ["predict", "explain"])
def test_file_objects_give_the_same_result_as_a_path(function_name, voice_model, stereo_path):
    function = getattr(ser, function_name)
    expected = function(stereo_path, voice_model).to_dict()
    assert expected["label"] == "sad"
    assert function(str(stereo_path), voice_model).to_dict() == expected
    assert function(stereo_path.read_bytes(), voice_model).to_dict() == expected
    assert function(io.BytesIO(stereo_path.read_bytes()), voice_model).to_dict() == expected
    with stereo_path.open("rb") as file:
        file.seek(100)
        assert function(file, voice_model).to_dict() == expected
        assert not file.closed


@pytest.mark.parametrize("function_name", ["predict", "explain"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_arrays_give_the_same_result_as_a_path(function_name, dtype, voice_model, stereo_path):
    function = getattr(ser, function_name)
    expected = function(stereo_path, voice_model).to_dict()
    samples, sample_rate = soundfile.read(stereo_path, dtype=dtype)
    assert function(samples, voice_model, sample_rate=sample_rate).to_dict() == expected
    assert function(samples.T, voice_model, sample_rate=sample_rate).to_dict() == expected


@pytest.mark.parametrize("function_name", ["predict", "explain"])
def test_sample_rate_is_required_for_arrays_only(function_name, voice_model, speech, stereo_path):
    function = getattr(ser, function_name)
    with pytest.raises(ser.SerError, match="sample_rate"):
        function(speech, voice_model)
    with pytest.raises(ser.SerError, match="sample_rate"):
        function(stereo_path, voice_model, sample_rate=FILE_SAMPLE_RATE)


def test_training_clip_gets_the_predictor_trained_without_its_corpus(
    voice_model, speech, clip_path
):
    (fold,) = set(voice_model.clips["fold"][voice_model.clips["corpus"] == "EMO-DB"])
    for prediction in (
        ser.predict(clip_path("12b01Ta"), voice_model),
        ser.predict(speech, voice_model, sample_rate=SAMPLE_RATE),
    ):
        assert prediction.model.predictor is voice_model.fold_predictors[fold]
        assert "never saw it or its speaker" in prediction.notes[0]
        assert prediction.to_dict()["notes"] == prediction.notes


def test_training_clip_is_predicted_and_explained_without_its_speaker(clip_path):
    table = ser.describe(BUILT_IN_SOURCE)
    model = ser.train(table, "voice", copies=(), jobs=1)
    other_speakers = table.take(np.flatnonzero(table.clips["speaker"] != "12"))
    reference_model = ser.train(other_speakers, "voice", copies=(), jobs=1)
    path = clip_path("12b01Ta")

    predictor = model.get_held_out_model(compute_fingerprint(decode_audio(path))).predictor
    np.testing.assert_array_equal(predictor.mean, reference_model.predictor.mean)
    expected_weights = reference_model.predictor.linear.weights
    np.testing.assert_allclose(predictor.linear.weights, expected_weights, atol=1e-4)
    assert np.abs(model.predictor.linear.weights - expected_weights).max() > 0.1

    prediction = ser.predict(path, model)
    explanation = ser.explain(path, model, rather_than="angry")
    assert prediction.label == "sad", prediction.reason
    assert prediction.model.predictor is predictor
    assert explanation.prediction.model.predictor is predictor
    assert "never saw it or its speaker" in prediction.notes[0]
    assert explanation.prediction.notes == prediction.notes
    logits = predictor.compute_logits(predictor.standardize(prediction.values)[None])[0]
    expected = logits[model.emotions.index("sad")] - logits[model.emotions.index("angry")]
    assert explanation.attribution.output == pytest.approx(expected, rel=1e-4)


def test_unknown_recording_uses_the_full_model_without_notes(voice_model, other_speech):
    prediction = ser.predict(other_speech[0], voice_model, sample_rate=SAMPLE_RATE)
    assert prediction.model.predictor is voice_model.predictor
    assert prediction.notes == []
    assert voice_model.get_held_out_model("unknown fingerprint") is voice_model


def test_recording_id_identifies_a_reencoded_training_clip(voice_model, stereo_path, clip_path):
    original = ser.predict(clip_path("12b01Ta"), voice_model)
    reencoded = ser.predict(stereo_path, voice_model, recording_id="emodb/12b01ta")
    assert reencoded.model.predictor is original.model.predictor
    assert reencoded.notes == original.notes


@pytest.mark.parametrize(
    ("samples", "expected_reason"),
    [
        pytest.param(np.zeros_like(TIMES), "silent", id="silence"),
        pytest.param(WHITE_NOISE, "No speech", id="white-noise"),
        pytest.param(WHITE_NOISE.cumsum() / 99, "No speech", id="brown-noise"),
        pytest.param(np.sin(2 * np.pi * 220 * TIMES), "No speech", id="sine"),
        pytest.param(synthesize_chords(), "No speech", id="music"),
    ],
)
def test_model_abstains_on_non_speech(samples, expected_reason, voice_model):
    prediction = predict_recording(voice_model, samples.astype(np.float32))
    assert prediction.label is None
    assert prediction.probabilities == {}
    assert expected_reason in prediction.reason


@pytest.mark.parametrize("name", ["03a02Wb", "08a01Na", "12b01Ta"])
def test_model_abstains_on_a_whisper(name, voice_model, clip_path):
    """The whisper is noise with the smoothed spectral envelope of real speech."""
    samples = decode_audio(clip_path(name))
    transform = ShortTimeFFT.from_window("hann", SAMPLE_RATE, 96, 72)
    magnitudes = uniform_filter1d(np.abs(transform.stft(samples)), 9, axis=1)
    noise = transform.stft(np.random.default_rng(0).normal(size=len(samples)))
    whisper = transform.istft(magnitudes * noise, k1=len(samples)).astype(np.float32)
    assert "no voicing" in predict_recording(voice_model, whisper).reason


def test_soft_low_speech_is_answered(voice_model, corpora):
    (path,) = (corpora / "ravdess").rglob("03-01-04-02-01-01-06.*")
    prediction = ser.predict(path, voice_model)
    assert prediction.label
    assert prediction.stop - prediction.start > 2


def test_model_abstains_on_speech_below_the_minimum_duration(voice_model, speech):
    prediction = predict_recording(voice_model, np.pad(speech[4000:7500], 8000))
    assert "too little speech" in prediction.reason


def test_model_abstains_on_speech_at_four_times_the_speed(voice_model, speech):
    samples = soxr.resample(np.tile(speech, 3), SAMPLE_RATE, SAMPLE_RATE // 4)
    assert predict_recording(voice_model, samples).label is None


def test_model_abstains_on_out_of_distribution_values(voice_model):
    values = voice_model.predictor.mean + 3 * voice_model.predictor.scale
    assert "too unlike" in predict_features(voice_model, values).reason


def test_model_abstains_on_missing_values(voice_model):
    values = np.full(len(voice_model.descriptors), np.nan)
    assert "missing" in predict_features(voice_model, values).reason


def test_abstention_rate_on_other_corpora_is_at_most_five_percent(voice_model, other_speech):
    labels = [predict_recording(voice_model, samples).label for samples in other_speech]
    assert labels.count(None) / len(labels) <= 0.05


def test_long_recording_is_segmented_at_pauses(voice_model, clip_path, tmp_path):
    names = ("03a01Wa", "03a02Ta", "03a02Wb", "03a04Ta", "03a04Wc")
    clips = [decode_audio(clip_path(name)) for name in names]
    samples = np.concatenate([np.pad(clip, (0, SAMPLE_RATE)) for clip in clips])
    prediction = predict_recording(voice_model, samples)
    labels = list(make_segment_table(prediction)["label"])
    assert labels == ["angry", "sad", "angry", "sad", "angry"]
    assert "5 segments" in ser.explain(prediction).summary

    textgrid_path = tmp_path / "segments.TextGrid"
    textgrid_path.write_bytes(encode_textgrid(prediction, len(samples) / SAMPLE_RATE))
    textgrid = parselmouth.read(str(textgrid_path))
    interval = call(textgrid, "Get interval at time", 1, prediction.segments[1].start + 0.5)
    assert call(textgrid, "Get label of interval", 1, interval) == "sad"


def test_speech_without_pauses_is_split_into_bounded_segments(voice_model, clip_path):
    trimmed = decode_audio(clip_path("03a02Ta"))[2500:-2500]
    segments = predict_recording(voice_model, np.tile(trimmed, 20)).segments
    assert len(segments) >= 3
    assert all(2 <= segment.stop - segment.start <= 10 for segment in segments)


def test_speaker_baseline_offsets_the_values_and_adds_a_note(voice_model, clip_path):
    unadjusted = ser.predict(clip_path("03a02Ta"), voice_model)
    adjusted = ser.predict(clip_path("03a02Ta"), voice_model, baseline=[clip_path("03a01Nc")])
    assert np.nanmax(np.abs(adjusted.model.offset)) > 0
    np.testing.assert_allclose(adjusted.values, unadjusted.values - adjusted.model.offset)
    assert adjusted.model.predictor is unadjusted.model.predictor
    assert "baseline" in adjusted.notes[-1]


def test_speaker_baseline_rejects_non_speech(voice_model):
    with pytest.raises(ser.SerError, match="Baseline clip 1 cannot be used"):
        apply_speaker_baseline(voice_model, [WHITE_NOISE.astype(np.float32)])
