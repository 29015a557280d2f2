"""The boosting paper's loop in unoptimized scikit-learn and shap, as a baseline for speed."""

import numpy as np
import shap
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import calinski_harabasz_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from ser_core.estimators.registry import BOOSTING_PAPER_CLASSIFIERS, get_classifier_spec

# The first six equal the defaults of BoostSettings.
_COMBINATION_SIZE = 10
_COMBINATIONS_PER_FEATURE = 10
_MAX_KEPT_COMBINATIONS = 25
_VARIANCE_KEPT = 0.95
_FOLD_COUNT = 10
_RETAINED_FRACTION = 0.85
# The sampling budget that FeatureBooster gives permutation SHAP.
_BACKGROUND_ROW_COUNT = 4
_EXPLAINED_ROW_COUNT = 24


def run_reference_iteration(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Run one iteration. It selects combinations once, whereas `FeatureBooster` does per fold.

    Parameters
    ----------
    values
        Descriptors, shape (n_samples, n_features).
    labels
        Class indices, shape (n_samples,).

    Returns
    -------
    np.ndarray
        Column indices of the retained descriptors, most important first.
    """
    rng = np.random.default_rng(0)
    feature_count = values.shape[1]
    values = np.nan_to_num(scale(values.astype(float)))
    candidates = [
        rng.choice(feature_count, _COMBINATION_SIZE, replace=False)
        for _ in range(_COMBINATIONS_PER_FEATURE * feature_count)
    ]
    sigma = np.array(
        [calinski_harabasz_score(values[:, columns], labels) for columns in candidates]
    )
    sigma -= calinski_harabasz_score(values, labels)
    alpha = sigma[sigma >= 0].mean()
    best_indices = np.argsort(-sigma)[:_MAX_KEPT_COMBINATIONS]
    kept = [candidates[index] for index in best_indices if sigma[index] >= alpha]
    projections = [
        (columns, PCA(_VARIANCE_KEPT, whiten=True).fit(values[:, columns])) for columns in kept
    ]
    components = np.hstack([pca.transform(values[:, columns]) for columns, pca in projections])
    scores = {
        name: cross_val_score(
            _make_classifier(name), components, labels, cv=_FOLD_COUNT, n_jobs=-1
        ).mean()
        for name in BOOSTING_PAPER_CLASSIFIERS
    }
    best_name = max(scores, key=scores.__getitem__)
    remaining = _compute_shap_importances(_make_classifier(best_name), components, labels)
    feature_importances = np.zeros(feature_count)
    for columns, pca in projections:
        component_importances, remaining = np.split(remaining, [pca.n_components_])
        feature_importances[columns] += component_importances @ np.square(pca.components_)
    return np.argsort(-feature_importances)[: int(_RETAINED_FRACTION * feature_count)]


def _make_classifier(name: str) -> BaseEstimator:
    """Return the registered classifier `name`, with scikit-learn's own class for the SVM."""
    return SVC(C=10) if name == "svm" else get_classifier_spec(name).make(0)


def _compute_shap_importances(
    classifier: BaseEstimator, inputs: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Fit `classifier`; return the mean absolute SHAP value of each column of `inputs`."""
    training_inputs, test_inputs, training_labels, _ = train_test_split(
        inputs, labels, test_size=0.2, random_state=0
    )
    classifier.fit(training_inputs, training_labels)
    is_forest = isinstance(classifier, ExtraTreesClassifier | RandomForestClassifier)
    if is_forest or hasattr(classifier, "coef_"):
        explanation = shap.Explainer(classifier, training_inputs)(test_inputs)
    else:
        score = getattr(classifier, "decision_function", None) or classifier.predict_proba
        explainer = shap.PermutationExplainer(score, training_inputs[:_BACKGROUND_ROW_COUNT])
        explanation = explainer(
            test_inputs[:_EXPLAINED_ROW_COUNT], max_evals=2 * inputs.shape[1] + 1, silent=True
        )
    return np.abs(explanation.values).mean(axis=(0, 2))
