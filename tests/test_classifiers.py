"""Tests of the estimators package, and scikit-learn conformance of every estimator."""

import math
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
import shap
from imblearn.pipeline import Pipeline
from scipy.special import softmax
from scipy.stats import f_oneway
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

from ser_core.boosting.booster import FeatureBooster
from ser_core.boosting.transformer import CombinationPCA
from ser_core.errors import SerError
from ser_core.estimators.adapter import ClassifierAdapter, build_classifier_steps, oversample
from ser_core.estimators.calibration import fit_temperature
from ser_core.estimators.constraints import validate_range
from ser_core.estimators.discriminant import ShrunkDiscriminant
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.reduction import FusionReduction
from ser_core.estimators.registry import (
    BOOSTING_PAPER_CLASSIFIERS,
    CLASSIFIERS,
    get_shrinkage_params,
)
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.shap_values import compute_shap_values, has_exact_shap
from ser_core.estimators.snapshot import ClassifierSnapshot
from ser_core.estimators.splitting import assign_group_folds
from ser_core.estimators.svm import RadialSVM
from ser_core.features.catalog import CHROMA, WAVELET, Descriptor
from tests.synthetic_data import make_table

TABLE = make_table(columns=6, signal=2.5)
X = TABLE.values.astype(float)
Y = encode_labels(TABLE.clips["emotion"])
SAMPLED_SHAP_CLASSIFIERS = {"qda", "svm", "naive-bayes", "knn", "dummy", "mlp"}


class AnyWidthFusionReduction(FusionReduction):
    """Derives `descriptors` from the input width, which scikit-learn's checks vary."""

    def __init__(self, vector="f(r)"):
        self.vector = vector

    @property
    def descriptors(self):
        families = (CHROMA, WAVELET, "other")
        return [
            Descriptor(f"d{index}", "", families[index % 3], "")
            for index in range(self.n_features_in_)
        ]


TRANSFORMERS = [
    FeatureBooster(classifiers=("shrunk-lda",), folds=3, tuning_draws=0, most_iterations=2),
    CombinationPCA(((0, 1),)),
    ClippedScaler(),
    AnyWidthFusionReduction(),
]


@estimator_checks.parametrize_with_checks(
    [*TRANSFORMERS, ClassifierAdapter(), ShrunkDiscriminant(), RadialSVM()]
)
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=lambda item: type(item).__name__)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_transformer_supports_data_frames(transformer, check):
    check(type(transformer).__name__, transformer)


@pytest.mark.parametrize("transformer", [CombinationPCA(((0, 2, 5),)), AnyWidthFusionReduction()])
def test_affine_map_equals_transform(transformer):
    expected = transformer.fit_transform(X, Y)
    assert transformer.get_affine_map().apply(X) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_fusion_reduction_ranks_wavelets_by_f_ratio():
    values = X.copy()
    values[:, 4] = 7
    reduction = AnyWidthFusionReduction().fit(values, Y)
    expected = f_oneway(*(X[label == Y, 1] for label in range(3))).statistic
    assert list(reduction.ranking_) == [1, 4]
    assert reduction.f_ratios_ == pytest.approx([expected, 0])


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_shap_values_sum_to_the_classifier_output(name, class_count):
    adapter = ClassifierAdapter(name).fit(X[class_count > Y], Y[class_count > Y])
    rows = X[::9] + 0.1
    result = compute_shap_values(adapter, rows)
    assert result.base + result.values.sum(axis=1) == pytest.approx(result.output, abs=1e-4)
    assert np.array_equal(result.output.argmax(axis=1), adapter.predict(rows))
    assert has_exact_shap(adapter) == (name not in SAMPLED_SHAP_CLASSIFIERS)
    if name != "dummy":
        assert (result.error > 0) == (name in SAMPLED_SHAP_CLASSIFIERS)
        assert np.abs(result.values).sum(axis=(0, 2)).argmax() < class_count


