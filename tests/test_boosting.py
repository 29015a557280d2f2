"""Tests of the boosting package. Estimator conformance is in test_classifiers.py."""

import math
import re
import warnings
from dataclasses import fields
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.metrics import calinski_harabasz_score
from sklearn.pipeline import Pipeline

from ser_core.boosting import booster as booster_module
from ser_core.boosting import loop as loop_module
from ser_core.boosting.booster import FeatureBooster
from ser_core.boosting.candidates import Candidates, draw_combinations
from ser_core.boosting.criteria import PairwiseSeparation, VarianceRatio
from ser_core.boosting.projection import Projection
from ser_core.boosting.racing import sample_tuning_candidates
from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.splitting import make_validation_splits
from tests.synthetic_data import make_table

TABLE = make_table()
X = TABLE.values.astype(float)
Y = encode_labels(TABLE.clips["emotion"])
SPEAKERS = encode_labels(TABLE.clips["speaker"])
FAST_PARAMS = {"classifiers": ("shrunk-lda",), "folds": 3, "tuning_draws": 0, "combination_size": 4}


def make_booster(**params):
    return FeatureBooster(**FAST_PARAMS | params)


@given(st.integers(1, 30), st.integers(0, 99))
def test_variance_ratio_matches_calinski_harabasz(size, seed):
    indices = draw_combinations(30, size, 3, np.random.default_rng(seed))
    expected = np.array([calinski_harabasz_score(X[:, columns], Y) for columns in indices])
    criterion = VarianceRatio(X, Y)
    assert criterion.score(indices) == pytest.approx(expected, rel=1e-10)
    assert criterion.compute_sigma(indices) == pytest.approx(
        expected - calinski_harabasz_score(X, Y)
    )


@given(st.integers(1, 40), st.integers(1, 12), st.integers(1, 500))
def test_combinations_are_distinct(column_count, size, count):
    size = min(size, column_count)
    indices = draw_combinations(column_count, size, count, np.random.default_rng(0))
    distinct = {frozenset(row) for row in indices.tolist()}
    assert all(len(combination) == size for combination in distinct)
    assert len(distinct) == len(indices) == min(count, math.comb(column_count, size))


def test_only_the_pairwise_criterion_discounts_redundant_features():
    informative = X[:, 0] + 2 * (Y == 0)
    values = np.c_[informative, informative + 0.01 * X[:, 9], X[:, 1]]
    redundant_then_independent = np.array([[0, 1], [0, 2]], np.int32)
    assert VarianceRatio(values, Y).score(redundant_then_independent).argmax() == 0
    assert PairwiseSeparation(values, Y).score(redundant_then_independent).argmax() == 1


def test_alpha_is_the_mean_of_non_negative_sigma_plus_epsilon():
    candidates = Candidates(np.arange(8).reshape(4, 2), np.array([6.0, 3.0, 0.0, -9.0]))
    assert candidates.alpha(0.5) == 3.5
    assert candidates.count_reaching(0) == 2
    assert candidates.count_reaching(0.5) == 1
    assert list(candidates.select_indices(BoostSettings(epsilon=-20, most_kept=3))) == [0, 1, 2]


def test_epsilon_error_reports_the_largest_valid_value():
    with pytest.raises(SerError, match="No combination reaches α") as error:
        make_booster(epsilon=1e3).fit(X, Y)
    largest_epsilon = float(re.search(r"keeps one is (\S+)", str(error.value))[1])
    history = make_booster(epsilon=largest_epsilon).fit(X, Y).history_
    assert history.iterations[0].selection.reached == 1
    assert make_booster().preview(X, Y).count_reaching(largest_epsilon + 0.002) == 0


def test_projection_matches_a_whitened_pca_of_each_combination():
    indices = np.array([[0, 1, 2, 7], [2, 3, 8, 9]])
    projection = Projection.fit(X, indices, 0.7)
    expected = np.hstack([PCA(0.7, whiten=True).fit_transform(X[:, row]) for row in indices])
    assert np.abs(projection.transform(X)) == pytest.approx(np.abs(expected), abs=1e-4)
    assert projection.names[:2] == ["PC_1_1", "PC_1_2"]


def test_loop_retains_informative_features_and_records_each_iteration():
    booster = make_booster(patience=9, drop_share=0.3, most_iterations=4).fit(X, Y)
    history = booster.history_
    assert [len(iteration.pool) for iteration in history.iterations] == [30, 21, 14, 9]
    assert {0, 1, 2} <= set(history.iterations[-1].pool)
    for previous, current in pairwise(history.iterations):
        assert set(previous.pool) - set(previous.dropped) == set(current.pool)
    scores = [iteration.validation_score for iteration in history.iterations]
    assert scores[history.best - 1] == max(scores)
    assert "limit of 4" in history.stop
    assert booster.preview(X, Y).alpha(0) == history.iterations[0].selection.alpha


