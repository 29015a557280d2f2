"""The clinical measures against synthetic voices, Praat, and real speech changed in one respect."""

from dataclasses import replace

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call
from scipy.signal import resample_poly

from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.audio.preprocessing import preprocess_audio
from ser_core.audio.resynthesis import Resynthesizer
from ser_core.errors import AudioError
from ser_core.features.clinical import (
    EXPECTED_SIGNS,
    FEATURE_SET,
    LOG_OFFSETS,
    MIN_VOICING,
    measure_voicing,
)
from tests.synthetic_voices import (
    Syllable,
    Voice,
    compute_response,
    synthesize_utterance,
    synthesize_vowel,
    synthesize_whisper,
)

NAMES = [descriptor.name for descriptor in FEATURE_SET.descriptors]
PITCHES_HZ = [50, 80, 120, 220, 350, 520, 800]
# Above 220 Hz the harmonics sample the spectral envelope too sparsely to recover its peaks.
ENVELOPE_PITCHES_HZ = PITCHES_HZ[:4]
over_all_pitches = pytest.mark.parametrize("pitch_hz", PITCHES_HZ)
over_envelope_pitches = pytest.mark.parametrize("pitch_hz", ENVELOPE_PITCHES_HZ)


def measure_by_name(samples):
    return dict(zip(NAMES, FEATURE_SET.measure(samples).tolist(), strict=True))


def measure_columns(clips):
    return dict(zip(NAMES, np.array([FEATURE_SET.measure(clip) for clip in clips]).T, strict=True))


def create_sound(samples):
    return parselmouth.Sound(samples.astype(float), SAMPLE_RATE)


def compute_praat_perturbation(samples, pitch_hz):
    sound = create_sound(samples)
    pitch = sound.to_pitch_cc(pitch_floor=0.7 * pitch_hz, pitch_ceiling=1.5 * pitch_hz)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    limits = (0, 0, 0.0001, 0.03, 1.3)
    return {
        "jitter": 100 * call(pulses, "Get jitter (rap)", *limits),
        "shimmer": 100 * call([sound, pulses], "Get shimmer (apq3)", *limits, 1.6),
    }


def compute_praat_cpps(samples, floor_hz=60, ceiling_hz=330, time_step=0.002):
    cepstrogram = call(create_sound(samples), "To PowerCepstrogram", 60, time_step, 5000, 50)
    peak_search = (floor_hz, ceiling_hz, 0.05, "parabolic")
    trend = (0.001, 0.05, "Exponential decay", "Robust")
    return call(cepstrogram, "Get CPPS", "yes", 0.02, 0.0005, *peak_search, *trend)


def compute_expected_balance(pitch_hz, tilt_db):
    hertz = np.arange(50, 5001, 5.0)
    # The signal carries no information on the filter below the first harmonic.
    power = np.abs(compute_response(hertz.clip(pitch_hz), tilt_db=tilt_db)) ** 2
    levels = 10 * np.log10(power)
    return {
        "alpha_ratio": 10 * np.log10(power[hertz >= 1000].sum() / power[hertz < 1000].sum()),
        "hammarberg_index": levels[hertz < 2000].max() - levels[hertz >= 2000].max(),
        "spectral_tilt": np.polyfit(np.log2(hertz[hertz >= 200]), levels[hertz >= 200], 1)[0],
    }


@pytest.fixture(scope="module")
def clips(corpora):
    """22 EMO-DB clips, from all speakers and emotions."""
    return [decode_audio(path) for path in sorted((corpora / "emodb").rglob("*.wav"))[::25]]


@pytest.fixture(scope="module")
def clip_measures(clips):
    return measure_columns(clips)


@pytest.fixture(scope="module")
def resynthesizers(clips):
    return [Resynthesizer(clip) for clip in clips]


@pytest.fixture(scope="module")
def baseline(resynthesizers):
    return measure_columns([resynthesizer.render({}) for resynthesizer in resynthesizers])


