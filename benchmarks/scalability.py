"""Time and peak memory as corpora and recordings grow."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import ser_core as ser
from benchmarks.inputs import load_clips
from benchmarks.reporting import Row, format_duration
from benchmarks.timing import SER_COMMAND, time_command
from ser_core.audio import SAMPLE_RATE
from ser_core.audio.augmentation import add_white_noise
from ser_core.audio.decoding import decode_audio
from ser_core.audio.degradation import perturb_speed
from ser_core.audio.encoding import encode_audio
from ser_core.corpora.corpus import CLIP_COLUMNS

_CLIP_COUNTS = (535, 5000, 50_000)
_RECORDING_MINUTES = (6, 60)
# The commands share one cache, which the first fills.
_CACHE_STATES = {"boost": "cold", "evaluate --augment none": "warm"}


def measure_large_corpora(corpora_directory: Path) -> Iterator[Row]:
    """Time `ser boost` and `ser evaluate` on corpora of perturbed EMO-DB clips."""
    corpus = ser.load_corpus(corpora_directory / "emodb")
    source_indices = np.arange(max(_CLIP_COUNTS)) % len(corpus.clips)
    clips = corpus.clips[CLIP_COLUMNS].iloc[source_indices].reset_index(drop=True)
    labels = clips.assign(file=clips.index.map("{}.wav".format))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        Parallel(-1)(
            delayed(_write_perturbed_copies)(corpus.get_path(file), clip_indices, directory)
            for file, clip_indices in clips.groupby("file").indices.items()
        )
        for clip_count in _CLIP_COUNTS:
            labels_path = directory / f"{clip_count}.csv"
            labels.head(clip_count).to_csv(labels_path, index=False)
            home_directory = directory / f"home{clip_count}"
            home_directory.mkdir()
            for arguments, cache_state in _CACHE_STATES.items():
                result = time_command(
                    [*SER_COMMAND, *arguments.split(), labels_path, "--json"], home_directory
                )
                assert json.loads(result.stdout)["clips"] == clip_count
                yield {
                    "Command": f"`ser {arguments}`, {cache_state} cache",
                    "Clips": f"{clip_count:,}",
                    "Time": format_duration(result.seconds),
                    "Per clip": format_duration(result.seconds / clip_count),
                    "Peak memory": f"{result.peak_gigabytes:.2f} GB",
                }


def measure_long_recordings(corpora_directory: Path) -> Iterator[Row]:
    """Time `ser predict` on concatenated RAVDESS clips."""
    samples = np.concatenate(load_clips(corpora_directory / "ravdess"))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "long.wav")
        for minutes in _RECORDING_MINUTES:
            path.write_bytes(encode_audio(samples[: minutes * 60 * SAMPLE_RATE]))
            result = time_command([*SER_COMMAND, "predict", path, "--json"])
            yield {
                "Minutes": minutes,
                "Segments": len(json.loads(result.stdout)["segments"]),
                "`ser predict`": format_duration(result.seconds),
                "Peak memory": f"{result.peak_gigabytes:.2f} GB",
            }


def _write_perturbed_copies(path: Path, clip_indices: np.ndarray, output_directory: Path) -> None:
    """Write a copy of `path` for each of `clip_indices`, which is both its seed and its stem."""
    samples = decode_audio(path)
    for index in clip_indices:
        rng = np.random.default_rng(index)
        perturbed = add_white_noise(perturb_speed(samples, rng), rng)
        (output_directory / f"{index}.wav").write_bytes(encode_audio(perturbed))
