"""The result that `ser evaluate --model` prints, as JSON and as text."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from ser_core.audio.degradation import TEST_DEGRADATIONS
from ser_core.inference.card import CardScore


def summarize_score(score: CardScore, model_name: str) -> dict[str, Any]:
    """Return the JSON object of the `score` of `model_name`, with the keys of `docs/usage.md`."""
    statistics = score.statistics
    summary: dict[str, Any] = {
        "model": model_name,
        "protocol": score.protocol,
        "clips": score.clip_count,
        "uar": score.uar,
        "intervals": {"uar": score.interval},
        "recall": score.recall,
        "precision": score.precision,
        "by_sex": [
            {"sex": sex, "uar": uar, **asdict(score.groups[sex])}
            for sex, uar in score.uar_by_sex.items()
        ],
        "calibration_error": score.calibration_error,
        **{name: value for name, value in statistics.items() if not name.startswith("uar_")},
        "notes": score.notes,
        "skipped": score.skipped,
    }
    if "uar_with_baseline" in statistics:
        summary["baseline"] = {
            "with": statistics["uar_with_baseline"],
            "without": statistics["uar_without_baseline"],
        }
    if robustness := [
        {"degradation": degradation_id, "uar": statistics[f"uar_{degradation_id}"]}
        for degradation_id in TEST_DEGRADATIONS
        if f"uar_{degradation_id}" in statistics
    ]:
        summary["robustness"] = robustness
    return summary


def format_score_summary(score: CardScore, summary: dict[str, Any]) -> str:
    """Format `summary`, the result of `summarize_score` for `score`, as lines of text."""
    low, high = score.interval
    lines = [
        f"Model: {summary['model']}",
        f"Protocol: {score.protocol}; {score.clip_count} clips; a declined clip counts as an error",
        f"UAR                {score.uar:6.1%}  (95% interval {low:.1%} to {high:.1%})",
        *(f"{f'UAR, {sex}':<18} {uar:6.1%}" for sex, uar in score.uar_by_sex.items()),
        f"Accuracy           {summary['accuracy']:6.1%}",
        f"Macro F1           {summary['f1']:6.1%}",
        f"Calibration error  {score.calibration_error:6.3f}",
        f"Set coverage       {summary['coverage']:6.1%}  (mean size {summary['set_size']:.1f})",
        f"Declined           {summary['declined']:6.1%}",
        "",
        _format_emotion_table(score),
        "",
    ]
    if baseline_gain := summary.get("baseline"):
        lines.append(format_baseline_gain(baseline_gain))
    lines += [
        f"UAR with {record['degradation']}: {record['uar']:.1%}"
        for record in summary.get("robustness", ())
    ]
    return "\n".join([*lines, *score.notes]).rstrip()


def format_baseline_gain(uar_by_condition: dict[str, float]) -> str:
    """Compare the UAR "with" and "without" a speaker baseline in `uar_by_condition`."""
    return (
        f"With a speaker baseline UAR is {uar_by_condition['with']:.1%}, against "
        f"{uar_by_condition['without']:.1%} on the same clips"
    )


def _format_emotion_table(score: CardScore) -> str:
    """Tabulate recall and precision, with a row for each emotion and columns for each sex."""
    columns = {
        (sex, metric): values
        for sex, group in score.groups.items()
        for metric, values in asdict(group).items()
    }
    return str(
        pd.DataFrame(columns, dtype=float).to_string(float_format="{:.1%}".format, na_rep="-")
    )