class TestInterface:
    def test_tables_refer_to_existing_descriptors(self):
        assert 25 <= len(set(NAMES)) == len(NAMES) <= 40
        assert set(LOG_OFFSETS) <= set(NAMES)
        for signs in EXPECTED_SIGNS.values():
            assert set(signs) <= set(NAMES)
            assert set(signs.values()) <= {-1, 1}

    def test_speech_gives_finite_float32_values(self, clips, clip_measures):
        assert FEATURE_SET.measure(clips[0]).dtype == np.float32
        for name, values in clip_measures.items():
            assert np.isfinite(values).all(), name
            assert name not in LOG_OFFSETS or (values + LOG_OFFSETS[name] > 0).all(), name

    @pytest.mark.parametrize("function", [FEATURE_SET.measure, measure_voicing])
    def test_silence_raises_audio_error(self, function):
        with pytest.raises(AudioError, match="silent"):
            function(np.zeros(SAMPLE_RATE, np.float32))

    def test_noise_gives_nan(self):
        noise = np.random.default_rng(0).standard_normal(SAMPLE_RATE, np.float32)
        assert np.isnan(FEATURE_SET.measure(noise)).all()
        assert measure_voicing(noise) < MIN_VOICING

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize("sample_count", [10, 400, 800, 1200, 1600, 3200])
    def test_short_clips_give_no_warning_or_infinity(self, sample_count):
        for pitch_hz in PITCHES_HZ:
            samples = synthesize_vowel(Voice(pitch_hz), 0.4)[1000 : 1000 + sample_count]
            assert not np.isinf(FEATURE_SET.measure(samples)).any()
            assert 0 <= measure_voicing(samples) <= 1

    @pytest.mark.parametrize(
        "transform",
        [
            lambda samples: samples * np.float32(0.01),
            lambda samples: np.pad(samples, (12_345, 23_456)),
            lambda samples: resample_poly(resample_poly(samples, 3, 1), 1, 3),
        ],
        ids=["gain", "silence", "sample rate"],
    )
    def test_values_are_invariant(self, clips, clip_measures, transform):
        expected = clip_measures
        for name, values in measure_columns(map(transform, clips)).items():
            assert np.median(np.abs(values - expected[name])) < 0.05 * expected[name].std(), name

    def test_values_do_not_grow_with_duration(self, clips, clip_measures):
        expected = clip_measures
        repeated = measure_columns(np.tile(preprocess_audio(clip).samples, 2) for clip in clips)
        # Trends describe the contour of the whole clip, and each join adds a pause.
        changed = {"pitch_declination", "final_pitch_change", "loudness_decay"}
        for name in set(NAMES) - changed - {"pause_share", "pause_duration"}:
            assert abs(np.median(repeated[name] - expected[name])) < 0.5 * expected[name].std(), (
                name
            )


class TestPitch:
    @over_all_pitches
    @pytest.mark.parametrize("hnr_db", [12, 60])
    def test_level_matches_synthesis_and_praat(self, pitch_hz, hnr_db):
        samples = synthesize_vowel(Voice(pitch_hz, hnr_db=hnr_db))
        measures = measure_by_name(samples)
        pitch = create_sound(samples).to_pitch_ac(
            None, 0.7 * pitch_hz, pitch_ceiling=1.5 * pitch_hz
        )
        praat_hz = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz")
        assert measures["pitch_level"] == pytest.approx(pitch_hz, rel=0.01)
        assert measures["pitch_level"] == pytest.approx(praat_hz, rel=0.01)
        assert measures["pitch_range"] < 0.5

    @over_all_pitches
    def test_falling_contour(self, pitch_hz):
        samples = synthesize_utterance(Voice(pitch_hz, contour=(5, -1)), [Syllable()] * 8)
        measures = measure_by_name(samples)
        assert measures["pitch_range"] == pytest.approx(0.8 * 6, abs=0.3)
        assert measures["pitch_declination"] == pytest.approx(6, abs=0.3)
        assert measures["final_pitch_change"] == pytest.approx(-6 / 5, abs=0.3)
        assert measures["pitch_movement"] == pytest.approx(6 / 8, rel=0.15)
        assert measures["rising_pitch_share"] == pytest.approx(0, abs=5)

    @over_all_pitches
    @pytest.mark.parametrize("seconds", [0.16, 0.3])
    def test_movement_is_independent_of_tempo(self, pitch_hz, seconds):
        voice = Voice(pitch_hz, contour=(0, 2, 4, 6, 3, 0, 2, 4, 6, 3, 0))
        measures = measure_by_name(synthesize_utterance(voice, [Syllable(seconds)] * 10))
        assert measures["pitch_movement"] == pytest.approx(2.4, rel=0.15)
        assert measures["rising_pitch_share"] == pytest.approx(60, abs=5)

    def test_speech_matches_praat(self, clips):
        level_errors, range_errors = [], []
        for clip in clips:
            measures = measure_by_name(clip)
            frequency = create_sound(clip).to_pitch_ac(0.01, 60).selected_array["frequency"]
            low, median, high = np.quantile(12 * np.log2(frequency[frequency > 0]), [0.1, 0.5, 0.9])
            level_errors.append(abs(12 * np.log2(measures["pitch_level"]) - median))
            range_errors.append(abs(measures["pitch_range"] - (high - low)))
        # The trackers differ in voicing decisions, which moves the median of a wide contour.
        assert max(level_errors) < 3
        assert np.median(level_errors) < 0.2
        assert np.median(range_errors) < 0.8


