"""Table rows of benchmark results, and their formatting."""

from collections.abc import Iterable

import pandas as pd

# Cell values by column title.
Row = dict[str, object]


def format_markdown_table(rows: Iterable[Row]) -> str:
    """Format `rows` as a Markdown table, with missing cells left empty."""
    table = pd.DataFrame(rows)
    lines = [
        list(table.columns),
        ["---"] * table.shape[1],
        *table.astype(object).fillna("").to_numpy().tolist(),
    ]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def format_duration(seconds: float) -> str:
    """Format `seconds`, in milliseconds if below one second."""
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.1f} s"


def make_speedup_row(
    workload: str, baseline: str, baseline_seconds: float, seconds: float, target: str = ""
) -> Row:
    """Compare this project's time with a baseline's.

    Parameters
    ----------
    workload, baseline
        Descriptions of the task and of the baseline implementation.
    baseline_seconds, seconds
        Wall-clock time of the baseline and of this project.
    target
        Target speedup, such as "10×".
    """
    return {
        "Work": workload,
        "Baseline": baseline,
        "Its time": format_duration(baseline_seconds),
        "Ours": format_duration(seconds),
        "Ratio": f"{baseline_seconds / seconds:,.1f}×",
        "Target": target,
    }
