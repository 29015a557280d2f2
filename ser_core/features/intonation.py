"""Descriptors of the dynamics and shape of the F0 contour."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.ndimage import median_filter, uniform_filter1d

from ser_core.features.catalog import LOG_INTERVAL_OFFSET, LOG_INTERVAL_UNIT, Descriptor
from ser_core.features.common import PITCH_LEVEL, PITCH_VARIATION
from ser_core.features.contours import FRAME_RATE, HOP_MILLISECONDS, FrameAnalysis, power_to_db
from ser_core.features.definitions import DescriptorGroup, define_statistic
from ser_core.features.functionals import apply_nan_statistic

_SLOPE_UNIT = "semitones per s"
_MAX_DELTA_SEMITONES = 3  # a larger difference between frames is treated as a tracking error
_MAX_FLAT_SLOPE = 8  # semitones per second
_MIN_BREAK_SEMITONES = 5
_CREAK_THRESHOLD_SEMITONES = -7  # relative to the median

_MIN_VOICED_FRAMES = 13
_MEDIAN_FILTER_FRAMES = 5
_MAX_DEVIATION_SEMITONES = 9  # further from the median is treated as an octave error
_DELTA_LAG_FRAMES = (2, 5, 10)
_DETRENDING_WINDOW_FRAMES = (5, 11, 21, 41)
_BOUNDARY_FRAMES = 10
_DCT_COEFFICIENT_COUNT = 8


def compute_centered_pitch(analysis: FrameAnalysis) -> np.ndarray:
    """Return F0 in semitones relative to its median, of shape (n_voiced_frames,)."""
    semitones = analysis.pitch_semitones[analysis.is_voiced]
    return semitones - apply_nan_statistic(semitones, np.median)


def interpolate_pitch(analysis: FrameAnalysis) -> np.ndarray:
    """Return F0 in semitones, interpolated over unvoiced frames; all NaN if none is voiced."""
    voiced_frames = np.flatnonzero(analysis.is_voiced)
    semitones = analysis.pitch_semitones
    if not len(voiced_frames):
        return semitones
    return np.interp(np.arange(len(semitones)), voiced_frames, semitones[voiced_frames])


def _compute_pitch_slopes(analysis: FrameAnalysis, order: int = 1) -> np.ndarray:
    """Return the F0 differences of `order` within voiced segments, times `FRAME_RATE`."""
    deltas = np.diff(analysis.pitch_semitones, order)
    return FRAME_RATE * deltas[np.abs(deltas) < _MAX_DELTA_SEMITONES]


def _compute_pitch_curvatures(analysis: FrameAnalysis) -> np.ndarray:
    return _compute_pitch_slopes(analysis, order=2)


def _compute_median_magnitude(values: np.ndarray) -> ArrayLike:
    return np.median(np.abs(values))


PITCH_DYNAMICS_GROUPS = [
    define_statistic(
        "pitch_rise_speed",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "speed of pitch rises",
        _compute_pitch_slopes,
        lambda slopes: apply_nan_statistic(slopes[slopes > 0], np.mean),
    ),
    define_statistic(
        "pitch_fall_speed",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "speed of pitch falls",
        _compute_pitch_slopes,
        lambda slopes: apply_nan_statistic(-slopes[slopes < 0], np.mean),
    ),
    define_statistic(
        "pitch_rise_fast",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "speed of the steeper pitch rises",
        _compute_pitch_slopes,
        lambda slopes: np.quantile(slopes, 0.9),
    ),
    define_statistic(
        "pitch_fall_fast",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "speed of the steeper pitch falls",
        _compute_pitch_slopes,
        lambda slopes: -np.quantile(slopes, 0.1),
    ),
    define_statistic(
        "pitch_glide",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "typical speed of pitch glides",
        _compute_pitch_slopes,
        _compute_median_magnitude,
    ),
    define_statistic(
        "pitch_drift",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "upward drift of pitch within syllables",
        _compute_pitch_slopes,
        np.mean,
    ),
    define_statistic(
        "pitch_flat_share",
        "%",
        PITCH_VARIATION,
        "share of time with level pitch",
        _compute_pitch_slopes,
        lambda slopes: 100 * np.mean(np.abs(slopes) < _MAX_FLAT_SLOPE),
    ),
    define_statistic(
        "pitch_turns",
        "per s",
        PITCH_VARIATION,
        "rate of turns in pitch",
        _compute_pitch_slopes,
        lambda slopes: FRAME_RATE * np.diff(slopes > 0).mean(),
    ),
    define_statistic(
        "pitch_wobble",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "average wobble of the pitch",
        _compute_pitch_curvatures,
        lambda curvatures: np.abs(curvatures).mean(),
    ),
    define_statistic(
        "pitch_wobble_typical",
        _SLOPE_UNIT,
        PITCH_VARIATION,
        "typical wobble of the pitch",
        _compute_pitch_curvatures,
        _compute_median_magnitude,
    ),
    define_statistic(
        "pitch_breaks",
        "per s",
        PITCH_VARIATION,
        "rate of pitch breaks",
        compute_centered_pitch,
        lambda pitch: FRAME_RATE * np.mean(np.abs(np.diff(pitch)) > _MIN_BREAK_SEMITONES),
    ),
    define_statistic(
        "pitch_creak_share",
        "%",
        PITCH_VARIATION,
        "share of the voice far below its usual pitch (creak)",
        compute_centered_pitch,
        lambda pitch: 100 * np.mean(pitch < _CREAK_THRESHOLD_SEMITONES),
    ),
    define_statistic(
        "pitch_peak",
        "semitones",
        PITCH_VARIATION,
        "height of pitch peaks over the median",
        compute_centered_pitch,
        lambda pitch: np.quantile(pitch, 0.98),
    ),
    define_statistic(
        "pitch_dip",
        "semitones",
        PITCH_VARIATION,
        "depth of pitch dips under the median",
        compute_centered_pitch,
        lambda pitch: -np.quantile(pitch, 0.02),
    ),
    define_statistic(
        "pitch_peak_place",
        "%",
        PITCH_VARIATION,
        "lateness of the pitch peak",
        compute_centered_pitch,
        lambda pitch: 100 * pitch.argmax() / len(pitch),
    ),
    define_statistic(
        "pitch_dip_place",
        "%",
        PITCH_VARIATION,
        "lateness of the lowest pitch",
        compute_centered_pitch,
        lambda pitch: 100 * pitch.argmin() / len(pitch),
    ),
]


def _compute_smoothed_pitch(analysis: FrameAnalysis) -> np.ndarray:
    """Return median-filtered F0 in semitones, from the first to the last voiced frame.

    Octave errors and unvoiced frames are interpolated. Empty if there are too few voiced frames.
    """
    frames = np.flatnonzero(analysis.is_voiced)
    if len(frames) < _MIN_VOICED_FRAMES:
        return np.empty(0)
    filtered = median_filter(analysis.pitch_semitones[frames], _MEDIAN_FILTER_FRAMES)
    upper_median = np.sort(filtered)[len(filtered) // 2]
    is_inlier = np.abs(filtered - upper_median) <= _MAX_DEVIATION_SEMITONES
    return np.interp(np.arange(frames[0], frames[-1] + 1), frames[is_inlier], filtered[is_inlier])


def _compute_pitch_shape(analysis: FrameAnalysis) -> ArrayLike:
    """Return the values of `PITCH_SHAPE_GROUP`."""
    pitch = _compute_smoothed_pitch(analysis)
    if not len(pitch):
        return np.nan
    minimum, q1, median, q3, maximum = np.quantile(pitch, [0, 0.25, 0.5, 0.75, 1])
    intervals = [
        pitch.std(),
        q3 - q1,
        *(np.abs(pitch[lag:] - pitch[:-lag]).mean() for lag in _DELTA_LAG_FRAMES),
        *(np.std(pitch - uniform_filter1d(pitch, size)) for size in _DETRENDING_WINDOW_FRAMES),
    ]
    log_intervals = 2 * power_to_db(np.add(intervals, LOG_INTERVAL_OFFSET))
    onset = pitch[:_BOUNDARY_FRAMES].mean() - median
    offset = pitch[-_BOUNDARY_FRAMES:].mean() - median
    dct = fft.dct(pitch, norm="ortho")[1 : _DCT_COEFFICIENT_COUNT + 1] / np.sqrt(len(pitch))
    return np.r_[minimum, q1, q3, maximum, log_intervals, onset, offset, dct]


def _describe_level(name: str, meaning: str) -> Descriptor:
    return Descriptor(f"melody_{name}", "semitones above 100 Hz", PITCH_LEVEL, meaning)


def _describe_variation(name: str, meaning: str, unit: str = LOG_INTERVAL_UNIT) -> Descriptor:
    return Descriptor(f"melody_{name}", unit, PITCH_VARIATION, meaning)


PITCH_SHAPE_GROUP = DescriptorGroup(
    [
        _describe_level("bottom", "bottom note of the melody"),
        _describe_level("q1", "lower quarter of the melody"),
        _describe_level("q3", "upper quarter of the melody"),
        _describe_level("top", "top note of the melody"),
        _describe_variation("sd", "variation of the melody"),
        _describe_variation("iqr", "interquartile range of pitch"),
        *(
            _describe_variation(f"step_{lag}ms", f"movement of the melody over {lag} ms")
            for lag in np.multiply(_DELTA_LAG_FRAMES, HOP_MILLISECONDS)
        ),
        *(
            _describe_variation(f"ripple_{size}ms", f"ripple of the melody within {size} ms")
            for size in np.multiply(_DETRENDING_WINDOW_FRAMES, HOP_MILLISECONDS)
        ),
        _describe_variation("start", "height of the opening pitch over the median", "semitones"),
        _describe_variation("end", "height of the closing pitch over the median", "semitones"),
        *(
            _describe_variation(
                f"wave{index}", f"arch of the melody in {index} half-waves", "semitones"
            )
            for index in range(1, _DCT_COEFFICIENT_COUNT + 1)
        ),
    ],
    _compute_pitch_shape,
)
