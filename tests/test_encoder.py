"""Numerical parity of the Whisper encoder with independent implementations."""

import librosa
import numpy as np
import onnxruntime
import pytest
from scipy.special import erf, softmax

from ser_core.audio import SAMPLE_RATE
from ser_core.features import encoder, neural
from ser_core.features.encoder_graph import build_graph
from tests.synthetic_data import synthesize_voice

BAND_COUNT = 80
HEAD_SIZE = 64
HIDDEN_SIZE = 2 * HEAD_SIZE
LAYER_COUNT = 3
MAX_POSITIONS = 40

# Hidden states of `synthesize_chirp()` at REFERENCE_FRAMES by REFERENCE_UNITS. Computed by
# WhisperFeatureExtractor(padding="longest") and the WhisperModel encoder of openai/whisper-small,
# with transformers 5.9.0 and torch 2.14.1 on a CPU. `embed_positions` and `max_source_positions`
# were truncated to the 100 frames of the input. `hidden_states[5]` and `hidden_states[6]` were each
# passed through `torch.layer_norm` and concatenated.
REFERENCE_FRAMES = [0, 25, 58, 99]
REFERENCE_UNITS = [0, 300, 767, 768, 1100, 1535]
REFERENCE_STATES = [
    [-0.56549, -0.42130, 0.43781, -0.61479, -1.17823, 0.25743],
    [0.33851, -0.71498, -0.56446, 1.20381, -0.00970, -0.50154],
    [2.40801, -0.72680, -0.68276, 3.03541, -0.06249, -0.42637],
    [-1.30674, -0.48343, -0.30892, -0.62315, 1.62753, -0.26663],
]


def synthesize_chirp():
    """Return 2 s of 30 harmonics, with F0 rising from 120 to 200 Hz, modulated at 3 Hz."""
    times = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * np.pi * (120 * times + 20 * times**2)
    harmonics = sum(np.sin(number * phase) / number for number in range(1, 31))
    return (0.1 * harmonics * np.sin(3 * np.pi * times) ** 2).astype(np.float32)


def make_random_weights():
    """Return the tensors of a small encoder, under the names of the Hugging Face checkpoint."""
    rng = np.random.default_rng(0)
    shapes = {"conv1": (HIDDEN_SIZE, BAND_COUNT, 3), "conv2": (HIDDEN_SIZE, HIDDEN_SIZE, 3)}
    for index in range(LAYER_COUNT):
        for projection in ("q_proj", "k_proj", "v_proj", "out_proj"):
            shapes[f"layers.{index}.self_attn.{projection}"] = (HIDDEN_SIZE, HIDDEN_SIZE)
        shapes[f"layers.{index}.self_attn_layer_norm"] = (HIDDEN_SIZE,)
        shapes[f"layers.{index}.final_layer_norm"] = (HIDDEN_SIZE,)
        shapes[f"layers.{index}.fc1"] = (4 * HIDDEN_SIZE, HIDDEN_SIZE)
        shapes[f"layers.{index}.fc2"] = (HIDDEN_SIZE, 4 * HIDDEN_SIZE)
    weights = {"embed_positions.weight": rng.normal(size=(MAX_POSITIONS, HIDDEN_SIZE))}
    for module, shape in shapes.items():
        fan_in = np.prod(shape[1:])
        weights[f"{module}.weight"] = rng.normal(size=shape) / np.sqrt(fan_in)
        if not module.endswith("k_proj"):
            weights[f"{module}.bias"] = rng.normal(0, 0.5, shape[0])
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


def apply_gelu(values):
    return values * (1 + erf(values / np.sqrt(2))) / 2


def normalize_rows(values):
    centered = values - values.mean(axis=1, keepdims=True)
    return centered / np.sqrt(values.var(axis=1, keepdims=True) + 1e-5)


