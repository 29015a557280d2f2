"""Tests of what the loop keeps, of the evidence that it records, and of its preview."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import ser_core as ser
from ser_core import api, limits
from ser_core.boosting.evidence import compute_separation_losses, compute_variance_inflation
from ser_core.boosting.projection import Projection
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter
from ser_core.estimators.numerics import AffineMap, compute_class_means, encode_labels
from ser_core.estimators.shap_values import compute_pipeline_shap, estimate_permutation_shap
from ser_core.evaluation.run import RunConfig
from ser_core.features.table import DescriptorTable
from ser_core.recipes import preview
from ser_core.recipes.fitting import fit_recipe
from ser_core.storage.archive import read_artifact
from tests.synthetic_data import make_table

TABLE = make_table(columns=120)
RECIPE_NAMES = ["boosting", "boosting-paper"]


def make_config(name="boosting", **settings):
    return RunConfig(ser.recipe(name, classifiers=["shrunk-lda"], folds=3, **settings))


def fit_history(table=TABLE, **settings):
    return fit_recipe(make_config(**settings).recipe, table).boosting


def make_correlated_values(row_count, column_count):
    """Return values whose columns share one strong factor, and labels of three classes."""
    rng = np.random.default_rng(0)
    labels = np.arange(row_count) % 3
    values = rng.normal(size=(row_count, column_count)) + 2 * rng.normal(size=(row_count, 1))
    return values + 0.2 * rng.normal(size=(3, column_count))[labels], labels


def shrink_covariance(values, labels, shrinkage):
    covariance = np.cov((values - compute_class_means(values, labels)[labels]).T, bias=True)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance))


@pytest.mark.parametrize("row_count", [30, 300])  # The dual and the primal system.
def test_separation_losses_match_removing_each_column(row_count):
    values, labels = make_correlated_values(row_count, 60)
    covariance = shrink_covariance(values, labels, 0.5)
    differences = np.array([a - b for a, b in combinations(compute_class_means(values, labels), 2)])

    def compute_squared_distances(columns):
        precision = np.linalg.inv(covariance[np.ix_(columns, columns)])
        return np.einsum("pi,ij,pj->p", differences[:, columns], precision, differences[:, columns])

    columns = np.arange(60)
    full = compute_squared_distances(columns)
    slopes = norm.pdf(np.sqrt(full) / 2) / np.sqrt(full)
    expected = np.array(
        [slopes @ (full - compute_squared_distances(np.delete(columns, j))) for j in columns]
    )
    losses = compute_separation_losses(values, labels)
    assert losses == pytest.approx(expected / expected.mean(), rel=1e-3)
    covariance = shrink_covariance(values, labels, 0.4)
    assert compute_variance_inflation(values, labels) == pytest.approx(
        np.diag(np.linalg.inv(covariance)) * np.diag(covariance), rel=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_weak_descriptors_survive_among_noise(seed):
    emotions = ("angry", "happy", "neutral", "sad")
    table = make_table(speakers=10, takes=15, columns=1024, emotions=emotions, signal=0, seed=seed)
    informative = np.random.default_rng(seed).permutation(1024)[:24]
    labels = encode_labels(table.clips["emotion"])
    table.values[:, informative] += 0.6 * (labels[:, None] == np.arange(24) % 4)
    columns = fit_recipe(ser.recipe("boosting"), table, seed=seed).predictor.columns
    assert len(columns) <= 40
    assert np.isin(informative, columns).sum() >= 23


def test_seeds_agree_on_the_descriptors_of_emodb():
    path = Path(__file__).parents[1] / "models" / "tables" / "emodb-voice.ser"
    table = read_artifact(path, DescriptorTable)
    selections = [
        set(fit_recipe(ser.recipe("boosting"), table, seed=seed).predictor.columns)
        for seed in range(3)
    ]
    assert all(len(first & second) >= 28 for first, second in combinations(selections, 2))


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_epsilon_decides_the_kept_combinations(name):
    config = make_config(name)
    candidates = api.preview_boosting(TABLE, config)
    curve = api.compute_epsilon_curve(TABLE, make_config(name, epsilon=1e6))
    kept_counts = curve["combinations_kept"].tolist()
    assert kept_counts == [candidates.count_reaching(epsilon) for epsilon in curve["epsilon"]]
    assert (kept_counts[0], kept_counts[-1]) == (config.recipe.boosting.combinations, 1)
    survivors = set()
    for epsilon, kept_count in zip(curve["epsilon"][::4], kept_counts[::4], strict=True):
        first = fit_history(name=name, epsilon=epsilon, most_iterations=2).history.iterations[0]
        assert len(first.projection.combination_indices) == kept_count
        survivors.add(tuple(first.dropped))
    assert len(survivors) > 1


def test_too_many_kept_combinations_are_refused_unless_capped():
    settings = {"epsilon": -1e6, "combinations": 5000, "most_iterations": 2}
    with pytest.raises(SerError, match=r"5,000 combinations of 10 .* limit .* 1,200\. .*most_kept"):
        fit_history(**settings)
    assert len(fit_history(**settings, most_kept=7).history.iterations[0].selection.kept) == 7


def test_descriptors_are_dropped_by_evidence_even_if_never_drawn():
    result = fit_history(combinations=1)
    first = result.history.iterations[0]
    assert not {0, 1, 2} <= set(first.projection.used)
    assert {0, 1, 2} <= set(result.history.iterations[-1].pool)
    table = result.get_selection_table(first)
    assert table["importance"].notna().all()
    assert table["importance"].is_monotonic_decreasing
    assert table["rank"].tolist() == list(range(1, 121))
    assert set(table["column"][90:]) == set(first.dropped)
    assert table["reason"].iloc[90] == "evidence rank 91 of 120, and only the best 90 stay"
    rank_table = result.get_rank_table()
    assert rank_table.groupby("iteration").size().tolist() == [120, 90, 67, 50, 40]


def test_paper_loop_ranks_undrawn_descriptors_last():
    result = fit_history(name="boosting-paper", combinations=1, epsilon=-1e6, most_iterations=1)
    [iteration] = result.history.iterations
    table = result.get_selection_table(iteration)
    assert set(table["column"][:10]) == set(iteration.projection.used)
    assert table["reason"][10:].str.startswith("in no kept combination").all()
    assert table.equals(result.get_selection_table(replace(iteration, evidence=None)))


@pytest.mark.parametrize(
    "settings",
    [
        {"most_iterations": 1},
        {"most_iterations": 2},
        {"drop_share": 0},
        {"drop_share": 0, "rank_whole_pool": False},
        {"drop_share": 0.01, "most_iterations": 3, "patience": 1},
    ],
)
def test_model_respects_the_budget_when_the_loop_stops_early(settings):
    recipe = ser.recipe("boosting", budget=12, **settings)
    result = fit_recipe(recipe, TABLE)
    assert len(result.predictor.columns) <= 12
    assert "only one within the budget of 12" in result.boosting.explain_best(recipe.boosting)


def test_transform_of_many_columns_equals_the_matrix_product():
    indices = np.random.default_rng(0).permutation(120).reshape(30, 4)
    projection = Projection.fit(TABLE.values, indices, 0.7)
    expected = TABLE.values @ projection.matrix + projection.offset
    assert projection.transform(TABLE.values) == pytest.approx(expected, abs=1e-5)


def test_pipeline_shap_matches_sampling_the_composed_function():
    rng = np.random.default_rng(0)
    values = TABLE.values[:, :6].astype(float)
    transform = AffineMap(rng.normal(size=(6, 9)), rng.normal(size=9))
    permutations = np.array([rng.permutation(6) for _ in values[:5]])
    for name in ("svm", "shrunk-lda"):
        adapter = ClassifierAdapter(name).fit(transform.apply(values), TABLE.clips["emotion"])
        arguments = (values[10:13], values[:5], permutations)
        expected, _ = estimate_permutation_shap(
            lambda rows, adapter=adapter: adapter.predict_scores(transform.apply(rows)), *arguments
        )
        incremental, _ = estimate_permutation_shap(adapter.predict_scores, *arguments, transform)
        assert incremental == pytest.approx(expected, abs=1e-5)
        shap = compute_pipeline_shap(transform, adapter, values[10:13], values[:5], 8)
        assert shap.base + shap.values.sum(axis=1) == pytest.approx(shap.output, abs=1e-5)
    assert shap.values == pytest.approx(expected, abs=1e-5)  # Exact for the linear classifier.


@pytest.mark.parametrize("classifier", ["shrunk-lda", "naive-bayes"])
def test_descriptor_shap_finds_the_informative_descriptor_of_each_class(classifier):
    recipe = ser.recipe(
        "boosting", classifier=classifier, combination_size=3, budget=6, epsilon=-99
    )
    result = fit_recipe(recipe, make_table(columns=12, signal=3)).boosting
    iteration = result.history.iterations[-1]
    shap = iteration.descriptor_shap
    if classifier == "shrunk-lda":
        assert shap.columns[:, 0].tolist() == [0, 1, 2]
    # Sampling has only four reference rows, which can reorder the three informative descriptors.
    assert set(shap.columns[:, 0]) <= {0, 1, 2}
    assert all(index in columns[:3] for index, columns in enumerate(shap.columns))
    assert (shap.error == 0) == (classifier == "shrunk-lda")
    rows = iteration.importance.rows[: shap.values.shape[2]]
    assert np.array_equal(shap.feature_values[1], result.get_scaled_values(shap.columns[1])[rows].T)


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_preview_equals_the_first_iteration_of_a_run(name):
    api.preview_iteration(TABLE, make_config(name, combination_size=3))  # Fills the cache.
    result = api.preview_iteration(TABLE, make_config(name, epsilon=-0.5))
    [previewed] = result.history.iterations
    expected = fit_history(name=name, epsilon=-0.5).history.iterations[0]
    assert result.history.best == 0
    assert previewed.validation_score == expected.validation_score
    assert np.array_equal(previewed.dropped, expected.dropped)
    assert result.get_flow_counts(previewed) == result.get_flow_counts(expected)
    with pytest.raises(SerError, match="largest ε that keeps one"):
        api.preview_iteration(TABLE, make_config(name, epsilon=1e6))


def test_preview_scores_noise_at_chance_and_caches_by_content():
    def get_score(signal):
        table = make_table(takes=12, columns=400, signal=signal)
        return api.preview_iteration(table, make_config()).history.iterations[0].validation_score

    assert get_score(0) < 0.45
    assert get_score(6) > 0.8
    assert len(preview._prepared_tables) == 2


def test_preview_limits_clips_and_draws():
    table = make_table(takes=100, columns=50)
    recipe = ser.recipe("boosting-paper", combinations=limits.MAX_COMBINATIONS, combination_size=40)
    result = api.preview_iteration(table, RunConfig(recipe, "loso"))
    assert len(api.preview_boosting(table, RunConfig(recipe, "loso")).sigma) == 300
    assert result.clips["emotion"].value_counts().tolist() == [500] * 3
    assert result.history.validation == (
        "5-fold validation on known speakers, with shrunk LDA only, on 1500 of the 1800 clips, "
        "with at most 300 combinations drawn"
    )
