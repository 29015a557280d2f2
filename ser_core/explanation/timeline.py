"""Attribution of an utterance's log-odds to intervals of time."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.preprocessing import preprocess_audio
from ser_core.errors import AudioError
from ser_core.explanation.attribution import Attribution, integrate_gradients, make_contrast
from ser_core.inference.model import Model

EXACT_CAPTION = (
    "Exact: the bars add up to the model's output, less its base value. Each is a share of what "
    "the encoder made of that moment in context."
)
OCCLUSION_CAPTION = (
    "By occlusion: each bar is how far the log-odds fall when that stretch is cut out. The bars "
    "need not add up."
)

_OCCLUSION_WINDOW_SECONDS = 0.2
_MIN_OCCLUSION_WINDOWS = 3
_MAX_OCCLUSION_WINDOWS = 14
_FADE_SAMPLES = 80
_ENCODER_FRAMES_PER_INTERVAL = 5


@dataclass(frozen=True, eq=False)
class Timeline:
    """Evidence for the label in consecutive intervals of an utterance.

    Attributes
    ----------
    edges : shape (n_intervals + 1,)
        Interval boundaries, in seconds from the start of the utterance.
    evidence : shape (n_intervals,)
        Contribution of each interval to the log-odds of the label over the rival.
    method
        `EXACT_CAPTION` or `OCCLUSION_CAPTION`, which describes the method to users.
    """

    edges: np.ndarray
    evidence: np.ndarray
    method: str


def compute_timeline(model: Model, samples: Samples, attribution: Attribution) -> Timeline:
    """Attribute the log-odds of an utterance to intervals of time.

    A linear model or network of unclipped encoder statistics is decomposed exactly by frame. Any
    other model is probed by occlusion [1].

    Parameters
    ----------
    model
        The model that `attribution` explains.
    samples : shape (n_samples,)
        The utterance that `attribution` explains, as mono audio at `SAMPLE_RATE`.
    attribution
        Supplies the label, the rival, the base value and the output.

    References
    ----------
    [1] Zeiler and Fergus, "Visualizing and Understanding Convolutional Networks", ECCV 2014.
    """
    if model.features == "neural" and attribution.exact and not model.predictor.limit:
        return _compute_exact_timeline(model, samples, attribution)
    return _compute_occlusion_timeline(model, samples, attribution)


def remove_spans(samples: Samples, spans: Iterable[tuple[int, int]]) -> Samples:
    """Remove the DC offset and `spans` from audio, with a linear fade on each side of a cut.

    Parameters
    ----------
    samples : shape (n_samples,)
        Mono audio at `SAMPLE_RATE`.
    spans
        Half-open (start, stop) ranges of sample indices.
    """
    is_kept = np.ones(len(samples), bool)
    gain = np.ones(len(samples), np.float32)
    indices = np.arange(len(samples))
    for start, stop in spans:
        is_kept[start:stop] = False
        distances = np.maximum(start - indices, indices - stop)
        gain = np.minimum(gain, distances / _FADE_SAMPLES, dtype=np.float32)
    return ((samples - samples.mean()) * gain)[is_kept]


def _compute_occlusion_timeline(
    model: Model, samples: Samples, attribution: Attribution
) -> Timeline:
    """Measure the drop in log-odds when each window of the speech in `samples` is removed."""
    speech = preprocess_audio(samples)
    window_count = round(len(speech.samples) / SAMPLE_RATE / _OCCLUSION_WINDOW_SECONDS)
    window_count = min(max(window_count, _MIN_OCCLUSION_WINDOWS), _MAX_OCCLUSION_WINDOWS)
    edges = speech.start + np.linspace(0, len(speech.samples), window_count + 1).astype(int)
    occluded_log_odds = np.array(
        [
            _compute_log_odds(model, remove_spans(samples, [span]), attribution)
            for span in pairwise(edges)
        ]
    )
    return Timeline(edges / SAMPLE_RATE, attribution.output - occluded_log_odds, OCCLUSION_CAPTION)


def _compute_log_odds(model: Model, samples: Samples, attribution: Attribution) -> float:
    """Return the log-odds of the label for `samples`, or the base value if they are silent."""
    try:
        values = model.measure(samples)
    except AudioError:
        return attribution.base_value
    logits = model.predictor.compute_logits(model.predictor.standardize(values)[None])[0]
    return float(logits @ make_contrast(model, attribution.label, attribution.rival))


def _compute_exact_timeline(model: Model, samples: Samples, attribution: Attribution) -> Timeline:
    """Decompose the log-odds of `samples` by encoder frame.

    The descriptors are means of per-frame terms and the attribution is affine in them, so the
    evidence sums to `attribution.output - attribution.base_value`.
    """
    from ser_core.features import encoder, neural

    predictor = model.predictor
    speech = neural.preprocess_for_encoder(samples)
    frame_values = neural.decompose_by_frame(encoder.compute_hidden_states(speech.samples))
    if model.offset is not None:
        frame_values -= model.offset
    frame_count = len(frame_values)
    frame_terms = predictor.standardize(frame_values)
    contributions = integrate_gradients(
        model, frame_terms.mean(axis=0), frame_terms, attribution.label, attribution.rival
    )
    frame_evidence = contributions.sum(axis=1) / frame_count

    start_frames = np.arange(0, frame_count, _ENCODER_FRAMES_PER_INTERVAL)
    edges = speech.start / SAMPLE_RATE + np.append(start_frames, frame_count) / encoder.FRAME_RATE
    return Timeline(edges, np.add.reduceat(frame_evidence, start_frames), EXACT_CAPTION)
