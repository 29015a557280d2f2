"""The `ser` command: arguments, output and exit status."""

import errno
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock, create_autospec

import numpy as np
import pandas as pd
import pytest

import ser_core as ser
from ser_core import api, cli
from ser_core.audio.decoding import decode_audio
from ser_core.features import encoder
from ser_core.features.table import compute_fingerprint
from ser_core.inference.prediction import predict_probabilities
from tests.synthetic_data import encode_sound_file, synthesize_voice, write_corpus

ANGRY_CLIP = "03a02Wb"
CLINICAL = ("--model", "clinical")


@pytest.fixture
def unavailable_encoder(home, monkeypatch):
    """Make installation of the encoder fail without a network request."""
    monkeypatch.setenv("SER_ENCODER", str(home / "missing"))


def assert_contributions_sum_to_output(explanation):
    total = explanation["base_value"] + sum(explanation["contributions"].values())
    assert total == pytest.approx(explanation["output"], abs=1e-3)


def list_imported_packages(*arguments):
    """Return the top-level packages that a new process imports to run `ser` with `arguments`."""
    code = (
        "import sys; from ser_core.cli import main; assert main(sys.argv[1:]) == 0; "
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], encoding="latin-1")
    return {name.partition(".")[0] for name in output.splitlines()[-1].split()}


def test_feature_table_is_accepted_by_boost_train_predict_and_explain(
    run_cli, small_corpus, tmp_path
):
    table_path = tmp_path / "features.csv"
    model_path = tmp_path / "model"
    status, _, stderr = run_cli(
        "features", small_corpus, "--set", "paper90", "--out", table_path, "--seed", "1"
    )
    assert status == 0
    assert pd.read_csv(table_path).shape == (48, 93)
    assert "48 clips of angry, neutral, sad" in stderr

    _, (result,), stderr = run_cli(
        "boost", table_path, "--epsilon", "-0.1", "--combination-size", "5", "--jobs", "1"
    )
    assert len(result["iterations"][0]["features"]) == 90
    assert len(result["iterations"][-1]["features"]) == 40
    assert result["iterations"][-1]["validation_score"] > 0.8
    assert "Iteration 1: 90 descriptors" in stderr

    _, (result,), _ = run_cli("train", table_path, "--out", model_path)
    assert result["clips"] == 48
    _, records, _ = run_cli("predict", table_path, "--model", model_path)
    assert [record["label"] for record in records[:5]] == ["angry"] * 4 + ["neutral"]

    _, (explanation,), _ = run_cli("explain", table_path, "--model", model_path, "--row", "6")
    assert explanation["label"] == "neutral"
    assert_contributions_sum_to_output(explanation)
    for row in (0, 99):
        _, _, stderr = run_cli("explain", table_path, "--model", model_path, "--row", row)
        assert "numbered 2 to 49" in stderr


@pytest.mark.parametrize(
    ("options", "name", "overrides"),
    [
        ("", "voice", {}),
        ("--augment none", "voice", {"copies": ()}),
        ("--recipe fusion-paper", "fusion-paper", {}),
        ("--recipe fusion-paper --no-smote", "fusion-paper", {"smote": False}),
        ("--recipe boosting --no-boost", "boosting", {"boost": False}),
        (
            "--recipe boosting --epsilon -0.5 --classifiers lda,knn --no-racing",
            "boosting",
            {"epsilon": -0.5, "classifiers": ("lda", "knn"), "racing": False},
        ),
    ],
)
def test_only_given_options_override_the_recipe(
    options, name, overrides, run_cli, small_corpus, monkeypatch
):
    run_evaluation = Mock(side_effect=ser.SerError("Stop after parsing"))
    monkeypatch.setattr(api, "run_evaluation", run_evaluation)
    run_cli("evaluate", small_corpus, *options.split())
    _, config = run_evaluation.call_args.args
    assert config.recipe == ser.recipe(name, **overrides)