@pytest.mark.parametrize(("racing", "dummy_fold_count"), [(True, 2), (False, 6)])
def test_racing_eliminates_a_dominated_classifier(racing, dummy_fold_count):
    booster = make_booster(classifiers=("dummy", "lda"), folds=6, most_iterations=1, racing=racing)
    leaderboard = booster.fit(X, Y).history_.iterations[0].leaderboard
    assert [(row.classifier, row.folds, bool(row.note)) for row in leaderboard] == [
        ("lda", 6, False),
        ("dummy", dummy_fold_count, racing),
    ]


def test_classifier_that_fails_to_fit_is_eliminated():
    rows = np.r_[0:3, 6:9]  # Each fold trains on four rows, fewer than k-NN's five neighbors.
    booster = make_booster(classifiers=("knn", "ridge"), most_iterations=2).fit(X[rows], Y[rows])
    first, second = booster.history_.iterations[0].leaderboard
    assert first.classifier == "ridge"
    assert "k-NN cannot learn" in second.note


@pytest.mark.parametrize("racing", [True, False])
def test_fold_pools_do_not_depend_on_the_validation_labels(racing, monkeypatch):
    splits = make_validation_splits(Y, SPEAKERS, 3, seed=0)
    validation_rows = splits[0][1]
    records = []

    class RecordingLoop(loop_module.BoostingLoop):
        def run_iteration(self):
            super().run_iteration()
            records[-1].append(self.fold_states[0].pool.tolist())

    monkeypatch.setattr(booster_module, "BoostingLoop", RecordingLoop)
    booster = make_booster(
        classifiers=("lda", "decision-tree", "knn", "dummy"),
        racing=racing,
        epsilon=-5,
        combinations=None,
        most_kept=25,
        drop_share=0.3,
        patience=9,
        most_iterations=3,
    )
    winners = set()
    for shift in range(3):
        labels = Y.copy()
        labels[validation_rows] = (labels[validation_rows] + shift) % 3
        records.append([])
        booster.fit(X, labels, SPEAKERS, splits=splits if racing else splits[:1])
        winners.add(tuple(item.best_classifier for item in booster.history_.iterations))
    assert len(winners) > 1  # The labels do change the outer comparison.
    assert len(records[0]) == 3
    assert records[0] == records[1] == records[2]


def test_inner_holdout_never_splits_a_group(monkeypatch):
    holdouts = []
    rank_on_holdout = loop_module.rank_on_holdout

    def record_holdout(names, holdout, *args, **kwargs):
        holdouts.append(holdout)
        return rank_on_holdout(names, holdout, *args, **kwargs)

    monkeypatch.setattr(loop_module, "rank_on_holdout", record_holdout)
    groups = np.tile(np.arange(len(X)), 2)
    splits = make_validation_splits(Y[groups], groups, 3, seed=0)
    booster = make_booster(classifiers=("shrunk-lda", "dummy"), patience=9, most_iterations=2)
    booster.fit(X[groups], Y[groups], groups, splits=splits)
    assert len(holdouts) == 3  # Each fold eliminates "dummy" in the first iteration.
    for holdout in holdouts:
        differences = holdout.training_inputs[:, None] - holdout.validation_inputs
        assert np.abs(differences).sum(axis=2).min() > 1e-3


def test_threaded_fit_restores_warning_filters():
    booster = make_booster(classifiers=("logistic", "lda", "ridge"), most_iterations=2)
    expected = booster.fit(X, Y).predict_proba(X)  # Also completes the lazy imports.
    with warnings.catch_warnings(action="default"):
        filters = list(warnings.filters)
        booster.set_params(n_jobs=2).fit(X, Y)
        assert warnings.filters == filters
    assert np.array_equal(booster.predict_proba(X), expected)


def test_on_iteration_does_not_change_the_result():
    booster = make_booster(tuning_draws=2)
    stop_reasons = []
    expected = clone(booster).fit(X, Y).predict_proba(X)
    booster.fit(X, Y, on_iteration=lambda history: stop_reasons.append(history.stop))
    assert np.array_equal(booster.predict_proba(X), expected)
    assert stop_reasons == [""] * (len(booster.history_.iterations) - 1) + [booster.history_.stop]


