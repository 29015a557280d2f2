"""Published layouts with ambiguous file names, or with metadata in accompanying tables."""

import random
import shutil
from itertools import product
from pathlib import Path

import pytest

from ser_core import limits
from ser_core.corpora.layouts import get_layout
from ser_core.corpora.loading import load_corpus
from ser_core.errors import SerError

RAVDESS_FILES = [
    f"03-01-0{emotion}-0{intensity}-0{statement}-0{repetition}-{actor:02}.wav"
    for emotion, intensity, statement, repetition, actor in product(
        range(1, 9), (1, 2), (1, 2), (1, 2), range(1, 25)
    )
    if (emotion, intensity) != (1, 2)
]
# Happy in RAVDESS and angry in BanglaSER.
AMBIGUOUS_FILE = "03-01-03-02-01-01-01.wav"
VOICE_FILES = ["common_voice_en_1.mp3", "common_voice_en_2.mp3", "common_voice_fy-NL_3.mp3"]
VALIDATED_HEADER = "client_id\tpath\tsentence\tgender\n"
CREMA_D_FILES = ["1001_DFA_ANG_XX.wav", "1002_DFA_SAD_XX.wav"]


def create_empty_files(directory: Path, *names: str) -> Path:
    """Create an empty file for each of `names`, and return `directory`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    return directory


@pytest.fixture
def root(tmp_path: Path) -> Path:
    """A corpus directory whose name, unlike that of `tmp_path`, does not include the test's."""
    return tmp_path / "corpus"


@pytest.fixture
def common_voice_root(root: Path) -> Path:
    """A Common Voice tree with two languages and an unbalanced quote."""
    create_empty_files(root / "en/clips", *VOICE_FILES[:2])
    create_empty_files(root / "fy-NL/clips", VOICE_FILES[2])
    (root / "en/validated.tsv").write_text(
        f'{VALIDATED_HEADER}{"a" * 128}\t{VOICE_FILES[0]}\t"Unclosed\tmale\n'
        f"{'b' * 128}\t{VOICE_FILES[1]}\tText\tother\n"
    )
    (root / "fy-NL/validated.tsv").write_text(
        f"{VALIDATED_HEADER}{'c' * 128}\t{VOICE_FILES[2]}\tText\tfemale_feminine\n"
    )
    return root


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize(
    ("corpus_id", "file", "expected"),
    [
        ("banglaser", "Actor 34/03-01-01-01-01-01-34.wav", ["happy", "34", "female"]),
        ("banglaser", "Actor 01/03-01-02-01-03-01-01.wav", ["sad", "01", "male"]),
        ("banglaser", "Actor 01/03-01-05-01-01-03-01.wav", ["neutral", "01", "male"]),
        ("banglaser", "Actor 15/01-01-04-02-03-01-15.wav", ["surprised", "15", "male"]),
        ("mesd", "MESD/Anger_C_A_basta_ya.wav", ["angry", "C", ""]),
        ("mesd", "MESD/Happiness_F_B_alegria.wav", ["happy", "F", "female"]),
        ("emovo", "m3/pau-m3-l4.wav", ["fearful", "m3", "male"]),
        ("emovo", "f1/gio-f1-b1.wav", ["happy", "f1", "female"]),
        ("aesdd", "disgust/d03 (01).wav", ["disgusted", "1", ""]),
        ("aesdd", "sadness/s01 (5)b.wav", ["sad", "5", ""]),
    ],
)
def test_file_name_gives_metadata(corpus_id, file, expected, is_flat, root):
    corpus = load_corpus(create_empty_files(root, Path(file).name if is_flat else file))
    assert corpus.corpus_id == corpus_id
    assert corpus.credit.startswith(f"{corpus.name}: ")
    recording_id = f"{corpus_id}/{Path(file).stem.lower()}"
    assert corpus.clips.iloc[0].tolist()[1:] == [*expected, recording_id]