@pytest.mark.parametrize("name", ["extra-trees", "random-forest", "decision-tree"])
def test_tree_shap_matches_the_shap_package(name):
    adapter = ClassifierAdapter(name).fit(X, Y)
    expected = shap.TreeExplainer(adapter.estimator_).shap_values(X[:70])
    assert compute_shap_values(adapter, X[:70]).values == pytest.approx(expected, abs=1e-5)


def test_boosting_paper_classifiers_are_registered():
    assert {CLASSIFIERS[name].title for name in BOOSTING_PAPER_CLASSIFIERS} == {
        "Extra Trees",
        "Random forest",
        "LightGBM",
        "Gradient boosting",
        "Decision tree",
        "AdaBoost",
        "LDA",
        "QDA",
        "Logistic regression",
        "Ridge",
        "SVM",
        "Naive Bayes",
        "k-NN",
        "Dummy",
    }


def test_svm_scores_match_svc():
    expected = SVC(C=10).fit(X, Y).decision_function(X + 0.3)
    assert ClassifierAdapter("svm").fit(X, Y).predict_scores(X + 0.3) == pytest.approx(expected)


def make_correlated_data(sample_count, feature_count, class_count):
    """Return correlated features of unequal scale, and labels with unequal class sizes."""
    rng = np.random.default_rng(0)
    labels = np.arange(sample_count) % (class_count + 1) % class_count
    values = rng.normal(size=(sample_count, feature_count)) + rng.normal(size=(sample_count, 1))
    values += rng.normal(size=(class_count, feature_count))[labels]
    return values * rng.uniform(0.1, 10, feature_count), labels


def compute_reference_distances(values, labels, shrinkage):
    """Return squared Mahalanobis distances to the class means under the shrunk covariance."""
    means = np.array([values[labels == label].mean(axis=0) for label in np.unique(labels)])
    covariance = np.cov(values - means[labels], rowvar=False, bias=True)
    variances = np.diag(covariance) + 1e-4 * values.var(axis=0)
    precision = np.linalg.inv((1 - shrinkage) * covariance + shrinkage * np.diag(variances))
    differences = values[:, None] - means
    return np.einsum("ncf,fg,ncg->nc", differences, precision, differences)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("shape", [(60, 8), (20, 50)], ids=["primal", "dual"])
@pytest.mark.parametrize("shrinkage", [0.001, 0.4, 1, None])
def test_shrunk_discriminant_matches_the_dense_formula(shrinkage, shape, class_count):
    values, labels = make_correlated_data(*shape, class_count)
    distances = compute_reference_distances(values, labels, shrinkage or shape[1] / sum(shape))
    params = get_shrinkage_params("shrunk-lda", shrinkage)
    scores = ClassifierAdapter("shrunk-lda", params).fit(values, labels).predict_scores(values)
    assert np.diff(scores) == pytest.approx(np.diff(-distances / 2), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("class_count", [2, 4])
def test_zero_shrinkage_matches_scikit_learn_lda(class_count):
    values, labels = make_correlated_data(60, 8, class_count)
    # scikit-learn weights class covariances by the priors, so compare weights and not intercepts.
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(values, labels).coef_
    actual = ShrunkDiscriminant(0).fit(values, labels).coef_
    if class_count > 2:
        expected -= expected.mean(axis=0)
    assert actual == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(60, 8), (20, 50)], ids=["primal", "dual"])
@pytest.mark.parametrize("shrinkage", [0, 1e-300, 1e-7, 0.01])
def test_small_shrinkage_handles_a_singular_covariance(shrinkage, shape, dtype):
    values, labels = make_correlated_data(*shape, 3)
    values = np.c_[values, values[:, 0], np.ones(len(values))].astype(dtype)
    discriminant = ShrunkDiscriminant(shrinkage).fit(values, labels)
    assert np.isfinite(discriminant.coef_).all()
    assert discriminant.score(values, labels) > 0.8


