"""Input validation shared by the scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

# Arguments of `validate_data` for descriptor tables, in which NaN marks a missing value.
TABLE_VALIDATION: dict[str, Any] = {
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}


def validate_input_features(estimator: BaseEstimator, input_features: ArrayLike | None) -> None:
    """Raise unless `estimator` is fitted and `input_features` is None or matches its inputs."""
    # The mixin is scikit-learn's only public entry point to this check.
    OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)
