"""Conversion of Shapley values to `shap.Explanation`, the input of shap's plots."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import shap


def make_shap_explanation(
    values: ArrayLike,
    base_values: ArrayLike,
    data: ArrayLike,
    feature_names: Iterable[str],
    output_name: str,
) -> shap.Explanation:
    """Build a `shap.Explanation` of one model output. Imports shap on the first call.

    Parameters
    ----------
    values : shape (n_features,) or (n_rows, n_features)
        Shapley values, in the unit of the output.
    base_values : scalar or shape (n_rows,)
        Expected output over the background data. A scalar applies to every row.
    data : same shape as `values`
        Feature values, each in its own unit; NaN where missing.
    feature_names : length n_features
        Name of each feature.
    output_name
        Name of the explained output.

    Returns
    -------
    shap.Explanation
        Has the shape of `values`, and holds float64 copies of the arrays.

    Raises
    ------
    ValueError
        If the shapes of the arguments are inconsistent.

    Notes
    -----
    shap 0.55 raises `IndexError` on slicing or arithmetic of any 1-D explanation that has an output
    name. Set its `output_names` to None first. The plots are not affected.
    """
    values = np.array(values, dtype=np.float64)
    base_values = np.array(base_values, dtype=np.float64)
    data = np.array(data, dtype=np.float64)
    feature_names = [str(name) for name in feature_names]
    if values.ndim not in (1, 2):
        raise ValueError(f"values must have 1 or 2 dimensions, got shape {values.shape}")
    if data.shape != values.shape:
        raise ValueError(f"data must have shape {values.shape}, got {data.shape}")
    if len(feature_names) != values.shape[-1]:
        raise ValueError(
            f"feature_names must have length {values.shape[-1]}, got {len(feature_names)}"
        )
    row_shape = values.shape[:-1]
    if base_values.shape not in ((), row_shape):
        raise ValueError(
            f"base_values must be a scalar or have shape {row_shape}, got {base_values.shape}"
        )

    import shap

    # shap 0.55 cannot construct a 1-D explanation with an output name, but can index one out.
    rows = np.atleast_2d(values)
    explanation = shap.Explanation(
        values=rows,
        base_values=np.full(len(rows), base_values),
        data=np.atleast_2d(data),
        feature_names=feature_names,
        output_names=output_name,
    )
    return explanation[0] if values.ndim == 1 else explanation
