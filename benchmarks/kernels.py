"""Single-core time of the expensive steps, each compared with a baseline implementation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import calinski_harabasz_score
from threadpoolctl import threadpool_limits

import ser_core as ser
from benchmarks.inputs import get_opensmile_extractor, load_clips
from benchmarks.reporting import Row, make_speedup_row
from benchmarks.timing import time_function
from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.boosting.candidates import draw_combinations
from ser_core.boosting.criteria import VarianceRatio
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.shap_values import compute_shap_values
from ser_core.features import encoder
from ser_core.features.catalog import get_feature_set

_EXTRACTION_REPEAT_COUNT = 5
_COMBINATION_SIZE = 10
_SMALL_COMBINATION_COUNT = 900
_LARGE_COMBINATION_COUNT = 1_000_000
_SHAP_PARITY_ROW_COUNT = 50


def measure_kernels(corpora_directory: Path) -> Iterator[Row]:
    """Time feature extraction, combination scoring and TreeSHAP."""
    table = ser.describe(corpora_directory / "emodb", "paper90")
    values = ClippedScaler().fit_transform(table.values).astype(float)
    labels = encode_labels(table.clips["emotion"])
    with threadpool_limits(1):
        yield _time_extraction("EMO-DB", _load_aligned_clips(corpora_directory / "emodb", 5))
        yield _time_extraction("RAVDESS", _load_aligned_clips(corpora_directory / "ravdess", 15))
        yield from _time_combination_scoring(values, labels)
        yield from _time_tree_shap(values, labels)


def measure_encoder(corpora_directory: Path) -> Iterator[Row]:
    """Time the ONNX encoder against the Whisper encoder in transformers."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    clips = _load_aligned_clips(corpora_directory / "emodb", 45)
    reference = WhisperModel.from_pretrained(encoder.HUB_NAME).encoder.eval()
    extractor = WhisperFeatureExtractor.from_pretrained(encoder.HUB_NAME)
    positions = reference.embed_positions.weight.clone()

    def encode_reference(clip: Samples, padding: str = "do_not_pad") -> np.ndarray:
        mel = extractor(clip, sampling_rate=SAMPLE_RATE, padding=padding, return_tensors="pt")
        frame_count = mel.input_features.shape[-1] // 2  # The second convolution has stride 2.
        reference.config.max_source_positions = frame_count
        reference.embed_positions = torch.nn.Embedding.from_pretrained(positions[:frame_count])
        states = reference(mel.input_features, output_hidden_states=True).hidden_states
        return np.hstack(
            [torch.layer_norm(states[layer][0], [encoder.WIDTH]) for layer in encoder.LAYERS]
        )

    with threadpool_limits(1):
        max_error = max(
            np.abs(encode_reference(clip) - encoder.compute_hidden_states(clip)).max()
            for clip in clips
        )
        total_seconds = time_function(lambda: list(map(encoder.compute_hidden_states, clips)), 2)
        total_unpadded_seconds = time_function(lambda: list(map(encode_reference, clips)), 2)
        padded_seconds = time_function(lambda: encode_reference(clips[0], "max_length"), 2)
    seconds = total_seconds / len(clips)
    workload = "Encoder, a clip"
    yield make_speedup_row(workload, "transformers, padded to 30 s", padded_seconds, seconds, "10×")
    baseline = f"transformers, unpadded; outputs differ by at most {max_error:.0e}"
    yield make_speedup_row(workload, baseline, total_unpadded_seconds / len(clips), seconds, "2×")


def _load_aligned_clips(corpus_directory: Path, step: int) -> list[Samples]:
    """Load every `step`-th clip, truncated to a whole number of encoder frames."""
    hop_length = SAMPLE_RATE // encoder.FRAME_RATE
    clips = load_clips(corpus_directory, step)
    return [clip[: len(clip) - len(clip) % hop_length] for clip in clips]


def _time_extraction(corpus_title: str, clips: list[Samples]) -> Row:
    """Time the `voice` set against eGeMAPS, interleaved so that load changes affect both."""
    feature_set = get_feature_set("voice")
    extractor = get_opensmile_extractor("eGeMAPSv02")
    baseline_durations = []
    durations = []
    for _ in range(_EXTRACTION_REPEAT_COUNT):
        baseline_durations.append(
            time_function(lambda: [extractor(clip, SAMPLE_RATE) for clip in clips])
        )
        durations.append(time_function(lambda: [feature_set.measure(clip) for clip in clips]))
    workload = f"`voice` descriptors, {len(clips)} {corpus_title} clips"
    return make_speedup_row(
        workload, "openSMILE eGeMAPS", min(baseline_durations), min(durations), "3×"
    )


def _time_combination_scoring(values: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    """Time the variance ratio criterion. The baseline is extrapolated from the small batch."""
    large_batch = draw_combinations(
        values.shape[1], _COMBINATION_SIZE, _LARGE_COMBINATION_COUNT, np.random.default_rng(0)
    )
    small_batch = large_batch[:_SMALL_COMBINATION_COUNT]

    def score_batch(batch: np.ndarray) -> np.ndarray:
        return VarianceRatio(values, labels).score(batch)

    baseline_seconds = time_function(
        lambda: [calinski_harabasz_score(values[:, columns], labels) for columns in small_batch], 3
    )
    for batch in (small_batch, large_batch):
        yield make_speedup_row(
            f"Scoring {len(batch):,} combinations",
            "`calinski_harabasz_score`",
            baseline_seconds * len(batch) / len(small_batch),
            time_function(partial(score_batch, batch), 9),
            "300×",
        )


def _time_tree_shap(values: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    """Time TreeSHAP. woodelf and shapiq explain one class per call, and are extrapolated."""
    import shap
    import shapiq
    from woodelf import WoodelfExplainer

    workload = "SHAP, 100 Extra Trees, 535 clips × 90"
    adapter = ClassifierAdapter("extra-trees").fit(values, labels)
    forest = adapter.estimator_
    class_count = len(adapter.classes_)
    seconds = time_function(lambda: compute_shap_values(adapter, values), 3)

    shap_explainer = shap.TreeExplainer(forest)
    parity_rows = values[:_SHAP_PARITY_ROW_COUNT]
    errors = (
        shap_explainer.shap_values(parity_rows) - compute_shap_values(adapter, parity_rows).values
    )
    baseline = f"`shap.TreeExplainer`; values differ by at most {np.abs(errors).max():.0e}"
    shap_seconds = time_function(lambda: shap_explainer.shap_values(values))
    yield make_speedup_row(workload, baseline, shap_seconds, seconds, "10×")

    class_seconds = time_function(
        lambda: WoodelfExplainer(forest).shap_values(pd.DataFrame(values))
    )
    baseline = "woodelf, timed on one class"
    yield make_speedup_row(workload, baseline, class_seconds * class_count, seconds, "2×")

    shapiq_explainer = shapiq.TreeExplainer(forest, max_order=1, index="SV", class_index=0)
    row_seconds = time_function(lambda: shapiq_explainer.explain(values[0]), 2)
    baseline = "shapiq, timed on one clip and class"
    yield make_speedup_row(
        workload, baseline, row_seconds * class_count * len(values), seconds, "2×"
    )
