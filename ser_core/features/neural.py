"""The `neural` set: mean and standard deviation pooling of a speech encoder's hidden states."""

import numpy as np

from ser_core.audio import Samples
from ser_core.audio.preprocessing import PreprocessedAudio, preprocess_audio
from ser_core.features import encoder
from ser_core.features.catalog import Descriptor, FeatureSet


def preprocess_for_encoder(samples: Samples) -> PreprocessedAudio:
    """Preprocess `samples` without trimming noise, which would remove informative weak endings."""
    return preprocess_audio(samples, trim_noise=False)


def pool_hidden_states(states: np.ndarray) -> np.ndarray:
    """Reduce `states`, (n_frames, n_units), to the means followed by the standard deviations."""
    return np.r_[states.mean(axis=0), states.std(axis=0)]


def decompose_by_frame(states: np.ndarray) -> np.ndarray:
    """Decompose the pooled features into additive frame terms.

    A frame's term of a standard deviation is its squared deviation divided by that standard
    deviation.

    Parameters
    ----------
    states
        Shape (n_frames, n_units).

    Returns
    -------
    ndarray of shape (n_frames, 2 * n_units)
        Its mean over frames equals `pool_hidden_states(states)`.
    """
    squared_deviations = np.square(states - states.mean(axis=0))
    return np.c_[states, squared_deviations / np.maximum(states.std(axis=0), 1e-12)]


def _compute_features(samples: Samples) -> np.ndarray:
    speech = preprocess_for_encoder(samples)
    return pool_hidden_states(encoder.compute_hidden_states(speech.samples))


_DESCRIPTORS = [
    Descriptor(
        f"layer{layer}_unit{unit}_{functional_name}",
        "unitless",
        f"encoder layer {layer}, {display_name}",
        f"{display_name} of unit {unit} in encoder layer {layer}",
    )
    for functional_name, display_name in [("mean", "average"), ("sd", "variation")]
    for layer in encoder.LAYERS
    for unit in range(encoder.WIDTH)
]

FEATURE_SET = FeatureSet(
    "neural",
    version=1,
    descriptors=_DESCRIPTORS,
    measure=_compute_features,
    install=encoder.install_encoder,
    releases_gil=True,
)