class TestTiming:
    @over_all_pitches
    @pytest.mark.parametrize("rate", [2.5, 4.5, 7])
    def test_rates_and_pauses(self, pitch_hz, rate):
        syllables = [Syllable(1 / rate)] * 12
        syllables[3] = Syllable(1 / rate, pause_seconds=0.4)
        syllables[7] = Syllable(1 / rate, pause_seconds=0.8)
        measures = measure_by_name(synthesize_utterance(Voice(pitch_hz), syllables))
        seconds = 12 / rate + 1.2
        assert measures["speech_rate"] == pytest.approx(12 / seconds, rel=0.03)
        assert measures["articulation_rate"] == pytest.approx(rate, rel=0.06)
        assert measures["pause_share"] == pytest.approx(100 * 1.2 / seconds, abs=3)
        assert measures["pause_duration"] == pytest.approx(0.6, abs=0.05)

    @pytest.mark.parametrize("seconds", [0.15, 0.3])
    def test_stop_closures_are_not_pauses(self, seconds):
        syllables = [Syllable(seconds, pause_seconds=seconds / 2)] * 8
        assert measure_by_name(synthesize_utterance(Voice(), syllables))["pause_share"] == 0

    @over_all_pitches
    @pytest.mark.parametrize(("durations", "expected"), [((0.2,), 0), ((0.15, 0.15, 0.3), 26.7)])
    def test_rhythm_variability(self, pitch_hz, durations, expected):
        # The second pattern has internuclear intervals of 0.15, 0.225 and 0.225 s.
        syllables = [Syllable(seconds) for seconds in (durations * 11)[:11]]
        measures = measure_by_name(synthesize_utterance(Voice(pitch_hz), syllables))
        assert measures["rhythm_variability"] == pytest.approx(expected, abs=10)


class TestLoudness:
    @over_all_pitches
    def test_decay_and_variation(self, pitch_hz):
        samples = synthesize_vowel(Voice(pitch_hz), 2)
        samples *= np.logspace(0, -12 / 20, len(samples), dtype=np.float32)
        measures = measure_by_name(samples)
        praat_db = create_sound(samples).to_intensity(50).values.std()
        assert measures["loudness_decay"] == pytest.approx(12, abs=1.2)
        assert measures["loudness_variation"] == pytest.approx(12 / np.sqrt(12), abs=0.3)
        assert measures["loudness_variation"] == pytest.approx(praat_db, abs=0.4)

    @over_all_pitches
    def test_rising_share(self, pitch_hz):
        samples = synthesize_vowel(Voice(pitch_hz), 2)
        phase = np.linspace(0, 4, len(samples)) % 1
        samples *= 10 ** (np.interp(phase, [0, 0.25, 1], [-15, 0, -15]) / 20)
        assert measure_by_name(samples)["rising_loudness_share"] == pytest.approx(25, abs=7)

    @over_all_pitches
    def test_stress_and_syllable_contrast(self, pitch_hz):
        syllables = [Syllable(0.25, 0, dip_db=15), Syllable(0.25, -6, dip_db=9)] * 8
        measures = measure_by_name(synthesize_utterance(Voice(pitch_hz), syllables))
        assert measures["stress_contrast"] == pytest.approx(6, abs=0.5)
        # Smoothing of the level contour makes the dips shallower.
        assert measures["syllable_contrast"] == pytest.approx(12, abs=2.5)


