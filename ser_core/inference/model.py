"""A trained model."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from ser_core.audio import Samples
from ser_core.errors import SerError
from ser_core.features.catalog import Descriptor, FeatureSet, get_feature_set
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.inference.card import ModelCard
from ser_core.inference.reference import TrainingReference
from ser_core.recipes.baseline import SpeakerNorms
from ser_core.recipes.configuration import Recipe
from ser_core.recipes.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Model:
    """A predictor with its card and what explanations need. Create one with `train`.

    Attributes
    ----------
    recipe
        The recipe that was fitted.
    features, version, descriptors
        Name, version and columns of the feature set.
    predictor
        Fitted on all training clips.
    fold_predictors
        Fitted without each cross-validation fold.
    clips
        Training clips; `fold` indexes the entry of `fold_predictors` that never saw the clip.
    reference
        Statistics of the training clips.
    norms
        Variance components for speaker baselines, if the corpus allows them.
    card
        Training data, scores and limitations.
    offset
        Speaker baseline that `measure` subtracts, shape (n_descriptors,).
    libraries
        Library versions at training time; empty for a model stored in format 1.
    name
        Display name, which every answer carries. Loading takes it from the file's manifest.
    """

    storage_kind: ClassVar[str] = "model"

    recipe: Recipe
    features: str
    version: int
    descriptors: list[Descriptor]
    predictor: Predictor
    fold_predictors: list[Predictor]
    clips: pd.DataFrame
    reference: TrainingReference
    norms: SpeakerNorms | None
    card: ModelCard
    offset: np.ndarray | None = None
    libraries: dict[str, str] = field(default_factory=dict)
    name: str = ""

    @property
    def emotions(self) -> list[str]:
        """The classes that `predictor` outputs."""
        return self.predictor.emotions

    @property
    def all_emotions(self) -> list[str]:
        """The classes of `reference`; a fold predictor may lack some."""
        return sorted(set(self.clips["emotion"]))

    @property
    def accepts_audio(self) -> bool:
        """False for a model trained on a precomputed feature table."""
        return self.features != PRECOMPUTED

    def get_feature_set(self) -> FeatureSet:
        """Return the feature set, or raise `SerError` if it differs from that of training."""
        if not self.accepts_audio:
            raise SerError(
                "This model was trained on a table of features, so it cannot label audio"
            )
        feature_set = get_feature_set(self.features)
        if feature_set.version != self.version:
            raise SerError(
                f"This model was trained on version {self.version} of the {self.features} "
                f"descriptors, and this release measures version {feature_set.version}. "
                "Train it again"
            )
        return feature_set

    def measure(self, samples: Samples) -> np.ndarray:
        """Return the descriptors (n_descriptors,) of mono 16 kHz `samples`, minus `offset`."""
        values = self.get_feature_set().measure(samples)
        return values if self.offset is None else values - self.offset

    def select_columns(self, table: DescriptorTable) -> np.ndarray:
        """Return the values of `table` in the order of `descriptors`, matched by name."""
        names = pd.Index([descriptor.name for descriptor in table.descriptors])
        indices = names.get_indexer([descriptor.name for descriptor in self.descriptors])
        same_set = (table.features, table.version) == (self.features, self.version)
        if (indices < 0).any() or not (same_set or table.features == PRECOMPUTED):
            raise SerError(
                f"The table of {table.corpus} lacks the descriptors that this model needs"
            )
        return table.values[:, indices]

    def get_held_out_model(self, fingerprint: str, recording_id: str = "") -> Model:
        """Return a model that was not trained on a recording: `self`, or one for its fold.

        Parameters
        ----------
        fingerprint
            Digest of the recording's samples.
        recording_id
            Its identifier in a published corpus, which also matches a transcoded copy.
        """
        matches = self.clips["fingerprint"] == fingerprint
        if recording_id and not matches.any():
            matches = self.clips["recording_id"] == recording_id
        if not matches.any():
            return self
        return replace(self, predictor=self.fold_predictors[self.clips["fold"][matches].iloc[0]])
