"""Everything that format 1 stored opens whole. The samples were written by commit 61bf642."""

import io
import json
import shutil
import zipfile
from dataclasses import is_dataclass

import numpy as np
import pandas as pd
import pytest

import ser_core as ser
from ser_core.audio.degradation import TEST_DEGRADATIONS
from ser_core.jobs.queue import Job
from ser_core.jobs.request import JobStatus
from ser_core.papers.results import Reproduction
from ser_core.recipes.predictor import Predictor
from ser_core.storage.archive import read_artifact, write_artifact
from ser_core.storage.documents import encode_document, read_document
from ser_core.storage.reproductions import load_largest_reproduction
from ser_core.storage.workspace import Workspace
from tests.conftest import ROOT

SAMPLES = ROOT / "tests" / "formats" / "1"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
CHECKPOINT = "jobs/evaluate/folds/0123456789abcdef-7/0.ser"
ARCHIVES = {
    "run.ser": ser.Run,
    "boosting-run.ser": ser.Run,
    "cross-corpus-run.ser": ser.Run,
    "linear.ser": ser.Model,
    "svm.ser": ser.Model,
    "smote.ser": ser.Model,
    "voice.ser": ser.Model,
    "neural.ser": ser.Model,
    "table.ser": ser.DescriptorTable,
    "papers/fusion-emo-db-531.ser": Reproduction,
    "jobs/evaluate/iterations.ser": ser.BoostingResult,
    CHECKPOINT: Predictor,
}
# The current attribute of each renamed format 1 field, by current class.
RENAMED_FIELDS = {
    "History": {"tuned": "tuned_params"},
    "Iteration": {"winner": "best_classifier"},
    "Projection": {"members": "combination_indices", "centres": "means"},
    "Importance": {
        "worth": "feature_importances",
        "swarm": "top_component_indices",
        "swarm_shap": "top_component_shap",
        "swarm_values": "top_component_values",
    },
    "Predictor": {"centre": "mean", "head": "classifier", "head_inputs": "input_names"},
    "ClassifierSnapshot": {"classes": "labels", "tuned": "params"},
    "Model": {"stand_ins": "fold_predictors"},
    "TrainingReference": {
        "typical": "class_means",
        "landmarks": "training_embeddings",
        "farthest": "ood_threshold",
    },
    "SpeakerNorms": {
        "neutral": "neutral_mean",
        "between": "between_variance",
        "within": "within_variance",
    },
    "ModelCard": {"clips": "clip_count", "speakers": "speaker_count"},
    "CardScore": {"clips": "clip_count", "emotions": "emotion_count"},
    "Reproduction": {"clips": "clip_count", "figures": "scores", "corpus": "corpus_id"},
    "CorpusSource": {"confine": "allowed_root"},
}
IDENTIFIERS = {
    "corpus_id": {"EMO-DB": "emodb"},
    "condition": {"f(r), augmented, kfold:10": "f(r)/augmented/kfold:10"},
}
DEGRADATION_IDS = {f"{d.kind}: {d.strength}": key for key, d in TEST_DEGRADATIONS.items()}


def assert_preserved(stored, loaded, archive=None, path=""):
    """Assert that every value of the format 1 JSON `stored` is present in the object `loaded`."""
    if isinstance(loaded, np.ndarray):
        array = np.load(archive.open(stored))
        assert loaded.dtype == array.dtype, path
        np.testing.assert_array_equal(loaded, array, err_msg=path)
    elif isinstance(loaded, pd.DataFrame):
        assert loaded.drop(columns="recording_id").to_dict("list") == stored, path
    elif is_dataclass(loaded):
        if type(loaded).__name__ == "ClassifierSnapshot" and stored.pop("smote"):
            inputs = np.load(archive.open(stored.pop("inputs")))
            labels = np.load(archive.open(stored.pop("classes")))
            np.testing.assert_array_equal(loaded.inputs[: len(inputs)], inputs)
            np.testing.assert_array_equal(loaded.labels[: len(labels)], labels)
            assert set(np.bincount(loaded.labels)) == {np.bincount(labels).max()}
        for field, value in stored.items():
            name = RENAMED_FIELDS.get(type(loaded).__name__, {}).get(field, field)
            value = IDENTIFIERS[name][value] if name in IDENTIFIERS else value
            assert_preserved(value, getattr(loaded, name), archive, f"{path}.{name}")
    elif isinstance(stored, dict):
        assert len(loaded) == len(stored), path
        for key, value in stored.items():
            assert_preserved(value, loaded[DEGRADATION_IDS.get(key, key)], archive, f"{path}.{key}")
    elif isinstance(stored, list):
        for stored_item, loaded_item in zip(stored, loaded, strict=True):
            assert_preserved(stored_item, loaded_item, archive, path)
    else:
        assert loaded == stored, path


def read_json(name):
    return json.loads((SAMPLES / name).read_text("utf-8"))


@pytest.mark.parametrize(("name", "cls"), ARCHIVES.items())
def test_archive_fields_survive_migration_and_rewriting(name, cls, tmp_path):
    migrated = read_artifact(SAMPLES / name, cls)
    write_artifact(migrated, tmp_path / "rewritten.ser")
    with zipfile.ZipFile(SAMPLES / name) as archive:
        assert json.loads(archive.read("manifest.json"))["format"] == 1
        for loaded in (migrated, read_artifact(tmp_path / "rewritten.ser", cls)):
            assert_preserved(json.loads(archive.read("content.json")), loaded, archive)


