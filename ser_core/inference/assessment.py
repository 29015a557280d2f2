"""Score a trained model on a corpus through the prediction path."""

from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import delayed

from ser_core import limits
from ser_core.audio.augmentation import apply_augmentation
from ser_core.audio.decoding import decode_audio
from ser_core.audio.degradation import TEST_DEGRADATIONS
from ser_core.corpora.corpus import Corpus
from ser_core.errors import AudioError, SerError
from ser_core.evaluation.cross_validation import BASELINE_CLIP_COUNT
from ser_core.execution import ProgressCallback, no_progress, run_parallel
from ser_core.features.extraction import extract_features
from ser_core.features.table import DescriptorTable, compute_fingerprint
from ser_core.inference.card import CardScore
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction, predict_recording, predict_row
from ser_core.inference.scoring import score_probabilities
from ser_core.recipes.baseline import NEUTRAL

_BATCH_SIZE = 32
_MIN_CLIPS_FOR_PROCESSES = 200


@dataclass(frozen=True, eq=False)
class _ClipResult:
    """A `Prediction` without its model, which is too large to return from a worker."""

    fingerprint: str
    probabilities: dict[str, float]
    labels: list[str]
    values: np.ndarray | None

    @classmethod
    def from_prediction(cls, prediction: Prediction, fingerprint: str) -> _ClipResult:
        values = prediction.representative_segment.values
        return cls(fingerprint, prediction.probabilities, prediction.labels, values)


def assess_model(
    model: Model,
    corpus: Corpus | DescriptorTable,
    *,
    baseline: bool = False,
    robustness: bool = False,
    seed: int = 0,
    jobs: int = -1,
    progress: ProgressCallback = no_progress,
) -> CardScore:
    """Predict and score every clip of `corpus`. The parameters are those of `evaluate_model`."""
    if isinstance(corpus, Corpus) and corpus.values is not None:
        corpus = extract_features(corpus)
    if robustness and isinstance(corpus, DescriptorTable):
        raise SerError("robustness needs the audio to degrade, and this is a table of descriptors")
    name = corpus.name if isinstance(corpus, Corpus) else corpus.corpus
    is_known = corpus.clips["emotion"].isin(model.emotions)
    if not is_known.any():
        raise SerError(f"{name} has none of the model's emotions: {', '.join(model.emotions)}")
    clips = corpus.clips[is_known]
    if isinstance(corpus, DescriptorTable):
        outcomes = _predict_table(model, corpus.take(is_known.to_numpy()))
    else:
        outcomes = _predict_corpus(model, corpus, clips, "", jobs, progress)
    errors = [outcome for outcome in outcomes if isinstance(outcome, str)]
    results = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    if not results:
        raise SerError(f"No usable clip in {name}. {errors[0]}")
    clips = clips[[not isinstance(outcome, str) for outcome in outcomes]].reset_index(drop=True)
    clips = clips.assign(fingerprint=[result.fingerprint for result in results])

    notes = []
    if not is_known.all():
        unknown = ", ".join(sorted(set(corpus.clips["emotion"][~is_known])))
        notes.append(f"{(~is_known).sum()} clips are left out: the model has no label {unknown}.")
    is_training_clip = clips["fingerprint"].isin(model.clips["fingerprint"])
    is_training_clip |= clips["recording_id"].isin(set(model.clips["recording_id"]) - {""})
    protocol = f"{name}, which the model never saw"
    if is_training_clip.any():
        protocol = (
            f"{name}; its {is_training_clip.sum()} training clips by copies of the model that "
            "never saw them"
        )
    elif name in set(model.clips.get("corpus", [model.card.corpus])):
        protocol = f"{name}, on clips that the model never saw"
    score = _score_results(model, clips, results, name, protocol)
    statistics = dict(score.statistics)
    if baseline:
        statistics |= _score_baseline(model, clips, results, seed)
    for degradation_id in TEST_DEGRADATIONS if robustness else ():
        assert isinstance(corpus, Corpus)
        degraded = [
            _ClipResult("", {}, [], None) if isinstance(outcome, str) else outcome
            for outcome in _predict_corpus(model, corpus, clips, degradation_id, jobs, progress)
        ]
        statistics[f"uar_{degradation_id}"] = _score_results(model, clips, degraded).uar
    return replace(score, statistics=statistics, notes=notes, skipped=corpus.skipped + errors)


