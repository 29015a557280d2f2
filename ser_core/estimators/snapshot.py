"""A serializable representation of a fitted classifier."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from ser_core.estimators.adapter import ClassifierAdapter


@dataclass(frozen=True, eq=False)
class ClassifierSnapshot:
    """The arguments that refit a classifier deterministically, so that no pickle is stored.

    Attributes
    ----------
    name
        Key of `CLASSIFIERS`.
    params
        Hyperparameters that override the registry's defaults.
    seed
        Random seed of the classifier.
    inputs
        Training rows after any oversampling, shape (n_samples, n_inputs).
    labels
        Their labels, shape (n_samples,).
    """

    name: str
    params: dict[str, Any]
    seed: int
    inputs: np.ndarray
    labels: np.ndarray

    @classmethod
    def from_adapter(cls, adapter: ClassifierAdapter) -> Self:
        """Return a snapshot of the fitted `adapter`, which it reuses instead of refitting."""
        snapshot = cls(
            adapter.name,
            dict(adapter.params or {}),
            adapter.random_state,
            adapter.training_inputs_,
            adapter.training_labels_,
        )
        vars(snapshot)["adapter"] = adapter  # Populates the cached property.
        return snapshot

    @cached_property
    def adapter(self) -> ClassifierAdapter:
        """The fitted classifier. The first access imports scikit-learn and fits it."""
        from ser_core.estimators.adapter import ClassifierAdapter

        return ClassifierAdapter(self.name, self.params, self.seed).fit(self.inputs, self.labels)
