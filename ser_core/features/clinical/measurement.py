"""Run the analyses once and collect every clinical measure."""

import numpy as np

from ser_core.audio import Samples
from ser_core.audio.preprocessing import preprocess_audio
from ser_core.features.clinical.articulation import measure_consonants, measure_vowels
from ser_core.features.clinical.cepstrum import measure_cpps
from ser_core.features.clinical.descriptors import DESCRIPTORS
from ser_core.features.clinical.effort import measure_effort
from ser_core.features.clinical.envelope import estimate_envelope
from ser_core.features.clinical.frames import Measures
from ser_core.features.clinical.intonation import measure_intonation
from ser_core.features.clinical.loudness import measure_loudness
from ser_core.features.clinical.perturbation import measure_creak, measure_perturbation
from ser_core.features.clinical.pitch import estimate_pitch
from ser_core.features.clinical.syllables import segment_speech
from ser_core.features.clinical.timing import measure_timing

_MIN_VOICED_FRAMES = 5


def measure_samples(samples: Samples) -> np.ndarray:
    """Compute the clinical measures of one clip.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Mono audio at `SAMPLE_RATE`.

    Returns
    -------
    ndarray of shape (n_descriptors,)
        float32, in the order and units of `DESCRIPTORS`. NaN where a measure is undefined, which
        is everywhere for a clip with less than 50 ms of voicing.

    Raises
    ------
    AudioError
        If the clip is silent.
    """
    measures = _measure_speech(preprocess_audio(samples).samples)
    values = [measures.get(descriptor.name, np.nan) for descriptor in DESCRIPTORS]
    return np.array(values, np.float32)


def _measure_speech(speech: Samples) -> Measures:
    """Return the measurable values of preprocessed `speech` (n_samples,) by descriptor name."""
    track = estimate_pitch(speech)
    is_voiced = track.frequency > 0
    if is_voiced.sum() < _MIN_VOICED_FRAMES:
        return {}
    segmentation = segment_speech(speech, is_voiced)
    envelope = estimate_envelope(speech, track.frequency)
    return {
        **measure_intonation(track.frequency, segmentation),
        **measure_timing(segmentation),
        **measure_loudness(segmentation, is_voiced),
        **measure_effort(envelope),
        **measure_perturbation(speech, track.frequency),
        **measure_cpps(speech, track.frequency),
        "creak": measure_creak(track),
        **measure_vowels(envelope, track.frequency),
        **measure_consonants(segmentation, is_voiced),
    }
