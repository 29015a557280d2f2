"""The result that `ser evaluate`, `ser boost` and `ser repeat` print, as JSON and as text."""

from typing import Any

import pandas as pd

from ser_core.cli.score_summary import format_baseline_gain
from ser_core.estimators.scoring import METRIC_TITLES
from ser_core.evaluation import metrics
from ser_core.evaluation.run import Run
from ser_core.recipes.boosting_result import BoostingResult


def summarize_run(run: Run) -> dict[str, Any]:
    """Return the JSON object of `run`, with the keys that `docs/usage.md` lists."""
    summary: dict[str, Any] = {
        **run.scores,
        "clips": len(run.clips),
        "protocol": run.protocol,
        "intervals": metrics.compute_intervals(run),
        "calibration_error": metrics.compute_calibration_error(run),
        "emotions": run.emotions,
        "confusion": run.confusion.tolist(),
        **{
            f"by_{column}": metrics.score_by_group(run, column).to_dict("records")
            for column in ("speaker", "sex", "emotion")
        },
        "notes": run.notes,
        "skipped": run.skipped,
    }
    if run.degraded:
        summary["robustness"] = metrics.score_degradations(run).to_dict("records")
    if baseline_gain := metrics.compute_baseline_gain(run):
        summary["baseline"] = baseline_gain
    if run.boosting:
        summary |= _summarize_boosting(run.boosting)
    return summary


def format_run_summary(run: Run, summary: dict[str, Any]) -> str:
    """Format `summary`, the result of `summarize_run` for `run`, as lines of text."""
    lines = [
        run.title,
        f"Protocol: {run.protocol}; {len(run.clips)} clips; 95% intervals over "
        f"{metrics.get_resampling_unit(run.clips)}",
    ]
    for metric, title in METRIC_TITLES.items():
        low, high = summary["intervals"][metric]
        lines.append(f"{title:<10} {summary[metric]:6.1%}  ({low:.1%} to {high:.1%})")
    if "robustness" in summary:
        lines.append(pd.DataFrame(summary["robustness"]).round(1).to_string(index=False))
    if baseline_gain := summary.get("baseline"):
        lines.append(format_baseline_gain(baseline_gain))
    if "iterations" in summary:
        best_number = summary["best_iteration"]
        feature_names = ", ".join(summary["iterations"][best_number - 1]["features"])
        lines.append(
            f"Stopped because {summary['stop']}. Iteration {best_number} is kept, with: "
            f"{feature_names}"
        )
    return "\n".join([*lines, *run.notes])


def _summarize_boosting(boosting: BoostingResult) -> dict[str, Any]:
    """Return the JSON keys that describe the iterations of `boosting`."""
    history = boosting.history
    return {
        "best_iteration": history.best,
        "stop": history.stop,
        "validation": history.validation,
        "iterations": [
            {
                "features": boosting.names(iteration.pool),
                "validation_score": iteration.validation_score,
                "dropped": boosting.names(iteration.dropped),
                "combinations_kept": len(iteration.selection.kept),
                "classifier": iteration.best_classifier,
            }
            for iteration in history.iterations
        ],
    }
