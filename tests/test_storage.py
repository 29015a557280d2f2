import io
import zipfile
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ser_core as ser
from ser_core.storage import archive
from ser_core.storage.documents import encode_document
from ser_core.storage.workspace import UploadedCorpus, Workspace
from tests import synthetic_data
from tests.test_migrations import SAMPLES

TABLE = synthetic_data.make_table(speakers=3, takes=4, columns=8)


def edit_archive_member(path, member, edit):
    result = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(result, "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)) if name == member else source.read(name))
    return result.getvalue()


def encode_array(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("classifier", ["shrunk-lda", "extra-trees", "xgboost"])
def test_model_round_trips_without_pickle(classifier, tmp_path):
    model = ser.train(TABLE.take(np.arange(2, 36)), classifier=classifier, smote=True)
    ser.save(model, tmp_path / "model")
    loaded = ser.load_model(tmp_path / "model")
    np.testing.assert_array_equal(
        loaded.predictor.predict_proba(TABLE.values), model.predictor.predict_proba(TABLE.values)
    )
    assert loaded.libraries["numpy"] == np.__version__
    with zipfile.ZipFile(tmp_path / "model") as file:
        names = [name for name in file.namelist() if not name.endswith(".json")]
        arrays = [np.load(file.open(name), allow_pickle=False) for name in names]
    assert {array.dtype.kind for array in arrays} <= {"f", "i"}


def test_dataclass_that_drifts_from_the_schema_cannot_be_written():
    @dataclass(frozen=True)
    class ExtendedCorpus(UploadedCorpus):
        sheet: str = ""

    with pytest.raises(msgspec.ValidationError, match="unknown field `sheet`"):
        encode_document(ExtendedCorpus("name", ".", {}))


def test_list_rename_export_import_delete(home, run_cli, tmp_path):
    (imported,) = run_cli("runs", "import", SAMPLES / "run.ser")[1]
    name = "=my <b>run"
    run_cli("runs", "rename", imported["id"], name)
    run_cli("runs", "export", name, tmp_path / "out.ser")
    assert run_cli("runs")[1][0]["name"] == archive.read_manifest(tmp_path / "out.ser").name == name
    assert ser.load_run(tmp_path / "out.ser").scores == ser.load_run(SAMPLES / "run.ser").scores
    run_cli("runs", "delete", imported["id"])
    assert all(entry["shipped"] for entry in run_cli("runs")[1])
    assert "cannot be changed" in run_cli("models", "delete", "voice")[2]
    assert "holds a run, not a model" in run_cli("models", "import", tmp_path / "out.ser")[2]


@pytest.mark.parametrize(
    ("sample", "member", "edit", "cause"),
    [
        ("svm", "arrays/1.npy", lambda _: encode_array(np.array([print], object)), "damaged"),
        ("linear", "arrays/4.npy", lambda _: encode_array(np.zeros(1, int)), "inconsistent"),
        ("svm", "content.json", lambda text: text.replace(b'"svm"', b'"os.system"'), "damaged"),
        ("svm", "manifest.json", lambda text: text.replace(b": 1,", b": 99,"), "later release"),
    ],
)
def test_invalid_import_is_refused(sample, member, edit, cause, home):
    with pytest.raises(ser.SerError, match=cause):
        Workspace().models.import_file(edit_archive_member(SAMPLES / f"{sample}.ser", member, edit))
    assert not list(home.rglob("*.ser"))


@given(st.floats(0, 0.99), st.binary(min_size=1, max_size=4))
def test_corrupted_file_opens_unchanged_or_is_refused(position, replacement):
    content = (SAMPLES / "run.ser").read_bytes()
    start = int(position * len(content))
    corrupted = content[:start] + replacement + content[start + len(replacement) :]
    try:
        run = archive.read_artifact(corrupted, ser.Run)
    except ser.SerError as error:
        assert str(error).startswith("The file")
    else:
        assert run.scores == ser.load_run(SAMPLES / "run.ser").scores


def test_model_refuses_another_feature_set_version(voice_model):
    with pytest.raises(ser.SerError, match=r"version 0 of the voice descriptors.*Train it again"):
        replace(voice_model, version=0).measure(synthetic_data.synthesize_voice())


def test_uploads_with_equal_names_are_distinct_clips(home):
    names = ["sad/a.wav", "sad/a.wav", "happy/a.wav", "sad/._a.wav"]
    directory = Workspace().stage_uploads((name, io.BytesIO(b"x")) for name in names)
    assert len(ser.load_corpus(directory).clips) == 3
    with pytest.raises(ser.SerError, match="outside"):
        Workspace().stage_uploads([("../a.wav", io.BytesIO())])
