"""The `voice` set: prosodic, voice quality and spectral descriptors in ten families."""

from dataclasses import replace
from functools import partial

import numpy as np

from ser_core.features import common, intonation, spectral
from ser_core.features.common import (
    ARTICULATION,
    LOUDNESS_DYNAMICS,
    PITCH_LEVEL,
    PITCH_VARIATION,
    SPECTRAL_BALANCE,
    SPECTRAL_MOVEMENT,
    TEMPO,
    VOCAL_EFFORT,
    VOICE_QUALITY,
)
from ser_core.features.contours import (
    COARSE_BAND_COUNT,
    FORMANT_COUNT,
    FRAME_RATE,
    MFCC_COUNT,
    FrameAnalysis,
    compute_mel_edges,
    find_true_runs,
    power_to_db,
)
from ser_core.features.definitions import (
    LowLevelDescriptor,
    build_feature_set,
    define_functionals,
    define_scalar,
    define_statistic,
)
from ser_core.features.temporal import define_modulation_spectrum, define_segment_means

_FUNCTIONAL_NAMES = (
    "mean",
    "low",
    "high",
    "sd",
    "skew",
    "trend",
    "arch",
    "step",
    "speed",
    "rising",
)
# exp(0.069 * dB) is power ** 0.3, the power law of loudness (Stevens 1957).
_LOG_LOUDNESS_PER_DB = 0.069
_MODULATION_INTENSITY_FLOOR_DB = -25
_PITCH_SEGMENT_COUNT = 8
_SEGMENT_COUNT = 6


def _define_band_level(index: int) -> LowLevelDescriptor:
    center_hz = int(round(compute_mel_edges(COARSE_BAND_COUNT)[index + 1], -1))
    return LowLevelDescriptor(
        f"band{center_hz}",
        "dB",
        SPECTRAL_BALANCE,
        f"energy near {center_hz} Hz",
        lambda analysis: analysis.coarse_band_levels[:, index],
        variation_family=SPECTRAL_MOVEMENT,
    )


def _define_formant_level(number: int) -> LowLevelDescriptor:
    return LowLevelDescriptor(
        f"f{number}_strength",
        "dB",
        ARTICULATION,
        f"strength of formant F{number}",
        lambda analysis: analysis.formants.levels[number - 1],
    )


def _compute_band_ratio(
    analysis: FrameAnalysis, numerator_hz: tuple[int, int], denominator_hz: tuple[int, int]
) -> np.ndarray:
    """Return the contour of the power ratio of two frequency ranges, in dB."""
    return analysis.compute_band_level(*numerator_hz) - analysis.compute_band_level(*denominator_hz)


def _compute_harmonic_ratio(
    analysis: FrameAnalysis, numerator: int, denominator: int
) -> np.ndarray:
    """Return the contour of the power ratio of two harmonics, in dB."""
    return analysis.compute_harmonic_level(numerator) - analysis.compute_harmonic_level(denominator)


def _compute_unvoiced_durations(analysis: FrameAnalysis) -> np.ndarray:
    """Return the duration of each gap between voiced segments, in seconds."""
    starts, stops = find_true_runs(analysis.is_voiced)
    return (starts[1:] - stops[:-1]) / FRAME_RATE


def _compute_syllable_intervals(analysis: FrameAnalysis) -> np.ndarray:
    """Return the time between consecutive syllable nuclei, in seconds."""
    return np.diff(analysis.syllable_nuclei) / FRAME_RATE


def _compute_cycle_dissimilarity(analysis: FrameAnalysis) -> np.ndarray:
    """Return 1 minus the correlation of consecutive glottal cycles, in dB with a floor of -30."""
    return power_to_db(1.001 - np.minimum(analysis.glottal_cycles.correlations, 1))


def _compute_crest_factor(analysis: FrameAnalysis) -> np.ndarray:
    return 2 * power_to_db(np.abs(analysis.samples).max() / analysis.samples.std())


