"""The `clinical` feature set: measures of speech that a speech therapist knows by name."""

from ser_core.features.catalog import FeatureSet
from ser_core.features.clinical.descriptors import DESCRIPTORS, EXPECTED_SIGNS, LOG_OFFSETS
from ser_core.features.clinical.measurement import measure_samples
from ser_core.features.clinical.voicing import MIN_VOICING, measure_voicing

__all__ = [
    "EXPECTED_SIGNS",
    "FEATURE_SET",
    "LOG_OFFSETS",
    "MIN_VOICING",
    "measure_voicing",
]

FEATURE_SET = FeatureSet("clinical", 1, DESCRIPTORS, measure_samples)
