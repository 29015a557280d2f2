"""Descriptor values against synthetic ground truth, Praat and the shipped tables."""

import numpy as np
import pandas as pd
import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

import ser_core as ser
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.features.catalog import get_feature_set
from ser_core.features.table import DescriptorTable
from ser_core.recipes.pipeline import build_preprocessor
from ser_core.storage.archive import read_artifact
from ser_core.storage.sources import get_shipped_table_path
from tests.synthetic_data import FORMANTS, measure_features, measure_paper90, synthesize_voice


@pytest.mark.parametrize(
    ("name", "descriptor_count", "family_count"),
    [("paper90", 90, 9), ("fusion", 201, 7), ("voice", 1044, 10)],
)
def test_descriptors_have_unique_names_and_metadata(name, descriptor_count, family_count):
    descriptors = get_feature_set(name).descriptors
    assert len(descriptors) == len(measure_features(synthesize_voice(), name)) == descriptor_count
    assert len({descriptor.family for descriptor in descriptors}) == family_count
    assert all(descriptor.unit and descriptor.meaning for descriptor in descriptors)


@given(f0=st.floats(75, 500))
def test_median_pitch_matches_synthesized_f0(f0):
    values = measure_paper90(synthesize_voice(f0, seconds=0.5))
    assert values["median_pitch"] == pytest.approx(f0, rel=0.01)


@pytest.mark.parametrize("jitter", [0.005, 0.01, 0.02])
def test_jitter_matches_synthesized_value(jitter):
    values = measure_paper90(synthesize_voice(jitter=jitter, seconds=3))
    assert values["jitter"] == pytest.approx(100 * jitter, rel=0.2)


@pytest.mark.parametrize("shimmer", [0.02, 0.04, 0.08])
def test_shimmer_matches_synthesized_value(shimmer):
    values = measure_paper90(synthesize_voice(shimmer=shimmer, seconds=3))
    assert values["shimmer"] == pytest.approx(100 * shimmer, rel=0.25)


@pytest.mark.parametrize("syllable_rate", [2, 4, 6])
def test_speech_rate_matches_modulation_rate(syllable_rate):
    values = measure_paper90(synthesize_voice(syllables=syllable_rate, seconds=3))
    assert values["speech_rate"] == pytest.approx(syllable_rate, rel=0.12)


