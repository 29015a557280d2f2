"""Deterministic data augmentation of a clip."""

import hashlib

import numpy as np

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.degradation import (
    TEST_DEGRADATIONS,
    AudioTransform,
    add_noise,
    perturb_speed,
    simulate_noisy_room,
    simulate_reverberant_room,
)

# Part of the cache key of augmented copies. Increment it when any transform or its seed changes.
AUGMENTATION_VERSION = 2

_WHITE_NOISE_SNR_RANGE_DB = (15, 20)
_MAX_STRETCH_RATE = 1.25  # the fusion paper does not state a rate
_MAX_SHIFT_FRACTION = 0.2
_PITCH_SHIFT_STEPS = 3
_PITCH_STEPS_PER_OCTAVE = 24


def add_white_noise(samples: Samples, rng: np.random.Generator) -> Samples:
    """Add Gaussian white noise from `rng` to `samples`, at a random SNR of 15 to 20 dB."""
    noise = rng.standard_normal(len(samples))
    return add_noise(samples, noise, rng.uniform(*_WHITE_NOISE_SNR_RANGE_DB))


def _stretch_time(samples: Samples, rng: np.random.Generator) -> Samples:
    """Change the tempo of `samples` by a log-uniform rate, with a phase vocoder."""
    import librosa

    return librosa.effects.time_stretch(samples, rate=_MAX_STRETCH_RATE ** rng.uniform(-1, 1))


def _shift_time(samples: Samples, rng: np.random.Generator) -> Samples:
    """Shift `samples` circularly by up to `_MAX_SHIFT_FRACTION` of their length."""
    fraction = rng.uniform(-_MAX_SHIFT_FRACTION, _MAX_SHIFT_FRACTION)
    return np.roll(samples, int(fraction * len(samples)))


def _shift_pitch(samples: Samples, _rng: np.random.Generator) -> Samples:
    import librosa

    return librosa.effects.pitch_shift(
        samples, sr=SAMPLE_RATE, n_steps=_PITCH_SHIFT_STEPS, bins_per_octave=_PITCH_STEPS_PER_OCTAVE
    )


# The first four are the fusion paper's.
AUGMENTATIONS: dict[str, AudioTransform] = {
    "noise": add_white_noise,
    "stretch": _stretch_time,
    "shift": _shift_time,
    "pitch": _shift_pitch,
    "speed": perturb_speed,
    "noisy-room": simulate_noisy_room,
    "echoing-room": simulate_reverberant_room,
}


def apply_augmentation(samples: Samples, kind: str) -> Samples:
    """Return an augmented copy of a clip.

    The random generator is seeded with a hash of `kind` and `samples`, so the result is
    reproducible and different clips get independent random draws.

    Parameters
    ----------
    samples
        Shape (n_samples,), at `SAMPLE_RATE`.
    kind
        A key of `AUGMENTATIONS` or `TEST_DEGRADATIONS`.

    Returns
    -------
    ndarray of shape (n_output_samples,)
    """
    transform = TEST_DEGRADATIONS[kind].apply if kind in TEST_DEGRADATIONS else AUGMENTATIONS[kind]
    digest = hashlib.sha256(f"{kind}\0".encode())
    digest.update(np.ascontiguousarray(samples, "<f4").data)
    return transform(samples, np.random.default_rng(int.from_bytes(digest.digest())))