def test_zero_shrinkage_is_not_automatic():
    assert get_shrinkage_params("shrunk-lda", 0) == {"shrinkage": 0}
    assert get_shrinkage_params("shrunk-lda", None) == {}
    assert get_shrinkage_params("svm", 0.4) == {}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_grid_points_satisfy_the_constraints(name):
    for params in ParameterGrid(CLASSIFIERS[name].grid):
        CLASSIFIERS[name].validate_params(params)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("lightgbm", {"forcedsplits_filename": "x"}, "no setting 'forcedsplits_filename'"),
        ("shrunk-lda", {"shrinkage": 1.5}, "'shrinkage' must be a number from 0 to 1"),
        ("knn", {"n_neighbors": 2.5}, "'n_neighbors' must be an integer"),
        ("knn", {"weights": ["uniform"]}, "'weights' must be 'uniform' or 'distance'"),
        ("knn", {"n_neighbors": 999}, "k-NN cannot learn from"),
        ("unknown", {}, "Unknown classifier"),
    ],
)
def test_adapter_rejects_invalid_configuration(name, params, message):
    with pytest.raises(SerError, match=message):
        ClassifierAdapter(name, params).fit(X, Y)


@pytest.mark.parametrize("value", [-1, math.nan, math.inf, True, "1", None, [1]])
def test_validate_range_rejects_invalid_values(value):
    with pytest.raises(SerError, match="'limit' must be a number of at least 0, not"):
        validate_range("limit", value, 0, math.inf)


def test_adapter_suppresses_convergence_warnings_only_while_fitting():
    with warnings.catch_warnings(action="error"):
        filters = list(warnings.filters)
        adapter = ClassifierAdapter("mlp").fit(X, np.arange(len(X)) % 2)
        assert adapter.estimator_.n_iter_ == adapter.estimator_.max_iter
        assert warnings.filters == filters


def test_snapshot_refits_the_same_classifier_after_smote():
    labels = np.where(Y == 0, "angry", "other")
    pipeline = Pipeline(build_classifier_steps("extra-trees", {"min_samples_leaf": 2}, 5, True))
    adapter = pipeline.fit(X, labels)["classify"]
    snapshot = ClassifierSnapshot.from_adapter(adapter)
    assert snapshot.adapter is adapter
    assert len(snapshot.inputs) == 2 * np.count_nonzero(labels == "other")
    refitted = replace(snapshot).adapter
    assert refitted is not adapter
    assert np.array_equal(refitted.predict_scores(X + 0.3), adapter.predict_scores(X + 0.3))
    assert np.array_equal(refitted.predict(X), pipeline.predict(X))


def test_oversample_handles_classes_of_one_and_two_samples():
    labels = np.array([0] * 10 + [1] * 2 + [2])
    assert list(np.bincount(oversample(X[:13], labels, 0)[1])) == [10, 10, 1]


@pytest.mark.filterwarnings("error")
def test_scaler_imputes_clips_and_preserves_float32():
    values = np.array([[np.nan, 0.1, 1], [np.nan, 0.1, np.nan], [np.nan, 0.1, 5]], np.float32)
    scaler = ClippedScaler(limit=0.5)
    z_scores = scaler.fit_transform(values)
    assert z_scores.dtype == np.float32
    assert z_scores.tolist() == [[0, 0, -0.5], [0, 0, 0], [0, 0, 0.5]]
    assert scaler.mean_ == pytest.approx([0, 0.1, 3])
    assert scaler.scale_.tolist() == [1, 1, 2]


def test_scaler_fit_allocates_less_than_a_large_input():
    values = np.ones((50_000, 1044), np.float32)
    values[::2] = np.arange(1044)
    tracemalloc.start()
    try:
        scaler = ClippedScaler().fit(values)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < values.nbytes / 2
    assert scaler.mean_ == pytest.approx((np.arange(1044) + 1) / 2)


def test_group_folds_match_the_released_assignment():
    folds = assign_group_folds(np.arange(12) // 2 % 2, np.arange(12) // 2, 3, seed=0)
    assert folds.tolist() == [2, 2, 2, 2, 0, 0, 0, 0, 1, 1, 1, 1]


def test_temperature_recovers_the_scale_of_logits():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 4))
    labels = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    assert fit_temperature(7 * logits, labels) == pytest.approx(7, rel=0.06)
