"""File naming conventions of published corpora. To support another one, extend `LAYOUTS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from ser_core.corpora.labels import get_canonical_emotion
from ser_core.errors import SerError


@dataclass(frozen=True)
class Download:
    """The official archive of a corpus.

    Attributes
    ----------
    url
        Address of the archive.
    checksum
        Expected digest, as ``"algorithm:hexdigest"``.
    megabytes
        Approximate size in MB, for display.
    """

    url: str
    checksum: str
    megabytes: int


class ClipMetadata(NamedTuple):
    """The columns of `Corpus.clips` that a published file name encodes."""

    emotion: str
    speaker: str
    sex: str
    recording_id: str


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The file naming convention of a published corpus.

    Attributes
    ----------
    id
        Stable identifier, stored as `corpus_id` in runs, models and reproductions.
    name
        Display name, and the name of the download directory.
    pattern
        Case-insensitive regular expression for the end of a path without its extension, with the
        named groups `speaker` and `emotion`. A group that the pattern omits has the value "".
    decode_emotion
        Maps the lowercase `emotion` group to a canonical emotion, or to None if it is invalid.
    get_sex
        Maps a speaker id to "female", "male" or "" (unknown).
    credit
        Citation and license.
    decode_speaker
        Maps the `speaker` group to a speaker id.
    download
        The official archive, or None if the corpus has no public download.
    caveat
        Limitation of the labels, appended to `Corpus.format_description`.
    """

    id: str
    name: str
    pattern: str
    decode_emotion: Callable[[str], str | None]
    get_sex: Callable[[str], str]
    credit: str
    decode_speaker: Callable[[str], str] = str.upper
    download: Download | None = None
    caveat: str = ""

    def parse_path(self, path: str) -> ClipMetadata | None:
        """Extract the metadata that a file name encodes.

        Parameters
        ----------
        path
            File path with forward slashes and an extension.

        Returns
        -------
        ClipMetadata or None
            None if `path` does not follow this layout.
        """
        stem = str(PurePosixPath(path).with_suffix(""))
        match = re.search(rf"(?:^|/)(?P<recording>{self.pattern})$", stem, re.IGNORECASE)
        if match is None:
            return None
        groups = match.groupdict()
        emotion = self.decode_emotion(groups.get("emotion", "").lower())
        if emotion is None:
            return None
        speaker = self.decode_speaker(groups.get("speaker", ""))
        # SAVEE is distributed both as DC/a01.wav and as DC_a01.wav.
        recording = match["recording"].replace("/", "_").lower()
        return ClipMetadata(emotion, speaker, self.get_sex(speaker), f"{self.id}/{recording}")


_EMODB_EMOTIONS = {
    "w": "angry",
    "l": "bored",
    "e": "disgusted",
    "a": "fearful",
    "f": "happy",
    "t": "sad",
    "n": "neutral",
}
_EMODB_MALE_SPEAKERS = ("03", "10", "11", "12", "15")
_RAVDESS_EMOTIONS = {
    "01": "neutral",
    "02": "calm",
    "03": "happy",
    "04": "sad",
    "05": "angry",
    "06": "fearful",
    "07": "disgusted",
    "08": "surprised",
}
_SAVEE_EMOTIONS = {
    "a": "angry",
    "d": "disgusted",
    "f": "fearful",
    "h": "happy",
    "n": "neutral",
    "sa": "sad",
    "su": "surprised",
}
_BANGLASER_EMOTIONS = {
    "01": "happy",
    "02": "sad",
    "03": "angry",
    "04": "surprised",
    "05": "neutral",
}
_EMOVO_EMOTIONS = {
    "dis": "disgusted",
    "gio": "happy",
    "neu": "neutral",
    "pau": "fearful",
    "rab": "angry",
    "sor": "surprised",
    "tri": "sad",
}
_AESDD_EMOTIONS = {"a": "angry", "d": "disgusted", "f": "fearful", "h": "happy", "s": "sad"}
_SEX_BY_INITIAL = {"f": "female", "m": "male"}


def _get_sex_from_parity(speaker: str) -> str:
    return "male" if int(speaker) % 2 else "female"


def _get_sex_from_initial(speaker: str) -> str:
    return _SEX_BY_INITIAL.get(speaker[0].lower(), "")


