"""Speaker-independent scores, compared with openSMILE features on the same folds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import ser_core as ser
from benchmarks.inputs import get_opensmile_extractor
from benchmarks.reporting import Row
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.decoding import decode_audio
from ser_core.evaluation import metrics
from ser_core.evaluation.run import Run
from ser_core.features.catalog import Descriptor
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.recipes.configuration import RECIPES

# Directory names by display name.
CORPORA = {"EMO-DB": "emodb", "RAVDESS": "ravdess", "TESS": "tess"}
TUNING_CORPORA = {title: CORPORA[title] for title in ("EMO-DB", "RAVDESS")}
_ABLATION_SEED_COUNT = 3
# Recipe name and overrides by row title.
_ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "`boosting`": ("boosting", {}),
    "with VRC, which sees no redundancy": ("boosting", {"criterion": "vrc"}),
    "ranking by the kept combinations' SHAP values alone": ("boosting", {"rank_whole_pool": False}),
    "with a cap of 10 combinations": ("boosting", {"most_kept": 10}),
    "with the paper's allocation of SHAP values": ("boosting", {"discount_redundant": False}),
    "validated on known speakers": ("boosting", {"across_speakers": False}),
    "with plain LDA": ("boosting", {"classifier": "lda"}),
    "with z-scores not limited": ("boosting", {"limit": 0.0}),
    "without the budget of 40": ("boosting", {"budget": 0}),
    "on the `paper90` descriptors": ("boosting", {"features": "paper90"}),
    "`boosting-paper` on the `voice` descriptors": ("boosting-paper", {"features": "voice"}),
}


def measure_recipes(corpora_directory: Path) -> Iterator[Row]:
    """Score each recipe, and logistic regression on two openSMILE sets, on each corpus."""
    for name, recipe in RECIPES.items():
        row: Row = {"System": f"`{name}`"}
        for title, directory_name in CORPORA.items():
            table = _load_table(corpora_directory / directory_name, recipe.features, recipe.copies)
            row |= _format_scores(
                title, ser.evaluate(table, recipe, baseline=title in TUNING_CORPORA)
            )
        yield row
    for feature_set in ("eGeMAPSv02", "ComParE_2016"):
        row = {"System": f"openSMILE {feature_set}"}
        for title, directory_name in CORPORA.items():
            table = _build_opensmile_table(corpora_directory / directory_name, feature_set)
            row |= _format_scores(title, ser.evaluate(table, classifier="logistic", limit=0.0))
        yield row


def measure_ablation(corpora_directory: Path) -> Iterator[Row]:
    """Score the boosting loop with one setting changed at a time."""
    for row_title, (name, overrides) in _ABLATIONS.items():
        recipe = ser.recipe(name, **overrides)
        seed_count = 1 if name == "boosting-paper" else _ABLATION_SEED_COUNT
        row: Row = {"Loop": row_title}
        for title, directory_name in TUNING_CORPORA.items():
            table = _load_table(corpora_directory / directory_name, recipe.features)
            runs = [ser.evaluate(table, recipe, seed=seed) for seed in range(seed_count)]
            uars = [100 * run.scores["uar"] for run in runs]
            uar_range = f" ({min(uars):.1f} to {max(uars):.1f})" if seed_count > 1 else ""
            descriptor_count = np.mean([len(names) for names in runs[0].selected])
            row[title] = f"{np.mean(uars):.1f}{uar_range}"
            row[f"Descriptors, {title}"] = f"{descriptor_count:.0f}"
        yield row


def _load_table(
    corpus_directory: Path, features: str, copies: tuple[str, ...] = ()
) -> DescriptorTable:
    """Call `ser.describe`, memoized."""
    return ser.describe(corpus_directory, features, copies=copies)


def _format_scores(corpus_title: str, run: Run) -> Row:
    """Return the UAR of `run` with its interval; with a baseline, also its ECE and UAR gain."""
    low, high = metrics.compute_intervals(run)["uar"]
    row: Row = {
        corpus_title: f"{100 * run.scores['uar']:.1f} ({100 * low:.0f} to {100 * high:.0f})"
    }
    if gain := metrics.compute_baseline_gain(run):
        row[f"ECE, {corpus_title}"] = f"{metrics.compute_calibration_error(run):.3f}"
        row[f"Baseline, {corpus_title}"] = f"{100 * (gain['with'] - gain['without']):+.1f}"
    return row


def _build_opensmile_table(corpus_directory: Path, feature_set: str) -> DescriptorTable:
    """Return openSMILE's `feature_set` for the same clips as this project's tables have."""
    corpus = ser.load_corpus(corpus_directory)
    template = _load_table(corpus_directory, "paper90")
    values = Parallel(-1)(
        delayed(_extract_opensmile)(corpus.get_path(file), feature_set)
        for file in template.clips["file"]
    )
    descriptors = [
        Descriptor(name, "", feature_set, name)
        for name in get_opensmile_extractor(feature_set).feature_names
    ]
    return replace(template, features=PRECOMPUTED, descriptors=descriptors, values=np.array(values))


def _extract_opensmile(path: Path, feature_set: str) -> np.ndarray:
    """Return openSMILE's `feature_set` for the file at `path`, shape (n_features,)."""
    return np.ravel(get_opensmile_extractor(feature_set)(decode_audio(path), SAMPLE_RATE))
