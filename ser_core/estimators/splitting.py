"""Group-aware cross-validation splits."""

import numpy as np

from ser_core.estimators.numerics import encode_labels

Split = tuple[np.ndarray, np.ndarray]  # Training row indices and held-out row indices.


def assign_group_folds(
    labels: np.ndarray, groups: np.ndarray, fold_count: int, seed: int
) -> np.ndarray:
    """Return a fold index for each row, assigning shuffled groups to folds round-robin.

    `StratifiedGroupKFold` assigns different folds, and stored runs must repeat with these.

    Parameters
    ----------
    labels
        Class indices, shape (n_samples,). Groups are stratified by the label of their first row.
    groups
        Shape (n_samples,). Rows of one group share a fold.
    fold_count
        Maximum number of folds; there are fewer if there are fewer groups.
    seed
        Random seed of the shuffle.
    """
    group_indices = encode_labels(groups)
    first_rows = np.unique(group_indices, return_index=True)[1]
    permutation = np.random.default_rng(seed).permutation(len(first_rows))
    order = permutation[np.argsort(labels[first_rows][permutation], kind="stable")]
    return (np.argsort(order) % fold_count)[group_indices]


def make_validation_splits(
    labels: np.ndarray, groups: np.ndarray, fold_count: int, seed: int
) -> list[Split]:
    """Return the splits of `assign_group_folds` whose training rows have at least two classes.

    Parameters
    ----------
    labels, groups, fold_count, seed
        As for `assign_group_folds`.
    """
    from sklearn.model_selection import PredefinedSplit

    splitter = PredefinedSplit(assign_group_folds(labels, groups, fold_count, seed))
    return [split for split in splitter.split() if len(np.unique(labels[split[0]])) > 1]