class TestSpectrum:
    @over_all_pitches
    @pytest.mark.parametrize("tilt_db", [-3, 3])
    def test_balance_matches_the_filter(self, pitch_hz, tilt_db):
        measures = measure_by_name(synthesize_vowel(Voice(pitch_hz, tilt_db=tilt_db)))
        expected = compute_expected_balance(pitch_hz, tilt_db)
        tolerance = 0.3 if pitch_hz in ENVELOPE_PITCHES_HZ else 1
        assert measures["spectral_tilt"] == pytest.approx(expected["spectral_tilt"], abs=tolerance)
        for name, high_pitch_tolerance in [("alpha_ratio", 2), ("hammarberg_index", 6)]:
            tolerance = 1 if pitch_hz in ENVELOPE_PITCHES_HZ else high_pitch_tolerance
            assert measures[name] == pytest.approx(expected[name], abs=tolerance), name

    @over_all_pitches
    def test_balance_follows_tilt(self, pitch_hz):
        soft = measure_by_name(synthesize_vowel(Voice(pitch_hz, tilt_db=-3)))
        loud = measure_by_name(synthesize_vowel(Voice(pitch_hz, tilt_db=3)))
        assert loud["spectral_tilt"] - soft["spectral_tilt"] == pytest.approx(6, abs=1.5)
        assert loud["alpha_ratio"] > soft["alpha_ratio"] + 5
        # At 800 Hz the two peaks are harmonics 2 and 3, only 0.58 octaves apart.
        assert loud["hammarberg_index"] < soft["hammarberg_index"] - 3

    @over_envelope_pitches
    def test_alpha_ratio_matches_praat(self, pitch_hz):
        samples = synthesize_vowel(Voice(pitch_hz))
        spectrum = create_sound(samples).to_spectrum()
        expected = spectrum.get_band_energy_difference(40, 1000, 1000, 5000)
        assert measure_by_name(samples)["alpha_ratio"] == pytest.approx(expected, abs=1.5)

    @over_all_pitches
    def test_effort_variation(self, pitch_hz):
        halves = [synthesize_vowel(Voice(pitch_hz, tilt_db=tilt_db)) for tilt_db in (-3, 3)]
        soft, loud = map(measure_by_name, halves)
        expected = (loud["alpha_ratio"] - soft["alpha_ratio"]) / 2
        measures = measure_by_name(np.concatenate(halves))
        assert measures["effort_variation"] == pytest.approx(expected, abs=0.5)
        assert soft["effort_variation"] < 1

    @over_all_pitches
    @pytest.mark.parametrize("tilt_db", [-6, 0])
    def test_h1_h2(self, pitch_hz, tilt_db):
        first, second = np.abs(compute_response(pitch_hz * np.array([1, 2]), tilt_db=tilt_db))
        measures = measure_by_name(synthesize_vowel(Voice(pitch_hz, tilt_db=tilt_db)))
        assert measures["h1_h2"] == pytest.approx(20 * np.log10(first / second), abs=1)


