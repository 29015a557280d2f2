"""Predict the emotion of a recording, or decline with a reason."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.segmentation import Segment, segment_speech
from ser_core.errors import AudioError, SerError
from ser_core.execution import ProgressCallback, no_progress
from ser_core.features.clinical.voicing import MIN_VOICING, measure_voicing
from ser_core.features.table import compute_fingerprint
from ser_core.inference.model import Model
from ser_core.inference.reference import compute_ood_distance
from ser_core.recipes.predictor import CLOSE_CALL_MARGIN, make_label_sets

_MIN_SPEECH_SECONDS = 0.35
MAX_HEADLINE_LABELS = 3
_MAX_MISSING_FRACTION = 0.5
_SILENCE_AMPLITUDE = 1e-6
_SILENT_REASON = "The recording is silent."
_UNVOICED_REASON = "There is no voicing, as in a whisper, and the model knows only voiced speech."


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's output for a recording or a segment.

    Attributes
    ----------
    model
        The model that made it: for a training clip, one that never saw that clip.
    probabilities
        By emotion; empty if the model declined.
    reason
        Why the model declined.
    start, stop
        Position in the recording, in seconds.
    values
        Descriptor values (n_descriptors,) of a single utterance.
    segments
        Predictions of the utterances of a long recording, whose duration-weighted mean is
        `probabilities`.
    notes
        Statements about the model used, to be shown with the label.
    """

    model: Model = field(repr=False)
    probabilities: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    start: float = 0.0
    stop: float = 0.0
    values: np.ndarray | None = field(default=None, repr=False)
    segments: list[Prediction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def ranking(self) -> list[str]:
        """Emotions by descending probability."""
        return sorted(self.probabilities, key=lambda emotion: -self.probabilities[emotion])

    @property
    def label(self) -> str | None:
        """The most probable emotion, or None if the model declined."""
        return self.ranking[0] if self.ranking else None

    @property
    def labels(self) -> list[str]:
        """The prediction set, most probable first; empty if the model declined.

        It is calibrated to hold the true label for 90% of held-out clips.
        """
        if not self.ranking:
            return []
        ranked = np.array([self.probabilities[emotion] for emotion in self.ranking])
        return self.ranking[: make_label_sets(ranked, self.model.predictor.label_threshold).sum()]

    @property
    def headline(self) -> str:
        """`labels` in words: "sad", "sad or neutral", "no clear emotion" or "no label"."""
        if not self.labels:
            return "no label"
        if len(self.labels) > MAX_HEADLINE_LABELS:
            return "no clear emotion"
        return join_alternatives(self.labels)

    @property
    def close_call(self) -> bool:
        """Whether `label` leads the runner-up by less than 15 percentage points."""
        top = [self.probabilities[emotion] for emotion in self.ranking[:2]]
        return len(top) == 2 and top[0] - top[1] < CLOSE_CALL_MARGIN

    @property
    def representative_segment(self) -> Prediction:
        """The segment with the highest probability of `label`; `self` without segments."""
        label = self.label or ""
        return max(
            self.segments, key=lambda segment: segment.probabilities.get(label, 0), default=self
        )

    def slice_samples(self, samples: Samples) -> Samples:
        """Return the part of the recording's 16 kHz `samples` from `start` to `stop`."""
        return samples[round(self.start * SAMPLE_RATE) : round(self.stop * SAMPLE_RATE)]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON fields of `ser predict`."""
        result: dict[str, Any] = {
            "model": self.model.name,
            "label": self.label,
            "labels": self.labels,
            "headline": self.headline,
            "probabilities": self.probabilities,
        }
        result |= {"close_call": self.close_call} if self.label else {"reason": self.reason}
        if self.segments:
            result["segments"] = [
                {"start": segment.start, "stop": segment.stop, **segment.to_dict()}
                for segment in self.segments
            ]
        return result | ({"notes": self.notes} if self.notes else {})


def join_alternatives(labels: list[str]) -> str:
    """Return one or more `labels` as a phrase such as "sad, neutral or happy"."""
    *leading, last = labels
    return f"{', '.join(leading)} or {last}" if leading else last


def predict_recording(
    model: Model,
    samples: Samples,
    *,
    recording_id: str = "",
    progress: ProgressCallback = no_progress,
) -> Prediction:
    """Segment a recording of any length and predict it. Nothing is written to disk.

    Parameters
    ----------
    model
        If it was trained on this recording, its held-out model predicts instead.
    samples
        Mono audio at 16 kHz, shape (n_samples,).
    recording_id
        The recording's identifier in a published corpus, if known.
    progress
        Called before each segment.
    """
    model, notes = _select_model(model, compute_fingerprint(samples), recording_id)
    declined = Prediction(model, stop=len(samples) / SAMPLE_RATE, notes=notes)
    if np.ptp(samples) < _SILENCE_AMPLITUDE:
        return replace(declined, reason=_SILENT_REASON)
    spans = segment_speech(samples)
    if not spans:
        reason = "No speech was found: this sounds like noise, tones or music."
        return replace(declined, reason=reason)
    segments = []
    for index, span in enumerate(spans):
        progress("Listening", index, len(spans))
        segment = _predict_segment(model, samples, span)
        start = span.start / SAMPLE_RATE
        segments.append(replace(segment, start=start, stop=span.stop / SAMPLE_RATE, notes=notes))
    if len(segments) == 1:
        return segments[0]
    labeled = [segment for segment in segments if segment.label]
    if not labeled:
        longest = max(segments, key=lambda segment: segment.stop - segment.start)
        return replace(declined, reason=longest.reason, segments=segments)
    mean_probabilities = np.average(
        [list(segment.probabilities.values()) for segment in labeled],
        axis=0,
        weights=[segment.stop - segment.start for segment in labeled],
    )
    probabilities = dict(zip(model.emotions, mean_probabilities.tolist(), strict=True))
    return replace(declined, probabilities=probabilities, segments=segments)


def predict_row(
    model: Model, values: np.ndarray, fingerprint: str, recording_id: str = ""
) -> Prediction:
    """Like `predict_recording`, for the measured `values` (n_descriptors,) of a known clip."""
    model, notes = _select_model(model, fingerprint, recording_id)
    values = values if model.offset is None else values - model.offset
    return replace(predict_features(model, values), notes=notes)


def predict_features(model: Model, values: np.ndarray) -> Prediction:
    """Predict `values` (n_descriptors,) with `model`, or decline if they are unusable."""
    if np.isnan(values[model.predictor.columns]).mean() > _MAX_MISSING_FRACTION:
        cause = "it is mostly empty"
        if model.accepts_audio:
            cause = "it has too little voiced sound, as in a whisper"
        return Prediction(model, reason=f"Most of what the model needs is missing: {cause}.")
    if compute_ood_distance(model.predictor, values) > model.reference.ood_threshold:
        reason = (
            "This is too unlike the data that the model was trained on for a label to mean much."
        )
        return Prediction(model, reason=reason)
    return Prediction(model, predict_probabilities(model, values), values=values)


def predict_probabilities(model: Model, values: np.ndarray) -> dict[str, float]:
    """Return `model`'s probability of each emotion for `values` (n_descriptors,), unchecked."""
    probabilities = model.predictor.predict_proba(values[None])[0]
    return dict(zip(model.emotions, probabilities.tolist(), strict=True))


def apply_speaker_baseline(model: Model, neutral_clips: list[Samples]) -> Model:
    """Return `model` with the offset estimated from one speaker's 16 kHz `neutral_clips`."""
    if model.norms is None:
        raise SerError(
            "This model takes no speaker baseline: it had no neutral clips of several speakers"
        )
    unadjusted = replace(model, offset=None)
    rows = []
    for number, samples in enumerate(neutral_clips, 1):
        prediction = predict_recording(unadjusted, samples)
        if not prediction.label:
            raise SerError(f"Baseline clip {number} cannot be used. {prediction.reason}")
        segments = prediction.segments or [prediction]
        rows += [segment.values for segment in segments if segment.values is not None]
    return replace(model, offset=model.norms.estimate_offset(np.array(rows)))


def _select_model(model: Model, fingerprint: str, recording_id: str) -> tuple[Model, list[str]]:
    """Return the model that may predict a recording, and the notes that disclose it."""
    selected = model.get_held_out_model(fingerprint, recording_id)
    notes = []
    if selected is not model:
        scope = "it or its speaker" if model.card.speaker_count > 1 else "it"
        notes.append(
            "This clip is in the training corpus, so it is labelled by a copy of the model that "
            f"never saw {scope}."
        )
    if model.offset is not None:
        notes.append("Descriptors are taken relative to the speaker's baseline.")
    return selected, notes


def _predict_segment(model: Model, samples: Samples, span: Segment) -> Prediction:
    if span.speech_seconds < _MIN_SPEECH_SECONDS:
        reason = f"There is too little speech to go by: {span.speech_seconds:.1f} s."
        return Prediction(model, reason=reason)
    utterance = samples[span.start : span.stop]
    try:
        if measure_voicing(utterance) < MIN_VOICING:
            return Prediction(model, reason=_UNVOICED_REASON)
        return predict_features(model, model.measure(utterance))
    except AudioError:
        return Prediction(model, reason=_SILENT_REASON)