@pytest.mark.parametrize("name", ["settings.json", "cross-corpus-settings.json"])
def test_settings_file_fields_survive_migration(name, tmp_path):
    settings = read_document(SAMPLES / name, ser.RunSettings)
    assert_preserved(read_json(name), settings)
    (tmp_path / name).write_bytes(encode_document(settings))
    assert read_document(tmp_path / name, ser.RunSettings) == settings


def test_sample_boost_settings_all_differ_from_the_defaults():
    stored = read_json("settings.json")["recipe"]["boosting"]
    defaults = vars(ser.recipe("boosting-paper").boosting)
    assert stored.keys() == defaults.keys() - {"rank_whole_pool"}  # Added in format 2.
    assert [name for name, value in stored.items() if value == defaults[name]] == []


@pytest.mark.parametrize(
    "kind", ["evaluate", "train", "measure", "download", "reproduce", "encoder"]
)
def test_job_request_fields_survive_migration(kind):
    stored = read_json(f"jobs/{kind}/request.json")
    request = Job(SAMPLES / "jobs" / kind).read_request()
    config = {
        key: stored.pop(key) for key in ("recipe", "protocol", "seed", "robustness", "baseline")
    }
    has_history = stored.pop("history")
    assert_preserved(stored, request)
    assert has_history == bool(request.config and request.config.recipe.boosting)
    if kind in ("evaluate", "train"):
        assert_preserved(config, request.config)
        assert request.config.shap == (kind == "evaluate")
    assert request.features == ("fusion" if kind == "measure" else "")
    if kind == "download":
        assert request.source.corpus_id == "ravdess"


def test_job_status_corpus_record_and_reproduction_open():
    status = Job(SAMPLES / "jobs" / "evaluate").read_status()
    assert status == JobStatus("cancelled", "It was cancelled", 2, 5)
    (source,) = Workspace(SAMPLES).list_sources()
    assert (source.name, source.columns) == ("Sample", {"emotion": "mood"})
    assert len(source.load_corpus().clips) == 2
    assert load_largest_reproduction("fusion", "emodb", SAMPLES).clip_count == 535


def test_migration_derives_identifiers_and_options():
    boosted = ser.load_run(SAMPLES / "boosting-run.ser").settings
    assert (boosted.corpus_id, boosted.robustness, boosted.baseline) == ("emodb", True, True)
    crossed = ser.load_run(SAMPLES / "cross-corpus-run.ser").settings
    assert (crossed.corpus_id, crossed.test_corpus_id, crossed.shap) == ("emodb", "ravdess", True)
    assert "emodb/03a01nc" in set(ser.load_model(SAMPLES / "voice.ser").clips["recording_id"])
    assert ser.load_model(SAMPLES / "linear.ser").card.corpus_id == ""


def test_stored_run_keeps_its_score_and_history():
    run = ser.load_run(SAMPLES / "run.ser")
    assert run.scores["uar"] == pytest.approx(EXPECTED["uar"])
    pools = [run.boosting.names(iteration.pool) for iteration in run.boosting.history.iterations]
    assert pools == EXPECTED["pools"]


@pytest.mark.parametrize(("name", "column_count"), [("linear", 8), ("svm", 8), ("smote", 10)])
def test_stored_table_model_keeps_its_probabilities(name, column_count):
    predictor = ser.load_model(SAMPLES / f"{name}.ser").predictor
    probabilities = predictor.predict_proba(np.eye(column_count, dtype=np.float32)[:1])[0]
    assert probabilities == pytest.approx(EXPECTED[name], abs=1e-4)


def test_stored_checkpoint_keeps_its_probabilities():
    predictor = read_artifact(SAMPLES / CHECKPOINT, Predictor)
    probabilities = predictor.predict_proba(np.eye(10, dtype=np.float32)[:1])[0]
    assert probabilities == pytest.approx(EXPECTED["checkpoint"], abs=1e-4)


@pytest.mark.parametrize("name", ["voice", "neural"])
def test_stored_audio_model_keeps_its_probabilities(name, clip_path, request):
    request.getfixturevalue(f"{name}_model")  # installs the encoder
    probabilities = ser.predict(clip_path("12a01Nb"), SAMPLES / f"{name}.ser").probabilities
    assert list(probabilities) == list(EXPECTED[name])
    log_probabilities = np.log(list(probabilities.values()))
    assert log_probabilities == pytest.approx(np.log(list(EXPECTED[name].values())), abs=0.01)


@pytest.mark.parametrize("current", [False, True], ids=["format 1", "current format"])
def test_unknown_and_missing_fields_are_refused(current, tmp_path):
    path = shutil.copy(SAMPLES / "boosting-run.ser", tmp_path)
    if current:
        ser.save(ser.load_run(path), path)
    for old, new, cause in [
        (b'"most_kept":40', b'"most_kept":40,"max_kept":9', "unknown field `max_kept`"),
        (b'"most_kept":40,', b"", "missing required field `most_kept`"),
    ]:
        edited = io.BytesIO()
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(edited, "w") as target:
            for member in source.namelist():
                target.writestr(member, source.read(member).replace(old, new))
        with pytest.raises(ser.SerError, match=cause):
            read_artifact(edited.getvalue(), ser.Run)
