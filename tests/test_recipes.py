import math
import warnings

import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

import ser_core as ser
from ser_core.estimators.numerics import encode_labels
from ser_core.recipes.fitting import fit_recipe
from ser_core.recipes.pipeline import build_pipeline, compile_predictor
from ser_core.storage.sources import BUILT_IN_SOURCE
from tests import synthetic_data

TABLE = synthetic_data.make_table()
FAST_BOOSTING = {"boost": True, "folds": 2, "most_iterations": 2, "tuning_draws": 0}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vector": "f+fa", "classifier": "shrunk-lda", "limit": 1.5},
        {"vector": "f", "classifier": "knn", "smote": False},
        FAST_BOOSTING | {"classifier": "lda"},
        FAST_BOOSTING | {"classifier": "svm"},
    ],
    ids=str,
)
def test_compiled_predictor_equals_the_fitted_pipeline(settings):
    table = ser.describe(BUILT_IN_SOURCE, "fusion")
    labels = encode_labels(table.clips["emotion"])
    pipeline = build_pipeline(ser.recipe("fusion-paper", **settings), table, seed=0)
    pipeline.fit(table.values[::2], labels[::2])
    probabilities = compile_predictor(pipeline, table).predict_proba(table.values[1::2])
    assert np.mean(probabilities.argmax(axis=1) == pipeline.predict(table.values[1::2])) > 0.99


def test_step_without_a_compiled_form_is_an_error():
    pipeline = build_pipeline(ser.recipe("voice"), TABLE, seed=0)
    pipeline.steps.insert(1, ("square", FunctionTransformer(np.square)))
    pipeline.fit(TABLE.values, encode_labels(TABLE.clips["emotion"]))
    with pytest.raises(TypeError, match="Cannot compile FunctionTransformer"):
        compile_predictor(pipeline, TABLE)


def test_smote_is_a_step_of_the_pipeline():
    table = TABLE.take(np.arange(4, 108))
    snapshot = fit_recipe(ser.recipe("fusion-paper"), table).predictor.classifier
    assert list(np.bincount(snapshot.labels)) == [36, 36, 36]


@pytest.mark.parametrize("protocol", ["speaker-folds:2", "speaker-holdout"])
def test_iteration_callback_does_not_change_the_run(protocol):
    histories = []
    options = {"recipe": "boosting", "protocol": protocol, "jobs": 1, "budget": 10}
    observed = ser.evaluate(TABLE, on_iteration=histories.append, **options)
    unobserved = ser.evaluate(TABLE, **options)
    np.testing.assert_array_equal(observed.probabilities, unobserved.probabilities)
    iterations = unobserved.boosting.history.iterations
    assert [list(iteration.pool) for iteration in observed.boosting.history.iterations] == [
        list(iteration.pool) for iteration in iterations
    ]
    assert [len(result.history.iterations) for result in histories] == [
        iteration.number for iteration in iterations
    ]


def test_shrinkage_outside_the_search_grid_is_used():
    low, middle, high = (
        fit_recipe(ser.recipe("voice", shrinkage=shrinkage), TABLE).predictor.linear.weights
        for shrinkage in (0.3, 0.4, 0.5)
    )
    assert 0 < np.abs(middle - low).sum() < np.abs(high - low).sum()


@pytest.mark.parametrize(
    ("name", "value"),
    [("limit", -1), ("limit", math.nan), ("shrinkage", 1.5), ("copies", "noise"), ("smooth", 1)],
)
def test_invalid_setting_is_refused_by_name(name, value):
    with pytest.raises(ser.SerError, match=name):
        ser.recipe("voice", **{name: value})


def test_none_resets_a_setting():
    unset = ser.recipe("boosting", shrinkage=None, combinations=None, limit=None, budget=None)
    assert (unset.shrinkage, unset.limit) == (None, 0)
    assert (unset.boosting.combinations, unset.boosting.budget) == (None, 0)
    changed = ser.recipe("fusion-paper", classifier="mlp", boost=False, smote=False)
    restored = ser.recipe(changed, classifier=None, smote=None, epsilon=None)
    assert restored == ser.recipe("fusion-paper")


def test_title_lists_the_changed_settings():
    assert ser.recipe("boosting").title == "boosting"
    assert ser.recipe("boosting", epsilon=-0.5, smote=True).title == "boosting (smote on, ε -0.5)"


@pytest.mark.parametrize("settings", [{}, FAST_BOOSTING], ids=["plain", "boosting"])
def test_fitting_leaves_the_warning_filters_unchanged(settings):
    ser.evaluate(TABLE, protocol="kfold:2", classifier="logistic", jobs=1)  # imports add filters
    filters = list(warnings.filters)
    ser.evaluate(TABLE, protocol="kfold:4", classifier="logistic", jobs=2, **settings)
    assert warnings.filters == filters
