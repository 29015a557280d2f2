"""Short-time analysis of a clip: the contours of its low-level descriptors."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.preprocessing import NOISE_FRAME_LENGTH, preprocess_audio
from ser_core.features.periodicity import MIN_F0_HZ, detect_glottal_cycles, track_pitch

HOP_LENGTH = 160
HOP_MILLISECONDS = 1000 * HOP_LENGTH // SAMPLE_RATE
FRAME_RATE = SAMPLE_RATE // HOP_LENGTH
FRAME_LENGTH = 400  # 25 ms
FFT_SIZE = 512
NARROWBAND_FRAME_LENGTH = NOISE_FRAME_LENGTH  # 45 ms, about three periods of MIN_F0_HZ
NARROWBAND_FFT_SIZE = 1024
# Resamplers and codecs differ above this frequency, so it bounds every spectral descriptor.
MAX_FREQUENCY_HZ = 7000
MEL_BAND_COUNT = 32
COARSE_BAND_COUNT = 14
MFCC_COUNT = 16
FORMANT_COUNT = 3
# Relative to the mean power. Masks dither and the bands that a codec has zeroed.
POWER_FLOOR = np.float32(1e-5)

_BIN_COUNT = MAX_FREQUENCY_HZ * FFT_SIZE // SAMPLE_RATE + 1
_FREQUENCIES = fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)[:_BIN_COUNT].astype(np.float32)
_NARROWBAND_FREQUENCIES = fft.rfftfreq(NARROWBAND_FFT_SIZE, 1 / SAMPLE_RATE).astype(np.float32)
_MEL_BREAK_HZ = 700
_MIN_MEL_FREQUENCY_HZ = 50
_DB_PER_NEPER = 8.686

_OVERSUBTRACTION_FACTOR = 1.5
_MAX_NOISE_FRACTION = 0.2  # of the mean power, because the noise frames may contain speech
_SUBTRACTION_FLOOR = np.float32(0.1)

_MIN_INTENSITY_BIN = 3  # about 100 Hz
_ACTIVITY_SMOOTHING_FRAMES = 3
_ACTIVITY_THRESHOLD_DB = 27  # below the peak intensity
_MIN_PAUSE_SECONDS = 0.06
_SYLLABLE_SMOOTHING_FRAMES = (5, 3)
_MIN_SYLLABLE_PROMINENCE_DB = 2

_PITCH_HIGH_PASS_HZ = 55
_PITCH_LOW_PASS_HZ = 1800
_REFERENCE_F0_HZ = 100
_HNR_CORRELATION_RANGE = (0.05, 0.999)  # -13 to 30 dB
_MAX_HARMONIC_BIN = 4000 * NARROWBAND_FFT_SIZE // SAMPLE_RATE
_CPP_QUEFRENCY_BINS = slice(12, 128)  # 1.5 to 16 ms

_LPC_ORDER = 11
_LPC_MAX_BIN = 5000 * FFT_SIZE // SAMPLE_RATE
_LPC_FFT_SIZE = 512
_PRE_EMPHASIS_HZ = 50.0
_MIN_FORMANT_CURVATURE = 0.02  # dB per squared envelope bin
_MIN_FORMANT_INDEX = 8  # about 200 Hz

_ROLLOFF_FRACTION = 0.85
_MIN_TILT_BIN = 8  # 250 Hz


class GlottalCycles(NamedTuple):
    """Period in samples, RMS amplitude and correlation with the next cycle, each (n_cycles,)."""

    periods: np.ndarray
    amplitudes: np.ndarray
    correlations: np.ndarray


class Formants(NamedTuple):
    """Frequency in Hz and LPC envelope level in dB, each (FORMANT_COUNT, n_frames)."""

    frequencies: np.ndarray
    levels: np.ndarray


class FrameAnalysis:
    """The frame-level measurements of one clip, each computed on first access.

    A contour has shape (n_frames,) unless stated otherwise, and is NaN where it is undefined.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.

    Attributes
    ----------
    samples
        The signal after `preprocess_audio`.
    duration_seconds
        The duration of that signal.
    times
        The center of each frame, in seconds from the start of the input.
    """

    def __init__(self, samples: Samples) -> None:
        speech = preprocess_audio(samples)
        self.samples = speech.samples
        self.duration_seconds = len(self.samples) / SAMPLE_RATE
        self.times = (speech.start + np.arange(0, len(self.samples), HOP_LENGTH)) / SAMPLE_RATE
        self._noise_frames = speech.noise_frames

    # Spectra

    @cached_property
    def power(self) -> np.ndarray:
        """The denoised power spectrogram up to `MAX_FREQUENCY_HZ`, (n_frames, n_bins)."""
        power = self._compute_denoised_spectrogram(FRAME_LENGTH, FFT_SIZE)[:, :_BIN_COUNT]
        return power + POWER_FLOOR * power.mean()

    @cached_property
    def narrowband_power(self) -> np.ndarray:
        """The denoised power spectrogram that resolves harmonics, (n_frames, n_bins)."""
        return self._compute_denoised_spectrogram(NARROWBAND_FRAME_LENGTH, NARROWBAND_FFT_SIZE)

    def _compute_denoised_spectrogram(self, frame_length: int, fft_size: int) -> np.ndarray:
        """Apply power spectral subtraction (Berouti, Schwartz and Makhoul 1979, ICASSP)."""
        window = _get_hann_window(frame_length)
        padded = np.pad(self.samples, frame_length // 2)
        frames = sliding_window_view(padded, frame_length)[:-1:HOP_LENGTH]
        power = _compute_power_spectrum(frames * window, fft_size)
        noise_frames = self._noise_frames[:, :frame_length]
        noise = _compute_power_spectrum(noise_frames * window, fft_size).mean(axis=0)
        max_factor = _MAX_NOISE_FRACTION * power.mean() / (noise.mean() + 1e-20)
        noise *= min(_OVERSUBTRACTION_FACTOR, max_factor)
        return np.maximum(power - noise, _SUBTRACTION_FLOOR * power)

    @cached_property
    def mel_levels(self) -> np.ndarray:
        """The mel spectrogram in dB, (n_frames, MEL_BAND_COUNT)."""
        return power_to_db(self.power @ _get_mel_filterbank(MEL_BAND_COUNT))

    @cached_property
    def coarse_band_levels(self) -> np.ndarray:
        """The mel spectrogram in dB, (n_frames, COARSE_BAND_COUNT)."""
        return power_to_db(self.power @ _get_mel_filterbank(COARSE_BAND_COUNT))

    @cached_property
    def mfcc(self) -> np.ndarray:
        """MFCCs from coefficient 0 (Davis and Mermelstein 1980), (n_frames, MFCC_COUNT)."""
        return fft.dct(self.mel_levels, norm="ortho")[:, :MFCC_COUNT]

    @cached_property
    def mel_flux(self) -> np.ndarray:
        """The RMS difference between the `mel_levels` of consecutive frames, in dB."""
        differences = np.diff(self.mel_levels, axis=0, prepend=self.mel_levels[:1])
        return np.sqrt(np.square(differences).mean(axis=1))

    def compute_band_level(self, low_hz: float, high_hz: float) -> np.ndarray:
        """Return the contour of the level in [`low_hz`, `high_hz`), in dB."""
        in_band = (low_hz <= _FREQUENCIES) & (high_hz > _FREQUENCIES)
        return power_to_db(self.power @ in_band.astype(np.float32))

    @cached_property
    def spectral_shape(self) -> dict[str, np.ndarray]:
        """Contours of the magnitude spectrum by name.

        Centroid, spread and rolloff are in Hz, flatness in dB, entropy in bits and tilt in
        dB/octave.
        """
        magnitude = np.sqrt(self.power)
        weights = magnitude / magnitude.sum(axis=1, keepdims=True)
        log_weights = np.log(weights)
        centroid = weights @ _FREQUENCIES
        octaves = np.log2(_FREQUENCIES[_MIN_TILT_BIN:])
        octaves = octaves - octaves.mean()
        return {
            "centroid": centroid,
            "spread": np.sqrt(np.maximum(weights @ _FREQUENCIES**2 - centroid**2, 0)),
            "rolloff": _FREQUENCIES[(weights.cumsum(axis=1) >= _ROLLOFF_FRACTION).argmax(axis=1)],
            "flatness": _DB_PER_NEPER * (log_weights.mean(axis=1) + np.log(_BIN_COUNT)),
            "entropy": -(weights * log_weights).sum(axis=1) / np.log(2),
            "tilt": _DB_PER_NEPER * log_weights[:, _MIN_TILT_BIN:] @ octaves / (octaves @ octaves),
        }

    # Intensity and timing

    @cached_property
    def intensity(self) -> np.ndarray:
        """The level above 100 Hz, in dB relative to the mean energy of the clip."""
        energy = self.power[:, _MIN_INTENSITY_BIN:].sum(axis=1)
        return power_to_db(energy / energy.mean())

    @cached_property
    def is_active(self) -> np.ndarray:
        """The mask of non-silent frames."""
        smoothed = uniform_filter1d(self.intensity, _ACTIVITY_SMOOTHING_FRAMES)
        return (smoothed > smoothed.max() - _ACTIVITY_THRESHOLD_DB) | self.is_voiced

    @cached_property
    def pause_durations(self) -> np.ndarray:
        """The duration of each internal silence of at least 60 ms, in seconds, (n_pauses,)."""
        starts, stops = find_true_runs(self.is_active)
        durations = (starts[1:] - stops[:-1]) / FRAME_RATE
        return durations[durations >= _MIN_PAUSE_SECONDS]

    @cached_property
    def syllable_nuclei(self) -> np.ndarray:
        """The frame indices of voiced intensity peaks, after de Jong and Wempe (2009)."""
        intensity = self.intensity
        for frame_count in _SYLLABLE_SMOOTHING_FRAMES:
            intensity = uniform_filter1d(intensity, frame_count)
        peaks = _pick_peaks(intensity, _MIN_SYLLABLE_PROMINENCE_DB)
        return np.array([frame for frame in peaks if self.is_voiced[frame]], int)

    # F0 and voice quality

    def _compute_autocorrelation(self, bin_weights: np.ndarray) -> np.ndarray:
        """Return (n_frames, n_lags), divided by the window's autocorrelation (Boersma 1993)."""
        lag_count = int(SAMPLE_RATE / MIN_F0_HZ) + 3
        signal = fft.irfft(self.narrowband_power * bin_weights)[:, :lag_count]
        window_power = _compute_power_spectrum(
            _get_hann_window(NARROWBAND_FRAME_LENGTH), NARROWBAND_FFT_SIZE
        )
        window = fft.irfft(window_power)[:lag_count]
        return signal / (signal[:, :1] + np.float32(1e-9)) * (window[0] / window)

    @cached_property
    def _pitch_track(self) -> tuple[np.ndarray, np.ndarray]:
        attenuation = 1 + (_NARROWBAND_FREQUENCIES / _PITCH_LOW_PASS_HZ) ** 4
        bin_weights = (_NARROWBAND_FREQUENCIES > _PITCH_HIGH_PASS_HZ) / attenuation
        amplitude = np.sqrt(self.narrowband_power @ bin_weights)
        return track_pitch(
            self._compute_autocorrelation(bin_weights),
            amplitude / (amplitude.max() + 1e-9),
            float(SAMPLE_RATE),
        )

    @cached_property
    def is_voiced(self) -> np.ndarray:
        """The mask of voiced frames."""
        return self._pitch_track[0] > 0

    @cached_property
    def pitch(self) -> np.ndarray:
        """F0 in Hz."""
        return np.where(self.is_voiced, self._pitch_track[0], np.nan)

    @cached_property
    def pitch_semitones(self) -> np.ndarray:
        """F0 in semitones above 100 Hz."""
        return 12 * np.log2(self.pitch / _REFERENCE_F0_HZ)

    @property
    def periodicity(self) -> np.ndarray:
        """The height of the autocorrelation peak, from 0 for noise to 1 for a periodic signal."""
        return self._pitch_track[1]

    def compute_hnr(self, low_hz: float = 0, high_hz: float = MAX_FREQUENCY_HZ) -> np.ndarray:
        """Return the harmonics-to-noise ratio in [`low_hz`, `high_hz`), in dB (Boersma 1993)."""
        in_band = (low_hz <= _NARROWBAND_FREQUENCIES) & (high_hz > _NARROWBAND_FREQUENCIES)
        autocorrelation = self._compute_autocorrelation(in_band)
        f0 = np.where(self.is_voiced, self.pitch, _REFERENCE_F0_HZ)
        lags = np.round(SAMPLE_RATE / f0).astype(int)
        neighbors = np.minimum(lags[:, None] + [-1, 0, 1], autocorrelation.shape[1] - 1)
        left, center, right = np.take_along_axis(autocorrelation, neighbors, axis=1).T
        # The lower bound on the curvature keeps the parabola's vertex within one lag.
        curvature = np.maximum(2 * center - left - right, np.abs(right - left) / 2 + 1e-9)
        peak = np.clip(center + (right - left) ** 2 / (8 * curvature), *_HNR_CORRELATION_RANGE)
        return np.where(self.is_voiced, power_to_db(peak / (1 - peak)), np.nan)

    @cached_property
    def _narrowband_levels(self) -> np.ndarray:
        power = self.narrowband_power[:, : _MAX_HARMONIC_BIN + 1]
        return power_to_db(power + POWER_FLOOR * power.mean())

    def compute_harmonic_level(self, harmonic: int) -> np.ndarray:
        """Return the contour of the level at `harmonic` times F0, in dB."""
        frequencies = np.nan_to_num(self.pitch) * harmonic
        bins = np.round(frequencies * NARROWBAND_FFT_SIZE / SAMPLE_RATE).astype(int)
        neighbors = np.clip(bins[:, None] + [-1, 0, 1], 0, _MAX_HARMONIC_BIN)
        levels = np.take_along_axis(self._narrowband_levels, neighbors, axis=1).max(axis=1)
        return np.where(self.is_voiced, levels, np.nan)

    @cached_property
    def cepstral_peak_prominence(self) -> np.ndarray:
        """CPP below 4 kHz, in dB (Hillenbrand, Cleveland and Erickson 1994)."""
        cepstrum = np.square(fft.irfft(self._narrowband_levels)[:, _CPP_QUEFRENCY_BINS])
        levels = power_to_db(uniform_filter1d(cepstrum, 2, axis=1) + np.float32(1e-6))
        quefrency = np.linspace(-1, 1, levels.shape[1], dtype=np.float32)
        slope = levels @ quefrency / (quefrency @ quefrency)
        return levels.max(axis=1) - levels.mean(axis=1) - slope * quefrency[levels.argmax(axis=1)]

    @cached_property
    def glottal_cycles(self) -> GlottalCycles:
        """The cycles of all voiced segments, with NaN between segments."""
        periods = np.nan_to_num(SAMPLE_RATE / self.pitch)
        return GlottalCycles(*detect_glottal_cycles(self.samples, periods, HOP_LENGTH).T)

    @cached_property
    def formants(self) -> Formants:
        """The formants of voiced frames, from the curvature peaks of the LPC envelope.

        Unlike the maxima of the envelope, curvature peaks resolve two merged formants.
        """
        frequencies, levels = np.full((2, FORMANT_COUNT, len(self.is_voiced)), np.nan)
        voiced_frames = np.flatnonzero(self.is_voiced)
        envelope = _compute_lpc_envelope(self.power[voiced_frames, : _LPC_MAX_BIN + 1])
        curvature = -np.diff(envelope, 2)
        interior = curvature[:, 1:-1]  # column i is bin i + 2 of the envelope
        is_peak = (interior > curvature[:, :-2]) & (interior >= curvature[:, 2:])
        is_peak &= interior > _MIN_FORMANT_CURVATURE
        is_peak[:, :_MIN_FORMANT_INDEX] = False
        peak_numbers = np.where(is_peak, is_peak.cumsum(axis=1), 0)
        for index in range(FORMANT_COUNT):
            rows, columns = np.nonzero(peak_numbers == index + 1)
            bins = columns + 2
            frames = voiced_frames[rows]
            frequencies[index, frames] = bins * _FREQUENCIES[_LPC_MAX_BIN] / (_LPC_FFT_SIZE // 2)
            levels[index, frames] = envelope[rows, bins]
        return Formants(frequencies, levels)


def power_to_db(power: np.ndarray) -> np.ndarray:
    """Convert `power`, of any shape, to dB, with a floor at -200 dB."""
    return 10 * np.log10(power + np.float32(1e-20))


def find_true_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and exclusive stop indices of each run of True in the 1-D `mask`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def compute_mel_edges(band_count: int) -> np.ndarray:
    """Return `band_count` + 2 frequencies in Hz. Band i spans edges i to i + 2."""
    low = _MEL_BREAK_HZ + _MIN_MEL_FREQUENCY_HZ
    high = _MEL_BREAK_HZ + MAX_FREQUENCY_HZ
    return np.geomspace(low, high, band_count + 2) - _MEL_BREAK_HZ


@cache
def _get_mel_filterbank(band_count: int) -> np.ndarray:
    """Return triangular filters of unit height, (n_bins, `band_count`)."""
    band_edges = sliding_window_view(compute_mel_edges(band_count), 3)
    filters = [np.interp(_FREQUENCIES, edges, [0, 1, 0]) for edges in band_edges]
    return np.array(filters, np.float32).T


@cache
def _get_hann_window(length: int) -> np.ndarray:
    """Return a Hann window of `length` non-zero samples."""
    return np.hanning(length + 2)[1:-1].astype(np.float32)


def _compute_power_spectrum(frames: np.ndarray, fft_size: int) -> np.ndarray:
    spectrum = fft.rfft(frames, fft_size)
    return np.square(spectrum.real) + np.square(spectrum.imag)


def _compute_lpc_envelope(power: np.ndarray) -> np.ndarray:
    """Return the all-pole envelope in dB of each row of `power`, after pre-emphasis.

    This is selective linear prediction by the autocorrelation method (Makhoul 1975).
    """
    emphasized = power * (_FREQUENCIES[: power.shape[1]] ** 2 + _PRE_EMPHASIS_HZ**2)
    autocorrelation = fft.irfft(emphasized.astype(np.float64))[:, : _LPC_ORDER + 1]
    lags = np.arange(_LPC_ORDER)
    toeplitz = autocorrelation[:, np.abs(lags[:, None] - lags)]
    coefficients = np.linalg.solve(toeplitz, autocorrelation[:, 1:, None])[..., 0]
    inverse_filter = np.c_[np.ones(len(power)), -coefficients]
    return -power_to_db(_compute_power_spectrum(inverse_filter, _LPC_FFT_SIZE))


def _pick_peaks(values: np.ndarray, min_prominence: float) -> list[int]:
    """Return the indices of the maxima of `values` that exceed both adjacent minima.

    The margin is `min_prominence`. The two ends of `values` count as sufficiently low minima.
    """
    peaks = []
    peak_index = 0
    minimum = values.min()
    is_rising = True
    for index, value in enumerate([*values.tolist(), -np.inf]):
        if is_rising and value >= values[peak_index]:
            peak_index = index
        elif is_rising and value < values[peak_index] - min_prominence:
            peaks.append(peak_index)
            minimum = value
            is_rising = False
        elif not is_rising and value > minimum + min_prominence:
            peak_index = index
            is_rising = True
        minimum = min(minimum, value)
    return peaks
