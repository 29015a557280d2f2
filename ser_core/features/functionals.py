"""Functionals: statistics that reduce a contour to one value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from ser_core.features.contours import FRAME_RATE

MIN_VALUE_COUNT = 4  # a statistic of fewer non-NaN values is NaN
_DELTA_SMOOTHING_FRAMES = 5


class ContourBatch:
    """Contours of equal length, with the intermediate results that functionals share.

    Statistics have shape (n_contours,). Moments and quantiles exclude NaN; regressions and
    smoothed deltas replace it with the mean.

    Parameters
    ----------
    values
        Shape (n_contours, n_frames).
    intensity
        Shape (n_frames,), in dB.
    """

    def __init__(self, values: np.ndarray, intensity: np.ndarray) -> None:
        self.values = values
        self.intensity = intensity
        self.is_valid = ~np.isnan(values)
        self.valid_counts = self.is_valid.sum(axis=1)
        self.mean = self.compute_mean(np.where(self.is_valid, values, 0))
        self.deviations = np.where(self.is_valid, values - self.mean[:, None], 0)
        self.std = np.sqrt(self.compute_mean(np.square(self.deviations)))
        self.normalized_time = np.linspace(-0.5, 0.5, values.shape[1])

    @cached_property
    def sorted_values(self) -> np.ndarray:
        """Each contour in ascending order, with NaN last."""
        return np.sort(self.values, axis=1)

    @cached_property
    def z_scores(self) -> np.ndarray:
        """Each contour standardized, with 0 for NaN."""
        return self.deviations / (self.std[:, None] + 1e-6)

    @cached_property
    def smoothed_deltas(self) -> np.ndarray:
        """The first differences of each contour after a moving average."""
        return np.diff(uniform_filter1d(self.deviations, _DELTA_SMOOTHING_FRAMES, axis=1))

    def compute_mean(self, terms: np.ndarray) -> np.ndarray:
        """Average `terms`, (n_contours, n_frames) with 0 in invalid frames, over valid frames."""
        return terms.sum(axis=1) / np.maximum(self.valid_counts, 1)

    def compute_quantile(self, probability: float) -> np.ndarray:
        """Return the linearly interpolated quantile at `probability` in [0, 1]."""
        ranks = probability * np.maximum(self.valid_counts - 1, 0)
        rows = np.arange(len(ranks))
        lower = self.sorted_values[rows, np.floor(ranks).astype(int)]
        upper = self.sorted_values[rows, np.ceil(ranks).astype(int)]
        return lower + (upper - lower) * (ranks % 1)

    def compute_slope(self, regressor: np.ndarray) -> np.ndarray:
        """Return the least-squares slope on `regressor`, of shape (n_frames,)."""
        centered = regressor - regressor.mean()
        return self.deviations @ centered / (centered @ centered + 1e-9)

    def compute_mean_absolute_delta(self) -> np.ndarray:
        """Return the mean absolute difference between adjacent valid frames."""
        is_valid_pair = self.is_valid[:, 1:] & self.is_valid[:, :-1]
        deltas = np.abs(np.diff(self.deviations)) * is_valid_pair
        return deltas.sum(axis=1) / np.maximum(is_valid_pair.sum(axis=1), 1)

    def compute_intensity_correlation(self) -> np.ndarray:
        """Return the Pearson correlation with `intensity`."""
        return self.compute_slope(self.intensity) * self.intensity.std() / (self.std + 1e-6)


@dataclass(frozen=True)
class Functional:
    """A statistic of a contour, and the text that describes it.

    Attributes
    ----------
    meaning_template
        Formatted with the meaning of the low-level descriptor.
    unit_template
        Formatted with its unit. None for a location statistic, which keeps the unit and its
        reference level.
    compute
        Maps a batch to an array of shape (n_contours,).
    """

    meaning_template: str
    unit_template: str | None
    compute: Callable[[ContourBatch], np.ndarray]


def _define_quantile(meaning_template: str, probability: float) -> Functional:
    return Functional(meaning_template, None, lambda batch: batch.compute_quantile(probability))


# The keys are part of the descriptor names.
FUNCTIONALS = {
    "mean": Functional("average {}", None, lambda batch: batch.mean),
    "min": _define_quantile("lowest {}", 0),
    "low": _define_quantile("low end (10th percentile) of the {}", 0.1),
    "q1": _define_quantile("first quartile of the {}", 0.25),
    "median": _define_quantile("median {}", 0.5),
    "q3": _define_quantile("third quartile of the {}", 0.75),
    "high": _define_quantile("high end (90th percentile) of the {}", 0.9),
    "max": _define_quantile("highest {}", 1),
    "sd": Functional("variation (SD) of the {}", "{}", lambda batch: batch.std),
    "range": Functional(
        "range (10th to 90th percentile) of the {}",
        "{}",
        lambda batch: batch.compute_quantile(0.9) - batch.compute_quantile(0.1),
    ),
    "skew": Functional(
        "skew towards high values of the {}",
        "unitless",
        lambda batch: batch.compute_mean(np.square(batch.z_scores) * batch.z_scores),
    ),
    "kurtosis": Functional(
        "peakedness (kurtosis) of the {}",
        "unitless",
        lambda batch: batch.compute_mean(np.square(np.square(batch.z_scores))),
    ),
    "trend": Functional(
        "start-to-end rise of the {}",
        "{}",
        lambda batch: batch.compute_slope(batch.normalized_time),
    ),
    "arch": Functional(
        "mid-utterance arch of the {}",
        "{}",
        lambda batch: batch.compute_slope(-4 * batch.normalized_time**2),
    ),
    "step": Functional(
        "moment-to-moment change of the {}",
        "{} per 10 ms",
        ContourBatch.compute_mean_absolute_delta,
    ),
    "speed": Functional(
        "speed of movement of the {}",
        "{} per s",
        lambda batch: FRAME_RATE * np.abs(batch.smoothed_deltas).mean(axis=1),
    ),
    "rising": Functional(
        "share of time spent rising of the {}",
        "%",
        lambda batch: 100 * (batch.smoothed_deltas > 0).mean(axis=1),
    ),
    "with_level": Functional(
        "link between loudness and the {}",
        "correlation",
        ContourBatch.compute_intensity_correlation,
    ),
}


def apply_functionals(
    contours: np.ndarray, intensity: np.ndarray, functional_names: Sequence[str]
) -> np.ndarray:
    """Apply each functional to each contour.

    Parameters
    ----------
    contours
        Shape (n_contours, n_frames), with NaN in undefined frames.
    intensity
        Shape (n_frames,), in dB. Only "with_level" uses it.
    functional_names
        Keys of `FUNCTIONALS`.

    Returns
    -------
    ndarray of shape (n_contours, n_functionals)
        NaN for a contour with fewer than `MIN_VALUE_COUNT` defined frames.
    """
    if contours.shape[1] < MIN_VALUE_COUNT:
        return np.full((len(contours), len(functional_names)), np.nan)
    batch = ContourBatch(contours, intensity)
    values = np.column_stack([FUNCTIONALS[name].compute(batch) for name in functional_names])
    values[batch.valid_counts < MIN_VALUE_COUNT] = np.nan
    return values


def apply_nan_statistic(
    values: np.ndarray, statistic: Callable[[np.ndarray], ArrayLike]
) -> ArrayLike:
    """Apply `statistic` to the non-NaN `values`, or return NaN if under `MIN_VALUE_COUNT`."""
    valid_values = values[~np.isnan(values)]
    return statistic(valid_values) if len(valid_values) >= MIN_VALUE_COUNT else np.nan
