"""The configuration and the immutable result of an evaluation."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from numbers import Integral
from typing import ClassVar

import numpy as np
import pandas as pd

from ser_core.errors import SerError
from ser_core.estimators.scoring import compute_confusion, compute_scores
from ser_core.recipes.boosting_result import BoostingResult
from ser_core.recipes.configuration import Recipe

MAX_SEED = 2**31 - 1
_LIBRARIES = (
    "ser-explorer",
    "numpy",
    "scipy",
    "scikit-learn",
    "imbalanced-learn",
    "lightgbm",
    "librosa",
    "numba",
    "av",
    "onnxruntime",
)


def get_library_versions() -> dict[str, str]:
    """Return the installed version of each library that affects results."""
    return {name: version(name) for name in _LIBRARIES}


@dataclass(frozen=True)
class RunConfig:
    """The configuration shared by the API, the command line, pages and jobs.

    Attributes
    ----------
    recipe
        The feature set and pipeline.
    protocol
        How clips are split. None selects unseen speakers if possible, and is required with a
        test corpus.
    seed
        Random seed of the splits and of every step.
    robustness
        Also score the test clips under noise, reverberation and codecs.
    baseline
        Also score with three neutral clips of each test speaker as a baseline.
    shap
        Keep mean absolute SHAP values of the classifier's inputs. Boosting has its own.
    """

    recipe: Recipe
    protocol: str | None = None
    seed: int = 0
    robustness: bool = False
    baseline: bool = False
    shap: bool = False

    def validate(self) -> None:
        """Raise `SerError` naming the first invalid setting."""
        self.recipe.validate()
        if not isinstance(self.seed, Integral) or not 0 <= self.seed <= MAX_SEED:
            raise SerError(f"seed must be a whole number from 0 to {MAX_SEED}, not {self.seed!r}")


@dataclass(frozen=True, kw_only=True)
class RunSettings(RunConfig):
    """A `RunConfig` with the provenance needed to repeat the run.

    `corpus` is the display name, `corpus_id` the published layout if any, and `fingerprint` the
    digest of its recordings and labels. The `test_` fields are empty without a test corpus.
    """

    storage_kind: ClassVar[str] = "run-settings"

    corpus: str
    corpus_id: str
    fingerprint: str
    feature_version: int
    test_corpus: str = ""
    test_corpus_id: str = ""
    test_fingerprint: str = ""
    libraries: dict[str, str] = field(default_factory=get_library_versions)


@dataclass(frozen=True, eq=False)
class InputImportance:
    """Mean absolute SHAP `values` (n_names, n_emotions) in `unit`; `error` is 0 if exact."""

    names: list[str]
    values: np.ndarray
    unit: str
    error: float


@dataclass(frozen=True, eq=False)
class Run:
    """The held-out predictions of a recipe on a corpus.

    Attributes
    ----------
    settings
        Configuration and provenance.
    protocol
        The protocol in words, to be shown with every score.
    credit
        Authors and terms of a published corpus.
    emotions
        Sorted class names.
    clips
        One row for each scored clip, with its `fold`.
    probabilities
        Shape (n_clips, n_emotions).
    notes
        Warnings about the validity of the scores.
    skipped
        Unused files, each with the cause.
    degraded
        Predicted class indices (n_clips,) by test degradation id.
    with_baseline
        Predicted class indices (n_clips,) with a speaker baseline; -1 for clips not scored.
    selected
        The descriptor names that boosting selected in each fold.
    boosting
        The history of the fit on the only split, or else on all clips.
    importance
        SHAP importance, if `settings.shap`.
    """

    storage_kind: ClassVar[str] = "run"

    settings: RunSettings
    protocol: str
    credit: str
    emotions: list[str]
    clips: pd.DataFrame
    probabilities: np.ndarray
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    degraded: dict[str, np.ndarray] = field(default_factory=dict)
    with_baseline: np.ndarray | None = None
    selected: list[list[str]] = field(default_factory=list)
    boosting: BoostingResult | None = None
    importance: InputImportance | None = None

    @cached_property
    def y_true(self) -> np.ndarray:
        """True class indices, shape (n_clips,)."""
        return np.searchsorted(self.emotions, self.clips["emotion"].to_numpy(str))

    @cached_property
    def predicted(self) -> np.ndarray:
        """Predicted class indices, shape (n_clips,)."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Clip counts, shape (n_emotions, n_emotions), with true classes in rows."""
        return compute_confusion(self.y_true, self.predicted, len(self.emotions))

    @cached_property
    def scores(self) -> dict[str, float]:
        """`accuracy`, `uar`, `precision` and `f1` in [0, 1], over the pooled test clips."""
        return {metric: float(value) for metric, value in compute_scores(self.confusion).items()}

    @property
    def title(self) -> str:
        """The corpus, recipe, protocol and seed in one line."""
        return format_run_title(self.settings.corpus, self.settings, self.settings.test_corpus)

    def to_frame(self) -> pd.DataFrame:
        """Return `clips` with each clip's `predicted` emotion and its `probability`."""
        return self.clips.drop(columns=["fingerprint", "recording_id"]).assign(
            predicted=np.array(self.emotions)[self.predicted],
            probability=self.probabilities.max(axis=1).astype(float).round(3),
        )


def format_run_title(corpus_name: str, config: RunConfig, test_corpus_name: str = "") -> str:
    """Return the display name of a run of `config`, scored on `test_corpus_name` if given."""
    protocol = f"tested on {test_corpus_name}" if test_corpus_name else config.protocol
    title = f"{corpus_name}: {config.recipe.title}, {protocol}"
    return f"{title}, seed {config.seed}" if config.seed else title