def test_pipeline_is_flat_and_reproduces_the_predictions():
    preprocessor = Pipeline([("scale", ClippedScaler(2))])
    booster = make_booster(preprocessor=preprocessor, smote=True, shrinkage=0.4).fit(X[5:], Y[5:])
    pipeline = booster.pipeline_
    assert list(pipeline.named_steps) == ["scale", "project", "smote", "classify"]
    assert pipeline["classify"].params == {"shrinkage": 0.4}
    assert np.array_equal(pipeline.predict(X), booster.predict(X))
    assert np.array_equal(clone(pipeline).fit(X[5:], Y[5:]).predict(X), booster.predict(X))
    best = booster.history_.iterations[booster.history_.best - 1]
    assert np.array_equal(booster.projection_.matrix, best.projection.matrix)


@pytest.mark.filterwarnings("error")
def test_booster_accepts_data_frames_and_text_labels():
    frame = pd.DataFrame(X).add_prefix("d")
    booster = make_booster().set_output(transform="pandas")
    booster.fit(frame, TABLE.clips["emotion"], groups=TABLE.clips["speaker"])
    assert list(booster.feature_names_in_) == list(frame.columns)
    assert list(booster.transform(frame).columns) == booster.projection_.names
    probabilities = booster.predict_proba(frame)
    assert np.array_equal(booster.classes_[probabilities.argmax(axis=1)], booster.predict(frame))


def test_booster_accepts_each_kind_of_random_state():
    first = make_booster(random_state=np.random.RandomState(1)).fit_transform(X, Y)
    second = make_booster(random_state=np.random.RandomState(1)).fit_transform(X, Y)
    assert np.array_equal(first, second)
    assert make_booster(random_state=None).fit(X, Y).score(X, Y) > 0.5


def test_docstring_documents_every_parameter():
    documented = re.findall(r"^\s*(\w+)$", FeatureBooster.__doc__, re.MULTILINE)
    assert {field.name for field in fields(FeatureBooster)} <= set(documented)


@pytest.mark.parametrize(
    ("name", "draw_count", "expected_count"),
    [("svm", 0, 1), ("svm", 3, 4), ("lda", 100, 4), ("dummy", 3, 1)],
)
def test_tuning_candidates_are_distinct_and_start_with_defaults(name, draw_count, expected_count):
    candidates = sample_tuning_candidates(name, draw_count, seed=0)
    assert candidates[0].params == {}
    assert len({str(item.params) for item in candidates}) == len(candidates) == expected_count


@given(
    st.fixed_dictionaries(
        {
            "combination_size": st.integers(2, 12),
            "combinations": st.none() | st.integers(1, 50),
            "most_kept": st.none() | st.integers(1, 5),
            "variance_kept": st.floats(0.01, 1),
            "drop_share": st.floats(0, 0.9),
            "budget": st.sampled_from([0, 12]),
            "criterion": st.sampled_from(["vrc", "pairwise"]),
            "prefer_novel": st.booleans(),
            "discount_redundant": st.booleans(),
            "rank_whole_pool": st.booleans(),
            "shrinkage": st.none() | st.floats(0, 1),
            "classifiers": st.sampled_from([("shrunk-lda",), ("knn", "naive-bayes")]),
        }
    ),
    st.integers(1, 30),
    st.floats(0, 5),
)
def test_valid_settings_always_fit(params, column_count, epsilon_margin):
    values = X[:, :column_count].copy()
    values[::7, 0] = np.nan
    values[:, 3:5] = 1
    booster = make_booster(**params, most_iterations=3)
    booster.set_params(epsilon=booster.preview(values, Y).largest_epsilon - epsilon_margin)
    booster.fit(values, Y)
    assert np.isfinite(booster.transform(values)).all()
    assert booster.predict_proba(values).sum(axis=1) == pytest.approx(1)
    assert len(booster.projection_.used) <= (params["budget"] or column_count)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epsilon", math.nan),
        ("epsilon", "0"),
        ("combination_size", 1),
        ("combination_size", 41),
        ("combination_size", 4.5),
        ("combinations", 0),
        ("most_kept", 0),
        ("variance_kept", 0),
        ("folds", 3.0),
        ("tuning_draws", -1),
        ("drop_share", 1),
        ("most_iterations", True),
        ("patience", 0),
        ("budget", 3),
        ("budget", math.inf),
        ("racing", "no"),
        ("criterion", "unknown"),
        ("criterion", ["vrc"]),
        ("classifiers", ()),
        ("classifiers", "svm"),
        ("shrinkage", 1.1),
        ("random_state", -1),
    ],
)
def test_invalid_setting_is_rejected_by_name(name, value):
    with pytest.raises(SerError, match=name):
        make_booster(**{name: value}).fit(X, Y)
