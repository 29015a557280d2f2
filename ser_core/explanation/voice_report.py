"""Standard clinical voice measures, computed by Praat."""

import numpy as np
import pandas as pd
import parselmouth
from parselmouth.praat import call

from ser_core.audio import Samples
from ser_core.audio.praat import CEILING_HZ, FLOOR_HZ, open_praat_sound
from ser_core.audio.preprocessing import preprocess_audio

VOICE_REPORT_CAPTION = (
    "Measured by Praat on the whole utterance. Clinical norms for jitter, shimmer and HNR are for "
    "sustained vowels and do not apply to running speech. The model uses its own descriptors."
)

# Positional arguments of Praat commands.
_FULL_TIME_RANGE = (0, 0)
_JITTER_ARGUMENTS = (
    *_FULL_TIME_RANGE,
    0.0001,  # period floor (s)
    0.02,  # period ceiling (s)
    1.3,  # maximum period factor
)
_SHIMMER_ARGUMENTS = (
    *_JITTER_ARGUMENTS,
    1.6,  # maximum amplitude factor
)
_CEPSTROGRAM_ARGUMENTS = (
    60,  # pitch floor (Hz)
    0.01,  # time step (s)
    5000,  # maximum frequency (Hz)
    50,  # pre-emphasis from (Hz)
)
_CPPS_ARGUMENTS = (
    "no",  # subtract trend before smoothing
    0.02,  # time averaging window (s)
    0.001,  # quefrency averaging window (s)
    60,  # peak search pitch floor (Hz)
    330,  # peak search pitch ceiling (Hz)
    0.05,  # tolerance
    "parabolic",  # interpolation
    0.001,  # trend line quefrency start (s)
    0,  # trend line quefrency end (s); 0 is the maximum
    "Straight",  # trend type
    "Robust",  # fit method
)


def compute_voice_report(samples: Samples) -> pd.DataFrame:
    """Measure the pitch, jitter, shimmer, HNR and CPPS of an utterance.

    Parameters
    ----------
    samples : shape (n_samples,)
        Mono audio at `SAMPLE_RATE`. Leading and trailing silence is trimmed.

    Returns
    -------
    pd.DataFrame
        Columns `measure`, `value` and `unit`. Values are rounded to two decimals, and are NaN
        where Praat detects no voicing.
    """
    with open_praat_sound(preprocess_audio(samples).samples) as sound:
        pitch = sound.to_pitch_cc(pitch_floor=FLOOR_HZ, pitch_ceiling=CEILING_HZ)
        pitch_sd = call(pitch, "Get standard deviation", *_FULL_TIME_RANGE, "semitones")
        voiced_percent = 100 * pitch.count_voiced_frames() / pitch.n_frames
        pulses = call([sound, pitch], "To PointProcess (cc)")
        local_jitter = call(pulses, "Get jitter (local)", *_JITTER_ARGUMENTS)
        rap_jitter = call(pulses, "Get jitter (rap)", *_JITTER_ARGUMENTS)
        local_shimmer = call([sound, pulses], "Get shimmer (local)", *_SHIMMER_ARGUMENTS)
        apq11_shimmer = call([sound, pulses], "Get shimmer (apq11)", *_SHIMMER_ARGUMENTS)
        hnr = call(sound.to_harmonicity_cc(), "Get mean", *_FULL_TIME_RANGE)
        cepstrogram = call(sound, "To PowerCepstrogram", *_CEPSTROGRAM_ARGUMENTS)
        cpps = call(cepstrogram, "Get CPPS", *_CPPS_ARGUMENTS)
        rows = [
            ("Duration of speech", sound.duration, "s"),
            ("Median pitch", _get_pitch_quantile(pitch, 0.5), "Hz"),
            ("Pitch SD", pitch_sd, "semitones"),
            ("Lowest pitch (5th percentile)", _get_pitch_quantile(pitch, 0.05), "Hz"),
            ("Highest pitch (95th percentile)", _get_pitch_quantile(pitch, 0.95), "Hz"),
            ("Unvoiced frames", 100 - voiced_percent, "%"),
            ("Jitter (local)", 100 * local_jitter, "%"),
            ("Jitter (RAP)", 100 * rap_jitter, "%"),
            ("Shimmer (local)", 100 * local_shimmer, "%"),
            ("Shimmer (APQ11)", 100 * apq11_shimmer, "%"),
            ("Harmonics-to-noise ratio", hnr, "dB"),
            ("Smoothed cepstral peak prominence", cpps, "dB"),
        ]
    report = pd.DataFrame(rows, columns=["measure", "value", "unit"])
    return report.assign(value=np.round(report["value"], 2))


def _get_pitch_quantile(pitch: parselmouth.Pitch, quantile: float) -> float:
    """Return the `quantile`, in [0, 1], of the voiced frames of `pitch`, in Hz."""
    return float(call(pitch, "Get quantile", *_FULL_TIME_RANGE, quantile, "Hertz"))