LAYOUTS = (
    Layout(
        id="emodb",
        name="EMO-DB",
        pattern=r"(?P<speaker>\d\d)[ab]\d\d(?P<emotion>[A-Z])[a-z]",
        decode_emotion=_EMODB_EMOTIONS.get,
        get_sex=lambda speaker: "male" if speaker in _EMODB_MALE_SPEAKERS else "female",
        credit="EMO-DB: Burkhardt et al. 2005. CC0 as audEERING publishes it, CC BY 4.0 on Zenodo.",
        download=Download(
            url="https://zenodo.org/records/7447302/files/emodb.zip",
            checksum="md5:9d21362dbc5676ef3ab4745d83ced0db",
            megabytes=40,
        ),
    ),
    Layout(
        id="ravdess",
        name="RAVDESS",
        pattern=r"03-01-(?P<emotion>\d\d)-\d\d-\d\d-\d\d-(?P<speaker>\d\d)",
        decode_emotion=_RAVDESS_EMOTIONS.get,
        get_sex=_get_sex_from_parity,
        credit="RAVDESS: Livingstone and Russo 2018. CC BY-NC-SA 4.0, non-commercial use only.",
        download=Download(
            url="https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
            checksum="md5:bc696df654c87fed845eb13823edef8a",
            megabytes=210,
        ),
    ),
    Layout(
        id="tess",
        name="TESS",
        pattern=r"(?P<speaker>[OY]AF?)_[a-z]+_(?P<emotion>[a-z]+)",
        decode_emotion=get_canonical_emotion,
        get_sex=lambda _: "female",
        credit="TESS: Dupuis and Pichora-Fuller 2010. CC BY-NC, non-commercial use only.",
        # One published file name has the prefix OA instead of OAF.
        decode_speaker=lambda prefix: prefix[:2].upper() + "F",
    ),
    Layout(
        id="savee",
        name="SAVEE",
        pattern=r"(?P<speaker>DC|JE|JK|KL)[/_](?P<emotion>[a-z]{1,2})\d\d",
        decode_emotion=_SAVEE_EMOTIONS.get,
        get_sex=lambda _: "male",
        credit="SAVEE: University of Surrey. Needs registration and may not be passed on.",
    ),
    Layout(
        id="crema-d",
        name="CREMA-D",
        pattern=r"(?P<speaker>1\d{3})_[A-Z]{3}_(?P<emotion>[A-Z]{3})_[A-Z]{1,2}",
        decode_emotion=get_canonical_emotion,
        get_sex=lambda _: "",
        credit="CREMA-D: Cao et al. 2014. Open Database License.",
    ),
    Layout(
        id="banglaser",
        name="BanglaSER",
        # Three files of actor 15 start with 01 instead of 03.
        pattern=r"0[13]-01-(?P<emotion>\d\d)-0[12]-0[1-3]-0[1-3]-(?P<speaker>[0-2]\d|3[0-4])",
        decode_emotion=_BANGLASER_EMOTIONS.get,
        get_sex=_get_sex_from_parity,
        credit="BanglaSER: Das et al. 2022. Reported as CC BY 4.0.",
    ),
    Layout(
        id="mesd",
        name="MESD",
        pattern=(
            r"(?P<emotion>Anger|Disgust|Fear|Happiness|Neutral|Sadness)"
            r"_(?P<speaker>[CFM])_[AB]_[^/]+"
        ),
        decode_emotion=get_canonical_emotion,
        get_sex=_get_sex_from_initial,
        credit="MESD: Duville et al. 2021. Reported as CC BY 4.0.",
        caveat="The speaker is only the voice type: child (C), female (F) or male (M)",
    ),
    Layout(
        id="emovo",
        name="EMOVO",
        pattern=r"(?P<emotion>[a-z]{3})-(?P<speaker>[fm][1-3])-[bdln]\d",
        decode_emotion=_EMOVO_EMOTIONS.get,
        get_sex=_get_sex_from_initial,
        credit="EMOVO: Costantini et al. 2014. Its terms are unverified.",
        decode_speaker=str.lower,
    ),
    Layout(
        id="aesdd",
        name="AESDD",
        pattern=(
            # The lookbehind excludes duplicated SAVEE files, such as "DC/a01 (1).wav".
            r"(?<!(?:DC|JE|JK|KL)/)"
            # Speaker 1 is also written (01), and repeated takes have the suffix a or b.
            r"(?P<emotion>[a-z])\d\d \(0?(?P<speaker>[1-6])\)[ab]?"
        ),
        decode_emotion=_AESDD_EMOTIONS.get,
        get_sex=lambda _: "",
        credit="AESDD: Vryzas et al. 2018. Its terms are unverified.",
    ),
    Layout(
        id="common-voice",
        name="Common Voice",
        pattern=r"common_voice_[a-z]{2,3}(?:-[a-z]+)*_\d+",
        decode_emotion=lambda _: "neutral",
        get_sex=lambda _: "",
        credit="Common Voice: Mozilla. CC0.",
        caveat="Every clip is labelled neutral, which is assumed, not rated",
    ),
)
_LAYOUT_BY_ID = {layout.id: layout for layout in LAYOUTS}


def get_layout(corpus_id: str) -> Layout:
    """Return the layout whose `id` is `corpus_id`, or raise `SerError` if there is none."""
    if corpus_id not in _LAYOUT_BY_ID:
        raise SerError(f"Unknown corpus_id {corpus_id!r}; choose from {', '.join(_LAYOUT_BY_ID)}")
    return _LAYOUT_BY_ID[corpus_id]
