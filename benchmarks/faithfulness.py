"""Faithfulness of explanations: deletion tests, stability, and recovery of planted cues."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

import ser_core as ser
from benchmarks.inputs import load_clips
from benchmarks.reporting import Row
from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.decoding import decode_audio
from ser_core.audio.degradation import add_noise
from ser_core.audio.encoding import encode_audio
from ser_core.audio.resynthesis import Resynthesizer
from ser_core.explanation.attribution import Attribution, compute_attribution
from ser_core.explanation.explain import explain_prediction
from ser_core.explanation.timeline import compute_timeline, remove_spans
from ser_core.features.common import PITCH_LEVEL, PITCH_VARIATION, TEMPO
from ser_core.features.table import DescriptorTable, compute_fingerprint
from ser_core.inference.model import Model
from ser_core.inference.prediction import predict_probabilities, predict_recording


class _AcousticCue(NamedTuple):
    """A resynthesis `control`, its values with and without the cue, and the expected `family`.

    Clips without the cue get the opposite change, so that resynthesis artifacts are not a cue.
    """

    control: str
    cued_value: float
    uncued_value: float
    family: str


_ACOUSTIC_CUES = {
    "pitch +4 against -4 semitones": _AcousticCue("pitch", 4.0, -4.0, PITCH_LEVEL),
    "pitch range ×1.5 against ×0.67": _AcousticCue("range", 1.5, 0.67, PITCH_VARIATION),
    "tempo ×0.8 against ×1.25": _AcousticCue("tempo", 0.8, 1.25, TEMPO),
}
_INAUDIBLE_PERTURBATIONS: dict[str, Callable[[Samples], Samples]] = {
    "a gain of -1 dB": lambda clip: clip * np.float32(0.89),
    "an offset of 1%": lambda clip: clip + np.float32(0.01),
    "13 ms of silence in front": lambda clip: np.pad(clip, (13 * SAMPLE_RATE // 1000, 0)),
    "saving at 44.1 kHz": lambda clip: decode_audio(encode_audio(clip, rate=44_100)),
    "noise 60 dB down": lambda clip: add_noise(
        clip, np.random.default_rng(0).normal(size=len(clip)), 60
    ),
    "MP3 at 192 kbit/s": lambda clip: decode_audio(
        encode_audio(clip, container="mp3", codec="libmp3lame", bit_rate=192_000, rate=44_100)
    ),
}
_TOP_FAMILY_COUNT = 3
_RANDOM_FAMILY_DRAWS = 10
_RANDOM_WINDOW_DRAWS = 3
_CUE_DESCRIPTOR_COUNT = 3
_CUE_SHIFT_SD = 3


def measure_faithfulness(corpora_directory: Path) -> Iterator[Row]:
    """Test the shipped models' explanations on samples of all three corpora."""
    unseen_clips = load_clips(corpora_directory / "ravdess", 7)
    unseen_clips += load_clips(corpora_directory / "tess", 7)
    mixed_clips = load_clips(corpora_directory / "emodb", 5) + unseen_clips[::3]
    models = {name: ser.load_model(name) for name in ("voice", "neural")}

    drops = _map_clips(_compute_family_drops, models["voice"], mixed_clips)
    yield _make_deletion_row(f"Removing the top {_TOP_FAMILY_COUNT} families, `voice`", drops)
    for name, model in models.items():
        drops = _map_clips(_compute_window_drops, model, mixed_clips[::2])
        yield _make_deletion_row(f"Cutting out the top fifth of the moments, `{name}`", drops)
    stability = _map_clips(_check_family_stability, models["voice"], mixed_clips)
    for perturbation, is_stable in zip(_INAUDIBLE_PERTURBATIONS, stability.T, strict=True):
        title = f"Same top {_TOP_FAMILY_COUNT} families after {perturbation}"
        yield _make_pass_rate_row(title, is_stable, "90%")
    yield from _measure_planted_cues(corpora_directory / "emodb")
    for name, model in models.items():
        title = f"RAVDESS and TESS speech gets an answer, `{name}`"
        yield _make_pass_rate_row(title, _map_clips(_has_label, model, unseen_clips), "95%")


def _map_clips(
    function: Callable[[Model, Samples], object], model: Model, clips: list[Samples]
) -> np.ndarray:
    """Apply `function` to each of `clips`, dropping None. Training clips get a held-out `model`."""
    tasks = (
        delayed(function)(model.get_held_out_model(compute_fingerprint(clip)), clip)
        for clip in clips
    )
    return np.array([result for result in Parallel(-1, "threading")(tasks) if result is not None])


def _make_pass_rate_row(title: str, passed: np.ndarray, target: str) -> Row:
    """Report the mean of the Boolean array `passed`, shape (n_clips,)."""
    return {"Test": title, "Clips": len(passed), "Result": f"{passed.mean():.0%}", "Target": target}


def _make_deletion_row(title: str, drops: np.ndarray) -> Row:
    """Report `drops`, shape (n_clips, 2): probability lost by top-ranked and by random deletion."""
    top_drop, random_drop = 100 * drops.mean(axis=0)
    result = f"{top_drop / random_drop:.1f}× ({top_drop:.0f} points against {random_drop:.0f})"
    return {"Test": title, "Clips": len(drops), "Result": result, "Target": "2×"}


def _has_label(model: Model, clip: Samples) -> bool:
    """Return False if `model` abstains on `clip`."""
    return predict_recording(model, clip).label is not None


def _attribute_clip(model: Model, clip: Samples) -> Attribution | None:
    """Return the attribution for `clip`, or None if `model` abstains."""
    return explain_prediction(predict_recording(model, clip)).attribution


