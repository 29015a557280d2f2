"""Run the benchmarks and update docs/benchmarks.md: `make benchmarks CORPORA=DIRECTORY`.

DIRECTORY holds emodb, ravdess, tess, crema-d and emovo. Further arguments select parts; the default
is all. Run nothing else on the machine meanwhile.
"""

import re
import sys
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.reporting import format_markdown_table

PAGE_PATH = Path(__file__).parent.parent / "docs" / "benchmarks.md"
# Keys are the marker names in the page. A module is imported only when one of its parts runs.
PARTS = {
    "recipes": "accuracy:measure_recipes",
    "ablation": "accuracy:measure_ablation",
    "selection": "selection:measure_selection",
    "shipped_models": "shipped_models:tabulate_cards",
    "robustness": "shipped_models:measure_robustness",
    "fusion_readings": "fusion_variants:measure_fusion_variants",
    "explanations": "faithfulness:measure_faithfulness",
    "kernels": "kernels:measure_kernels",
    "encoder": "kernels:measure_encoder",
    "whole_runs": "end_to_end:measure_end_to_end",
    "racing": "end_to_end:measure_racing",
    "browser": "latency:measure_browser_latency",
    "commands": "latency:measure_command_latency",
    "many_clips": "scalability:measure_large_corpora",
    "long_recordings": "scalability:measure_long_recordings",
}


def update_page(part: str, table: str) -> None:
    """Replace the text between the markers of `part` with `table`."""
    pattern = re.compile(rf"(<!-- {part} -->\n).*?(<!-- end -->)", re.DOTALL)
    page = pattern.sub(
        lambda match: f"{match[1]}\n{table}\n{match[2]}", PAGE_PATH.read_text("utf-8")
    )
    PAGE_PATH.write_text(page, "utf-8")


def main(arguments: list[str]) -> None:
    """Run the parts in `arguments[1:]` on the corpora in the directory `arguments[0]`."""
    if not arguments or set(arguments[1:]) - set(PARTS):
        sys.exit(f"{__doc__}\nParts: {', '.join(PARTS)}")
    corpora_directory = Path(arguments[0]).absolute()
    for part in arguments[1:] or PARTS:
        measure_part = resolve_name(f"benchmarks.{PARTS[part]}")
        table = format_markdown_table(measure_part(corpora_directory))
        print(f"{part}\n{table}", flush=True)
        update_page(part, table)


if __name__ == "__main__":
    main(sys.argv[1:])
