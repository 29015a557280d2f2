"""The only orchestration layer: Python programs, the command line, pages and jobs all call it.

Every function raises `SerError` for invalid input. Training libraries are imported on use,
because prediction needs none of them.
"""

from ser_core.api.artifacts import DEFAULT_MODEL, FALLBACK_MODEL, load_model, load_run
from ser_core.api.experiments import (
    boost,
    compare_runs,
    compute_epsilon_curve,
    describe,
    evaluate,
    fit_fusion_reduction,
    list_library_changes,
    preview_boosting,
    preview_iteration,
    repeat_run,
    reproduce_papers,
    run_evaluation,
)
from ser_core.api.models import evaluate_model, run_training, train
from ser_core.api.recordings import (
    apply_what_if,
    explain,
    find_counterfactual,
    predict,
    predict_files,
    predict_table,
    predict_table_row,
    prepare_model,
)
from ser_core.storage.artifacts import save

__all__ = [
    "DEFAULT_MODEL",
    "FALLBACK_MODEL",
    "apply_what_if",
    "boost",
    "compare_runs",
    "compute_epsilon_curve",
    "describe",
    "evaluate",
    "evaluate_model",
    "explain",
    "find_counterfactual",
    "fit_fusion_reduction",
    "list_library_changes",
    "load_model",
    "load_run",
    "predict",
    "predict_files",
    "predict_table",
    "predict_table_row",
    "prepare_model",
    "preview_boosting",
    "preview_iteration",
    "repeat_run",
    "reproduce_papers",
    "run_evaluation",
    "run_training",
    "save",
    "train",
]