def _score_results(
    model: Model,
    clips: pd.DataFrame,
    results: list[_ClipResult],
    corpus_name: str = "",
    protocol: str = "",
) -> CardScore:
    emotions = model.emotions
    probabilities = [[result.probabilities.get(e, 0.0) for e in emotions] for result in results]
    label_sets = [np.isin(emotions, result.labels) for result in results]
    return score_probabilities(
        clips, emotions, np.array(probabilities), np.array(label_sets), corpus_name, protocol
    )


def _score_baseline(
    model: Model, clips: pd.DataFrame, results: list[_ClipResult], seed: int
) -> dict[str, float]:
    """Return UAR with and without a baseline, on the clips that are not part of one."""
    adjusted = {}
    is_answered = np.array([result.values is not None for result in results])
    for speaker, own_clips in clips.groupby("speaker"):
        neutral = own_clips[(own_clips["emotion"] == NEUTRAL) & is_answered[own_clips.index]]
        if not speaker or model.norms is None or len(neutral) < BASELINE_CLIP_COUNT:
            continue
        chosen = neutral.sample(BASELINE_CLIP_COUNT, random_state=seed)
        offset = model.norms.estimate_offset(np.array([results[i].values for i in chosen.index]))
        speaker_model = replace(model, offset=offset)
        for index in own_clips.index[~own_clips["fingerprint"].isin(chosen["fingerprint"])]:
            result = results[index]
            if result.values is not None:
                recording_id = clips["recording_id"][index]
                prediction = predict_row(
                    speaker_model, result.values, result.fingerprint, recording_id
                )
                result = _ClipResult.from_prediction(prediction, result.fingerprint)
            adjusted[index] = result
    if not adjusted:
        raise SerError(
            f"A speaker baseline needs {BASELINE_CLIP_COUNT} neutral clips of a speaker, and a "
            "model trained on neutral clips of several speakers"
        )
    scored = clips.loc[list(adjusted)].reset_index(drop=True)
    unadjusted = [results[index] for index in adjusted]
    return {
        "uar_without_baseline": _score_results(model, scored, unadjusted).uar,
        "uar_with_baseline": _score_results(model, scored, list(adjusted.values())).uar,
    }


def _predict_table(model: Model, table: DescriptorTable) -> list[_ClipResult | str]:
    rows = model.select_columns(table)
    identifiers = table.clips[["fingerprint", "recording_id"]].to_numpy()
    return [
        _ClipResult.from_prediction(predict_row(model, row, fingerprint, recording_id), fingerprint)
        for row, (fingerprint, recording_id) in zip(rows, identifiers, strict=True)
    ]


def _predict_corpus(
    model: Model,
    corpus: Corpus,
    clips: pd.DataFrame,
    degradation_id: str,
    jobs: int,
    progress: ProgressCallback,
) -> list[_ClipResult | str]:
    """Return the result of each of `clips`, or the reason why its file cannot be read."""
    use_threads = model.get_feature_set().releases_gil or len(clips) < _MIN_CLIPS_FOR_PROCESSES
    files = zip(map(corpus.get_path, clips["file"]), clips["recording_id"], strict=True)
    tasks = (
        delayed(_predict_batch)(model, batch, degradation_id)
        for batch in batched(files, _BATCH_SIZE, strict=False)
    )
    outcomes: list[_ClipResult | str] = []
    for batch_outcomes in run_parallel(tasks, jobs=jobs, threads=use_threads):
        outcomes += batch_outcomes
        progress(f"Predicting {corpus.name} {degradation_id}".strip(), len(outcomes), len(clips))
    return outcomes


def _predict_batch(
    model: Model, files: tuple[tuple[Path, str], ...], degradation_id: str
) -> list[_ClipResult | str]:
    outcomes: list[_ClipResult | str] = []
    for path, recording_id in files:
        try:
            samples = decode_audio(path, max_seconds=limits.MAX_CLIP_SECONDS)
            fingerprint = compute_fingerprint(samples)
            if degradation_id:
                samples = apply_augmentation(samples, degradation_id)
        except AudioError as error:
            outcomes.append(str(error))
            continue
        held_out_model = model.get_held_out_model(fingerprint, recording_id)
        prediction = predict_recording(held_out_model, samples)
        outcomes.append(_ClipResult.from_prediction(prediction, fingerprint))
    return outcomes
