"""Protocols: the ways of splitting clips into training and test sets."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ser_core.errors import SerError
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.splitting import Split, assign_group_folds
from ser_core.recipes.configuration import Recipe

PROTOCOLS = "loso, ltso, speaker-folds:K, speaker-holdout, kfold:K or holdout"
CROSS_CORPUS = "cross-corpus"
_PROTOCOL_PATTERN = r"(loso|ltso|holdout|speaker-holdout)|(speaker-folds|kfold):(\d{1,6})"
_MAX_LOSO_SPEAKERS = 12
_HOLDOUT_FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """The `splits` of a `protocol`, as training and test row indices, and its `description`."""

    protocol: str
    description: str
    splits: list[Split]


def list_speakers(clips: pd.DataFrame) -> list[str]:
    """Return the speaker ids of `clips` in natural order (2 before 10); empty if unknown."""

    def get_sort_key(speaker: str) -> tuple[list[object], str]:
        parts = re.split(r"(\d{1,50})", speaker)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], speaker

    return sorted(set(clips["speaker"]) - {""}, key=get_sort_key)


def get_default_protocol(clips: pd.DataFrame) -> str:
    """Return an unseen-speaker protocol if `clips` has several speakers, else 5-fold."""
    speaker_count = len(list_speakers(clips))
    if speaker_count < 2:
        return "kfold:5"
    return "loso" if speaker_count <= _MAX_LOSO_SPEAKERS else "speaker-folds:6"


def get_boosting_protocol(clips: pd.DataFrame, recipe: Recipe) -> str:
    """Return the protocol of an interactive run: one split if `recipe` compares classifiers."""
    speaker_count = len(list_speakers(clips))
    if recipe.boosting and recipe.boosting.classifiers == ("shrunk-lda",):
        return f"speaker-folds:{min(speaker_count, 5)}" if speaker_count > 1 else "kfold:5"
    return "speaker-holdout" if speaker_count > 1 else "holdout"


def list_protocols(clips: pd.DataFrame) -> dict[str, str]:
    """Return the title of each common protocol for which `clips` has enough speakers."""
    protocols = [
        (2, "loso", "Unseen speakers: leave one out"),
        (3, "ltso", "Unseen speakers: leave two out"),
        (5, "speaker-folds:5", "Unseen speakers: 5 folds"),
        (6, "speaker-folds:6", "Unseen speakers: 6 folds"),
        (2, "speaker-holdout", "Unseen speakers: a fifth held out"),
        (0, "kfold:5", "Known speakers: 5-fold"),
        (0, "kfold:10", "Known speakers: 10-fold"),
        (0, "holdout", "Known speakers: 80:20 holdout"),
    ]
    speaker_count = len(list_speakers(clips))
    return {name: title for minimum, name, title in protocols if speaker_count >= minimum}


def make_splits(clips: pd.DataFrame, protocol: str | None = None, seed: int = 0) -> SplitPlan:
    """Split clips so that no recording is in both the training and the test set of a split.

    Parameters
    ----------
    clips
        One row for each clip, with `emotion`, `speaker`, `sex` and `fingerprint`.
    protocol
        One of `PROTOCOLS`; by default `get_default_protocol(clips)`.
    seed
        Random seed of the protocols that shuffle.

    Raises
    ------
    SerError
        If the protocol is unknown or the clips do not allow it.
    """
    protocol = protocol or get_default_protocol(clips)
    match = re.fullmatch(_PROTOCOL_PATTERN, protocol)
    if not match:
        raise SerError(f"Unknown protocol {protocol!r}; choose {PROTOCOLS}")
    kind = match[1] or match[2]
    fold_count = int(match[3] or _HOLDOUT_FOLD_COUNT)
    if fold_count < 2:
        raise SerError(f"{protocol} needs at least 2 folds")
    recordings = encode_labels(clips["fingerprint"])
    if kind in ("holdout", "kfold"):
        if (recording_count := recordings.max() + 1) < fold_count:
            raise SerError(
                f"{protocol} needs {fold_count} different clips, and there are {recording_count}"
            )
        folds = assign_group_folds(encode_labels(clips["emotion"]), recordings, fold_count, seed)
        scheme = "80:20 holdout" if kind == "holdout" else f"{fold_count}-fold"
        description = f"known speakers, stratified {scheme}"
    else:
        folds, scheme = _assign_speaker_folds(clips, kind, fold_count, seed)
        description = f"unseen speakers, {scheme}"

    splits = []
    for fold in [0] if kind.endswith("holdout") else np.unique(folds):
        test_rows = np.flatnonzero(folds == fold)
        train_rows = np.flatnonzero(~np.isin(recordings, recordings[test_rows]))
        if (emotion_count := clips["emotion"].iloc[train_rows].nunique()) < 2:
            cause = "there are too few clips or emotions"
            if is_label_confounded(clips) and clips["emotion"].nunique() > 1:
                cause = "each speaker has only one emotion"
            raise SerError(
                f"{protocol} leaves {emotion_count} emotion to train on, because {cause}"
            )
        splits.append((train_rows, test_rows))
    return SplitPlan(protocol, description, splits)


def is_label_confounded(clips: pd.DataFrame) -> bool:
    """Return True if every speaker in `clips` has a single emotion."""
    return bool(clips.groupby("speaker")["emotion"].nunique().max() == 1)


def _assign_speaker_folds(
    clips: pd.DataFrame, kind: str, fold_count: int, seed: int
) -> tuple[np.ndarray, str]:
    """Return each clip's fold index, and the scheme in words."""
    speakers = list_speakers(clips)
    minimum = {"ltso": 3, "speaker-folds": fold_count}.get(kind, 2)
    if len(speakers) < minimum:
        actual = f"there are {len(speakers)}" if speakers else "these clips have no speaker ids"
        raise SerError(f"{kind} needs at least {minimum} speakers, and {actual}. Try kfold:5")
    speaker_indices = pd.Index(speakers).get_indexer(clips["speaker"])
    if kind == "loso":
        return speaker_indices, "one left out at a time"
    if kind == "ltso":
        # Alternate sexes, so that pairs are mixed. On EMO-DB this gives the fusion paper's pairs.
        sexes = clips.groupby(speaker_indices)["sex"].first()
        rank_within_sex = sexes.groupby(sexes).cumcount().to_numpy()
        positions = np.argsort(np.argsort(rank_within_sex, kind="stable"))
        return positions[speaker_indices] // 2, "two left out at a time"
    if kind == "speaker-folds":
        return speaker_indices * fold_count // len(speakers), f"{fold_count} folds of speakers"
    fold_count = min(fold_count, len(speakers))
    folds = assign_group_folds(encode_labels(clips["sex"]), speaker_indices, fold_count, seed)
    return folds, f"{len(set(speaker_indices[folds == 0]))} of {len(speakers)} held out"