def _compute_family_drops(model: Model, clip: Samples) -> list[float] | None:
    """Return the drop in the label's probability without the top families, and random families.

    A deleted descriptor is set to NaN, which `model` imputes with the training mean.
    """
    if not (attribution := _attribute_clip(model, clip)):
        return None
    values = model.measure(clip)
    rng = np.random.default_rng(len(clip))
    descriptor_families = [descriptor.family for descriptor in model.descriptors]

    def predict_without(families: np.ndarray) -> float:
        masked_values = np.where(np.isin(descriptor_families, families), np.nan, values)
        return predict_probabilities(model, masked_values)[attribution.label]

    ranking = attribution.families.index.to_numpy()
    original = predict_without(ranking[:0])
    without_top = predict_without(ranking[:_TOP_FAMILY_COUNT])
    without_random = [
        predict_without(rng.permutation(ranking)[:_TOP_FAMILY_COUNT])
        for _ in range(_RANDOM_FAMILY_DRAWS)
    ]
    return [original - without_top, original - float(np.mean(without_random))]


def _compute_window_drops(model: Model, clip: Samples) -> list[float] | None:
    """Return the drop in the label's probability without the top, and a random, fifth of `clip`."""
    if not (attribution := _attribute_clip(model, clip)):
        return None
    timeline = compute_timeline(model, clip, attribution)
    rng = np.random.default_rng(len(clip))
    edges = (timeline.edges * SAMPLE_RATE).astype(int)
    window_count = len(timeline.evidence)
    deleted_count = max(1, round(window_count / 5))

    def predict_without(window_order: np.ndarray) -> float:
        spans = [(edges[index], edges[index + 1]) for index in window_order[:deleted_count]]
        values = model.measure(remove_spans(clip, spans))
        return predict_probabilities(model, values)[attribution.label]

    original = predict_without(np.empty(0, int))
    without_top = predict_without(np.argsort(-timeline.evidence))
    without_random = [
        predict_without(rng.permutation(window_count)) for _ in range(_RANDOM_WINDOW_DRAWS)
    ]
    return [original - without_top, original - float(np.mean(without_random))]


def _check_family_stability(model: Model, clip: Samples) -> list[bool] | None:
    """Return, for each inaudible perturbation of `clip`, whether the top families are unchanged."""
    if not (attribution := _attribute_clip(model, clip)):
        return None
    expected_families = set(attribution.families.index[:_TOP_FAMILY_COUNT])
    results = []
    for perturb in _INAUDIBLE_PERTURBATIONS.values():
        values = model.measure(perturb(clip))
        perturbed = compute_attribution(model, values, attribution.label, attribution.rival)
        results.append(set(perturbed.families.index[:_TOP_FAMILY_COUNT]) == expected_families)
    return results


def _measure_planted_cues(corpus_directory: Path) -> Iterator[Row]:
    """Plant a cue in half of the neutral and bored clips, and check that its family ranks first."""
    corpus = ser.load_corpus(corpus_directory)
    table = ser.describe(corpus)
    table = table.take(np.flatnonzero(table.clips["emotion"].isin(["neutral", "bored"])))
    is_cued = np.arange(len(table.clips)) % 2 == 0
    rng = np.random.default_rng(0)

    families = np.array([descriptor.family for descriptor in table.descriptors])
    recovered = []
    for family in np.unique(families):
        columns = rng.permutation(np.flatnonzero(families == family))[:_CUE_DESCRIPTOR_COUNT]
        shift = np.zeros(len(families))
        shift[columns] = _CUE_SHIFT_SD * np.nanstd(table.values, axis=0)[columns]
        values = table.values + np.outer(is_cued, shift)
        recovered.append(_find_top_families(table, values, is_cued) == family)
    title = (
        f"A cue of {_CUE_SHIFT_SD} SD in {_CUE_DESCRIPTOR_COUNT} descriptors comes first, for each "
        "family in turn"
    )
    yield _make_pass_rate_row(title, np.concatenate(recovered), "found")

    model = ser.load_model("voice")
    resynthesizers = [
        Resynthesizer(decode_audio(corpus.get_path(file))) for file in table.clips["file"]
    ]
    for description, cue in _ACOUSTIC_CUES.items():
        control_values = np.where(is_cued, cue.cued_value, cue.uncued_value)
        values = np.array(
            [
                model.measure(resynthesizer.render({cue.control: value}))
                for resynthesizer, value in zip(resynthesizers, control_values, strict=True)
            ]
        )
        top_families = _find_top_families(table, values, is_cued)
        title = f"A cue in the sound, {description}: {cue.family} comes first"
        row = _make_pass_rate_row(title, top_families == cue.family, "found")
        confusions = Counter(top_families[top_families != cue.family])
        other_family, count = confusions.most_common(1)[0] if confusions else ("others", 0)
        row["Result"] = f"{row['Result']} ({other_family}: {count / len(top_families):.0%})"
        yield row


def _find_top_families(
    table: DescriptorTable, values: np.ndarray, is_cued: np.ndarray
) -> np.ndarray:
    """Train on `values` to predict `is_cued`; return each cued clip's top held-out family."""
    clips = table.clips.assign(emotion=np.where(is_cued, "cue", "plain"))
    model = ser.train(replace(table, values=values, clips=clips), "voice", copies=())
    top_families = []
    for fingerprint, row in zip(clips["fingerprint"][is_cued], values[is_cued], strict=True):
        attribution = compute_attribution(
            model.get_held_out_model(fingerprint), row, "cue", "plain"
        )
        top_families.append(attribution.families.index[0])
    return np.array(top_families)