_PITCH = LowLevelDescriptor(
    "pitch",
    "semitones",
    PITCH_LEVEL,
    "pitch",
    lambda analysis: analysis.pitch_semitones,
    variation_family=PITCH_VARIATION,
    unit_reference="above 100 Hz",
)
_CENTERED_PITCH = replace(
    _PITCH, family=PITCH_VARIATION, compute_contour=intonation.compute_centered_pitch
)
_INTERPOLATED_PITCH = replace(
    _PITCH, family=PITCH_VARIATION, compute_contour=intonation.interpolate_pitch
)
_CLIPPED_INTENSITY = replace(
    common.INTENSITY,
    family=TEMPO,
    compute_contour=lambda analysis: np.maximum(analysis.intensity, _MODULATION_INTENSITY_FLOOR_DB),
)
_LOUDNESS = LowLevelDescriptor(
    "loudness",
    "relative units",
    LOUDNESS_DYNAMICS,
    "perceived loudness",
    lambda analysis: np.exp(_LOG_LOUDNESS_PER_DB * analysis.mel_levels).sum(axis=1),
)
# The bands are those of GeMAPS (Eyben et al. 2016).
_ALPHA_RATIO = LowLevelDescriptor(
    "alpha_ratio",
    "dB",
    VOCAL_EFFORT,
    "strength of the sound above 1 kHz (alpha ratio)",
    partial(_compute_band_ratio, numerator_hz=(1000, 5000), denominator_hz=(50, 1000)),
)
_CPP = LowLevelDescriptor(
    "cpp",
    "dB",
    VOICE_QUALITY,
    "clarity of the voice (cepstral peak prominence)",
    lambda analysis: analysis.cepstral_peak_prominence,
)
_VOICING = LowLevelDescriptor(
    "voicing", "%", TEMPO, "voiced share", lambda analysis: 100.0 * analysis.is_voiced
)
# Summarized twice: over all frames and over voiced frames.
_ALL_FRAME_LLDS = [
    _LOUDNESS,
    _ALPHA_RATIO,
    _CPP,
    LowLevelDescriptor(
        "periodicity",
        "correlation",
        VOICE_QUALITY,
        "regularity of the waveform",
        lambda analysis: analysis.periodicity,
    ),
    LowLevelDescriptor(
        "softness",
        "dB",
        VOCAL_EFFORT,
        "softness (300-1000 Hz over 1-3.2 kHz)",
        partial(_compute_band_ratio, numerator_hz=(300, 1000), denominator_hz=(1000, 3200)),
    ),
    LowLevelDescriptor(
        "flux", "dB", ARTICULATION, "change of the mel spectrum", lambda analysis: analysis.mel_flux
    ),
    *common.SPECTRAL_SHAPE_LLDS,
    *map(_define_band_level, range(COARSE_BAND_COUNT)),
]
_VOICED_FRAME_LLDS = [
    common.HNR,
    LowLevelDescriptor(
        "hnr_low",
        "dB",
        VOICE_QUALITY,
        "harmonics-to-noise ratio below 1 kHz",
        partial(FrameAnalysis.compute_hnr, high_hz=1000),
    ),
    LowLevelDescriptor(
        "hnr_mid",
        "dB",
        VOICE_QUALITY,
        "harmonics-to-noise ratio at 1-3 kHz",
        partial(FrameAnalysis.compute_hnr, low_hz=1000, high_hz=3000),
    ),
    LowLevelDescriptor(
        "h1_h2",
        "dB",
        VOCAL_EFFORT,
        "breathiness (H1-H2)",
        partial(_compute_harmonic_ratio, numerator=1, denominator=2),
    ),
    LowLevelDescriptor(
        "h2_h4",
        "dB",
        VOCAL_EFFORT,
        "fall from the second harmonic to the fourth",
        partial(_compute_harmonic_ratio, numerator=2, denominator=4),
    ),
    LowLevelDescriptor(
        "h1",
        "dB",
        VOCAL_EFFORT,
        "strength of the fundamental",
        lambda analysis: analysis.compute_harmonic_level(1) - analysis.intensity,
    ),
    *common.FORMANT_LLDS,
    *map(_define_formant_level, range(1, FORMANT_COUNT + 1)),
    *map(common.define_mfcc, range(1, MFCC_COUNT)),
]
_SCALAR_GROUPS = [
    define_statistic(
        "jitter_typical", "%", VOICE_QUALITY, "median jitter", common.compute_jitter, np.median
    ),
    define_statistic(
        "shimmer_typical", "%", VOICE_QUALITY, "median shimmer", common.compute_shimmer, np.median
    ),
    define_statistic(
        "cycle_change",
        "dB",
        VOICE_QUALITY,
        "change of waveform between voice cycles",
        _compute_cycle_dissimilarity,
        np.median,
    ),
    define_scalar(
        "voiced_time",
        "s",
        TEMPO,
        "total voiced time",
        lambda analysis: analysis.is_voiced.sum() / FRAME_RATE,
    ),
    define_scalar(
        "voiced_of_sound",
        "%",
        VOICE_QUALITY,
        "share of the sound that is voiced",
        lambda analysis: 100 * analysis.is_voiced.sum() / analysis.is_active.sum(),
    ),
    define_scalar(
        "voiced_longest",
        "s",
        TEMPO,
        "longest voiced stretch",
        lambda analysis: common.compute_voiced_durations(analysis).max(initial=0),
    ),
    define_scalar(
        "voicing_gap",
        "s",
        TEMPO,
        "longest gap in voicing",
        lambda analysis: _compute_unvoiced_durations(analysis).max(initial=0),
    ),
    define_statistic(
        "syllable_length",
        "s",
        TEMPO,
        "typical length of a syllable",
        _compute_syllable_intervals,
        np.median,
    ),
    define_statistic(
        "syllable_unevenness",
        "%",
        TEMPO,
        "unevenness of syllable lengths",
        _compute_syllable_intervals,
        lambda intervals: 100 * intervals.std() / intervals.mean(),
    ),
    define_statistic(
        "stress_contrast",
        "dB",
        LOUDNESS_DYNAMICS,
        "contrast between loud and soft syllables",
        lambda analysis: analysis.intensity[analysis.syllable_nuclei],
        np.std,
    ),
    define_scalar(
        "crest",
        "dB",
        LOUDNESS_DYNAMICS,
        "height of the waveform's peak over its average",
        _compute_crest_factor,
    ),
    define_scalar(
        "loudest_place",
        "%",
        LOUDNESS_DYNAMICS,
        "lateness of the loudest moment",
        lambda analysis: 100 * analysis.intensity.argmax() / len(analysis.intensity),
    ),
]

