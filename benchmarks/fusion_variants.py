"""Other plausible interpretations of the fusion paper, compared with its published accuracies."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import librosa
import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

import ser_core as ser
from benchmarks.reporting import Row
from ser_core.audio import Samples
from ser_core.audio.augmentation import apply_augmentation
from ser_core.audio.decoding import decode_audio
from ser_core.estimators.adapter import oversample
from ser_core.estimators.numerics import encode_labels
from ser_core.features import fusion
from ser_core.features.table import DescriptorTable
from ser_core.papers.fusion_paper import PAPER_AUGMENTATIONS, run_fusion_experiments
from ser_core.papers.published import TABLES
from ser_core.papers.results import LEAKY
from ser_core.recipes.pipeline import build_preprocessor

# Column titles by condition identifier.
_CONDITIONS = {
    "f(r)/basic/kfold:10": "10-fold, LEAKY",
    "f(r)/basic/loso": "Unseen speakers, LEAKY",
    "f(r)/augmented/kfold:10": "Augmented 10-fold, LEAKY",
    "f(r)/augmented/loso": "Augmented unseen speakers, LEAKY",
}


def measure_fusion_variants(corpora_directory: Path) -> Iterator[Row]:
    """Score the SVM on EMO-DB, under the leaky protocol, for each interpretation."""
    corpus = ser.load_corpus(corpora_directory / "emodb")
    table = ser.describe(corpus, "fusion", copies=(*PAPER_AUGMENTATIONS, "shift"))
    paths = [corpus.get_path(file) for file in table.clips["file"]]

    def replace_framing(**framing: int) -> DescriptorTable:
        copies = {
            kind: _extract_features(paths, partial(apply_augmentation, kind=kind), **framing)
            for kind in PAPER_AUGMENTATIONS
        }
        return replace(table, values=_extract_features(paths, None, **framing), copies=copies)

    def replace_stretch(values: np.ndarray) -> DescriptorTable:
        return replace(table, copies=table.copies | {"stretch": values})

    published = {key: value for paper_table in TABLES for key, value in paper_table.figures.items()}
    yield _make_row("Published", [published[name, "svm", "accuracy"] for name in _CONDITIONS])
    stretch_fixed = partial(librosa.effects.time_stretch, rate=0.8)
    variants = {
        "Ours": table,
        "librosa's default frames, 2048 by 512": replace_framing(frame=2048, hop=512),
        "10 ms as the overlap, not the hop": replace_framing(hop=240),
        "Stretch fixed at 0.8": replace_stretch(_extract_features(paths, stretch_fixed)),
        "Time shift for stretch": replace_stretch(table.copies["shift"]),
    }
    for title, variant in variants.items():
        results = run_fusion_experiments(variant, [(condition, "svm") for condition in _CONDITIONS])
        accuracies = [result.scores["accuracy"] for result in results if result.protocol == LEAKY]
        yield _make_row(title, accuracies)
    basic_accuracy = _score_smote_before_split(table, ())
    augmented_accuracy = _score_smote_before_split(table, PAPER_AUGMENTATIONS)
    yield _make_row("SMOTE before the split", [basic_accuracy, np.nan, augmented_accuracy, np.nan])


def _make_row(title: str, accuracies: list[float]) -> Row:
    """Report `accuracies`, in percent and in the order of `_CONDITIONS`."""
    cells = zip(_CONDITIONS.values(), np.round(accuracies, 1), strict=True)
    return {"Reading": title, **dict(cells)}


def _extract_features(
    paths: list[Path], transform: Callable[[Samples], Samples] | None, **framing: int
) -> np.ndarray:
    """Return the fusion features of `paths` after `transform`; `framing` is in samples."""

    def extract_file(path: Path) -> np.ndarray:
        samples = decode_audio(path)
        return fusion.measure(transform(samples) if transform else samples, **framing)

    return np.array(Parallel(-1)(delayed(extract_file)(path) for path in paths))


def _score_smote_before_split(table: DescriptorTable, copies: tuple[str, ...]) -> float:
    """Return the 10-fold accuracy in percent when all of `table` and `copies` is oversampled."""
    values = np.concatenate([table.values, *(table.copies[kind] for kind in copies)])
    labels = np.tile(encode_labels(table.clips["emotion"]), 1 + len(copies))
    inputs = build_preprocessor(ser.recipe("fusion-paper"), table).fit_transform(values, labels)
    inputs, labels = oversample(inputs, labels, 0)
    splitter = StratifiedKFold(10, shuffle=True, random_state=0)
    return 100 * float(cross_val_score(SVC(C=10), inputs, labels, cv=splitter).mean())
