"""The `fusion` set: the fusion paper's 201-dimensional vector `f`."""

from collections.abc import Callable
from functools import cache

import librosa
import numpy as np
import pywt
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.errors import AudioError
from ser_core.features.catalog import CHROMA, WAVELET, Descriptor, FeatureSet

_FRAME_LENGTH = 400  # 25 ms
_HOP_LENGTH = 160  # 10 ms
_MIN_FFT_SIZE = 512
_MIN_PEAK_TO_PEAK = 1e-7
_PRE_EMPHASIS_COEFFICIENT = 0.97
_MFCC_COUNT = 13
_MEL_BAND_COUNT = 128
_PITCH_CLASSES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_WAVELET_NAME = "db4"
_WAVELET_LEVEL = 4
_SUBBAND_RANGES_HZ = {
    "cA4": (0, 500),
    "cD4": (500, 1000),
    "cD3": (1000, 2000),
    "cD2": (2000, 4000),
    "cD1": (4000, 8000),
}
_SUBBAND_STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "sd": np.std,
}

_DESCRIPTORS = [
    *(
        Descriptor(f"{name}{index}", unit, family, f"average {family} {index}")
        for name, unit, family in [
            ("mfcc", "dB", "MFCC"),
            ("delta", "dB per frame", "ΔMFCC"),
            ("delta_delta", "dB per frame²", "ΔΔMFCC"),
        ]
        for index in range(_MFCC_COUNT)
    ),
    *(
        Descriptor(f"chroma_{note}", "relative energy", CHROMA, f"energy of the pitch class {note}")
        for note in _PITCH_CLASSES
    ),
    *(
        Descriptor(f"mel{number}", "dB", "mel spectrum", f"level of mel band {number}")
        for number in range(1, _MEL_BAND_COUNT + 1)
    ),
    Descriptor("zcr", "per sample", "waveform", "zero-crossing rate"),
    Descriptor("rms", "share of peak", "waveform", "root-mean-square amplitude"),
    *(
        Descriptor(
            f"{subband}_{statistic_name}",
            "share of peak",
            WAVELET,
            f"{statistic_name} of the wavelet band at {low} to {high} Hz",
        )
        for subband, (low, high) in _SUBBAND_RANGES_HZ.items()
        for statistic_name in _SUBBAND_STATISTICS
    ),
]


def measure(samples: Samples, *, frame: int = _FRAME_LENGTH, hop: int = _HOP_LENGTH) -> np.ndarray:
    """Compute the fusion vector of a trimmed, peak-normalized and pre-emphasized clip.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.
    frame, hop
        The length of the Hamming window and the distance between frames, in samples.

    Returns
    -------
    ndarray of shape (201,)
        The means of the low-level descriptors, followed by statistics of the wavelet subbands.

    Raises
    ------
    AudioError
        If the signal is silent.
    """
    if np.ptp(samples) < _MIN_PEAK_TO_PEAK:
        raise AudioError("the recording is silent")
    trimmed, _ = librosa.effects.trim(samples - samples.mean())
    normalized = trimmed / np.abs(trimmed).max()
    signal = librosa.effects.preemphasis(normalized, coef=_PRE_EMPHASIS_COEFFICIENT)
    fft_size = max(frame, _MIN_FFT_SIZE)
    stft = librosa.stft(signal, n_fft=fft_size, win_length=frame, hop_length=hop, window="hamming")
    power = np.abs(stft) ** 2
    mel_filterbank, chroma_filterbank = _get_filterbanks(fft_size)
    mel_levels = librosa.power_to_db(mel_filterbank @ power)
    mfcc = fft.dct(mel_levels, axis=0, norm="ortho")[:_MFCC_COUNT]
    contours = [
        mfcc,
        librosa.feature.delta(mfcc, order=1, mode="nearest"),
        librosa.feature.delta(mfcc, order=2, mode="nearest"),
        librosa.util.normalize(chroma_filterbank @ power),
        mel_levels,
        np.diff(np.signbit(signal))[None],
        librosa.feature.rms(y=signal, frame_length=frame, hop_length=hop),
    ]
    means = [matrix.mean(axis=1) for matrix in contours]
    subband_statistics = [
        statistic(subband)
        for subband in pywt.wavedec(signal, _WAVELET_NAME, level=_WAVELET_LEVEL)
        for statistic in _SUBBAND_STATISTICS.values()
    ]
    return np.concatenate([*means, subband_statistics], dtype=np.float32)


@cache
def _get_filterbanks(fft_size: int) -> tuple[np.ndarray, np.ndarray]:
    mel = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=fft_size, n_mels=_MEL_BAND_COUNT)
    chroma = librosa.filters.chroma(sr=SAMPLE_RATE, n_fft=fft_size)
    return mel, chroma


FEATURE_SET = FeatureSet("fusion", version=1, descriptors=_DESCRIPTORS, measure=measure)