@pytest.mark.parametrize("corpus_id", ["emovo", "aesdd"])
def test_credit_states_unverified_terms(corpus_id):
    assert "terms are unverified" in get_layout(corpus_id).credit


def test_mesd_description_states_voice_type(root):
    corpus = load_corpus(create_empty_files(root, "Fear_M_A_no.wav"))
    assert "only the voice type" in corpus.format_description


@pytest.mark.parametrize("file_count", [1, 2, 5, 50, 1440])
def test_ravdess_subset_loads_as_ravdess(file_count, root):
    files = random.Random(file_count).sample(RAVDESS_FILES, file_count)
    corpus = load_corpus(create_empty_files(root, *files))
    assert (corpus.corpus_id, len(corpus.clips)) == ("ravdess", file_count)


def test_ravdess_video_is_skipped(root):
    files = [AMBIGUOUS_FILE, "03-01-01-01-01-01-01.wav", "01-01-03-02-01-01-01.mp4"]
    corpus = load_corpus(create_empty_files(root, *files))
    assert (corpus.corpus_id, len(corpus.skipped)) == ("ravdess", 1)


def test_one_banglaser_name_decides_for_all_files(root):
    corpus = load_corpus(create_empty_files(root, AMBIGUOUS_FILE, "03-01-03-02-03-01-01.wav"))
    assert corpus.clips["emotion"].tolist() == ["angry", "angry"]


def test_ambiguous_names_default_to_ravdess_with_caveat(root):
    corpus = load_corpus(create_empty_files(root, AMBIGUOUS_FILE))
    assert corpus.corpus_id == "ravdess"
    assert "also fit BanglaSER" in corpus.format_description


@pytest.mark.parametrize(
    ("directory", "table_emotion", "expected_id"),
    [
        ("BanglaSER", None, "banglaser"),
        ("Anger", None, "banglaser"),
        ("happy", None, "ravdess"),
        (".", "angry", "banglaser"),
        ("BanglaSER", "happy", "ravdess"),
    ],
)
def test_table_or_directory_resolves_ambiguous_names(directory, table_emotion, expected_id, root):
    create_empty_files(root / directory, AMBIGUOUS_FILE)
    if table_emotion:
        (root / "labels.csv").write_text(f"file,emotion\n{AMBIGUOUS_FILE},{table_emotion}\n")
    assert load_corpus(root).corpus_id == expected_id


def test_archive_name_resolves_ambiguous_names(root, tmp_path):
    create_empty_files(root, AMBIGUOUS_FILE)
    archive_path = shutil.make_archive(str(tmp_path / "BanglaSER"), "zip", root)
    assert load_corpus(archive_path).corpus_id == "banglaser"


@pytest.mark.parametrize("ravdess_file", ["03-01-08-01-01-01-01.wav", "03-01-03-01-01-01-01.wav"])
def test_mixed_ravdess_and_banglaser_is_rejected(ravdess_file, root):
    create_empty_files(root, ravdess_file, "03-01-01-01-01-01-30.wav")
    with pytest.raises(SerError, match=r"contains RAVDESS .* and BanglaSER"):
        load_corpus(root)


def test_label_directories_override_aesdd_like_names(root):
    corpus = load_corpus(create_empty_files(root, "happy/s01 (1).wav", "sad/s01 (2).wav"))
    assert corpus.corpus_id == ""
    assert corpus.clips["emotion"].tolist() == ["happy", "sad"]


def test_duplicated_savee_file_is_not_aesdd(root):
    corpus = load_corpus(create_empty_files(root, "DC/a01.wav", "DC/a02.wav", "DC/a01 (1).wav"))
    assert (corpus.corpus_id, len(corpus.skipped)) == ("savee", 1)


