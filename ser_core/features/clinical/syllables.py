"""Segment speech into sound, pauses and syllable nuclei.

References
----------
De Jong and Wempe (2009), Praat script to detect syllable nuclei and measure speech rate
automatically. Behavior Research Methods 41(2).
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import convolve1d, gaussian_filter1d, maximum_filter1d
from scipy.signal import find_peaks

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.features.clinical.frames import (
    compute_power_spectrum,
    convert_to_db,
    find_runs,
    get_frames,
    get_hann_window,
)

_FRAME_LENGTH = 320
# The squares of overlapping windows sum to 1, so every glottal pulse has the same weight.
_WINDOW = np.sin(np.pi * np.arange(_FRAME_LENGTH, dtype=np.float32) / _FRAME_LENGTH)
_FREQUENCIES = fft.rfftfreq(_FRAME_LENGTH, 1 / SAMPLE_RATE)
# Columns: the speech band, the vowel formants and frication. Codecs differ above 7 kHz.
_BANDS = np.array(
    [
        (low <= _FREQUENCIES) & (high >= _FREQUENCIES)
        for low, high in [(100, 7000), (300, 3500), (4000, 7000)]
    ],
    np.float32,
).T
_SILENCE_DB = 25
_NUCLEUS_RANGE_DB = 28
_MIN_DIP_DB = 1
_INITIAL_SYLLABLE_FRAMES = 18.0
_NUCLEUS_PASSES = 2
_SMOOTHING_SYLLABLES = 0.07
_MIN_SYLLABLE_FRAMES = 6
# The shortest pause, in mean syllable durations. A fixed duration would turn the stop closures of
# slow speech into pauses.
_MIN_PAUSE_SYLLABLES = 0.7


class Segmentation(NamedTuple):
    """Level contours and the events in them.

    Attributes
    ----------
    level, frication_level : ndarray of shape (n_frames,)
        Level of 0.1 to 7 kHz and of 4 to 7 kHz, in dB re an arbitrary common reference.
    is_sounding : ndarray of shape (n_frames,)
        False in silence of any duration.
    nuclei : ndarray of shape (n_syllables,)
        Frame index of each syllable nucleus.
    dip_depths : ndarray of shape (n_syllables,)
        Prominence of each nucleus in dB.
    pause_lengths : ndarray of shape (n_pauses,)
        In frames.
    speech_length : int
        Frames from the first sound to the last.
    """

    level: np.ndarray
    frication_level: np.ndarray
    is_sounding: np.ndarray
    nuclei: np.ndarray
    dip_depths: np.ndarray
    pause_lengths: np.ndarray
    speech_length: int


def segment_speech(samples: Samples, is_voiced: np.ndarray) -> Segmentation:
    """Segment preprocessed `samples` (n_samples,), given the voicing mask (n_frames,)."""
    frames = get_frames(samples, _FRAME_LENGTH) * _WINDOW
    band_power = compute_power_spectrum(frames, _FRAME_LENGTH) @ _BANDS
    # 50 ms of smoothing removes the ripple of single glottal pulses down to 50 Hz.
    smoothed_power = convolve1d(band_power, get_hann_window(5), axis=0, mode="constant")
    level, _, frication_level = convert_to_db(smoothed_power).T
    is_sounding = _detect_sound(level, frication_level) | is_voiced

    # A fixed time resolution would miss syllables of fast speech and split those of slow speech.
    syllable_length = _INITIAL_SYLLABLE_FRAMES
    for _ in range(_NUCLEUS_PASSES):
        nuclei, dip_depths = _find_nuclei(band_power[:, 1], is_voiced, syllable_length)
        syllable_length = float(np.clip(is_sounding.sum() / max(len(nuclei), 1), 10, 35))

    runs = find_runs(is_sounding)
    gaps = runs[1:, 0] - runs[:-1, 1]
    return Segmentation(
        level=level,
        frication_level=frication_level,
        is_sounding=is_sounding,
        nuclei=nuclei,
        dip_depths=dip_depths,
        pause_lengths=gaps[gaps >= _MIN_PAUSE_SYLLABLES * syllable_length],
        speech_length=int(runs[-1, 1] - runs[0, 0]),
    )


def _find_nuclei(
    power: np.ndarray, is_voiced: np.ndarray, syllable_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return frame index and prominence in dB, each (n_syllables,), of voiced peaks of `power`."""
    sigma = max(0.8, _SMOOTHING_SYLLABLES * syllable_length)
    level = convert_to_db(gaussian_filter1d(power, sigma, mode="constant"))
    floor_db = level.max() - _NUCLEUS_RANGE_DB
    contour = np.concatenate([[floor_db], np.maximum(level, floor_db), [floor_db]])
    peaks, properties = find_peaks(contour, prominence=_MIN_DIP_DB, distance=_MIN_SYLLABLE_FRAMES)
    is_nucleus = maximum_filter1d(is_voiced, 3)[peaks - 1]
    return peaks[is_nucleus] - 1, properties["prominences"][is_nucleus]


def _detect_sound(level: np.ndarray, frication_level: np.ndarray) -> np.ndarray:
    """Return a mask (n_frames,) of frames above both the silence threshold and the noise."""
    noise_db, speech_db = np.quantile(level, [0.03, 0.95])
    threshold_db = np.clip(noise_db + 4, speech_db - _SILENCE_DB, speech_db - 12)
    # In a clip without silence, `noise_db` is the level of the fricatives.
    is_fricative = (frication_level > level - 2) & (level >= speech_db - _SILENCE_DB)
    return (level >= threshold_db) | is_fricative
