"""A synthetic data set whose useful, duplicate and noise descriptors are known."""

from typing import NamedTuple

import numpy as np

USEFUL = "useful"
DUPLICATE = "duplicate"
NOISE = "noise"

# Signal j shifts the mean of class j + 1 by this many within-class standard deviations.
_EFFECT_SIZES = {"Pitch": 4.0, "Loudness": 2.0, "Speed": 2.0, "Roughness": 2.0}
_DUPLICATED_SIGNAL = "Pitch"
_DUPLICATE_COUNT = 4
_DUPLICATE_NOISE_SD = 0.5
_NOISE_COUNT = 6
_SAMPLES_PER_CLASS = 120

SELECTED_COUNT = len(_EFFECT_SIZES)


class SyntheticDescriptor(NamedTuple):
    """A column's name, its kind, and the signal that it measures (empty for noise)."""

    descriptor: str
    kind: str
    signal: str


DESCRIPTORS = (
    *(SyntheticDescriptor(signal, USEFUL, signal) for signal in _EFFECT_SIZES),
    *(
        SyntheticDescriptor(f"{_DUPLICATED_SIGNAL}, copy {number}", DUPLICATE, _DUPLICATED_SIGNAL)
        for number in range(1, _DUPLICATE_COUNT + 1)
    ),
    *(SyntheticDescriptor(f"Noise {number}", NOISE, "") for number in range(1, _NOISE_COUNT + 1)),
)


def generate_samples(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return values, shape (n_samples, len(DESCRIPTORS)), and class indices for `seed`.

    Each useful column separates one class from the others, so all of them are needed. A duplicate
    is its signal plus independent noise, so it has no information beyond that signal.
    """
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(_EFFECT_SIZES) + 1), _SAMPLES_PER_CLASS)
    values = rng.standard_normal((len(labels), len(DESCRIPTORS)))
    signals = list(_EFFECT_SIZES)
    for column, (_, kind, signal) in enumerate(DESCRIPTORS):
        if kind == USEFUL:
            values[:, column] += _EFFECT_SIZES[signal] * (labels == column + 1)
        elif kind == DUPLICATE:
            original = values[:, signals.index(signal)]
            values[:, column] = original + _DUPLICATE_NOISE_SD * values[:, column]
    return values, labels
