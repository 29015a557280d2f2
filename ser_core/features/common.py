"""The families and descriptors that the `paper90` and `voice` sets share."""

from functools import partial

import numpy as np

from ser_core.features.contours import FRAME_RATE, FrameAnalysis, find_true_runs
from ser_core.features.definitions import LowLevelDescriptor, define_scalar, define_statistic
from ser_core.features.functionals import apply_nan_statistic

PITCH_LEVEL = "pitch level"
PITCH_VARIATION = "pitch variation"
LOUDNESS_DYNAMICS = "loudness dynamics"
TEMPO = "tempo and pauses"
VOICE_QUALITY = "voice quality"
VOCAL_EFFORT = "vocal effort"
SPECTRAL_BALANCE = "spectral balance"
SPECTRAL_MOVEMENT = "spectral movement"
ARTICULATION = "articulation"
TIMBRE = "timbre"

# Praat's default maximum ratios between consecutive cycles.
_MAX_PERIOD_FACTOR = 1.3
_MAX_AMPLITUDE_FACTOR = 1.6


def define_mfcc(index: int) -> LowLevelDescriptor:
    """Define the mel-frequency cepstral coefficient `index`."""
    meaning = f"timbre coefficient MFCC {index}"
    return LowLevelDescriptor(
        f"mfcc{index}", "dB", TIMBRE, meaning, lambda analysis: analysis.mfcc[:, index]
    )


def _define_formant(number: int, articulatory_correlate: str) -> LowLevelDescriptor:
    return LowLevelDescriptor(
        f"f{number}",
        "Hz",
        ARTICULATION,
        f"formant F{number} ({articulatory_correlate})",
        lambda analysis: analysis.formants.frequencies[number - 1],
    )


def _define_spectral_shape(name: str, unit: str, meaning: str) -> LowLevelDescriptor:
    return LowLevelDescriptor(
        name,
        unit,
        SPECTRAL_BALANCE,
        meaning,
        lambda analysis: analysis.spectral_shape[name],
        variation_family=SPECTRAL_MOVEMENT,
    )


INTENSITY = LowLevelDescriptor(
    "intensity",
    "dB",
    LOUDNESS_DYNAMICS,
    "intensity",
    lambda analysis: analysis.intensity,
    unit_reference="re clip mean",
)
HNR = LowLevelDescriptor(
    "hnr", "dB", VOICE_QUALITY, "harmonics-to-noise ratio", FrameAnalysis.compute_hnr
)
FORMANT_LLDS = [
    _define_formant(1, "jaw opening"),
    _define_formant(2, "tongue position"),
    _define_formant(3, "lip rounding"),
]
SPECTRAL_SHAPE_LLDS = [
    _define_spectral_shape("centroid", "Hz", "brightness (spectral centroid)"),
    _define_spectral_shape("spread", "Hz", "width of the spectrum"),
    _define_spectral_shape("rolloff", "Hz", "upper edge of the spectrum (85% roll-off)"),
    _define_spectral_shape("flatness", "dB", "noisiness (spectral flatness)"),
    _define_spectral_shape("entropy", "bits", "evenness of the spectrum (entropy)"),
    _define_spectral_shape("tilt", "dB/octave", "spectral tilt"),
]


def compute_jitter(analysis: FrameAnalysis, cycle_count: int = 2) -> np.ndarray:
    """Return the period perturbation of each window of `cycle_count` cycles, in percent."""
    return _compute_perturbation(analysis.glottal_cycles.periods, cycle_count, _MAX_PERIOD_FACTOR)


def compute_shimmer(analysis: FrameAnalysis, cycle_count: int = 2) -> np.ndarray:
    """Return the amplitude perturbation of each window of `cycle_count` cycles, in percent."""
    amplitudes = analysis.glottal_cycles.amplitudes
    return _compute_perturbation(amplitudes, cycle_count, _MAX_AMPLITUDE_FACTOR)


