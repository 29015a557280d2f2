"""Compile the Numba kernels. They are cached on disk, so later processes start faster."""

import numpy as np

from ser_core.boosting.booster import FeatureBooster
from ser_core.boosting.settings import CRITERIA
from ser_core.features.catalog import get_feature_set
from ser_core.features.clinical import measure_voicing


def warm_up(*, trees: bool = False) -> None:
    """Call each kernel once; the slow-to-compile tree SHAP kernel only if `trees`."""
    square_wave = np.sign(np.sin(np.arange(8000, dtype=np.float32) / 20))
    for name in ("clinical", "voice"):
        get_feature_set(name).measure(square_wave)
    measure_voicing(square_wave)
    values = np.random.default_rng(0).normal(size=(20, 30))
    labels = np.arange(20) % 2
    for criterion in CRITERIA:
        FeatureBooster(criterion=criterion).preview(values, labels)
    if trees:
        FeatureBooster(classifiers=("decision-tree",), most_iterations=1).fit(values, labels)


if __name__ == "__main__":
    warm_up(trees=True)
