"""Operations on recordings: prediction, explanation and counterfactuals."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ser_core.api.artifacts import DEFAULT_MODEL, FALLBACK_MODEL, ModelLike, load_model
from ser_core.audio.decoding import AudioSource, decode_audio
from ser_core.corpora.directories import AUDIO_SUFFIXES, list_files
from ser_core.corpora.sheets import parse_numeric_columns, read_sheet
from ser_core.errors import FallbackWarning, SerError
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.explanation.explain import Explanation, explain_prediction
from ser_core.features.table import DescriptorTable, compute_fingerprint
from ser_core.inference.model import Model
from ser_core.inference.prediction import (
    Prediction,
    apply_speaker_baseline,
    predict_recording,
    predict_row,
)

if TYPE_CHECKING:
    from ser_core.explanation.counterfactuals import Counterfactual, WhatIf

_BATCH_SIZE = 16
_MIN_FILES_FOR_PROCESSES = 200  # A worker process takes about a second to start.
_DOWNLOAD_RETRY_SECONDS = 600
_download_failures: dict[Path, tuple[float, str]] = {}  # time and message, by graph path


def prepare_model(
    model: ModelLike | None = None,
    *,
    baseline: Sequence[AudioSource] = (),
    sample_rate: int | None = None,
    progress: ProgressCallback = no_progress,
) -> Model:
    """Load a model, install its encoder if it has one, and apply a speaker baseline.

    Parameters
    ----------
    model, baseline, sample_rate, progress
        As for `predict`.
    """
    model = _load_default_model(progress) if model is None else load_model(model)
    if model.accepts_audio:
        model.get_feature_set().install(progress)
    if not len(baseline):
        return model
    clips = [
        decode_audio(clip, sample_rate=sample_rate if isinstance(clip, np.ndarray) else None)
        for clip in baseline
    ]
    return apply_speaker_baseline(model, clips)


def predict(
    recording: AudioSource,
    model: ModelLike | None = None,
    *,
    sample_rate: int | None = None,
    baseline: Sequence[AudioSource] = (),
    recording_id: str = "",
    progress: ProgressCallback = no_progress,
) -> Prediction:
    """Predict the emotion of a recording of any length.

    A training clip of the model is predicted by a copy of the model that never saw it.

    Parameters
    ----------
    recording
        A path, a file's bytes, a binary file object, or samples of shape (n_samples,),
        (n_samples, n_channels) or (n_channels, n_samples).
    model
        A model, a `.ser` path, or the id or name of a shipped or stored model. The default is
        "neural", or "clinical" with a `FallbackWarning` if the encoder cannot be fetched.
    sample_rate
        Sample rate in Hz of `recording` and `baseline` where they are arrays.
    baseline
        About three neutral recordings of the same speaker.
    recording_id
        The recording's identifier in a published corpus, from `Corpus.clips`.
    progress
        Called with a task description, the completed count and the total count.
    """
    return _decode_and_predict(recording, model, sample_rate, baseline, recording_id, progress)[1]


def explain(
    recording: AudioSource | Prediction,
    model: ModelLike | None = None,
    *,
    rather_than: str | None = None,
    sample_rate: int | None = None,
    baseline: Sequence[AudioSource] = (),
) -> Explanation:
    """Attribute a recording's label to its descriptors.

    Parameters
    ----------
    recording
        As for `predict`, or a `Prediction`, which is explained with the model that made it.
    model, sample_rate, baseline
        As for `predict`.
    rather_than
        The emotion to contrast the label with; by default the runner-up.
    """
    if not isinstance(recording, Prediction):
        recording = predict(recording, model, sample_rate=sample_rate, baseline=baseline)
    return explain_prediction(recording, rather_than)


def apply_what_if(
    recording: AudioSource,
    changes: Mapping[str, float],
    model: ModelLike | None = None,
    *,
    sample_rate: int | None = None,
    baseline: Sequence[AudioSource] = (),
) -> Counterfactual:
    """Resynthesize a recording with other prosody, and predict the new audio.

    Parameters
    ----------
    recording, model, sample_rate, baseline
        As for `predict`. Of a long recording, the representative segment is used.
    changes
        Any of `pitch` (semitones), `range`, `tempo`, `pauses` (factors) and `tilt` (dB/octave).
    """
    what_if, _ = _make_what_if(recording, model, sample_rate, baseline)
    return what_if.apply(changes)


def find_counterfactual(
    recording: AudioSource,
    model: ModelLike | None = None,
    *,
    sample_rate: int | None = None,
    baseline: Sequence[AudioSource] = (),
) -> Counterfactual | None:
    """Return the smallest prosodic change found that changes the label, or None.

    Parameters
    ----------
    recording, model, sample_rate, baseline
        As for `apply_what_if`.
    """
    what_if, label = _make_what_if(recording, model, sample_rate, baseline)
    return what_if.find_counterfactual(label)


def predict_table(path: str | Path, model: ModelLike) -> dict[int, Prediction]:
    """Predict each row of a feature table, keyed by its row number in the file.

    Parameters
    ----------
    path
        A table with the columns that the model uses, matched by name. Labels are not needed.
    model
        A model trained on such a table; see `predict`.
    """
    path = Path(path)
    model = load_model(model)
    sheet = read_sheet(path)
    names = [descriptor.name for descriptor in model.descriptors]
    for column in model.predictor.columns:
        if names[column] not in sheet:
            raise SerError(f"{path.name} has no column {names[column]!r}, which this model needs")
    numbers = parse_numeric_columns(sheet.reindex(columns=names, fill_value=""), name=path.name)
    values = numbers.reindex(columns=names).to_numpy(np.float32)
    return {
        row_number: predict_row(model, row, compute_fingerprint(row))
        for row_number, row in zip(sheet.index, values, strict=True)
    }


def predict_table_row(table: DescriptorTable, index: int, model: ModelLike) -> Prediction:
    """Predict the clip at position `index` of `table` with `model`, without its audio."""
    model = load_model(model)
    clip = table.clips.iloc[index]
    return predict_row(
        model, model.select_columns(table)[index], clip["fingerprint"], clip["recording_id"]
    )


def predict_files(
    paths: Sequence[str | Path], model: ModelLike | None = None, *, jobs: int = -1
) -> Iterator[dict[str, Any]]:
    """Yield the JSON record of `ser predict` for each file, in order.

    Parameters
    ----------
    paths
        Recordings or directories of them; feature tables for a model trained on one. An
        unreadable file yields a record with `file` and `error`.
    model
        As for `predict`.
    jobs
        Core count; -1 uses all.
    """
    model = prepare_model(model)
    files = []
    for path in paths:
        members = list_files(Path(path), AUDIO_SUFFIXES) if Path(path).is_dir() else []
        files += [str(Path(path, member)) for member in members] or [str(path)]
    if len(files) < 2 * _BATCH_SIZE:
        results: Iterator[list[dict[str, Any]]] = (_predict_batch([file], model) for file in files)
    else:
        from joblib import delayed

        batches = batched(files, _BATCH_SIZE, strict=False)
        tasks = (delayed(_predict_batch)(batch, model) for batch in batches)
        threads = len(files) < _MIN_FILES_FOR_PROCESSES or model.features == "neural"
        results = run_parallel(tasks, jobs=jobs, threads=threads)
    for records in results:
        yield from records


def _load_default_model(progress: ProgressCallback) -> Model:
    """Return `DEFAULT_MODEL` if its encoder can be installed, and otherwise `FALLBACK_MODEL`."""
    from ser_core.features import encoder

    graph_path = encoder.get_graph_path()
    failure_time, cause = _download_failures.get(graph_path, (-math.inf, ""))
    if encoder.is_encoder_installed() or time.monotonic() - failure_time > _DOWNLOAD_RETRY_SECONDS:
        try:
            encoder.install_encoder(progress)
            return load_model(DEFAULT_MODEL)
        except encoder.EncoderUnavailableError as error:
            cause = str(error)
            _download_failures[graph_path] = (time.monotonic(), cause)
    message = f"The less accurate {FALLBACK_MODEL} model answers. {cause}"
    warnings.warn(message, FallbackWarning, skip_file_prefixes=(str(Path(__file__).parent),))
    return load_model(FALLBACK_MODEL)


def _predict_batch(files: Sequence[str], model: Model) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    for file in files:
        try:
            if model.accepts_audio:
                records.append({"file": file, **predict(file, model).to_dict()})
            else:
                for row_number, prediction in predict_table(file, model).items():
                    records.append({"file": file, "row": row_number, **prediction.to_dict()})
        except (SerError, OSError) as error:
            records.append({"file": file, "error": str(error)})
    return records


def _decode_and_predict(
    recording: AudioSource,
    model: ModelLike | None,
    sample_rate: int | None,
    baseline: Sequence[AudioSource],
    recording_id: str = "",
    progress: ProgressCallback = no_progress,
) -> tuple[np.ndarray, Prediction]:
    model = prepare_model(model, baseline=baseline, sample_rate=sample_rate, progress=progress)
    model.get_feature_set()  # Raises for a model that cannot label audio.
    rate_is_for_baseline = not isinstance(recording, np.ndarray) and len(baseline) > 0
    samples = decode_audio(recording, sample_rate=None if rate_is_for_baseline else sample_rate)
    return samples, predict_recording(model, samples, recording_id=recording_id, progress=progress)


def _make_what_if(
    recording: AudioSource,
    model: ModelLike | None,
    sample_rate: int | None,
    baseline: Sequence[AudioSource],
) -> tuple[WhatIf, str]:
    from ser_core.explanation.counterfactuals import WhatIf

    samples, prediction = _decode_and_predict(recording, model, sample_rate, baseline)
    segment = prediction.representative_segment
    if not segment.label:
        raise SerError(f"The recording has no label to change. {prediction.reason}")
    return WhatIf(segment.model, segment.slice_samples(samples), segment.notes), segment.label
