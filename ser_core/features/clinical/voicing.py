"""Distinguish voiced speech from whispers and noise.

A narrow formant excited by noise has a high autocorrelation, so a pitch tracker finds voicing in
whispers. Flattening the spectrum first leaves only periodicity that comes from harmonics.

References
----------
Sondhi (1968), New methods of pitch extraction. IEEE Trans. Audio and Electroacoustics 16(2).
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.preprocessing import preprocess_audio
from ser_core.features.clinical.frames import compute_power_spectrum, get_frames, get_hann_window
from ser_core.features.clinical.pitch import COARSE_STEP, FLOOR_HZ, find_best_candidates

# A clip with `measure_voicing(samples) < MIN_VOICING` is unvoiced.
MIN_VOICING = 0.03

_FRAME_LENGTH, _FFT_LENGTH = 960, 1280
_LAG_COUNT = int(SAMPLE_RATE / FLOOR_HZ) + 3
_FREQUENCIES = fft.rfftfreq(_FFT_LENGTH, 1 / SAMPLE_RATE)[: _FFT_LENGTH // 4].astype(np.float32)
_PASSBAND = (_FREQUENCIES > 40) / (1 + (_FREQUENCIES / 1400) ** 4)
_WINDOW = get_hann_window(_FRAME_LENGTH)
_WINDOW_CORRELATION = fft.irfft(compute_power_spectrum(_WINDOW, _FFT_LENGTH))[:_LAG_COUNT]
_SMOOTHING_BINS = 17  # 212 Hz
_MIN_CORRELATION = 0.15
_MAX_STEP_SEMITONES = 2
_MIN_VOICED_AMPLITUDE, _MIN_SOUNDING_AMPLITUDE = 0.03, 0.1


def measure_voicing(samples: Samples) -> float:
    """Return the share of sounding frames that have harmonics with a continuous pitch.

    The criterion is stricter than the pitch tracker's, so the value is for comparison with
    `MIN_VOICING`; the `voiced_share` measure is the one to report.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Mono audio at `SAMPLE_RATE`.

    Returns
    -------
    float
        From 0 to 1.

    Raises
    ------
    AudioError
        If the clip is silent.
    """
    frames = get_frames(preprocess_audio(samples).samples, _FRAME_LENGTH)[::COARSE_STEP]
    magnitude = np.abs(fft.rfft(frames * _WINDOW, _FFT_LENGTH)[:, : len(_FREQUENCIES)])
    envelope = uniform_filter1d(uniform_filter1d(magnitude, _SMOOTHING_BINS), _SMOOTHING_BINS)
    flattened = magnitude / envelope.clip(1e-9)
    correlation = fft.irfft((flattened - 1) * _PASSBAND, _FFT_LENGTH)[:, :_LAG_COUNT]
    correlation *= _FFT_LENGTH / (2 * _PASSBAND.sum())
    correlation *= np.sqrt(_WINDOW_CORRELATION[0] / _WINDOW_CORRELATION)
    frequency, strength = find_best_candidates(correlation)

    amplitude = np.sqrt(np.square(magnitude) @ _PASSBAND)
    is_periodic = strength > _MIN_CORRELATION
    is_periodic &= amplitude > _MIN_VOICED_AMPLITUDE * amplitude.max()
    steps = np.diff(12 * np.log2(np.where(is_periodic, frequency, np.nan)))
    is_continuous = np.abs(steps) < _MAX_STEP_SEMITONES
    voiced_count = np.sum(is_continuous[1:] & is_continuous[:-1])
    sounding_count = np.sum(amplitude >= _MIN_SOUNDING_AMPLITUDE * amplitude.max())
    return min(1.0, float(voiced_count / sounding_count))
