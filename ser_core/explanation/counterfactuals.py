"""Counterfactual explanations: resynthesize an utterance with changed prosody and predict it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.resynthesis import CONTROLS, Resynthesizer
from ser_core.errors import SerError
from ser_core.estimators.constraints import validate_range
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction, predict_probabilities

# All three are fractions of the distance from a control's neutral value to its limit.
_STEP_SIZES = (0.25, 0.5, 0.75, 1.0)
_PROBE_STEP_SIZE = 0.5
_BACKTRACK_STEP_SIZE = 0.125
_PROBABILITY_FLOOR = 1e-30


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """A resynthesized utterance and its prediction.

    Attributes
    ----------
    changes
        Control values by name, in the units of `CONTROLS`. An absent control is neutral.
    samples : shape (n_samples,)
        The resynthesized mono audio at `SAMPLE_RATE`.
    prediction
        The prediction for `samples`. The model never abstains on a counterfactual.
    """

    changes: dict[str, float]
    samples: Samples
    prediction: Prediction

    @property
    def description(self) -> str:
        """The non-neutral `changes` as text, such as "pitch level +2 semitones, tempo ×0.8"."""
        phrases = []
        for name, value in self.changes.items():
            control = CONTROLS[name]
            if value == control.neutral:
                continue
            is_additive = control.neutral == 0
            amount = f"{value:+g} {control.unit}" if is_additive else f"×{value:g}"
            phrases.append(f"{control.title.lower()} {amount}")
        return ", ".join(phrases) or "resynthesis alone"


class WhatIf:
    """Generator of counterfactuals for one utterance, which is analyzed only once.

    Parameters
    ----------
    model
        The model that predicts each counterfactual, normally `Prediction.model`.
    samples : shape (n_samples,)
        Mono audio at `SAMPLE_RATE`.
    notes
        Statements about `model` for each prediction, normally `Prediction.notes`.

    Attributes
    ----------
    has_pauses
        Whether the utterance has a pause that the "pauses" control can change.
    """

    def __init__(self, model: Model, samples: Samples, notes: Sequence[str] = ()) -> None:
        self._notes = list(notes)
        self._model = model
        self._resynthesizer = Resynthesizer(samples)
        self.has_pauses = len(self._resynthesizer.pauses) > 0

    def apply(self, changes: Mapping[str, float]) -> Counterfactual:
        """Resynthesize the utterance with `changes` and predict the result.

        Parameters
        ----------
        changes
            Control values by name: "pitch" in semitones, "tilt" in dB/octave, and "range",
            "tempo" and "pauses" as factors.

        Raises
        ------
        SerError
            If a name is not in `CONTROLS`, or a value is outside the limits of its control.
        """
        for name, value in changes.items():
            if name not in CONTROLS:
                raise SerError(f"Unknown control {name!r}; choose from {', '.join(CONTROLS)}")
            validate_range(name, value, CONTROLS[name].low, CONTROLS[name].high)
        samples = self._resynthesizer.render(changes)
        probabilities = predict_probabilities(self._model, self._model.measure(samples))
        prediction = Prediction(
            self._model, probabilities, stop=len(samples) / SAMPLE_RATE, notes=self._notes
        )
        return Counterfactual(dict(changes), samples, prediction)

    @cached_property
    def unchanged(self) -> Counterfactual:
        """Resynthesis with neutral controls: the reference for the effect of any change."""
        return self.apply({})

    def find_counterfactual(self, label: str) -> Counterfactual | None:
        """Search for a small change after which the predicted label is no longer `label`.

        A change is a vector with one fraction in [-1, 1] for each control, and its size is the
        Euclidean norm. The search is a heuristic line search, so the result may not be minimal.

        Parameters
        ----------
        label
            The emotion to move away from, normally the label of the original utterance.

        Returns
        -------
        Counterfactual or None
            `unchanged` if resynthesis alone changes the label. None if no candidate within the
            limits of the controls changes it.

        Raises
        ------
        SerError
            If `label` is not an emotion of the model.
        """
        if label not in self._model.emotions:
            emotions = ", ".join(self._model.emotions)
            raise SerError(f"Unknown label {label!r}; choose from {emotions}")
        if self.unchanged.prediction.label != label:
            return self.unchanged
        for step_size, direction in self._list_search_steps(label):
            candidate = self._apply_fractions(step_size * direction)
            if candidate.prediction.label != label:
                refined = self._apply_fractions((step_size - _BACKTRACK_STEP_SIZE) * direction)
                return refined if refined.prediction.label != label else candidate
        return None

    def _list_search_steps(self, label: str) -> list[tuple[float, np.ndarray]]:
        """Return the (step size, direction) pairs to try against `label`, in search order.

        Each step size is tried along every signed axis, the most effective first, and along the
        estimated direction of steepest descent of the margin. The last steps move all effective
        controls by the same fraction.
        """
        signed_axes = [sign * axis for axis in np.eye(len(CONTROLS)) for sign in (1, -1)]
        probes = (self._apply_fractions(_PROBE_STEP_SIZE * axis) for axis in signed_axes)
        probe_margins = np.array([_compute_margin(probe.prediction, label) for probe in probes])
        margin_drops = _compute_margin(self.unchanged.prediction, label) - probe_margins
        upward_drops, downward_drops = np.maximum(margin_drops, 0).reshape(-1, 2).T
        descent = np.where(upward_drops >= downward_drops, upward_drops, -downward_drops)

        directions = [signed_axes[index] for index in np.argsort(-margin_drops)]
        if descent.any():
            directions.append(descent / np.linalg.norm(descent))
        steps = [(step_size, direction) for step_size in _STEP_SIZES for direction in directions]
        return steps + [(step_size, np.sign(descent)) for step_size in _STEP_SIZES[1:]]

    def _apply_fractions(self, fractions: np.ndarray) -> Counterfactual:
        """Apply `fractions`, one value in [-1, 1] for each of `CONTROLS`."""
        changes = {
            name: control.interpolate(fraction)
            for (name, control), fraction in zip(CONTROLS.items(), fractions.tolist(), strict=True)
        }
        return self.apply(changes)


def _compute_margin(prediction: Prediction, label: str) -> float:
    """Return the log-odds of `label` over the most probable other emotion in `prediction`."""
    probabilities = prediction.probabilities
    other_probability = max(value for emotion, value in probabilities.items() if emotion != label)
    odds = (probabilities[label] + _PROBABILITY_FLOOR) / (other_probability + _PROBABILITY_FLOOR)
    return float(np.log(odds))