def test_common_voice_reads_validated_tables(common_voice_root):
    create_empty_files(common_voice_root, "en/clips/common_voice_en_9.mp3")
    corpus = load_corpus(common_voice_root)
    assert corpus.clips.iloc[:, 1:].to_numpy().tolist() == [
        ["neutral", "a" * 12, "male", "common-voice/common_voice_en_1"],
        ["neutral", "b" * 12, "", "common-voice/common_voice_en_2"],
        ["neutral", "c" * 12, "female", "common-voice/common_voice_fy-nl_3"],
    ]
    assert "assumed, not rated" in corpus.format_description
    assert corpus.skipped == [
        "en/clips/common_voice_en_9.mp3: no speaker in validated.tsv or in a label table"
    ]


def test_validated_table_can_exceed_row_limit(common_voice_root, monkeypatch):
    (common_voice_root / "en/clips" / VOICE_FILES[0]).unlink()
    monkeypatch.setattr(limits, "MAX_FILES", 1)
    assert len(load_corpus(common_voice_root / "en").clips) == 1


def test_parent_table_is_read_only_inside_allowed_root(common_voice_root):
    clips_directory = common_voice_root / "en/clips"
    assert len(load_corpus(clips_directory).clips) == 2
    with pytest.raises(SerError, match="No speakers found"):
        load_corpus(clips_directory, allowed_root=clips_directory)


def test_validated_table_can_have_quoted_cells(common_voice_root):
    (common_voice_root / "en/validated.tsv").write_text(
        f'"client_id"\t"path"\t"gender"\n"a"\t"{VOICE_FILES[0]}"\t"male"\n'
    )
    clips = load_corpus(common_voice_root / "en").clips
    assert clips[["speaker", "sex"]].to_numpy().tolist() == [["a", "male"]]


def test_validated_table_without_client_id_is_rejected(common_voice_root):
    (common_voice_root / "en/validated.tsv").write_text("path\tsentence\n")
    with pytest.raises(SerError, match=r"en/validated\.tsv must be .* client_id"):
        load_corpus(common_voice_root)


def test_common_voice_reads_label_table(root):
    create_empty_files(root, *VOICE_FILES[:2])
    (root / "labels.csv").write_text(
        f"file;speaker;sex\n{VOICE_FILES[0]};03;F\n{VOICE_FILES[1]};3;\n"
    )
    clips = load_corpus(root).clips
    assert clips[["speaker", "sex"]].to_numpy().tolist() == [["03", "female"], ["03", ""]]


@pytest.mark.parametrize(
    ("table_text", "expected_message"),
    [
        (None, "No speakers found"),
        (f"file,emotion\n{VOICE_FILES[0]},neutral\n", "No speakers found"),
        ("file,speaker\n", "labels.csv has no data rows"),
        (f"file,speaker\n{VOICE_FILES[0]},a\n{VOICE_FILES[0]},b\n", "speaker 'a' and 'b'"),
    ],
)
def test_common_voice_without_unique_speakers_is_rejected(table_text, expected_message, root):
    create_empty_files(root, VOICE_FILES[0])
    if table_text:
        (root / "labels.csv").write_text(table_text)
    with pytest.raises(SerError, match=expected_message):
        load_corpus(root)


def test_rated_common_voice_clips_keep_their_labels(root):
    create_empty_files(root, VOICE_FILES[0])
    (root / "labels.csv").write_text(f"file,emotion,speaker\n{VOICE_FILES[0]},sad,a\n")
    corpus = load_corpus(root)
    assert (corpus.corpus_id, corpus.clips["emotion"].tolist()) == ("", ["sad"])


@pytest.mark.parametrize("source", [".", "AudioWAV"])
def test_crema_d_reads_sex_from_demographics(source, root):
    create_empty_files(root / "AudioWAV", *CREMA_D_FILES)
    (root / "VideoDemographics.csv").write_text('"ActorID","Sex"\n1001,"Male"\n1002,"Female"\n')
    assert load_corpus(root / source).clips["sex"].tolist() == ["male", "female"]


def test_crema_d_reads_sex_from_label_table(root):
    create_empty_files(root, *CREMA_D_FILES)
    (root / "labels.csv").write_text(f"file,sex\n{CREMA_D_FILES[0]},m\n")
    assert load_corpus(root).clips["sex"].tolist() == ["male", ""]
