"""Speaker mixing: a sampler that applies one speaker's emotion to another speaker's voice."""

import numpy as np
from sklearn.base import BaseEstimator

_INTENSITY_RANGE = (0.6, 1.4)
_MIXING_PROBABILITY = 0.7
_DONOR_WEIGHT = 0.7


class SpeakerMixer(BaseEstimator):
    """Replace the training rows with synthetic ones in which speaker and class are independent.

    Each row is decomposed into its speaker's centroid and a contrast. A synthetic row adds a
    randomly scaled contrast to a blend of that centroid and a donor voice. A classifier then
    cannot use what distinguishes speakers, microphones or languages.

    Parameters
    ----------
    sample_count
        Number of rows to generate.
    reference_label
        The class, normally neutral, whose mean is a speaker's centroid. For a speaker without
        it, the mean over all classes is used.
    noise_scale
        SD of Gaussian noise added to each value, in the unit of the input.
    random_state
        Random seed.
    groups, sample_weight, is_background
        For each row of `fit_resample`, shape (n_samples,): its speaker index, its relative
        probability of supplying a contrast, and whether it is unlabeled and only a donor. Without
        such rows, the centroids are the donors. These are constructor parameters because a
        pipeline passes none to a sampler unless metadata routing is enabled.
    """

    def __init__(
        self,
        sample_count: int = 20_000,
        reference_label: int | None = None,
        noise_scale: float = 0.0,
        random_state: int = 0,
        groups: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
        is_background: np.ndarray | None = None,
    ) -> None:
        self.sample_count = sample_count
        self.reference_label = reference_label
        self.noise_scale = noise_scale
        self.random_state = random_state
        self.groups = groups
        self.sample_weight = sample_weight
        self.is_background = is_background

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return synthetic rows and labels for z-scores `X` (n_samples, n_features) and `y`."""
        groups = np.zeros(len(X), int) if self.groups is None else self.groups
        is_background = np.zeros(len(X), bool) if self.is_background is None else self.is_background
        rng = np.random.default_rng(self.random_state)
        centroids = np.zeros((groups.max() + 1, X.shape[1]), X.dtype)
        labeled_groups = np.unique(groups[~is_background])
        for group in labeled_groups:
            rows = np.flatnonzero(groups == group)
            reference_rows = rows[y[rows] == self.reference_label]
            centroids[group] = X[reference_rows if len(reference_rows) else rows].mean(axis=0)
        donors = X[is_background] if is_background.any() else centroids[labeled_groups]

        weights = np.where(
            is_background, 0, 1 if self.sample_weight is None else self.sample_weight
        )
        rows = rng.choice(len(X), self.sample_count, p=weights / weights.sum())
        intensities = rng.uniform(*_INTENSITY_RANGE, (len(rows), 1)).astype(X.dtype)
        is_mixed = rng.random((len(rows), 1)) < _MIXING_PROBABILITY
        donor_weights = (is_mixed * _DONOR_WEIGHT).astype(X.dtype)
        mixed = intensities * X[rows]
        mixed += (1 - donor_weights - intensities) * centroids[groups[rows]]
        mixed += donor_weights * donors[rng.integers(len(donors), size=len(rows))]
        if self.noise_scale:
            mixed += self.noise_scale * rng.standard_normal(mixed.shape, dtype=np.float32)
        return mixed, y[rows]