class TestVoiceQuality:
    @over_all_pitches
    @pytest.mark.parametrize("jitter", [0.005, 0.015])
    def test_jitter(self, pitch_hz, jitter):
        samples = synthesize_vowel(Voice(pitch_hz, jitter=jitter), max(1, 150 / pitch_hz))
        actual = measure_by_name(samples)["jitter"]
        praat = compute_praat_perturbation(samples, pitch_hz)
        assert actual == pytest.approx(praat["jitter"], abs=0.1)
        if pitch_hz <= 350:  # above, formant ringing spans several cycles
            # The mean absolute second difference of unit Gaussian noise is sqrt(12 / pi).
            assert actual == pytest.approx(100 * jitter * np.sqrt(12 / np.pi) / 3, rel=0.2)

    @over_all_pitches
    @pytest.mark.parametrize("shimmer", [0.03, 0.06])
    def test_shimmer(self, pitch_hz, shimmer):
        samples = synthesize_vowel(Voice(pitch_hz, shimmer=shimmer), max(1, 150 / pitch_hz))
        actual = measure_by_name(samples)["shimmer"]
        praat = compute_praat_perturbation(samples, pitch_hz)
        assert actual == pytest.approx(praat["shimmer"], abs=0.6 if pitch_hz <= 350 else 2)
        if pitch_hz <= 220:
            assert actual == pytest.approx(100 * shimmer * np.sqrt(12 / np.pi) / 3, rel=0.25)

    @over_envelope_pitches
    def test_smooth_contours_are_not_perturbation(self, pitch_hz):
        measures = measure_by_name(synthesize_vowel(Voice(pitch_hz, contour=(0, 6, 0))))
        assert measures["jitter"] < 0.1
        assert measures["shimmer"] < 0.5

    @over_all_pitches
    @pytest.mark.parametrize("hnr_db", [12, 20])
    def test_hnr(self, pitch_hz, hnr_db):
        samples = synthesize_vowel(Voice(pitch_hz, hnr_db=hnr_db), 0.6)
        actual = measure_by_name(samples)["hnr"]
        harmonicity = create_sound(samples).to_harmonicity_cc(minimum_pitch=0.7 * pitch_hz)
        assert actual == pytest.approx(call(harmonicity, "Get mean", 0, 0), abs=2)
        assert actual == pytest.approx(hnr_db, abs=1.5 if pitch_hz <= 350 else 5)

    @over_all_pitches
    @pytest.mark.parametrize("hnr_db", [12, 30])
    def test_cpps_matches_praat(self, pitch_hz, hnr_db):
        samples = synthesize_vowel(Voice(pitch_hz, hnr_db=hnr_db), 0.6)
        expected = compute_praat_cpps(samples, min(60, 0.9 * pitch_hz), max(330, 1.1 * pitch_hz))
        tolerance = 2 if pitch_hz >= 60 else 4  # the analysis window is sized for 60 Hz
        assert measure_by_name(samples)["cpps"] == pytest.approx(expected, abs=tolerance)

    def test_cpps_of_speech_correlates_with_praat(self, clips, clip_measures):
        expected = [
            compute_praat_cpps(preprocess_audio(clip).samples, time_step=0.02) for clip in clips
        ]
        assert np.corrcoef(clip_measures["cpps"], expected)[0, 1] > 0.9

    @over_all_pitches
    def test_cpps_variation(self, pitch_hz):
        halves = [synthesize_vowel(Voice(pitch_hz, hnr_db=hnr_db), 1.5) for hnr_db in (12, 35)]
        parts = measure_columns(halves)
        expected = np.sqrt(parts["cpps"].var() + np.square(parts["cpps_variation"]).mean())
        actual = measure_by_name(np.concatenate(halves))["cpps_variation"]
        assert actual == pytest.approx(expected, abs=1)

    @pytest.mark.parametrize("pitch_hz", PITCHES_HZ[2:])  # half the pitch must exceed 45 Hz
    @pytest.mark.parametrize("creak_share", [0, 0.25])
    def test_creak(self, pitch_hz, creak_share):
        samples = synthesize_vowel(Voice(pitch_hz, hnr_db=25, creak_share=creak_share), 2)
        measures = measure_by_name(samples)
        assert measures["creak"] == pytest.approx(100 * creak_share, abs=3)
        assert measures["pitch_level"] == pytest.approx(pitch_hz, rel=0.01)


