"""Reduce the intermediate results of an iteration to the records of its history."""

import numpy as np

from ser_core.boosting.candidates import Candidates
from ser_core.boosting.fold_state import FeatureAttribution
from ser_core.boosting.history import DescriptorShap, Importance, Selection
from ser_core.boosting.projection import Projection
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.numerics import AffineMap
from ser_core.estimators.shap_values import compute_pipeline_shap, plan_sampling

_TOP_COMPONENT_COUNT = 12
_TOP_DESCRIPTOR_COUNT = 15
_MAX_DESCRIPTOR_SHAP_ROWS = 80  # Bounds the size of a stored run.
_HISTOGRAM_BIN_COUNT = 40
_HISTOGRAM_DECIMALS = 6  # Rounding avoids a range too narrow to divide into bins.


def summarize_descriptor_shap(
    projection: Projection,
    adapter: ClassifierAdapter,
    explained_values: np.ndarray,
    training_values: np.ndarray,
) -> DescriptorShap:
    """Return the largest Shapley values of `projection` followed by `adapter`.

    Parameters
    ----------
    projection, adapter
        The fitted steps.
    explained_values, training_values
        Preprocessed rows, shape (n_rows, n_features). At most the first 80 are explained.
    """
    row_count, permutation_count = plan_sampling(len(projection.used), len(projection.offset))
    if adapter.get_affine_map():
        row_count = _MAX_DESCRIPTOR_SHAP_ROWS
    rows = explained_values[:row_count, projection.used]
    shap = compute_pipeline_shap(
        AffineMap(projection.matrix, projection.offset),
        adapter,
        rows,
        training_values[:, projection.used],
        permutation_count,
    )
    top_indices, top_shap = _select_top_inputs(shap.values, _TOP_DESCRIPTOR_COUNT)
    return DescriptorShap(
        columns=projection.used[top_indices],
        values=top_shap,
        feature_values=rows.T[top_indices].astype(np.float16),
        unit=shap.unit,
        error=shap.error,
    )


def _select_top_inputs(shap_values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's `count` most important inputs, and their values by row."""
    indices = np.argsort(-np.abs(shap_values).mean(axis=0), axis=0, kind="stable")[:count].T
    return indices, shap_values.T[np.arange(len(indices))[:, None], indices].astype(np.float32)


def summarize_selection(
    candidates: Candidates, selected_indices: np.ndarray, epsilon: float
) -> Selection:
    """Return the histogram of `candidates`, α for `epsilon`, and σ at `selected_indices`."""
    counts, edges = np.histogram(candidates.sigma.round(_HISTOGRAM_DECIMALS), _HISTOGRAM_BIN_COUNT)
    return Selection(
        counts=counts,
        edges=edges,
        alpha=candidates.alpha(epsilon),
        reached=candidates.count_reaching(epsilon),
        kept=candidates.sigma[selected_indices],
    )


def summarize_attribution(
    attribution: FeatureAttribution, classes: np.ndarray, class_names: list[str]
) -> Importance:
    """Summarize `attribution` for a classifier of `classes`, which index `class_names`."""
    shap = attribution.shap
    top_indices, top_shap = _select_top_inputs(shap.values, _TOP_COMPONENT_COUNT)
    return Importance(
        classes=classes,
        components=np.abs(shap.values).mean(axis=0).astype(np.float32),
        descriptors=attribution.class_importances.astype(np.float32),
        feature_importances=attribution.feature_importances.astype(np.float32),
        unit=shap.unit,
        error=shap.error,
        rows=attribution.rows,
        top_component_indices=top_indices,
        top_component_shap=top_shap,
        top_component_values=attribution.components.T[top_indices].astype(np.float16),
        class_names=[class_names[index] for index in classes],
        base_values=shap.base.astype(np.float32),
        outputs=shap.output.T.astype(np.float32),
    )
