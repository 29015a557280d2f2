"""A source-filter synthesiser whose pitch, timing, spectrum and perturbation are known exactly.

Band-limited pulses at fractional sample positions excite a cascade of formant resonators, after
Klatt (1980), Software for a cascade/parallel formant synthesizer, JASA 67(3).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples

NEUTRAL_VOWEL = (500.0, 1500.0)
_UPPER_FORMANTS_HZ = (2500.0, 3500.0, 4500.0)
_BANDWIDTHS_HZ = (130.0, 150.0, 200.0, 250.0, 300.0)
_SINC_HALF_WIDTH = 16


@dataclass(frozen=True)
class Voice:
    """Parameters of the glottal source.

    Attributes
    ----------
    pitch_hz : float
    contour : sequence of float
        Semitones re `pitch_hz` at equally spaced times, interpolated linearly.
    tilt_db : float
        dB per octave added to the source's -6 dB per octave.
    jitter, shimmer : float
        Relative SD of the period and of the amplitude of independent cycles.
    hnr_db : float
        Ratio of the pulses to noise of the same spectral envelope.
    creak_share : float
        Final share of the duration in which every second pulse is omitted.
    """

    pitch_hz: float = 120.0
    contour: Sequence[float] = (0.0, 0.0)
    tilt_db: float = 0.0
    jitter: float = 0.0
    shimmer: float = 0.0
    hnr_db: float = 60.0
    creak_share: float = 0.0


@dataclass(frozen=True)
class Syllable:
    """A vowel whose level rises from and returns to `dip_db` below `level_db`.

    Attributes
    ----------
    seconds : float
    level_db, dip_db : float
    formants_hz : tuple of float
        F1 and F2.
    pause_seconds, fricative_seconds : float
        Duration of the silence, and before it of the 4.2 to 6.8 kHz noise, after the vowel.
    fricative_db : float
        Level of that noise, on the scale of `level_db`.
    """

    seconds: float = 0.2
    level_db: float = 0.0
    dip_db: float = 12.0
    formants_hz: tuple[float, float] = NEUTRAL_VOWEL
    pause_seconds: float = 0.0
    fricative_seconds: float = 0.0
    fricative_db: float = -10.0


def compute_response(
    frequencies_hz: np.ndarray,
    formants_hz: tuple[float, float] = NEUTRAL_VOWEL,
    tilt_db: float = 0.0,
) -> np.ndarray:
    """Return the complex response of source, vocal tract and lips at `frequencies_hz`."""
    response = (1 + 1j * frequencies_hz / 100) ** (tilt_db / 6.02 - 1)
    delay = np.exp(-2j * np.pi * frequencies_hz / 10_000)
    for formant_hz, bandwidth_hz in zip(
        (*formants_hz, *_UPPER_FORMANTS_HZ), _BANDWIDTHS_HZ, strict=True
    ):
        pole = np.exp(np.pi * (-bandwidth_hz + 2j * formant_hz) / 10_000)
        response *= abs(1 - pole) ** 2 / ((1 - pole * delay) * (1 - pole.conjugate() * delay))
    # The resonators run at 10 kHz; a Butterworth magnitude removes their images above 5 kHz.
    return response / np.sqrt(1 + (frequencies_hz / 5200) ** 40)


def synthesize_vowel(
    voice: Voice, seconds: float = 1.0, formants_hz: tuple[float, float] = NEUTRAL_VOWEL
) -> Samples:
    """Return a sustained vowel of shape (n_samples,)."""
    return synthesize_utterance(voice, [Syllable(seconds, dip_db=0, formants_hz=formants_hz)])


def synthesize_utterance(voice: Voice, syllables: Sequence[Syllable]) -> Samples:
    """Return `syllables` spoken by `voice`, of shape (n_samples,). The seed is fixed."""
    rng = np.random.default_rng(0)
    lengths = [round(syllable.seconds * SAMPLE_RATE) for syllable in syllables]
    pulses = _generate_pulses(voice, sum(lengths), rng)
    vowels = {
        formants_hz: _filter_source(pulses, voice, formants_hz, rng)
        for formants_hz in dict.fromkeys(syllable.formants_hz for syllable in syllables)
    }
    segments = []
    for syllable, length, stop in zip(syllables, lengths, np.cumsum(lengths), strict=True):
        dip_shape = np.cos(np.linspace(0, np.pi, length)) ** 4
        gain = 10 ** ((syllable.level_db - syllable.dip_db * dip_shape) / 20)
        segments.append(gain * vowels[syllable.formants_hz][stop - length : stop])
        if syllable.fricative_seconds:
            noise = _generate_frication(round(syllable.fricative_seconds * SAMPLE_RATE), rng)
            segments.append(noise * 10 ** (syllable.fricative_db / 20))
        segments.append(np.zeros(round(syllable.pause_seconds * SAMPLE_RATE)))
    return (0.05 * np.concatenate(segments)).astype(np.float32)


def synthesize_whisper(samples: Samples, order: int = 16) -> Samples:
    """Excite the LPC envelope of each 25 ms frame of `samples` (n_samples,) with noise."""
    window = np.hanning(401)[:-1]
    starts = np.arange(0, len(samples) - 400, 200)
    indices = starts[:, None] + np.arange(400)
    correlation = fft.irfft(np.abs(fft.rfft(samples[indices] * window, 512)) ** 2)[:, : order + 1]
    correlation[:, 0] = correlation[:, 0] * (1 + 1e-6) + 1e-12
    lags = np.arange(order)
    toeplitz = correlation[:, np.abs(lags[:, None] - lags)]
    coefficients = np.linalg.solve(toeplitz, correlation[:, 1:, None])[..., 0]
    noise = np.random.default_rng(0).standard_normal((len(starts), 400))
    inverse_filter = fft.rfft(np.c_[np.ones(len(starts)), -coefficients], 400)
    frames = fft.irfft(fft.rfft(noise) / inverse_filter) * np.sqrt(window)
    frames *= np.sqrt(correlation[:, :1] / np.square(frames).sum(axis=1, keepdims=True))
    return np.bincount(indices.ravel(), frames.ravel()).astype(np.float32)


def _generate_pulses(voice: Voice, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return a pulse train of shape (length,) whose power does not follow its pitch."""
    knots = np.linspace(0, length, len(voice.contour))
    pitch_hz = voice.pitch_hz * 2 ** (np.interp(np.arange(length), knots, voice.contour) / 12)
    phase = np.cumsum(pitch_hz) / SAMPLE_RATE
    periods = np.diff(np.interp(np.arange(int(phase[-1])), phase, np.arange(length)))
    positions = np.cumsum(periods * (1 + voice.jitter * rng.standard_normal(len(periods))))
    amplitudes = np.sqrt(periods) * (1 + voice.shimmer * rng.standard_normal(len(periods)))
    if voice.creak_share:
        amplitudes[::2] *= positions[::2] < (1 - voice.creak_share) * length
    indices = positions.astype(int)[:, None] + np.arange(-_SINC_HALF_WIDTH, _SINC_HALF_WIDTH + 1)
    offsets = indices - positions[:, None]
    taps = np.sinc(offsets) * np.cos(np.pi * offsets / (2 * _SINC_HALF_WIDTH + 2)) ** 2
    pulses = np.bincount(indices.clip(0).ravel(), (taps * amplitudes[:, None]).ravel(), length)
    return pulses[:length] - pulses.mean()


def _filter_source(
    pulses: np.ndarray, voice: Voice, formants_hz: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Return the vowel with aspiration noise, of the shape of `pulses` and with unit RMS."""
    fft_length = fft.next_fast_len(len(pulses) + 800, real=True)
    frequencies_hz = fft.rfftfreq(fft_length, 1 / SAMPLE_RATE)
    response = compute_response(frequencies_hz, formants_hz, voice.tilt_db)
    harmonics = fft.irfft(fft.rfft(pulses, fft_length) * response, fft_length)[: len(pulses)]
    noise_spectrum = fft.rfft(rng.standard_normal(fft_length)) * response
    noise = fft.irfft(noise_spectrum * (frequencies_hz > 50), fft_length)[: len(pulses)]
    return harmonics / harmonics.std() + noise / noise.std() * 10 ** (-voice.hnr_db / 20)


def _generate_frication(length: int, rng: np.random.Generator) -> np.ndarray:
    """Return 4.2 to 6.8 kHz noise of shape (length,) with unit RMS."""
    is_passed = np.abs(fft.rfftfreq(length, 1 / SAMPLE_RATE) - 5500) < 1300
    noise = fft.irfft(fft.rfft(rng.standard_normal(length)) * is_passed, length)
    return noise / noise.std()
