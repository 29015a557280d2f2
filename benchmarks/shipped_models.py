"""Scores of the shipped model files on corpora that they never saw."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import ser_core as ser
from benchmarks.reporting import Row
from ser_core.audio.degradation import TEST_DEGRADATIONS

MODELS = ("neural", "clinical", "voice")
TEST_CORPORA = ("RAVDESS", "TESS", "EMOVO", "AESDD")
_ROBUSTNESS_CLIP_STEP = 7


def tabulate_cards(corpora_directory: Path) -> Iterator[Row]:
    """Tabulate the cards, which `make models` fills by `evaluate_model` on the shipped files."""
    columns = {f"`{name}`": _summarize_card(ser.load_model(name).card) for name in MODELS}
    for figure in columns["`neural`"]:
        yield {"Figure": figure} | {name: column[figure] for name, column in columns.items()}


def measure_robustness(corpora_directory: Path) -> Iterator[Row]:
    """Measure the UAR lost under each test degradation, on every seventh RAVDESS clip."""
    corpus = ser.load_corpus(corpora_directory / "ravdess")
    sample = replace(corpus, clips=corpus.clips[::_ROBUSTNESS_CLIP_STEP].reset_index(drop=True))
    scores = {name: ser.evaluate_model(sample, name, robustness=True) for name in MODELS}
    yield {"Test": "None: UAR"} | {f"`{name}`": f"{100 * scores[name].uar:.1f}" for name in MODELS}
    for degradation_id, degradation in TEST_DEGRADATIONS.items():
        row: Row = {"Test": f"{degradation.kind}: {degradation.strength}"}
        for name, score in scores.items():
            row[f"`{name}`"] = (
                f"{100 * (score.uar - score.statistics[f'uar_{degradation_id}']):.1f}"
            )
        yield row


def _summarize_card(card: ser.ModelCard) -> dict[str, str]:
    by_corpus = {score.corpus: score for score in card.scores}
    tests = [by_corpus[corpus] for corpus in TEST_CORPORA]
    speech = by_corpus["Common Voice"]

    def format_mean(values: list[float], scale: int = 100, decimals: int = 1) -> str:
        parts = ", ".join(f"{scale * value:.{decimals - 1}f}" for value in values)
        return f"{scale * np.mean(values):.{decimals}f} ({parts})"

    gains = [
        score.statistics["uar_with_baseline"] - score.statistics["uar_without_baseline"]
        for score in tests
        if "uar_with_baseline" in score.statistics
    ]
    return {
        "UAR": format_mean([score.uar for score in tests]),
        "Recall of sad": format_mean([score.recall["sad"] for score in tests]),
        "Declined": format_mean([score.statistics["declined"] for score in tests]),
        "Calibration error": format_mean([score.calibration_error for score in tests], 1, 3),
        "Right label in the set": format_mean([score.statistics["coverage"] for score in tests]),
        "Labels in the set": format_mean([score.statistics["set_size"] for score in tests], 1, 2),
        "UAR gained from a speaker baseline": format_mean(gains),
        "Common Voice labelled neutral": f"{100 * speech.uar:.1f}",
        "Common Voice given another label at 60% or more": (
            f"{100 * speech.statistics['confident_errors']:.1f}"
        ),
    }