def run_reference_encoder(log_mel, weights):
    """Return the output of each layer in float64, following Radford et al. (2023), section 2.2."""

    def apply_convolution(hidden, module, stride):
        padded = np.pad(hidden, [(1, 1), (0, 0)])
        windows = np.stack([padded[start : start + 3] for start in range(0, len(hidden), stride)])
        output = np.einsum("tki,oik->to", windows, weights[f"{module}.weight"])
        return output + weights[f"{module}.bias"]

    def apply_linear(hidden, module):
        return hidden @ weights[f"{module}.weight"].T + weights.get(f"{module}.bias", 0)

    def apply_layer_norm(hidden, module):
        return normalize_rows(hidden) * weights[f"{module}.weight"] + weights[f"{module}.bias"]

    def apply_attention(hidden, module):
        queries, keys, values = (
            np.hsplit(apply_linear(hidden, f"{module}.{projection}"), HIDDEN_SIZE // HEAD_SIZE)
            for projection in ("q_proj", "k_proj", "v_proj")
        )
        heads = [
            softmax(query @ key.T / np.sqrt(HEAD_SIZE), axis=1) @ value
            for query, key, value in zip(queries, keys, values, strict=True)
        ]
        return apply_linear(np.hstack(heads), f"{module}.out_proj")

    hidden = apply_gelu(apply_convolution(log_mel.T.astype(np.float64), "conv1", stride=1))
    hidden = apply_gelu(apply_convolution(hidden, "conv2", stride=2))
    hidden = hidden + weights["embed_positions.weight"][: len(hidden)]
    layer_outputs = []
    for index in range(LAYER_COUNT):
        layer = f"layers.{index}"
        normalized = apply_layer_norm(hidden, f"{layer}.self_attn_layer_norm")
        hidden = hidden + apply_attention(normalized, f"{layer}.self_attn")
        normalized = apply_layer_norm(hidden, f"{layer}.final_layer_norm")
        intermediate = apply_gelu(apply_linear(normalized, f"{layer}.fc1"))
        hidden = hidden + apply_linear(intermediate, f"{layer}.fc2")
        layer_outputs.append(hidden)
    return layer_outputs


@pytest.mark.parametrize("layers", [(1,), (1, 3), (2, 3)], ids=str)
@pytest.mark.parametrize("frame_count", [10, 37, 2 * MAX_POSITIONS])
def test_onnx_graph_matches_numpy_reference(layers, frame_count):
    weights = make_random_weights()
    log_mel = np.random.default_rng(1).normal(size=(BAND_COUNT, frame_count)).astype(np.float32)
    graph = build_graph(weights.__getitem__, layers)
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    actual = session.run(None, {"mel": log_mel[None]})[0][0]
    layer_outputs = run_reference_encoder(log_mel, weights)
    expected = np.hstack([normalize_rows(layer_outputs[number - 1]) for number in layers])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=5e-5)


@pytest.mark.parametrize("sample_count", [1600, 16_159, 24_000])
def test_log_mel_matches_librosa(sample_count):
    samples = synthesize_voice(syllables=3)[:sample_count]
    power = librosa.feature.melspectrogram(
        y=samples, sr=SAMPLE_RATE, n_fft=400, hop_length=160, n_mels=BAND_COUNT, pad_mode="reflect"
    )
    # Whisper drops the last frame.
    decibels = librosa.power_to_db(power[:, :-1], amin=1e-10, top_db=80)
    expected = (decibels / 10 + 4) / 4
    np.testing.assert_allclose(encoder.compute_log_mel(samples), expected, rtol=0, atol=1e-4)


@pytest.mark.usefixtures("installed_encoder")
def test_hidden_states_match_transformers():
    states = encoder.compute_hidden_states(synthesize_chirp())
    assert states.shape == (2 * encoder.FRAME_RATE, len(encoder.LAYERS) * encoder.WIDTH)
    actual = states[np.ix_(REFERENCE_FRAMES, REFERENCE_UNITS)]
    np.testing.assert_allclose(actual, REFERENCE_STATES, rtol=0, atol=1e-3)


def test_frame_terms_average_to_pooled_features():
    states = np.random.default_rng(0).normal(size=(20, 6))
    frame_terms = neural.decompose_by_frame(states)
    np.testing.assert_allclose(frame_terms.mean(axis=0), neural.pool_hidden_states(states))
