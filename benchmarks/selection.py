"""The boosting loop against recursive feature elimination, at the same number of descriptors.

Both run on the `voice` descriptors inside the same five folds of speakers, for three seeds, with
the scaling, classifier and budget of the `boosting` recipe. A seed sets the loop's draws and
inner folds. The loop's settings were chosen on EMO-DB and RAVDESS only.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

import ser_core as ser
from benchmarks.reporting import Row
from ser_core.estimators.discriminant import ShrunkDiscriminant
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.scoring import compute_uar
from ser_core.evaluation.cross_validation import cross_validate
from ser_core.evaluation.protocols import make_splits
from ser_core.evaluation.run import RunConfig
from ser_core.features.table import DescriptorTable

# Directory names by display name.
_CORPORA = {"EMO-DB": "emodb", "RAVDESS": "ravdess", "CREMA-D": "crema-d", "EMOVO": "emovo"}
_PROTOCOL = "speaker-folds:5"
_SEED_COUNT = 3
_ELIMINATION_STEP = 0.1
_RECIPE = ser.recipe("boosting")


def measure_selection(corpora_directory: Path) -> Iterator[Row]:
    """Report the UAR of both methods on each corpus, and the agreement between the loop's seeds."""
    means = []
    for title, directory_name in _CORPORA.items():
        table = ser.describe(corpora_directory / directory_name, _RECIPE.features)
        runs = [
            cross_validate(RunConfig(_RECIPE, _PROTOCOL, seed), table).run
            for seed in range(_SEED_COUNT)
        ]
        uars = 100 * np.array(
            [[run.scores["uar"], _score_elimination(table, seed)] for seed, run in enumerate(runs)]
        )
        means.append(uars.mean(axis=0))
        pools = [
            set(run.boosting.history.iterations[run.boosting.history.best - 1].pool)
            for run in runs
            if run.boosting
        ]
        shared_counts = [len(first & second) for first, second in combinations(pools, 2)]
        yield _format_row(title, uars) | {
            "Descriptors shared by two seeds": f"{min(shared_counts)} to {max(shared_counts)}"
        }
    yield _format_row("Mean", np.mean(means, axis=0)[None])


def _format_row(title: str, uars: np.ndarray) -> Row:
    """Format `uars` in percent, shape (n_seeds, 2): the loop's, then those of elimination."""
    row: Row = {"Corpus": title}
    for method, values in zip(("`boosting`", "Recursive elimination"), uars.T, strict=True):
        seed_range = f" ({values.min():.1f} to {values.max():.1f})" if len(values) > 1 else ""
        row[method] = f"{values.mean():.1f}{seed_range}"
    return row | {"Difference": f"{(uars[:, 0] - uars[:, 1]).mean():+.1f}"}


def _score_elimination(table: DescriptorTable, seed: int) -> float:
    """Return the UAR of recursive elimination on the folds that `seed` gives for `table`."""
    labels = encode_labels(table.clips["emotion"])
    predicted = np.empty_like(labels)
    for train_rows, test_rows in make_splits(table.clips, _PROTOCOL, seed).splits:
        values = ClippedScaler(_RECIPE.limit).fit(table.values[train_rows]).transform(table.values)
        columns, classifier = _eliminate_recursively(values[train_rows], labels[train_rows])
        predicted[test_rows] = classifier.predict(values[np.ix_(test_rows, columns)])
    return compute_uar(labels, predicted)


def _eliminate_recursively(
    values: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, ShrunkDiscriminant]:
    """Refit and drop the tenth with the smallest squared weights, until the budget is met."""
    assert _RECIPE.boosting
    budget = _RECIPE.boosting.budget
    columns = np.arange(values.shape[1])
    while True:
        classifier = ShrunkDiscriminant(_RECIPE.shrinkage).fit(values[:, columns], labels)
        if len(columns) <= budget:
            return columns, classifier
        retained_count = max(budget, len(columns) - math.ceil(_ELIMINATION_STEP * len(columns)))
        order = np.argsort(-np.square(classifier.coef_).sum(axis=0), kind="stable")
        columns = np.sort(columns[order[:retained_count]])
