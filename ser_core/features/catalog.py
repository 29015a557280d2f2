"""Descriptor metadata and the registry of feature sets."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike

from ser_core.audio import Samples
from ser_core.errors import SerError
from ser_core.execution import ProgressCallback
from ser_core.features import SET_NAMES

# The families that the fusion paper's dimensionality reduction applies to.
CHROMA = "chroma"
WAVELET = "wavelet"
# F0 intervals are stored as 20 * log10(semitones + offset), which is finite for a constant F0.
LOG_INTERVAL_UNIT = "dB re 1 semitone"
LOG_INTERVAL_OFFSET = 0.02


@dataclass(frozen=True)
class Descriptor:
    """The metadata of one clip-level feature.

    Attributes
    ----------
    name
        Unique within a feature set.
    unit
        The unit of the stored value.
    family
        The group that explanations aggregate it into.
    meaning
        A plain-language noun phrase that can follow "the".
    """

    name: str
    unit: str
    family: str
    meaning: str


@dataclass(frozen=True)
class FeatureSet:
    """A list of descriptors and the function that computes them.

    Attributes
    ----------
    name
        One of `SET_NAMES`.
    version
        Identifies the values in caches and stored models. Any change to the values increments it.
    descriptors
        In the order of the output of `measure`.
    measure
        Maps samples to a float32 array of shape (n_descriptors,), with NaN where undefined.
    install
        Downloads any resources that `measure` needs.
    releases_gil
        Whether `measure` runs in parallel on threads.
    """

    name: str
    version: int
    descriptors: list[Descriptor]
    measure: Callable[[Samples], np.ndarray]
    install: Callable[[ProgressCallback], object] = lambda progress: None
    releases_gil: bool = False


def convert_to_display_unit(values: ArrayLike, unit: str) -> tuple[np.ndarray, str]:
    """Convert `values` in `unit` for display, and return them with the display unit.

    `LOG_INTERVAL_UNIT` becomes semitones. Other units are unchanged.
    """
    if unit == LOG_INTERVAL_UNIT:
        return np.maximum(10 ** (np.asarray(values) / 20) - LOG_INTERVAL_OFFSET, 0), "semitones"
    return np.asarray(values), unit


def get_feature_set(name: str) -> FeatureSet:
    """Import and return the feature set `name`. Raise `SerError` if it is not in `SET_NAMES`."""
    if name not in SET_NAMES:
        raise SerError(f"Unknown feature set {name!r}; choose from {', '.join(SET_NAMES)}")
    feature_set: FeatureSet = import_module(f"ser_core.features.{name}").FEATURE_SET
    return feature_set
