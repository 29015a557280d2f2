"""Rebuild the artifacts in this directory from the corpora: `make models CORPORA=DIRECTORY`.

DIRECTORY holds emodb, crema-d, banglaser, mesd, common-voice, ravdess, tess, emovo and aesdd, each
in its published layout. Further arguments select parts (tables, runs, neural, clinical,
voice, papers); the default is all.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

import ser_core as ser
from ser_core import api
from ser_core.cli.terminal import show_progress
from ser_core.evaluation.run import RunConfig
from ser_core.execution import ProgressCallback
from ser_core.storage.archive import SUFFIX, write_artifact

OUTPUT_DIRECTORY = Path(__file__).parent
TRAINING_CORPORA = ("emodb", "crema-d", "banglaser", "mesd")
TEST_CORPORA = ("ravdess", "tess", "emovo", "aesdd")
EMOTIONS = ("angry", "disgusted", "fearful", "happy", "neutral", "sad")
COPIES = ("noisy-room", "echoing-room")
TEST_SPEAKER_STEP = 5  # Every fifth Common Voice speaker is left out of training.


def rebuild_tables(corpora_directory: Path, progress: ProgressCallback) -> None:
    """Write the descriptor tables of EMO-DB, which the app uses when it has no audio."""
    for features in ("paper90", "fusion", "voice", "clinical"):
        table = api.describe(corpora_directory / "emodb", features, progress=progress)
        path = OUTPUT_DIRECTORY / "tables" / f"emodb-{features}{SUFFIX}"
        write_artifact(table, path, f"EMO-DB: {features}", table.credit)


def rebuild_runs(corpora_directory: Path, progress: ProgressCallback) -> None:
    """Write the example runs on EMO-DB."""
    configs = {
        "boosting": RunConfig(ser.recipe("boosting"), "loso"),
        "boosting-paper": RunConfig(ser.recipe("boosting-paper"), "loso"),
        "fusion-paper": RunConfig(ser.recipe("fusion-paper"), shap=True),
        "fusion-paper-xgboost": RunConfig(
            ser.recipe("fusion-paper", classifier="xgboost"), shap=True
        ),
        "voice": RunConfig(ser.recipe("voice"), robustness=True, baseline=True, shap=True),
        "neural": RunConfig(ser.recipe("neural"), robustness=True, baseline=True),
    }
    for name, config in configs.items():
        run = api.run_evaluation(corpora_directory / "emodb", config, progress=progress)
        api.save(run, OUTPUT_DIRECTORY / "runs" / f"emodb-{name}{SUFFIX}")


def rebuild_model(name: str, corpora_directory: Path, progress: ProgressCallback) -> None:
    """Train the shipped model `name` on the open corpora, and score its file on the others."""
    corpora = [ser.load_corpus(corpora_directory / corpus) for corpus in TRAINING_CORPORA]
    pool = [select_clips(corpus, corpus.clips["emotion"].isin(EMOTIONS)) for corpus in corpora]
    speech = ser.load_corpus(corpora_directory / "common-voice")
    speakers = speech.clips["speaker"]
    is_test = speakers.isin(sorted(set(speakers))[::TEST_SPEAKER_STEP])
    background = select_clips(speech, ~is_test)
    model = ser.train(pool, name, background=background, copies=COPIES, progress=progress)
    path = OUTPUT_DIRECTORY / f"{name}{SUFFIX}"
    ser.save(model, path, name)

    tests = [ser.load_corpus(corpora_directory / corpus) for corpus in TEST_CORPORA]
    scores = [
        ser.evaluate_model(
            test, path, baseline=(test.clips["emotion"] == "neutral").any(), progress=progress
        )
        for test in tests
    ]
    speech_score = ser.evaluate_model(select_clips(speech, is_test), path, progress=progress)
    scores.append(replace(speech_score, protocol="Common Voice, on speakers left out of training"))
    card = replace(model.card, scores=scores + model.card.scores)
    ser.save(replace(model, card=card), path, name)


def select_clips(corpus: ser.Corpus, mask: pd.Series) -> ser.Corpus:
    """Return `corpus` with only the clips for which `mask` is True."""
    return replace(corpus, clips=corpus.clips[mask].reset_index(drop=True))


def rebuild_papers(corpora_directory: Path, progress: ProgressCallback) -> None:
    """Write the reproductions of both papers."""
    for name in ("emodb", "tess", "ravdess"):
        api.reproduce_papers(
            corpora_directory / name, directory=OUTPUT_DIRECTORY, progress=progress
        )


PARTS: dict[str, Callable[[Path, ProgressCallback], None]] = {
    "tables": rebuild_tables,
    "runs": rebuild_runs,
    **{name: partial(rebuild_model, name) for name in ("neural", "clinical", "voice")},
    "papers": rebuild_papers,
}


def main(arguments: list[str]) -> None:
    """Rebuild the parts in `arguments[1:]` from the corpora in the directory `arguments[0]`."""
    if not arguments or set(arguments[1:]) - set(PARTS):
        sys.exit(__doc__)
    with show_progress() as progress:
        for part in arguments[1:] or PARTS:
            PARTS[part](Path(arguments[0]), progress)


if __name__ == "__main__":
    main(sys.argv[1:])
