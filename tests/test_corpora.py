"""Corpus loading: published layouts, directories, tables, archives and downloads."""

import hashlib
import shutil
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ser_core import limits
from ser_core.corpora.corpus import CLIP_COLUMNS
from ser_core.corpora.downloads import download_corpus
from ser_core.corpora.layouts import Download, get_layout
from ser_core.corpora.loading import load_corpus
from ser_core.corpora.sheets import parse_numeric_columns, read_sheet
from ser_core.errors import SerError

LABEL_ROWS = [["a/1.wav", "sad", "03"], ["a/2.wav", "sad", "03"], ["b/3.wav", "Müde", "10"]]
LABEL_CSV = "file,emotion,speaker\na/1.wav,sad,03\na/2.wav,sad,03\nb/3.wav,Müde,10\n"
LABEL_CSV_VARIANTS = {
    "utf-8": LABEL_CSV.encode(),
    "byte-order-mark": LABEL_CSV.encode("utf-8-sig"),
    "semicolon-cp1252": LABEL_CSV.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "tab-utf-16": LABEL_CSV.replace(",", "\t").encode("utf-16"),
    "title-and-empty-rows": (
        "Study 4, spring\n\n" + LABEL_CSV.replace("\nb", "\n,,\n\nb")
    ).encode(),
    "header-aliases": (
        LABEL_CSV.replace("file,emotion,speaker", " File Name,EMOTION , Speaker ID").encode()
    ),
    "windows-paths": LABEL_CSV.replace("a/", "C:\\Users\\me\\a\\").replace("b/", "b\\").encode(),
    "label-aliases": (
        LABEL_CSV.replace("1.wav,sad", "1.wav,Sad ").replace("2.wav,sad", "2.wav,sadness").encode()
    ),
}


def create_files(directory, *names):
    """Create a one-byte file for each of `names`, and return `directory`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(b"x")
    return directory


def create_zip(path, names):
    """Write an archive with a two-byte member for each of `names`, and return `path`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "xx")
    return path


def get_label_rows(corpus):
    return corpus.clips[["file", "emotion", "speaker"]].to_numpy().tolist()


@contextmanager
def serve_directory(directory):
    """Serve `directory` over HTTP on a free loopback port, and yield the base URL."""
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("EMO-DB", "wav/03a01Fa.wav", ["happy", "03", "male", "emodb/03a01fa"]),
        (
            "RAVDESS",
            "Actor_08/03-01-06-01-02-01-08.wav",
            ["fearful", "08", "female", "ravdess/03-01-06-01-02-01-08"],
        ),
        (
            "TESS",
            "OAF_Pleasant_surprise/OA_bite_ps.wav",
            ["surprised", "OAF", "female", "tess/oa_bite_ps"],
        ),
        ("SAVEE", "DC/sa01.wav", ["sad", "DC", "male", "savee/dc_sa01"]),
        ("SAVEE", "KL_su15.wav", ["surprised", "KL", "male", "savee/kl_su15"]),
        ("CREMA-D", "1001_DFA_ANG_XX.wav", ["angry", "1001", "", "crema-d/1001_dfa_ang_xx"]),
    ],
)
def test_published_layout_is_detected_from_file_names(name, file, expected, tmp_path):
    corpus = load_corpus(create_files(tmp_path, file))
    assert corpus.name == get_layout(corpus.corpus_id).name == name
    assert list(corpus.clips) == [*CLIP_COLUMNS, "recording_id"]
    assert corpus.clips.iloc[0].tolist() == [file, *expected]


@pytest.mark.parametrize(
    ("root", "file"), [("savee", "DC/a01.wav"), ("savee", "all/DC_a01.flac"), ("DC", "a01.wav")]
)
def test_recording_id_is_independent_of_directory_and_extension(root, file, tmp_path):
    corpus = load_corpus(create_files(tmp_path / root, file))
    assert corpus.clips["recording_id"].tolist() == ["savee/dc_a01"]