def test_formants_and_pause_match_synthesized_values():
    phrase = synthesize_voice(syllables=2)
    values = measure_paper90(np.r_[phrase, np.zeros(SAMPLE_RATE // 2, np.float32), phrase])
    formants = [values[f"median_f{number}"] for number in (1, 2, 3)]
    assert formants == pytest.approx(FORMANTS[:3], rel=0.08)
    assert values["pause_longest"] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("snr_db", [20, 10])
def test_hnr_matches_synthesized_snr(snr_db):
    values = measure_paper90(synthesize_voice(noise=10 ** (-snr_db / 20)))
    assert values["mean_hnr"] == pytest.approx(snr_db, abs=2.5)


def measure_with_praat(samples):
    """Return Praat's counterparts of four paper90 descriptors, with its default settings."""
    sound = parselmouth.Sound(samples.astype(float), SAMPLE_RATE)
    pitch = sound.to_pitch()
    pulses = call([sound, pitch], "To PointProcess (cc)")
    # Time range, period range in seconds and maximum period factor.
    period_arguments = (0, 0, 0.0001, 0.02, 1.3)
    return {
        "median_pitch": call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"),
        "mean_hnr": call(sound.to_harmonicity_cc(), "Get mean", 0, 0),
        "jitter": 100 * call(pulses, "Get jitter (local)", *period_arguments),
        "shimmer": 100 * call([sound, pulses], "Get shimmer (local)", *period_arguments, 1.6),
    }


@pytest.fixture(scope="module")
def praat_comparison(emodb):
    """The values of this package and of Praat for 45 EMO-DB clips, as two data frames."""
    clips = [decode_audio(emodb.get_path(file)) for file in emodb.clips["file"][::12]]
    return pd.DataFrame(map(measure_paper90, clips)), pd.DataFrame(map(measure_with_praat, clips))


# The values are not identical to Praat's: this package denoises the spectrum, and uses other
# windows and another cycle detector. Bias and errors are in the unit of the descriptor (Hz, dB or
# percentage points). Each comment lists the measured values that the bounds are derived from.
@pytest.mark.parametrize(
    ("name", "min_correlation", "max_bias", "max_median_error", "max_error"),
    [
        ("median_pitch", 0.995, 3.0, 2.0, 30.0),  # 0.997, +2.50, 1.68, 26.7
        ("mean_hnr", 0.87, 1.0, 1.7, 3.7),  # 0.889, -0.85, 1.51, 3.34
        ("jitter", 0.91, 0.15, 0.35, 1.1),  # 0.930, +0.12, 0.29, 0.92
        ("shimmer", 0.90, 0.6, 0.8, 3.1),  # 0.920, -0.51, 0.69, 2.75
    ],
)
def test_descriptor_agrees_with_praat(
    name, min_correlation, max_bias, max_median_error, max_error, praat_comparison
):
    actual, expected = (frame[name].to_numpy() for frame in praat_comparison)
    errors = actual - expected
    assert np.corrcoef(actual, expected)[0, 1] > min_correlation
    assert abs(errors.mean()) < max_bias
    assert np.median(np.abs(errors)) < max_median_error
    assert np.abs(errors).max() < max_error


def test_relative_f0_error_against_praat_is_bounded(praat_comparison):
    actual, expected = (frame["median_pitch"].to_numpy() for frame in praat_comparison)
    relative_errors = np.abs(actual / expected - 1)
    assert np.median(relative_errors) < 0.013  # measured: 0.011
    assert np.quantile(relative_errors, 0.9) < 0.045  # measured: 0.036


def test_voicing_descriptors_of_white_noise_are_nan():
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)
    values = measure_features(noise, "voice")
    assert np.isnan([values["pitch_mean"], values["jitter"], values["hnr_mean"]]).all()
    assert np.isfinite(values["centroid_mean"])


@pytest.mark.filterwarnings("error")
@given(
    sample_count=st.integers(1600, 6000),
    signal_name=st.sampled_from(["vowel", "noise", "impulse", "sinusoid"]),
    feature_set_name=st.sampled_from(["voice", "paper90"]),
)
def test_short_signals_give_no_infinities_or_warnings(sample_count, signal_name, feature_set_name):
    indices = np.arange(sample_count)
    signals = {
        "vowel": synthesize_voice()[:sample_count],
        "noise": np.random.default_rng(sample_count).normal(size=sample_count),
        "impulse": indices == 800,
        "sinusoid": np.sin(indices / 5),
    }
    values = get_feature_set(feature_set_name).measure(signals[signal_name].astype(np.float32))
    assert not np.isinf(values).any()


@pytest.mark.parametrize("name", ["paper90", "fusion", "voice"])
def test_released_feature_values_match_shipped_tables(name, emodb):
    """Stored models depend on these values. A changed descriptor belongs in a new feature set."""
    table = read_artifact(get_shipped_table_path(name), DescriptorTable)
    feature_set = get_feature_set(name)
    assert table.version == feature_set.version
    assert table.descriptors == feature_set.descriptors
    files = emodb.clips["file"][::60]
    actual = np.array([feature_set.measure(decode_audio(emodb.get_path(file))) for file in files])
    standardized_errors = np.abs(actual - table.values[::60]) / np.nanstd(table.values, axis=0)
    assert np.nanmax(standardized_errors) < 0.02


@pytest.mark.parametrize(("vector", "dimension"), [("f", 201), ("f+fa", 207), ("f(r)", 178)])
def test_fusion_vector_has_published_dimension(vector, dimension, small_corpus):
    table = ser.describe(small_corpus, "fusion")
    preprocessor = build_preprocessor(ser.recipe("fusion-paper", vector=vector), table)
    assert preprocessor.fit_transform(table.values, table.clips["emotion"]).shape[1] == dimension
