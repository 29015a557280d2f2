"""The `paper90` set: the descriptors in the boosting paper's Table 1 and the groups it names."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ser_core.features import common
from ser_core.features.contours import FrameAnalysis
from ser_core.features.definitions import (
    DescriptorGroup,
    LowLevelDescriptor,
    build_feature_set,
    define_functionals,
    define_scalar,
)
from ser_core.features.functionals import apply_functionals

_NAME_TEMPLATE = "{functional}_{lld}"
_MAX_MFCC_INDEX = 13
_QUARTILES = ("q1", "median", "q3")

_PITCH = LowLevelDescriptor(
    "pitch",
    "Hz",
    common.PITCH_LEVEL,
    "pitch",
    lambda analysis: analysis.pitch,
    variation_family=common.PITCH_VARIATION,
)
# These two have a vector per frame, and are used only with `_define_pooled_functionals`.
_FFT_MAGNITUDES = LowLevelDescriptor(
    "fft",
    "relative amplitude",
    common.SPECTRAL_BALANCE,
    "FFT magnitude",
    lambda analysis: np.sqrt(analysis.power),
)
_MFCCS = LowLevelDescriptor(
    "mfcc",
    "dB",
    common.TIMBRE,
    "value of MFCC 1 to 13",
    lambda analysis: analysis.mfcc[:, 1 : _MAX_MFCC_INDEX + 1],
)

_define_functionals = partial(define_functionals, name_template=_NAME_TEMPLATE)


def _define_pooled_functionals(
    lld: LowLevelDescriptor, functional_names: Sequence[str]
) -> DescriptorGroup:
    """Define functionals over all elements of the (n_frames, n_dimensions) matrix of `lld`."""

    def compute_values(analysis: FrameAnalysis) -> np.ndarray:
        pooled = lld.compute_contour(analysis).reshape(1, -1).astype(np.float64)
        return apply_functionals(pooled, analysis.intensity, functional_names)

    descriptors = [lld.build_descriptor(name, _NAME_TEMPLATE) for name in functional_names]
    return DescriptorGroup(descriptors, compute_values)


FEATURE_SET = build_feature_set(
    "paper90",
    version=1,
    groups=[
        _define_functionals(
            [_PITCH],
            ("mean", "min", *_QUARTILES, "max", "sd", "range", "skew", "trend", "speed"),
            voiced_only=True,
        ),
        _define_functionals(
            [common.INTENSITY], ("mean", *_QUARTILES, "max", "sd", "skew", "trend", "speed")
        ),
        *common.TIMING_GROUPS,
        _define_functionals([common.HNR], ("mean", "max", "sd"), voiced_only=True),
        *common.PERTURBATION_GROUPS,
        _define_functionals(common.FORMANT_LLDS, ("mean", "median", "sd"), voiced_only=True),
        _define_functionals(common.SPECTRAL_SHAPE_LLDS, ("mean", "sd")),
        define_scalar(
            "mff",
            "dB",
            common.ARTICULATION,
            "mel frequency flux",
            lambda analysis: analysis.mel_flux.mean(),
        ),
        define_scalar(
            "zcr",
            "per sample",
            common.SPECTRAL_BALANCE,
            "zero-crossing rate",
            lambda analysis: np.diff(np.signbit(analysis.samples)).mean(),
        ),
        _define_pooled_functionals(
            _FFT_MAGNITUDES, ("mean", *_QUARTILES, "max", "sd", "skew", "kurtosis")
        ),
        define_scalar(
            "minv_mfcc",
            "dB",
            common.TIMBRE,
            "lowest value of MFCC 1 to 13",
            lambda analysis: _MFCCS.compute_contour(analysis).min(),
        ),
        _define_pooled_functionals(_MFCCS, ("mean", *_QUARTILES, "max", "sd", "skew")),
        _define_functionals(
            [common.define_mfcc(index) for index in range(1, _MAX_MFCC_INDEX + 1)], ("mean",)
        ),
    ],
)