@pytest.mark.parametrize(
    "table_text",
    [None, LABEL_CSV, "label,x,y\nsad,1,2\nhappy,3,4\n"],
    ids=["subdirectories", "label-table", "feature-table"],
)
def test_unpublished_corpus_has_empty_identifiers(table_text, tmp_path):
    directory = create_files(tmp_path / "EMO-DB", "a/1.wav", "a/2.wav", "b/3.wav")
    if table_text:
        (directory / "table.csv").write_text(table_text, "utf-8")
    corpus = load_corpus(directory)
    assert corpus.corpus_id == ""
    assert set(corpus.clips["recording_id"]) == {""}


def test_get_layout_rejects_display_name():
    with pytest.raises(SerError, match="Unknown corpus_id 'EMO-DB'; choose from emodb"):
        get_layout("EMO-DB")


@pytest.mark.parametrize(
    ("corpus_id", "clip_count", "speaker_count", "emotion_count"),
    [("emodb", 535, 10, 7), ("ravdess", 1440, 24, 8), ("tess", 700, 2, 7)],
)
def test_real_corpus_has_expected_counts(
    corpus_id, clip_count, speaker_count, emotion_count, corpora
):
    corpus = load_corpus(corpora / corpus_id)
    assert corpus.corpus_id == corpus_id
    assert len(corpus.clips) == corpus.clips["recording_id"].nunique() == clip_count
    assert corpus.clips["speaker"].nunique() == speaker_count
    assert corpus.clips["emotion"].nunique() == emotion_count


def test_zip_of_label_directories_excludes_hidden_files(tmp_path):
    names = ["x/Sadness/a.wav", "x/Tired/a.mp3", "__MACOSX/x/Sadness/._a.wav", "x/Tired/._a.mp3"]
    corpus = load_corpus(create_zip(tmp_path / "corpus.zip", names))
    assert get_label_rows(corpus) == [
        ["x/Sadness/a.wav", "sad", ""],
        ["x/Tired/a.mp3", "Tired", ""],
    ]


@pytest.mark.parametrize("variant", LABEL_CSV_VARIANTS)
def test_label_table_variants_load_identically(variant, tmp_path):
    create_files(tmp_path, "a/1.wav", "a/2.wav", "b/3.wav")
    (tmp_path / "labels.csv").write_bytes(LABEL_CSV_VARIANTS[variant])
    assert get_label_rows(load_corpus(tmp_path / "labels.csv")) == LABEL_ROWS
    assert get_label_rows(load_corpus(tmp_path)) == LABEL_ROWS


def test_workbook_with_unknown_headers_requires_column_mapping(tmp_path):
    path = create_files(tmp_path, "a/1.wav", "a/2.wav", "b/3.wav") / "labels.xlsx"
    cells = [["My study", "", ""], ["", "", ""], ["take", "mood", "who"], *LABEL_ROWS]
    pd.DataFrame(cells).to_excel(path, header=False, index=False)
    with pytest.raises(SerError, match="no emotion or label column; it has take, mood, who"):
        load_corpus(path)
    corpus = load_corpus(path, columns={"file": "take", "emotion": "mood", "speaker": "who"})
    assert get_label_rows(corpus) == LABEL_ROWS


def test_row_with_missing_file_is_skipped_and_reported(tmp_path):
    create_files(tmp_path, "a/1.wav", "b/3.wav")
    (tmp_path / "labels.csv").write_text(LABEL_CSV, "utf-8")
    corpus = load_corpus(tmp_path)
    assert corpus.clips["file"].tolist() == ["a/1.wav", "b/3.wav"]
    assert corpus.skipped == ["labels.csv, row 3: 'a/2.wav' was not found"]


def test_row_with_ambiguous_path_is_skipped_and_reported(tmp_path):
    create_files(tmp_path, "a/1.wav", "b/1.wav")
    (tmp_path / "labels.csv").write_text("file,emotion\n1.wav,sad\nother/b/1,happy\n")
    corpus = load_corpus(tmp_path)
    assert corpus.clips["file"].tolist() == ["b/1.wav"]
    assert corpus.skipped == ["labels.csv, row 2: '1.wav' matches both a/1.wav and b/1.wav"]


DECIMALS = st.floats(-1e6, 1e6).map(lambda value: round(value, 2))


