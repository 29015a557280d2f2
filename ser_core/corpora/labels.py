"""Normalization of emotion, speaker and sex labels."""

from collections.abc import Iterable

import pandas as pd

_EMOTION_ALIASES = {
    "angry": ("anger", "ang"),
    "bored": ("boredom", "bor"),
    "calm": ("calmness",),
    "disgusted": ("disgust", "dis"),
    "fearful": ("fear", "afraid", "scared", "fea"),
    "happy": ("happiness", "joy", "joyful", "hap"),
    "neutral": ("neu", "neutrality"),
    "sad": ("sadness",),
    "surprised": ("surprise", "pleasant surprise", "pleasant surprised", "ps", "sur"),
}
_EMOTION_BY_ALIAS = {
    alias: emotion for emotion, aliases in _EMOTION_ALIASES.items() for alias in (emotion, *aliases)
}
_SEX_BY_ALIAS = {"f": "female", "woman": "female", "m": "male", "man": "male"}


def get_canonical_emotion(label: str) -> str | None:
    """Return the canonical spelling of `label`, or None if it is not a known emotion."""
    alias = _collapse_whitespace(label.replace("_", " ")).casefold().rstrip(".")
    return _EMOTION_BY_ALIAS.get(alias)


def normalize_emotions(labels: Iterable[str]) -> list[str]:
    """Map all spellings of an emotion label to one.

    Parameters
    ----------
    labels
        One label per clip.

    Returns
    -------
    list[str]
        The canonical spelling for known emotions. Other labels are compared ignoring case and
        repeated whitespace, and take the spelling of their first occurrence.
    """
    first_spellings: dict[str, str] = {}
    return [
        get_canonical_emotion(label) or first_spellings.setdefault(label.casefold(), label)
        for label in map(_collapse_whitespace, labels)
    ]


def normalize_speakers(speakers: pd.Series) -> pd.Series:
    """Map all spellings of a speaker id to that of its first occurrence.

    Parameters
    ----------
    speakers
        Speaker ids as text, shape (n_clips,). ``3``, ``3.0`` and ``03`` are equivalent, as are
        ``Ann`` and ``ann``.

    Returns
    -------
    pd.Series
        Shape (n_clips,), with the index of `speakers`.
    """
    keys = speakers.str.casefold().str.replace(r"^0*(\d+)(?:\.0)?$", r"\1", regex=True)
    return speakers.groupby(keys).transform("first")


def normalize_sex(label: str) -> str:
    """Return "female" or "male" if `label` is an alias of either, else `label` case-folded."""
    return _SEX_BY_ALIAS.get(label.casefold(), label.casefold())


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
