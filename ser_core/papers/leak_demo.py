"""Selection bias on random labels, for the lesson on data leakage."""

import numpy as np
from sklearn.feature_selection import f_classif

from ser_core.estimators.numerics import compute_class_means
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.splitting import make_validation_splits

_FOLD_COUNT = 5
_Z_SCORE_LIMIT = 3


def score_random_labels(
    values: np.ndarray, clip_count: int, feature_count: int, *, leaky: bool, repeat_count: int = 10
) -> float:
    """Cross-validate ANOVA feature selection and a nearest-centroid classifier on random labels.

    The expected accuracy is 0.5; any excess is selection bias (Ambroise and McLachlan, 2002).

    Parameters
    ----------
    values
        Descriptors, shape (n_clips, n_features). NaN marks a missing value.
    clip_count
        Number of rows to sample for each repeat, at most n_clips. They get balanced binary labels.
    feature_count
        Number of features to select.
    leaky
        Select the features on all sampled rows instead of on each training set.
    repeat_count
        Number of random samples.

    Returns
    -------
    float
        5-fold accuracy in [0, 1], pooled over the repeats.
    """
    rng = np.random.default_rng(0)
    scaled = ClippedScaler(_Z_SCORE_LIMIT).fit_transform(values)
    labels = np.arange(clip_count) % 2
    groups = np.arange(clip_count)
    is_correct = []
    for seed in range(repeat_count):
        sample = scaled[rng.permutation(len(values))[:clip_count]]
        for train_rows, test_rows in make_validation_splits(labels, groups, _FOLD_COUNT, seed):
            selection_rows = slice(None) if leaky else train_rows
            ranking = _rank_features(sample[selection_rows], labels[selection_rows])
            inputs = sample[:, ranking[:feature_count]]
            centroids = compute_class_means(inputs[train_rows], labels[train_rows])
            distances = np.square(inputs[test_rows, None] - centroids).sum(axis=2)
            is_correct.append(distances.argmin(axis=1) == labels[test_rows])
    return float(np.concatenate(is_correct).mean())


def _rank_features(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the indices of the non-constant columns of `values`, by descending F-ratio."""
    columns = np.flatnonzero(np.ptp(values, axis=0) > 0)
    f_ratios, _ = f_classif(values[:, columns].astype(np.float64), labels)
    return columns[np.argsort(-f_ratios)]
