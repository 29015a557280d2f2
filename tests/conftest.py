"""Shared fixtures. Importing this module has no side effects."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import ser_core as ser
from ser_core.audio.decoding import decode_audio
from ser_core.features import encoder
from ser_core.jobs.worker import lower_process_priority
from ser_core.storage.sources import BUILT_IN_SOURCE
from tests.synthetic_data import write_corpus

ROOT = Path(__file__).parent.parent
# Read at import time, because `session_home` removes the variable.
_CORPORA_DIRECTORY = Path(os.environ.get("SER_CORPORA", ROOT.parent / "shared/corpora")).absolute()


def pytest_configure():
    # Hypothesis binds the profile when a test is defined, so load it before collection.
    settings.register_profile(
        "quick",
        derandomize=True,
        deadline=None,
        max_examples=25,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("quick")
    # Job workers run at the lowest priority. Tests at a higher one would starve them of CPU time,
    # and the tests that wait for a job would time out.
    lower_process_priority()


def require_resource(is_available, description):
    """Skip the test unless `is_available`. In CI, fail it instead."""
    if is_available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"needs {description}")
    pytest.skip(f"needs {description}")


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Isolate the tests from the user's data. All xdist workers share this home and its cache."""
    base_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base_directory = base_directory.parent
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SER_HOME", str(base_directory / "home"))
        monkeypatch.delenv("SER_CORPORA", raising=False)
        yield base_directory / "home"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty `SER_HOME` for one test."""
    monkeypatch.setenv("SER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def corpora():
    """The directory that contains EMO-DB, RAVDESS and TESS."""
    require_resource(
        all((_CORPORA_DIRECTORY / name).is_dir() for name in ("emodb", "ravdess", "tess")),
        "the corpora",
    )
    return _CORPORA_DIRECTORY


@pytest.fixture(scope="session")
def emodb(corpora):
    return ser.load_corpus(corpora / "emodb")


@pytest.fixture(scope="session")
def clip_path(emodb):
    """A function that maps the stem of an EMO-DB file to its path."""
    return {Path(file).stem: emodb.get_path(file) for file in emodb.clips["file"]}.__getitem__


@pytest.fixture(scope="session")
def speech(clip_path):
    """The samples of an EMO-DB clip labeled sad."""
    return decode_audio(clip_path("12b01Ta"))


@pytest.fixture(scope="session")
def other_speech(corpora):
    """The samples of clips from corpora outside the shipped models' training data."""
    clips = []
    for name, stride in [("ravdess", 29), ("tess", 23)]:
        corpus = ser.load_corpus(corpora / name)
        clips += [decode_audio(corpus.get_path(file)) for file in corpus.clips["file"][::stride]]
    return clips


@pytest.fixture(scope="session")
def voice_model():
    return ser.load_model("voice")


@pytest.fixture(scope="session")
def emodb_model():
    """A model that labels EMO-DB clips reliably, for tests that need a known label."""
    return ser.train(BUILT_IN_SOURCE, "voice", copies=(), jobs=1)


@pytest.fixture(scope="session")
def installed_encoder():
    """The path of the encoder's ONNX graph."""
    try:
        return encoder.install_encoder()
    except ser.SerError as error:
        require_resource(False, f"the speech encoder: {error}")


@pytest.fixture(scope="session")
def neural_model(installed_encoder):
    return ser.load_model("neural")


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """The directory of a synthetic corpus of four speakers and three emotions, with labels.csv."""
    return write_corpus(tmp_path_factory.mktemp("corpora") / "voices")


@pytest.fixture
def run_cli(capsys):
    """A function that runs `ser ARGUMENTS --json` and returns (exit code, JSON lines, stderr)."""
    from ser_core import cli

    def run_command(*arguments):
        try:
            exit_code = cli.main([*map(str, arguments), "--json"])
        except SystemExit as system_exit:
            exit_code = system_exit.code
        output = capsys.readouterr()
        return exit_code, [json.loads(line) for line in output.out.splitlines()], output.err

    return run_command