@pytest.mark.parametrize(
    ("options", "expected_keys"),
    [
        ("--recipe voice --protocol loso --robustness --baseline", {"robustness", "baseline"}),
        (
            "--recipe fusion-paper --protocol kfold:3 --augment noise --classifier mlp --shap "
            "--seed 3",
            set(),
        ),
        (
            "--recipe fusion-paper --protocol holdout --boost --classifiers lda,knn --no-smote",
            {"iterations"},
        ),
    ],
)
def test_repeat_reproduces_scores_robustness_baseline_and_shap(
    options, expected_keys, run_cli, small_corpus, tmp_path
):
    settings_path = tmp_path / "run.json"
    _, (original,), _ = run_cli(
        "evaluate", small_corpus, *options.split(), "--settings-out", settings_path
    )
    archive_path = shutil.make_archive(tmp_path / "copy", "zip", small_corpus)
    _, (repeated,), _ = run_cli("repeat", settings_path, archive_path)
    original_run = ser.load_run(original.pop("run"))
    repeated_run = ser.load_run(repeated.pop("run"))
    assert original["uar"] > 0.6
    assert expected_keys <= original.keys()
    assert repeated == original
    if "--shap" in options:
        assert repeated_run.importance.values == pytest.approx(original_run.importance.values)

    modified_corpus = shutil.copytree(small_corpus, tmp_path / "modified")
    (modified_corpus / "sad/03_0.wav").write_bytes(encode_sound_file(synthesize_voice(99)))
    status, _, stderr = run_cli("repeat", settings_path, modified_corpus)
    assert status == 1
    assert "not the recordings" in stderr


def test_predict_continues_after_unreadable_file(run_cli, clip_path, tmp_path):
    silence_path = tmp_path / "silence.wav"
    silence_path.write_bytes(encode_sound_file(np.zeros(9000)))
    status, (missing, speech, silence), stderr = run_cli(
        "predict", tmp_path / "missing.wav", clip_path(ANGRY_CLIP), silence_path, *CLINICAL
    )
    assert status == 1
    assert set(missing) == {"file", "error"}
    assert speech["label"] == "angry"
    assert sum(speech["probabilities"].values()) == pytest.approx(1)
    assert speech["labels"][0] == "angry"
    assert speech["model"] == silence["model"] == "clinical"
    assert silence["label"] is None
    assert silence["labels"] == []
    assert "silent" in silence["reason"]
    assert "1 of 3 files" in stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_predict_accepts_undecodable_file_name(run_cli, clip_path, tmp_path):
    path = shutil.copy(clip_path(ANGRY_CLIP), tmp_path / os.fsdecode(b"caf\xe9.wav"))
    _, (record,), _ = run_cli("predict", path, *CLINICAL)
    assert record["label"] == "angry"


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_training_clip_uses_held_out_model(command, run_cli, clip_path, voice_model, capsys):
    path = clip_path("03a02Ta")  # The full and the held-out model disagree on this training clip.
    samples = decode_audio(path)
    values = voice_model.measure(samples)
    held_out_model = voice_model.get_held_out_model(compute_fingerprint(samples))
    expected = predict_probabilities(held_out_model, values)
    assert expected != pytest.approx(predict_probabilities(voice_model, values), abs=1e-4)

    _, (record,), _ = run_cli(command, path, "--model", "voice")
    assert record["probabilities"] == pytest.approx(expected, abs=1e-5)
    (note,) = record["notes"]
    assert cli.main([command, str(path), "--model", "voice"]) == 0
    assert note in "".join(capsys.readouterr())


def test_predict_prints_tab_separated_text(clip_path, tmp_path, capsys):
    path = str(clip_path(ANGRY_CLIP))
    silence_path = tmp_path / "silence.wav"
    silence_path.write_bytes(encode_sound_file(np.zeros(9000)))
    expected = ser.predict(path, "clinical")
    percent = f"{expected.probabilities['angry']:.0%}"
    assert cli.main(["predict", path, str(silence_path), *CLINICAL]) == 0
    speech, silence = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert speech[:5] == [path, "angry", percent, expected.headline, "clinical"]
    assert silence[1:] == ["no label", "The recording is silent.", "no label", "clinical"]