def _compute_perturbation(values: np.ndarray, cycle_count: int, max_factor: float) -> np.ndarray:
    """Return the local deviations of the per-cycle `values`, in percent of their mean.

    As in Praat, a `cycle_count` of 2 compares consecutive cycles (local), and a larger one compares
    a cycle with the mean of its window (RAP, PPQ5, APQ3, APQ5). A cycle that differs from its
    predecessor by more than `max_factor` is excluded.
    """
    if len(values) <= cycle_count:
        return np.empty(0)
    log_ratios = np.abs(np.diff(np.log(values + 1e-12)))
    inliers = np.where(np.r_[False, log_ratios > np.log(max_factor)], np.nan, values)
    if cycle_count == 2:
        kernel = np.array([1.0, -1.0])
    else:
        kernel = np.eye(cycle_count)[cycle_count // 2] - 1 / cycle_count
    deviations = np.abs(np.convolve(inliers, kernel, "valid"))
    return 100 * deviations / apply_nan_statistic(inliers, np.mean)


PERTURBATION_GROUPS = [
    define_statistic(
        name, "%", VOICE_QUALITY, meaning, partial(compute, cycle_count=cycle_count), np.mean
    )
    for name, compute, cycle_count, meaning in [
        ("jitter", compute_jitter, 2, "jitter (change in length between voice cycles)"),
        ("jitter_rap", compute_jitter, 3, "jitter against a three-cycle average"),
        ("jitter_ppq5", compute_jitter, 5, "jitter against a five-cycle average"),
        ("shimmer", compute_shimmer, 2, "shimmer (change in amplitude between voice cycles)"),
        ("shimmer_apq3", compute_shimmer, 3, "shimmer against a three-cycle average"),
        ("shimmer_apq5", compute_shimmer, 5, "shimmer against a five-cycle average"),
    ]
]


def compute_voiced_durations(analysis: FrameAnalysis) -> np.ndarray:
    """Return the duration of each voiced segment of `analysis`, in seconds."""
    starts, stops = find_true_runs(analysis.is_voiced)
    return (stops - starts) / FRAME_RATE


def _compute_mean_voiced_duration(analysis: FrameAnalysis) -> float:
    return compute_voiced_durations(analysis).mean() if analysis.is_voiced.any() else np.nan


def _compute_speech_rate(analysis: FrameAnalysis) -> float:
    if not analysis.is_voiced.any():
        return np.nan
    return len(analysis.syllable_nuclei) / analysis.duration_seconds


def _compute_articulation_rate(analysis: FrameAnalysis) -> float:
    if not analysis.is_voiced.any():
        return np.nan
    return len(analysis.syllable_nuclei) / analysis.is_active.sum() * FRAME_RATE


TIMING_GROUPS = [
    define_scalar(
        "duration", "s", TEMPO, "length of the speech", lambda analysis: analysis.duration_seconds
    ),
    define_scalar("speech_rate", "syllables/s", TEMPO, "speech rate", _compute_speech_rate),
    define_scalar(
        "articulation_rate",
        "syllables/s",
        TEMPO,
        "speech rate without pauses",
        _compute_articulation_rate,
    ),
    define_scalar(
        "pause_rate",
        "per s",
        TEMPO,
        "rate of pauses",
        lambda analysis: len(analysis.pause_durations) / analysis.duration_seconds,
    ),
    define_scalar(
        "pause_share",
        "%",
        TEMPO,
        "share of time in pauses",
        lambda analysis: 100 * analysis.pause_durations.sum() / analysis.duration_seconds,
    ),
    define_scalar(
        "pause_longest",
        "s",
        TEMPO,
        "longest pause",
        lambda analysis: analysis.pause_durations.max(initial=0),
    ),
    define_scalar(
        "voiced_share",
        "%",
        TEMPO,
        "share of time that is voiced",
        lambda analysis: 100 * analysis.is_voiced.mean(),
    ),
    define_scalar(
        "voiced_rate",
        "per s",
        TEMPO,
        "rate of voiced stretches",
        lambda analysis: len(compute_voiced_durations(analysis)) / analysis.duration_seconds,
    ),
    define_scalar(
        "voiced_length",
        "s",
        TEMPO,
        "average length of voiced stretches",
        _compute_mean_voiced_duration,
    ),
]
