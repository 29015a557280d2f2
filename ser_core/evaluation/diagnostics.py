"""Warnings about the validity of a score."""

import numpy as np

from ser_core.evaluation.protocols import (
    CROSS_CORPUS,
    SplitPlan,
    is_label_confounded,
    list_speakers,
)
from ser_core.features.table import PRECOMPUTED, DescriptorTable
from ser_core.recipes.configuration import Recipe

_MIN_SMOTE_CLASS_SIZE = 6  # a sample and its five neighbors


def collect_warnings(recipe: Recipe, table: DescriptorTable, plan: SplitPlan) -> list[str]:
    """Return the sentences to show with the score of `recipe` on `table` under `plan`."""
    clips = table.clips
    emotions = clips["emotion"].to_numpy()
    speakers = clips["speaker"].to_numpy()
    warnings = []
    if not list_speakers(clips):
        warnings.append(
            "Without speaker ids this score is for known speakers; new ones will score lower."
        )
    if duplicate_count := int(clips["fingerprint"].duplicated().sum()):
        warnings.append(
            f"{duplicate_count} of the clips repeat another exactly. Copies never lay on both "
            "sides of a split."
        )
    untrained = set().union(
        *(set(emotions[test]) - set(emotions[train]) for train, test in plan.splits)
    )
    if untrained:
        warnings.append(
            f"Some folds had nothing to learn {', '.join(sorted(untrained))} from; those clips "
            "count as errors."
        )
    test_rows = np.concatenate([test for _, test in plan.splits])
    if untested := set(emotions) - set(emotions[test_rows]):
        warnings.append(
            f"No test clip is {', '.join(sorted(untested))}; averages are over the other emotions."
        )
    if len(list_speakers(clips)) > 1:
        speaker_counts = clips.groupby("emotion")["speaker"].nunique()
        if is_label_confounded(clips):
            warnings.append(
                "Emotion is confounded with speaker: each speaker has one emotion, so a model "
                "can learn voices instead."
            )
        elif single_speaker_emotions := list(speaker_counts.index[speaker_counts == 1]):
            warnings.append(
                "Emotion is confounded with speaker: only one speaker has "
                f"{', '.join(single_speaker_emotions)}."
            )
    if plan.protocol == CROSS_CORPUS:
        train_rows = plan.splits[0][0]
        if shared_speakers := set(speakers[train_rows]) & set(speakers[test_rows]) - {""}:
            warnings.append(
                f"{len(shared_speakers)} speaker ids are in both corpora. If they are the same "
                "people, they are not unseen."
            )
    min_class_size = min(
        np.unique(emotions[train], return_counts=True)[1].min() for train, _ in plan.splits
    )
    if recipe.smote and min_class_size * (1 + len(recipe.copies)) < _MIN_SMOTE_CLASS_SIZE:
        warnings.append(
            f"An emotion had only {min_class_size} training clips, so SMOTE used fewer "
            "neighbours, or none for a single clip."
        )
    if table.features == PRECOMPUTED:
        warnings.append("The table's own columns were used, with no audio to measure or augment.")
    return warnings
