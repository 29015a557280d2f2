"""Declarative definitions that pair descriptor metadata with the code that computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ser_core.audio import Samples
from ser_core.features.catalog import Descriptor, FeatureSet
from ser_core.features.contours import FrameAnalysis
from ser_core.features.functionals import FUNCTIONALS, apply_functionals, apply_nan_statistic

ContourFunction = Callable[[FrameAnalysis], np.ndarray]


@dataclass(frozen=True)
class DescriptorGroup:
    """Descriptors that are computed together.

    Attributes
    ----------
    descriptors
        In the row-major order of the output of `compute`.
    compute
        Returns one value per descriptor, or a single NaN if all are undefined.
    """

    descriptors: list[Descriptor]
    compute: Callable[[FrameAnalysis], ArrayLike]


@dataclass(frozen=True)
class LowLevelDescriptor:
    """A quantity with one value per frame.

    Attributes
    ----------
    name, unit, family, meaning
        As in `Descriptor`.
    compute_contour
        Returns an array of shape (n_frames,).
    variation_family
        If set, the family of all functionals other than location statistics.
    unit_reference
        Appended to the unit of location statistics, such as "above 100 Hz".
    """

    name: str
    unit: str
    family: str
    meaning: str
    compute_contour: ContourFunction
    variation_family: str = ""
    unit_reference: str = ""

    def build_descriptor(
        self, functional_name: str, name_template: str, meaning_suffix: str = ""
    ) -> Descriptor:
        """Return the metadata of one functional. See `define_functionals` for the parameters."""
        functional = FUNCTIONALS[functional_name]
        if functional.unit_template is None:
            unit = f"{self.unit} {self.unit_reference}".strip()
            family = self.family
        else:
            unit = functional.unit_template.format(self.unit)
            family = self.variation_family or self.family
        name = name_template.format(lld=self.name, functional=functional_name)
        meaning = f"{functional.meaning_template.format(self.meaning)} {meaning_suffix}".strip()
        return Descriptor(name, unit, family, meaning)


def define_scalar(
    name: str, unit: str, family: str, meaning: str, compute: Callable[[FrameAnalysis], ArrayLike]
) -> DescriptorGroup:
    """Define one descriptor whose value `compute` returns. Other parameters: see `Descriptor`."""
    return DescriptorGroup([Descriptor(name, unit, family, meaning)], compute)


def define_statistic(
    name: str,
    unit: str,
    family: str,
    meaning: str,
    compute_values: ContourFunction,
    statistic: Callable[[np.ndarray], ArrayLike],
) -> DescriptorGroup:
    """Define one descriptor as `statistic` of the non-NaN output of `compute_values`."""
    return define_scalar(name, unit, family, meaning, compose_statistic(compute_values, statistic))


def compose_statistic(
    compute_values: ContourFunction, statistic: Callable[[np.ndarray], ArrayLike]
) -> Callable[[FrameAnalysis], ArrayLike]:
    """Return a function that applies `statistic` to the non-NaN output of `compute_values`."""
    return lambda analysis: apply_nan_statistic(compute_values(analysis), statistic)


def define_functionals(
    llds: Sequence[LowLevelDescriptor],
    functional_names: Sequence[str],
    *,
    name_template: str = "{lld}_{functional}",
    voiced_only: bool = False,
    meaning_suffix: str = "",
) -> DescriptorGroup:
    """Define one descriptor for each pair of a low-level descriptor and a functional.

    Parameters
    ----------
    llds
        The low-level descriptors.
    functional_names
        Keys of `FUNCTIONALS`.
    name_template
        A format string with the fields `lld` and `functional`.
    voiced_only
        Whether to exclude unvoiced frames.
    meaning_suffix
        Appended to each meaning.

    Returns
    -------
    DescriptorGroup
        Ordered by low-level descriptor, then by functional.
    """

    def compute_values(analysis: FrameAnalysis) -> np.ndarray:
        frames = analysis.is_voiced if voiced_only else slice(None)
        contours = np.array([lld.compute_contour(analysis) for lld in llds], np.float64)
        return apply_functionals(contours[:, frames], analysis.intensity[frames], functional_names)

    descriptors = [
        lld.build_descriptor(functional_name, name_template, meaning_suffix)
        for lld in llds
        for functional_name in functional_names
    ]
    return DescriptorGroup(descriptors, compute_values)


def build_feature_set(name: str, *, version: int, groups: Sequence[DescriptorGroup]) -> FeatureSet:
    """Concatenate `groups` into the feature set `name`. They share one analysis of each clip."""
    descriptors = [descriptor for group in groups for descriptor in group.descriptors]

    def compute_features(samples: Samples) -> np.ndarray:
        analysis = FrameAnalysis(samples)
        values = np.empty(len(descriptors), np.float32)
        start = 0
        for group in groups:
            stop = start + len(group.descriptors)
            values[start:stop] = np.ravel(group.compute(analysis))
            start = stop
        return values

    return FeatureSet(name, version, descriptors, compute_features)
