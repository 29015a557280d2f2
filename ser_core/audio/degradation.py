"""Simulated noise, reverberation, microphones and codecs, for training and robustness tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import soxr
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.decoding import decode_audio
from ser_core.audio.encoding import encode_audio

AudioTransform = Callable[[Samples, np.random.Generator], Samples]
FrequencyResponse = Callable[[np.ndarray], np.ndarray]

_MAX_SPEED_CHANGE = 0.12
_FILTER_PADDING = 1024  # samples; limits the circular wraparound of an FFT filter
_HIGH_PASS_ORDER = 3
_LOW_PASS_ORDER = 16
_EQUALIZER_FREQUENCIES_HZ = 2.0 ** np.arange(6, 14)
_NOISE_CORNER_HZ = 80
_PRE_DELAY_SECONDS = 0.003
_MAINS_HZ = 50
_MAINS_HARMONIC_COUNT = 6
_FAN_RESONANCE_HZ = 700
_FAN_HALF_BANDWIDTH_HZ = 400
_FAN_MODULATION_HZ = 3
_ROOM_SIZE_METERS = np.array([5.0, 4.0, 3.0])
_WALL_CLEARANCE_METERS = 1.3
_MAX_REFLECTION_ORDER = 30
_SPEED_OF_SOUND = 343  # m/s


@dataclass(frozen=True)
class Degradation:
    """A condition of the robustness test.

    Attributes
    ----------
    kind
        The display name of the type of degradation, such as "Fan noise".
    strength
        The display name of its level, such as "30 dB SNR".
    apply
        Maps samples and a random generator to degraded samples.
    """

    kind: str
    strength: str
    apply: AudioTransform


def simulate_noisy_room(samples: Samples, rng: np.random.Generator) -> Samples:
    """Augment `samples` with random speed, light reverberation, noise, microphone and MP3."""
    samples = perturb_speed(samples, rng)
    if rng.random() < 0.4:
        samples = _add_diffuse_reverberation(
            samples, rng, rt60_seconds=rng.uniform(0.15, 0.5), drr_db=rng.uniform(0, 10)
        )
    if rng.random() < 0.8:
        samples = _add_colored_noise(samples, rng, snr_db=rng.uniform(8, 30))
    samples = _simulate_microphone(samples, rng)
    if rng.random() < 0.25:
        bit_rate = int(rng.choice([16_000, 24_000, 32_000]))
        samples = _apply_codec(samples, rng, container="mp3", codec="libmp3lame", bit_rate=bit_rate)
    return samples


def simulate_reverberant_room(samples: Samples, rng: np.random.Generator) -> Samples:
    """Augment `samples` with random speed, far-field reverberation, noise and microphone."""
    samples = perturb_speed(samples, rng)
    samples = _add_diffuse_reverberation(
        samples, rng, rt60_seconds=rng.uniform(0.2, 0.7), drr_db=rng.uniform(-8, 2)
    )
    if rng.random() < 0.5:
        samples = _add_colored_noise(samples, rng, snr_db=rng.uniform(15, 35))
    return _simulate_microphone(samples, rng)


def perturb_speed(samples: Samples, rng: np.random.Generator) -> Samples:
    """Resample `samples` by up to 12%, which scales duration, F0 and formants together.

    References
    ----------
    Ko, Peddinti, Povey and Khudanpur (2015). Audio augmentation for speech recognition.
    Interspeech.
    """
    factor = 1 + rng.uniform(-_MAX_SPEED_CHANGE, _MAX_SPEED_CHANGE)
    return soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * factor, "LQ")


def add_noise(samples: Samples, noise: np.ndarray, snr_db: float) -> Samples:
    """Add `noise` to `samples`, both of shape (n_samples,), at a whole-clip SNR of `snr_db`."""
    gain = samples.std() / noise.std() * 10 ** (-snr_db / 20)
    return (samples + gain * noise).astype(np.float32)


def apply_zero_phase_filter(samples: Samples, response: FrequencyResponse) -> Samples:
    """Filter in the frequency domain, without delay.

    Parameters
    ----------
    samples
        Shape (n_samples,).
    response
        Maps frequencies in Hz to amplitude gains.

    Returns
    -------
    ndarray of shape (n_samples,)
    """
    fft_size = fft.next_fast_len(len(samples) + _FILTER_PADDING, real=True)
    frequencies = fft.rfftfreq(fft_size, 1 / SAMPLE_RATE).astype(np.float32)
    spectrum = fft.rfft(samples, fft_size) * response(frequencies).astype(np.float32)
    return fft.irfft(spectrum, fft_size)[: len(samples)]


def _add_colored_noise(samples: Samples, rng: np.random.Generator, *, snr_db: float) -> Samples:
    """Add noise at `snr_db`, with a random slope between white and brown and random equalizing."""
    exponent = rng.uniform(0, 1)
    equalizer = _draw_equalizer(rng, gain_std_db=5)
    noise = apply_zero_phase_filter(
        rng.standard_normal(len(samples), dtype=np.float32),
        lambda hertz: equalizer(hertz) * np.maximum(hertz, _NOISE_CORNER_HZ) ** -exponent,
    )
    return add_noise(samples, noise, snr_db)


def _simulate_microphone(samples: Samples, rng: np.random.Generator) -> Samples:
    """Apply a random equalizer and a random band-pass filter to `samples`."""
    high_hz = 3000 + 4000 * rng.random() ** 2 if rng.random() < 0.3 else SAMPLE_RATE
    equalizer = _draw_equalizer(rng, gain_std_db=rng.uniform(0, 3.5))
    low_hz = max(20, rng.uniform(-200, 350))
    return apply_zero_phase_filter(
        samples, lambda hertz: equalizer(hertz) * _compute_band_pass_gain(hertz, low_hz, high_hz)
    )


def _draw_equalizer(rng: np.random.Generator, *, gain_std_db: float) -> FrequencyResponse:
    """Return a response that interpolates one normally distributed gain per octave."""
    gains = 10 ** (rng.normal(0, gain_std_db, len(_EQUALIZER_FREQUENCIES_HZ)) / 20)
    return lambda hertz: np.interp(hertz, _EQUALIZER_FREQUENCIES_HZ, gains)


def _compute_band_pass_gain(hertz: np.ndarray, low_hz: float, high_hz: float) -> np.ndarray:
    """Return the magnitude at `hertz` of Butterworth filters with cutoffs `low_hz`, `high_hz`."""
    high_pass = 1 + (low_hz / (hertz + 1)) ** (2 * _HIGH_PASS_ORDER)
    low_pass = 1 + (hertz / high_hz) ** (2 * _LOW_PASS_ORDER)
    return 1 / np.sqrt(high_pass * low_pass)


def _add_diffuse_reverberation(
    samples: Samples, rng: np.random.Generator, *, rt60_seconds: float, drr_db: float
) -> Samples:
    """Convolve with exponentially decaying noise, at the direct-to-reverberant ratio `drr_db`."""
    times = np.arange(int(rt60_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    envelope = 10 ** (-3 * times / rt60_seconds)
    tail = rng.standard_normal(len(times)) * envelope * (times > _PRE_DELAY_SECONDS)
    impulse_response = tail / np.linalg.norm(tail) * 10 ** (-drr_db / 20)
    impulse_response[0] = 1
    return _convolve_impulse_response(samples, impulse_response)


def _add_image_source_reverberation(
    samples: Samples, rng: np.random.Generator, *, rt60_seconds: float
) -> Samples:
    """Simulate a source 1 m from the microphone in a rectangular room.

    Delays follow the image method of Allen and Berkley (1979), JASA 65(4). Reflections have random
    signs and decay exponentially, by 60 dB in `rt60_seconds`.
    """
    source = rng.uniform(_WALL_CLEARANCE_METERS, _ROOM_SIZE_METERS - _WALL_CLEARANCE_METERS)
    azimuth = rng.uniform(0, 2 * np.pi)
    microphone = source + [np.cos(azimuth), np.sin(azimuth), 0]
    orders = np.arange(-_MAX_REFLECTION_ORDER, _MAX_REFLECTION_ORDER + 1)[:, None]
    images = orders * _ROOM_SIZE_METERS + np.where(orders % 2, _ROOM_SIZE_METERS - source, source)
    x_squared, y_squared, z_squared = np.ix_(*np.square((images - microphone).T))
    distances = np.sqrt(x_squared + y_squared + z_squared).ravel()
    delays = (distances - 1) / _SPEED_OF_SOUND
    signs = np.where(delays < 1e-6, 1, rng.choice([-1, 1], len(delays)))
    amplitudes = signs / distances * 10 ** (-3 * delays / rt60_seconds)
    impulse_response = np.bincount(np.round(delays * SAMPLE_RATE).astype(int), amplitudes)
    return _convolve_impulse_response(samples, impulse_response[: int(rt60_seconds * SAMPLE_RATE)])


def _convolve_impulse_response(samples: Samples, impulse_response: np.ndarray) -> Samples:
    """Convolve by FFT, and keep the first half of the tail that follows `samples`."""
    fft_size = fft.next_fast_len(len(samples) + len(impulse_response), real=True)
    spectrum = fft.rfft(samples, fft_size) * fft.rfft(impulse_response.astype(np.float32), fft_size)
    return fft.irfft(spectrum, fft_size)[: len(samples) + len(impulse_response) // 2]


def _apply_codec(
    samples: Samples,
    _rng: np.random.Generator,
    *,
    container: str,
    codec: str,
    bit_rate: int = 0,
    sample_rate: int = SAMPLE_RATE,
) -> Samples:
    """Normalize `samples` to a peak of -6 dBFS, encode them with `codec` and decode them."""
    normalized = samples / max(2 * np.abs(samples).max(), 1e-9)
    content = encode_audio(
        normalized, container=container, codec=codec, bit_rate=bit_rate, rate=sample_rate
    )
    return decode_audio(content)


def _add_fan_noise(samples: Samples, rng: np.random.Generator, *, snr_db: float) -> Samples:
    """Add mains hum and amplitude-modulated resonant noise at `snr_db`."""
    times = np.arange(len(samples)) / SAMPLE_RATE
    hum = sum(
        np.sin(2 * np.pi * _MAINS_HZ * harmonic * times + rng.uniform(0, 6)) / harmonic
        for harmonic in range(1, _MAINS_HARMONIC_COUNT + 1)
    )
    resonant_noise = apply_zero_phase_filter(
        rng.standard_normal(len(samples), dtype=np.float32),
        lambda hertz: 0.15 + 1 / (1 + ((hertz - _FAN_RESONANCE_HZ) / _FAN_HALF_BANDWIDTH_HZ) ** 2),
    )
    modulated_noise = resonant_noise * (1 + 0.3 * np.sin(2 * np.pi * _FAN_MODULATION_HZ * times))
    return add_noise(samples, modulated_noise / modulated_noise.std() + 0.4 * hum, snr_db)


def _simulate_ordinary_room(samples: Samples, rng: np.random.Generator) -> Samples:
    samples = _add_image_source_reverberation(samples, rng, rt60_seconds=0.4)
    samples = _add_fan_noise(samples, rng, snr_db=20)
    return apply_zero_phase_filter(
        samples, partial(_compute_band_pass_gain, low_hz=200, high_hz=SAMPLE_RATE)
    )


# Conditions that no training augmentation uses. Within a kind, the order is mild to severe.
TEST_DEGRADATIONS: dict[str, Degradation] = {
    "fan-30db": Degradation("Fan noise", "30 dB SNR", partial(_add_fan_noise, snr_db=30)),
    "fan-20db": Degradation("Fan noise", "20 dB SNR", partial(_add_fan_noise, snr_db=20)),
    "fan-10db": Degradation("Fan noise", "10 dB SNR", partial(_add_fan_noise, snr_db=10)),
    "reverb-250ms": Degradation(
        "Reverberation", "0.25 s", partial(_add_image_source_reverberation, rt60_seconds=0.25)
    ),
    "reverb-500ms": Degradation(
        "Reverberation", "0.5 s", partial(_add_image_source_reverberation, rt60_seconds=0.5)
    ),
    "reverb-800ms": Degradation(
        "Reverberation", "0.8 s", partial(_add_image_source_reverberation, rt60_seconds=0.8)
    ),
    "aac-24k": Degradation(
        "Codec",
        "AAC 24 kbit/s",
        partial(_apply_codec, container="mp4", codec="aac", bit_rate=24_000),
    ),
    "opus-10k": Degradation(
        "Codec",
        "Opus 10 kbit/s",
        partial(_apply_codec, container="ogg", codec="libopus", bit_rate=10_000),
    ),
    "mulaw-8k": Degradation(
        "Codec",
        "µ-law 8 kHz",
        partial(_apply_codec, container="wav", codec="pcm_mulaw", sample_rate=8000),
    ),
    "ordinary-room": Degradation("Ordinary room", "echo, fan, 200 Hz cut", _simulate_ordinary_room),
}
