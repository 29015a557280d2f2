"""Feature extraction over a corpus, and its cache."""

import hashlib
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from ser_core import limits, load_corpus
from ser_core.audio import SAMPLE_RATE, augmentation
from ser_core.features import extraction
from ser_core.features.cache import FeatureCache
from ser_core.features.extraction import extract_features
from ser_core.features.table import concatenate_tables
from tests.synthetic_data import encode_sound_file, make_table, synthesize_voice


@pytest.fixture
def compute_entries_spy(monkeypatch):
    """Records each call that computes features. Its arguments are content, name, set and kinds."""
    spy = Mock(wraps=extraction._compute_entries)
    monkeypatch.setattr(extraction, "_compute_entries", spy)
    return spy


def extract_paper90(directory, **options):
    return extract_features(load_corpus(directory), "paper90", **options)


def test_cache_is_keyed_by_content_and_recomputes_corrupt_entries(
    small_corpus, tmp_path, home, compute_entries_spy
):
    expected = extract_paper90(small_corpus)
    compute_entries_spy.reset_mock()
    entry_path = min((home / "cache").iterdir())
    entry_path.write_bytes(entry_path.read_bytes()[:-3] + b"bad")
    directory = shutil.copytree(small_corpus, tmp_path / "copy")
    np.testing.assert_array_equal(extract_paper90(directory).values, expected.values)
    compute_entries_spy.assert_called_once()


def test_modified_file_is_recomputed_and_cache_size_is_limited(
    small_corpus, tmp_path, home, compute_entries_spy, monkeypatch
):
    directory = shutil.copytree(small_corpus, tmp_path / "copy")
    extract_paper90(directory)
    compute_entries_spy.reset_mock()
    (directory / "sad/03_0.wav").write_bytes(encode_sound_file(synthesize_voice(300)))
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 2000)
    extract_paper90(directory)
    assert [call.args[1] for call in compute_entries_spy.call_args_list] == ["sad/03_0.wav"]
    assert 0 < sum(path.stat().st_size for path in (home / "cache").iterdir()) <= 2000


def test_unaugmented_cache_entry_has_released_format(small_corpus, home):
    table = extract_paper90(small_corpus)
    digest = hashlib.sha256((small_corpus / table.clips["file"][0]).read_bytes()).hexdigest()
    expected = table.clips["fingerprint"][0].encode() + table.values[0].astype("<f4").tobytes()
    assert FeatureCache().get(f"{digest} paper90 1 ") == expected


def test_augmentation_version_invalidates_only_copies(
    small_corpus, home, compute_entries_spy, monkeypatch
):
    table = extract_paper90(small_corpus, copies=["noise"])
    compute_entries_spy.reset_mock()
    monkeypatch.setattr(augmentation, "AUGMENTATION_VERSION", augmentation.AUGMENTATION_VERSION + 1)
    extract_paper90(small_corpus, copies=["noise"])
    recomputed_kinds = [call.args[3] for call in compute_entries_spy.call_args_list]
    assert recomputed_kinds == [["noise"]] * len(table.clips)


def test_invalid_files_are_skipped_and_reported(small_corpus, tmp_path):
    directory = shutil.copytree(small_corpus, tmp_path / "copy")
    (directory / "sad/03_0.wav").write_bytes(b"")
    (directory / "sad/03_1.wav").write_bytes(encode_sound_file(np.zeros(SAMPLE_RATE)))
    table = extract_paper90(directory)
    assert len(table.clips) == len(table.values) == 46
    assert table.skipped == [
        "sad/03_0.wav: the file is empty",
        "sad/03_1.wav: the recording is silent",
    ]


def test_table_inherits_corpus_id(small_corpus):
    corpus = replace(load_corpus(small_corpus), corpus_id="tess")
    assert extract_features(corpus, "paper90").corpus_id == "tess"


@pytest.mark.parametrize(("second_id", "expected_id"), [("tess", "tess"), ("emodb", ""), ("", "")])
def test_concatenation_keeps_only_a_common_corpus_id(second_id, expected_id):
    tables = [replace(make_table(), corpus_id=corpus_id) for corpus_id in ("tess", second_id)]
    assert concatenate_tables(tables).corpus_id == expected_id
