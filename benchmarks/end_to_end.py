"""All-core time of complete tasks, each compared with a baseline implementation."""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

import ser_core as ser
from benchmarks.reference_loop import run_reference_iteration
from benchmarks.reporting import Row, make_speedup_row
from benchmarks.timing import SER_COMMAND, time_command, time_function
from ser_core.corpora.corpus import CLIP_COLUMNS
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.registry import BOOSTING_PAPER_CLASSIFIERS, get_classifier_spec

# Nkululeko's requirements conflict with this project's, so it has its own virtual environment.
_NKULULEKO_PYTHON = (
    Path(sys.prefix).parent / "nkululeko" / Path(sys.executable).relative_to(sys.prefix)
)
_NKULULEKO_CONFIG = """
[EXP]
root = ./
name = experiment
[DATA]
databases = ['corpus']
corpus = ./labels.csv
corpus.type = csv
corpus.split_strategy = speaker_split
target = emotion
labels = {emotions}
[FEATS]
type = ['os']
scale = standard
[MODEL]
type = svm
logo = 10
"""
# The minimum of two runs excludes first-import costs. Every run starts with an empty cache.
_REPEAT_COUNT = 2


def measure_end_to_end(corpora_directory: Path) -> Iterator[Row]:
    """Time an evaluation from audio files, and the boosting loop with all 14 classifiers."""
    corpus_directory = corpora_directory / "emodb"
    baseline_seconds, baseline_uar = min(
        _time_nkululeko(corpus_directory) for _ in range(_REPEAT_COUNT)
    )
    baseline = f"Nkululeko, eGeMAPS and an SVM (UAR {100 * baseline_uar:.0f})"
    for options in ("--recipe voice", "--recipe voice --augment none"):
        seconds, uar = min(_time_evaluate(corpus_directory, options) for _ in range(_REPEAT_COUNT))
        workload = f"Folder to score, `{options}` (UAR {100 * uar:.0f})"
        yield make_speedup_row(workload, baseline, baseline_seconds, seconds, "3×")

    table = ser.describe(corpus_directory, "paper90")
    labels = encode_labels(table.clips["emotion"])
    booster = ser.FeatureBooster(classifiers=BOOSTING_PAPER_CLASSIFIERS, n_jobs=-1)
    with threadpool_limits(1):
        seconds = time_function(lambda: booster.fit(table.values, labels))
    iteration_count = len(booster.history_.iterations)
    iteration_seconds = time_function(lambda: run_reference_iteration(table.values, labels))
    yield make_speedup_row(
        f"Boosting with all 14 classifiers, {iteration_count} iterations",
        "A plain loop, timed on one iteration",
        iteration_count * iteration_seconds,
        seconds,
        "10×",
    )


def measure_racing(corpora_directory: Path) -> Iterator[Row]:
    """Report the first iteration's best classifier and validation UAR, with and without racing."""
    table = ser.describe(corpora_directory / "emodb", "paper90")
    for seed in range(2):
        row: Row = {"Seed": seed}
        for column, racing in [("With racing", True), ("Without", False)]:
            booster = ser.FeatureBooster(
                classifiers=BOOSTING_PAPER_CLASSIFIERS,
                racing=racing,
                most_iterations=1,
                tuning_draws=0,
                random_state=seed,
                n_jobs=-1,
            )
            with threadpool_limits(1):
                booster.fit(table.values, table.clips["emotion"])
            iteration = booster.history_.iterations[0]
            title = get_classifier_spec(iteration.best_classifier).title
            row[column] = f"{title}, {100 * iteration.validation_score:.1f}"
        yield row


def _time_nkululeko(corpus_directory: Path) -> tuple[float, float]:
    """Return the seconds and UAR of a leave-one-speaker-out experiment in Nkululeko."""
    corpus = ser.load_corpus(corpus_directory)
    clips = corpus.clips[CLIP_COLUMNS].rename(columns={"sex": "gender"})
    clips = clips.assign(file=clips["file"].map(corpus.get_path))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        clips.to_csv(directory / "labels.csv", index=False)
        config_path = directory / "experiment.ini"
        config_path.write_text(_NKULULEKO_CONFIG.format(emotions=sorted(set(clips["emotion"]))))
        result = time_command(
            [_NKULULEKO_PYTHON, "-m", "nkululeko.nkululeko", "--config", config_path.name],
            directory,
        )
        logs = result.stdout + "".join(path.read_text() for path in directory.rglob("*.log"))
    return result.seconds, float(re.findall(r"LOGO.*?mean ([0-9.]+)", logs)[0])


def _time_evaluate(corpus_directory: Path, options: str) -> tuple[float, float]:
    """Return the seconds and UAR of `ser evaluate` with `options`."""
    command: list[str | Path] = [*SER_COMMAND, "evaluate", corpus_directory, *options.split()]
    with tempfile.TemporaryDirectory() as home_directory:
        result = time_command([*command, "--json"], Path(home_directory))
    return result.seconds, json.loads(result.stdout)["uar"]