def test_default_model_is_neural(run_cli, clip_path, installed_encoder):
    _, (record,), _ = run_cli("predict", clip_path(ANGRY_CLIP))
    assert record["model"] == "neural"
    _, (explanation,), _ = run_cli("explain", clip_path(ANGRY_CLIP))
    assert explanation["model"] == "neural"
    assert "--model clinical" in explanation["summary"]


def test_fallback_is_reported_once_for_many_files(run_cli, small_corpus, unavailable_encoder):
    status, records, stderr = run_cli("predict", small_corpus, "--jobs", "2")
    assert status == 0
    assert [record["model"] for record in records] == ["clinical"] * 48
    (line,) = stderr.splitlines()
    assert line.startswith("The less accurate clinical model answers")


@pytest.mark.parametrize("command_line", ["predict clip.wav --model neural", "models fetch"])
def test_explicit_request_fails_without_encoder(command_line, run_cli, unavailable_encoder):
    status, records, stderr = run_cli(*command_line.split())
    assert (status, records) == (1, [])
    assert encoder.HUB_NAME in stderr.splitlines()[-1]


def test_models_fetch_prints_encoder_path(run_cli, installed_encoder):
    assert run_cli("models", "fetch")[:2] == (0, [{"encoder": str(installed_encoder)}])


def test_pooled_model_is_trained_and_scored(run_cli, small_corpus, tmp_path, capsys):
    second, background, unseen = (
        write_corpus(tmp_path / f"corpus-{seed}", speakers=["20", "21"], takes=4, seed=seed)
        for seed in (100, 200, 300)
    )
    model_path = tmp_path / "pooled.ser"
    options = ["--background", background, "--recipe", "clinical", "--augment", "none"]
    _, (result,), _ = run_cli("train", small_corpus, second, *options, "--out", model_path)
    assert result["clips"] == 48 + 24 + 24
    assert result["uar"] == pytest.approx(np.mean([score["uar"] for score in result["scores"]]))

    expected = ser.evaluate_model(unseen, model_path, baseline=True)
    _, (result,), _ = run_cli("evaluate", unseen, "--model", model_path, "--baseline")
    assert result["model"] == ser.load_model(model_path).name
    assert (result["uar"], result["clips"]) == (expected.uar, 24)
    assert (result["recall"], result["precision"]) == (expected.recall, expected.precision)
    assert result["baseline"]["with"] == expected.statistics["uar_with_baseline"]
    assert {"accuracy", "f1", "protocol", "notes", "skipped"} <= result.keys()

    assert cli.main(["evaluate", str(unseen), "--model", str(model_path)]) == 0
    text = capsys.readouterr().out
    for title in (expected.protocol, "precision", "Calibration error", "Set coverage", "Declined"):
        assert title in text


def test_explain_writes_only_requested_files(run_cli, clip_path, tmp_path, home):
    path = shutil.copy(clip_path(ANGRY_CLIP), tmp_path / "<img src=x>.wav")
    report_path = tmp_path / "report.html"
    segments_path = tmp_path / "segments.csv"
    _, (explanation,), _ = run_cli(
        "explain", path, "--report", report_path, "--segments", segments_path, *CLINICAL
    )
    assert_contributions_sum_to_output(explanation)
    report = report_path.read_text("utf-8")
    for expected in ["&lt;img src=x&gt;.wav", "data:audio/wav", "no diagnosis", "Model card"]:
        assert expected in report
    (segment,) = pd.read_csv(segments_path).itertuples()
    assert (segment.label, segment.model) == ("angry", "clinical")
    assert segment.headline.capitalize() in report
    assert not home.exists()


def test_runs_lists_by_default(run_cli, home):
    _, entries, _ = run_cli("runs")
    assert "emodb-voice" in [entry["id"] for entry in entries]
    assert entries == run_cli("runs", "list")[1]