class TestArticulation:
    @over_envelope_pitches
    @pytest.mark.parametrize("formants_hz", [(320, 2100), (700, 1200), (400, 900)])
    def test_formants_match_synthesis_and_praat(self, pitch_hz, formants_hz):
        samples = synthesize_vowel(Voice(pitch_hz, contour=(-1, 1)), 0.6, formants_hz)
        measures = measure_by_name(samples)
        actual = [measures["first_formant"], measures["second_formant"]]
        formants = create_sound(samples).to_formant_burg(maximum_formant=5000)
        expected = [call(formants, "Get quantile", number, 0, 0, "hertz", 0.5) for number in (1, 2)]
        assert actual == pytest.approx(formants_hz, abs=50)
        assert actual == pytest.approx(expected, abs=50)

    def test_formants_are_nan_above_500_hz(self):
        assert np.isnan(measure_by_name(synthesize_vowel(Voice(800)))["first_formant"])

    @over_envelope_pitches
    @pytest.mark.parametrize("scale", [0.6, 1])
    def test_vowel_space(self, pitch_hz, scale):
        corners = (500, 1500) + scale * np.array([(-180, 600), (200, -300), (-150, -600)])
        syllables = [Syllable(0.4, formants_hz=tuple(corner)) for corner in corners] * 2
        barks = 26.81 * corners / (1960 + corners)
        expected = np.pi * np.sqrt(np.linalg.det(np.cov(barks.T, ddof=0)))
        measures = measure_by_name(
            synthesize_utterance(Voice(pitch_hz, contour=(-1, 1)), syllables)
        )
        assert measures["vowel_space"] == pytest.approx(expected, rel=0.2)

    @over_all_pitches
    @pytest.mark.parametrize("fricative_db", [-14, -6])
    def test_voiced_share_and_frication_level(self, pitch_hz, fricative_db):
        syllable = Syllable(0.3, dip_db=0, fricative_seconds=0.2, fricative_db=fricative_db)
        syllables = [syllable] * 4 + [replace(syllable, fricative_seconds=0)]
        measures = measure_by_name(synthesize_utterance(Voice(pitch_hz), syllables))
        assert measures["voiced_share"] == pytest.approx(100 * 1.5 / 2.3, abs=6)
        assert measures["frication_level"] == pytest.approx(fricative_db, abs=2)


class TestResynthesis:
    # Overlap-add repeats or drops cycles, which changes these in the signal itself.
    CYCLE_MEASURES = frozenset({"jitter", "shimmer", "hnr", "cpps", "cpps_variation", "creak"})

    @pytest.mark.parametrize(
        ("changes", "expected_ratios", "dependent_names"),
        [
            ({"pitch": 4}, {"pitch_level": (2 ** (4 / 12), 0.01)}, {"h1_h2"}),
            ({"pitch": -4}, {"pitch_level": (2 ** (-4 / 12), 0.01)}, {"h1_h2"}),
            (
                {"range": 1.5},
                {"pitch_range": (1.5, 0.05), "pitch_movement": (1.5, 0.15)},
                {"pitch_declination", "final_pitch_change"},
            ),
            (
                {"tempo": 0.8},
                {"speech_rate": (0.8, 0.1), "articulation_rate": (0.8, 0.1)},
                {"pause_duration"},
            ),
            (
                {"tempo": 1.25},
                {"speech_rate": (1.25, 0.1), "articulation_rate": (1.25, 0.1)},
                {"pause_duration"},
            ),
            ({"pauses": 3}, {}, {"pause_share", "pause_duration", "speech_rate"}),
        ],
        ids=["pitch up", "pitch down", "range", "slower", "faster", "pauses"],
    )
    def test_only_the_changed_measures_move(
        self, resynthesizers, baseline, changes, expected_ratios, dependent_names
    ):
        changed = measure_columns(resynthesizer.render(changes) for resynthesizer in resynthesizers)
        for name, (ratio, tolerance) in expected_ratios.items():
            assert np.median(changed[name] / baseline[name]) == pytest.approx(ratio, rel=tolerance)
        for name in set(NAMES) - set(expected_ratios) - dependent_names - self.CYCLE_MEASURES:
            shift = np.nanmedian(changed[name] - baseline[name]) / np.nanstd(baseline[name])
            assert abs(shift) < 0.4, name
        if "pauses" in changes:
            assert np.mean(changed["pause_share"] - baseline["pause_share"]) > 5


class TestVoicing:
    @over_all_pitches
    def test_synthetic_voices_are_accepted(self, pitch_hz):
        voice = Voice(pitch_hz, contour=(2, 0), hnr_db=10)
        assert measure_voicing(synthesize_utterance(voice, [Syllable()] * 6)) > MIN_VOICING

    def test_speech_is_accepted_and_whispers_are_declined(self, clips):
        assert min(map(measure_voicing, clips)) > MIN_VOICING
        assert max(measure_voicing(synthesize_whisper(clip)) for clip in clips) < MIN_VOICING