@given(
    rows=st.lists(st.tuples(DECIMALS, DECIMALS), min_size=2, max_size=8),
    separators=st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_numbers_round_trip_in_any_csv_dialect(tmp_path_factory, rows, separators, encoding):
    delimiter, decimal = separators
    expected = pd.DataFrame(rows, columns=["x", "y"])
    path = tmp_path_factory.mktemp("dialect") / "table.csv"
    expected.assign(label="sad").to_csv(
        path, sep=delimiter, decimal=decimal, encoding=encoding, index=False
    )
    actual = parse_numeric_columns(read_sheet(path), name=path.name)
    assert actual.to_numpy() == pytest.approx(expected.to_numpy())


@given(
    content=st.one_of(
        st.binary(max_size=200), st.text(',;"\n\r\t 1.file,emotion', max_size=99).map(str.encode)
    ),
    name=st.sampled_from(["input.csv", "input.xlsx", "input.zip"]),
)
def test_arbitrary_bytes_load_or_raise_error_naming_the_file(tmp_path_factory, content, name):
    path = tmp_path_factory.mktemp("fuzz") / name
    path.write_bytes(content)
    try:
        assert len(load_corpus(path).clips) > 0
    except SerError as error:
        assert path.stem in str(error)


def test_ambiguous_comma_is_rejected(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x;y;label\n1,234;1;a\n5,678;2;b\n")
    with pytest.raises(SerError, match="decimal comma or a thousands"):
        load_corpus(path)


@pytest.mark.parametrize("label", ["\u2212", "é", "müde", "怒り"])
def test_utf8_is_detected_from_few_non_ascii_characters(tmp_path, label):
    path = tmp_path / "table.csv"
    path.write_text(f"label,x,y\n{label},\u22120.5,1\nsad,2,3\n", "utf-8")
    corpus = load_corpus(path)
    assert corpus.clips["emotion"][0] == label
    assert corpus.values.iloc[0, 0] == -0.5


def test_allowed_root_excludes_external_paths_and_symlinks(tmp_path):
    allowed_root = create_files(tmp_path / "allowed", "internal.wav")
    external_path = create_files(tmp_path, "external.wav") / "external.wav"
    (allowed_root / "link.wav").symlink_to(external_path)
    table_path = allowed_root / "labels.csv"
    table_path.write_text(
        f"file,emotion\ninternal.wav,sad\n../external.wav,sad\n{external_path},sad\nlink.wav,sad\n"
    )
    corpus = load_corpus(table_path, allowed_root=allowed_root)
    assert corpus.clips["file"].tolist() == ["internal.wav"]
    assert len(load_corpus(table_path).clips) == 4


@pytest.mark.parametrize(
    ("names", "limit_name", "expected_message"),
    [
        (["../external.wav"], None, "outside"),
        (["a", "b"], "MAX_FILES", "limit of 1 files"),
        (["a"], "MAX_UNPACKED_BYTES", "GB when extracted"),
    ],
)
def test_invalid_archive_is_rejected_without_leaving_files(
    names, limit_name, expected_message, tmp_path, home, monkeypatch
):
    archive_path = create_zip(tmp_path / "corpus.zip", names)
    if limit_name:
        monkeypatch.setattr(limits, limit_name, 1)
    with pytest.raises(SerError, match=expected_message):
        load_corpus(archive_path)
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_download_verifies_checksum_and_names_directory_on_failure(tmp_path, home):
    source_directory = create_files(tmp_path / "source", "wav/03a01Fa.wav")
    shutil.make_archive(tmp_path / "emodb", "zip", source_directory)
    checksum = "md5:" + hashlib.md5((tmp_path / "emodb.zip").read_bytes()).hexdigest()
    updates = []

    with serve_directory(tmp_path) as base_url:
        download = Download(f"{base_url}/emodb.zip", checksum, megabytes=1)
        layout = replace(get_layout("emodb"), download=download)
        mismatched = replace(layout, download=replace(download, checksum="md5:" + "0" * 32))
        with pytest.raises(SerError, match="failed its checksum"):
            download_corpus(mismatched)
        directory = download_corpus(layout, progress=lambda *update: updates.append(update))

    assert directory == home / "downloads" / "EMO-DB"
    assert load_corpus(directory).corpus_id == "emodb"
    _, completed_bytes, total_bytes = updates[-1]
    assert completed_bytes == total_bytes > 0
    with pytest.raises(SerError, match="could not be reached") as error:
        download_corpus(layout)
    assert str(directory) in str(error.value)