def test_app_passes_options_to_launcher(monkeypatch):
    from ser_core.ui import launch

    launch_app = create_autospec(launch.launch_app)
    monkeypatch.setattr(launch, "launch_app", launch_app)
    options = "--port 8600 --allowed-host a.test --allowed-host b.test --classroom"
    assert cli.main(["app", *options.split()]) == 0
    launch_app.assert_called_once_with(
        host=None, port=8600, allowed_hosts=("a.test", "b.test"), single_user=False, classroom=True
    )


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("evaluate missing", "does not exist"),
        ("evaluate {corpus} --recipe unknown", "Unknown recipe"),
        ("evaluate {corpus} --epsilon 1", "does not boost"),
        ("evaluate {corpus} --column mood=x", "--column takes"),
        ("evaluate {corpus} --test {corpus} --protocol loso", "not both"),
        ("evaluate {corpus} --model clinical --recipe voice", "takes no --recipe"),
        ("evaluate {corpus} --model clinical --no-smote", "recipe settings"),
        ("evaluate {corpus} --model clinical --protocol loso", "takes no --protocol"),
        ("evaluate {corpus} --model clinical --test {corpus}", "takes no --test"),
        ("evaluate {corpus} --model clinical --shap", "takes no --shap"),
        ("evaluate {corpus} --model clinical --settings-out x.json", "takes no --settings-out"),
        ("train {corpus} --background {corpus} --out x.ser", "two or more corpora"),
        ("explain x.wav --model clinical --row 2", "--row needs"),
        ("models fetch neural", "takes no argument"),
        ("boost {corpus} --epsilon 900", "largest ε that keeps one"),
        ("boost {corpus} --combinations 2000000", "from 1 to 1,000,000"),
        ("features {corpus}/labels.csv --out {corpus}/labels.csv", "also an input"),
        ("features {corpus} --out {corpus}", "is a directory"),
        ("predict x.wav --model {corpus}/labels.csv", "not a SER Explorer file"),
        ("explain x.wav --model unknown", "There is no model"),
        ("reproduce {corpus}", "Neither paper"),
        ("runs rename only-an-id", "rename ID NAME"),
    ],
)
def test_failure_exits_1_with_cause_on_last_line(
    command_line, expected_message, run_cli, small_corpus
):
    arguments = [argument.format(corpus=small_corpus) for argument in command_line.split()]
    status, records, stderr = run_cli(*arguments)
    assert status == 1
    assert records == []
    assert expected_message in stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "ser: Missing command"),
        ("unknown", "No such command"),
        ("train corpus", "ser train: Missing option '--out'"),
        ("predict", "FILE"),
        ("evaluate corpus --seed -1", "whole number"),
        ("evaluate corpus --set unknown", "paper90"),
        ("evaluate corpus --jobs many", "--jobs"),
        ("evaluate corpus --robust", "No such option"),
        ("models unknown", "rename"),
        ("runs fetch", "rename"),
    ],
)
def test_usage_error_exits_2_with_one_line(command_line, expected_message, capsys):
    assert cli.main(command_line.split()) == 2
    stdout, stderr = capsys.readouterr()
    assert stdout == ""
    (line,) = stderr.splitlines()
    assert expected_message in line


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (KeyboardInterrupt(), "Interrupted"),
        (MemoryError(), "--jobs 1"),
        (OSError(errno.ENOSPC, "No space left", "cache"), "cache: No space left"),
        (ser.SerError("first\nsecond"), "first second"),
    ],
)
def test_runtime_error_exits_1_with_one_line(error, expected_message, run_cli, monkeypatch):
    monkeypatch.setattr(api, "prepare_model", Mock(side_effect=error))
    status, _, stderr = run_cli("predict", "clip.wav")
    assert status == 1
    (line,) = stderr.splitlines()
    assert expected_message in line


def test_version_option_prints_package_version(capsys):
    assert cli.main(["--version"]) == 0
    assert capsys.readouterr().out == f"ser {ser.__version__}\n"


def test_help_imports_no_numeric_library():
    assert not list_imported_packages("-h") & {"numpy", "pandas", "pydantic", "rich", "streamlit"}


def test_predict_imports_no_training_library(clip_path):
    packages = list_imported_packages("predict", clip_path(ANGRY_CLIP), *CLINICAL)
    assert not packages & {"librosa", "shap", "sklearn", "streamlit"}


def test_help_escapes_characters_outside_stdout_encoding():
    output = subprocess.check_output(
        [sys.executable, "-m", "ser_core.cli", "boost", "--help"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert rb"\u03b1" in output
