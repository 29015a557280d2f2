"""A fitted pipeline compiled to arrays, so that storage needs no pickle."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from ser_core.estimators.numerics import AffineMap, standardize
from ser_core.estimators.snapshot import ClassifierSnapshot

_UNSEEN_CLASS_LOGIT = -1e30
CLOSE_CALL_MARGIN = 0.15


@dataclass(frozen=True, eq=False)
class Predictor:
    """Maps descriptor values to calibrated probabilities.

    Attributes
    ----------
    emotions
        Class names, in logit order.
    columns
        Indices of the descriptors used, shape (n_used,).
    mean, scale
        Training mean and SD of those descriptors, shape (n_used,).
    limit
        Bound on absolute z-scores; 0 disables clipping.
    linear
        All affine steps composed. In a linear model, its outputs are the class scores.
    classifier
        The final step, if it is nonlinear.
    temperature
        Divisor that calibrates class scores.
    input_names
        Names of `classifier`'s inputs.
    output_layer
        In a network with one hidden layer, maps the rectified outputs of `linear` to class scores.
    label_threshold
        The smallest probability of a label in the prediction set; see `make_label_sets`.
    """

    storage_kind: ClassVar[str] = "predictor"

    emotions: list[str]
    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    limit: float
    linear: AffineMap | None
    classifier: ClassifierSnapshot | None
    temperature: float = 1.0
    input_names: list[str] = field(default_factory=list)
    output_layer: AffineMap | None = None
    label_threshold: float | None = None

    @property
    def is_linear(self) -> bool:
        """Whether the logits are affine in the z-scores."""
        return self.classifier is None and self.output_layer is None

    def with_calibration(
        self, temperature: float, bias: np.ndarray, label_threshold: float
    ) -> Predictor:
        """Return a copy whose logits are the class scores over `temperature`, plus `bias`."""
        last = self.output_layer or self.linear
        assert last and not self.classifier
        shifted = AffineMap(last.weights, last.bias + temperature * bias)
        calibrated = replace(self, temperature=temperature, label_threshold=label_threshold)
        if self.output_layer:
            return replace(calibrated, output_layer=shifted)
        return replace(calibrated, linear=shifted)

    def compute_mean_gradient(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the exact mean gradient of the logits between two z-score rows (n_used,).

        The result has shape (n_used, n_emotions), and ``(end - start) @ result`` equals the
        difference of the logits. It is undefined with a `classifier`.
        """
        assert self.linear and not self.classifier
        if not self.output_layer:
            return self.linear.weights / self.temperature
        activations = self.linear.apply(np.stack([start, end]))
        extent = np.abs(activations).sum(axis=0)
        active_fractions = np.maximum(activations, 0).sum(axis=0) / np.maximum(extent, 1e-30)
        output_weights = active_fractions[:, None] * self.output_layer.weights
        return self.linear.weights @ output_weights / self.temperature

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` (..., n_descriptors) to z-scores (..., n_used); NaN becomes 0."""
        return standardize(values[..., self.columns], self.mean, self.scale, self.limit)

    def compute_logits(self, scaled: np.ndarray) -> np.ndarray:
        """Convert `scaled` z-scores (n_rows, n_used) to calibrated logits (n_rows, n_emotions)."""
        scores = self.linear.apply(scaled) if self.linear else scaled
        if self.output_layer:
            scores = self.output_layer.apply(np.maximum(scores, 0))
        if self.classifier:
            scores = self.classifier.adapter.predict_scores(scores)
        return scores / self.temperature

    def predict_proba(self, values: np.ndarray, emotions: list[str] | None = None) -> np.ndarray:
        """Return probabilities of shape (n_rows, n_emotions).

        Parameters
        ----------
        values
            Descriptor values, shape (n_rows, n_descriptors).
        emotions
            Classes to normalize over, in output order; by default `self.emotions`. A class
            absent from training has probability 0.
        """
        logits = self.compute_logits(self.standardize(values)).astype(np.float64)
        padded = np.c_[logits, np.full(len(logits), _UNSEEN_CLASS_LOGIT)]
        indices = [
            self.emotions.index(emotion) if emotion in self.emotions else -1
            for emotion in emotions or self.emotions
        ]
        return softmax(padded[:, indices], axis=1)


def make_label_sets(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return the membership of each row's prediction set, which always holds the top label.

    Parameters
    ----------
    probabilities
        Shape (..., n_emotions).
    threshold
        The smallest probability of a member. None, as in a model stored in format 1, selects the
        labels within `CLOSE_CALL_MARGIN` of the top one.
    """
    top = probabilities.max(axis=-1, keepdims=True)
    cutoff = top - CLOSE_CALL_MARGIN if threshold is None else np.minimum(top, threshold)
    return (probabilities >= cutoff) & (probabilities > 0)
