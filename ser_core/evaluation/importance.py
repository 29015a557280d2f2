"""SHAP importance of the classifier's inputs, on each fold's test clips."""

import numpy as np
import pandas as pd

from ser_core.estimators.shap_values import compute_shap_values, has_exact_shap
from ser_core.evaluation.protocols import SplitPlan
from ser_core.evaluation.run import InputImportance
from ser_core.features.table import DescriptorTable
from ser_core.recipes.predictor import Predictor

_EXACT_CLIP_COUNT = 600
_SAMPLED_CLIP_COUNT = 60
_PERMUTATION_COUNT = 8


def compute_input_importance(
    table: DescriptorTable, plan: SplitPlan, predictors: list[Predictor]
) -> InputImportance:
    """Average absolute SHAP values over `predictors`, one for each split of `plan` on `table`."""
    rng = np.random.default_rng(0)
    frames = []
    max_error = 0.0
    unit = "class score"
    for predictor, (_, test_rows) in zip(predictors, plan.splits, strict=True):
        adapter = predictor.classifier.adapter if predictor.classifier else None
        is_sampled = adapter is not None and not has_exact_shap(adapter)
        clip_count = _SAMPLED_CLIP_COUNT if is_sampled else _EXACT_CLIP_COUNT
        rows = rng.permutation(test_rows)[: 1 + clip_count // len(predictors)]
        scaled = predictor.standardize(table.values[rows])
        if adapter is not None:
            inputs = predictor.linear.apply(scaled) if predictor.linear else scaled
            shap = compute_shap_values(adapter, inputs, permutation_count=_PERMUTATION_COUNT)
            names = predictor.input_names
            values = np.abs(shap.values).mean(axis=0)
            unit = shap.unit
            max_error = max(max_error, shap.error)
        else:
            names = [table.descriptors[column].name for column in predictor.columns]
            origin = np.zeros(len(names))
            contributions = (
                row[:, None] * predictor.compute_mean_gradient(origin, row) for row in scaled
            )
            values = np.abs(list(contributions)).mean(axis=0) * predictor.temperature
        frames.append(pd.DataFrame(values, names, predictor.emotions))
    total = pd.concat(frames).groupby(level=0).sum().reindex(columns=table.emotions, fill_value=0)
    mean_values = total.to_numpy(np.float32) / len(frames)
    return InputImportance(list(total.index), mean_values, unit, max_error)
