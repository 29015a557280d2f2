"""Training augmentations and test degradations."""

import numpy as np
import pytest

from ser_core.audio.augmentation import AUGMENTATIONS, apply_augmentation
from ser_core.audio.degradation import TEST_DEGRADATIONS
from tests.synthetic_data import measure_paper90, synthesize_voice

SPEED_PERTURBED_KINDS = {"speed", "noisy-room", "echoing-room"}


@pytest.mark.parametrize("kind", [*AUGMENTATIONS, *TEST_DEGRADATIONS])
def test_augmentation_is_deterministic_and_has_expected_f0(kind):
    original = synthesize_voice(120, syllables=3)
    augmented = apply_augmentation(original, kind)
    np.testing.assert_array_equal(augmented, apply_augmentation(original.copy(), kind))
    assert not np.allclose(augmented[:9000], original[:9000], atol=1e-4)
    expected_f0 = 120 * 2 ** (1.5 / 12) if kind == "pitch" else 120
    tolerance = 0.14 if kind in SPEED_PERTURBED_KINDS else 0.02
    assert measure_paper90(augmented)["median_pitch"] == pytest.approx(expected_f0, rel=tolerance)


@pytest.mark.parametrize("kind", ["noise", "fan-20db"])
def test_clips_of_equal_length_get_independent_noise(kind):
    clips = [synthesize_voice(120), synthesize_voice(200)]
    assert len(clips[0]) == len(clips[1])
    # Differencing attenuates the mains hum, which correlates at any seed.
    noises = [np.diff(apply_augmentation(clip, kind) - clip) for clip in clips]
    assert abs(np.corrcoef(noises)[0, 1]) < 0.1


def test_training_and_test_kinds_are_disjoint():
    assert not AUGMENTATIONS.keys() & TEST_DEGRADATIONS.keys()