_define_voiced_variants = partial(
    define_functionals,
    name_template="voiced_{lld}_{functional}",
    voiced_only=True,
    meaning_suffix="in voiced sounds",
)

FEATURE_SET = build_feature_set(
    "voice",
    version=1,
    groups=[
        define_functionals(
            [_PITCH], (*_FUNCTIONAL_NAMES, "median", "range", "with_level"), voiced_only=True
        ),
        *intonation.PITCH_DYNAMICS_GROUPS,
        intonation.PITCH_SHAPE_GROUP,
        spectral.MFCC_DYNAMICS_GROUP,
        spectral.HARMONIC_CONTRAST_GROUP,
        *common.TIMING_GROUPS,
        *common.PERTURBATION_GROUPS,
        *_SCALAR_GROUPS,
        define_functionals([common.INTENSITY, *_ALL_FRAME_LLDS], _FUNCTIONAL_NAMES),
        _define_voiced_variants(_ALL_FRAME_LLDS, (*_FUNCTIONAL_NAMES, "with_level")),
        _define_voiced_variants([common.INTENSITY], _FUNCTIONAL_NAMES),
        define_functionals(
            _VOICED_FRAME_LLDS, (*_FUNCTIONAL_NAMES, "with_level"), voiced_only=True
        ),
        define_segment_means(_CENTERED_PITCH, _PITCH_SEGMENT_COUNT),
        *(
            define_segment_means(lld, _SEGMENT_COUNT)
            for lld in (common.INTENSITY, _ALPHA_RATIO, _CPP, _VOICING)
        ),
        *(
            define_modulation_spectrum(lld)
            for lld in (_INTERPOLATED_PITCH, _CLIPPED_INTENSITY, _LOUDNESS, _ALPHA_RATIO)
        ),
    ],
)
