"""SHAP values (Lundberg and Lee, 2017): exact for linear and tree models, otherwise sampled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ser_core.estimators.numerics import AffineMap, expand_binary_margins

if TYPE_CHECKING:
    from ser_core.estimators.adapter import ClassifierAdapter

Scorer = Callable[[np.ndarray], np.ndarray]  # (n_samples, n_inputs) to (n_samples, n_outputs)

_BATCH_ELEMENT_COUNT = 4_000_000
_SAMPLING_ELEMENT_COUNT = 12_000_000  # Allows 24 rows and 8 permutations of 250 inputs.
_SAMPLED_ROW_BOUNDS = (4, 24)


@dataclass(frozen=True, eq=False)
class ShapValues:
    """An additive attribution: ``base + values.sum(axis=1)`` equals `output`.

    Attributes
    ----------
    values
        Shape (n_samples, n_inputs, n_classes).
    base
        Expected output, shape (n_classes,).
    output
        Model output, shape (n_samples, n_classes).
    unit
        "class score", "margin" or "probability".
    error
        Mean standard error of `values`; 0 if they are exact.
    """

    values: np.ndarray
    base: np.ndarray
    output: np.ndarray
    unit: str
    error: float = 0.0


def compute_shap_values(
    adapter: ClassifierAdapter,
    rows: np.ndarray,
    *,
    permutation_count: int = 16,
    background: np.ndarray | None = None,
) -> ShapValues:
    """Attribute a classifier's output to its inputs.

    Parameters
    ----------
    adapter
        Fitted classifier.
    rows
        Inputs to explain, shape (n_samples, n_inputs).
    permutation_count
        Number of permutations, counting reversals, if there is no exact algorithm.
    background
        Reference rows, shape (n_background, n_inputs); by default the training rows. Tree models
        use their node sample counts instead.
    """
    if background is None:
        background = adapter.training_inputs_
    if affine_map := adapter.get_affine_map():
        return _explain_affine_map(affine_map, rows, background)
    class_name = type(adapter.estimator_).__name__
    if class_name in _NATIVE_EXPLAINERS:
        return _explain_natively(adapter.estimator_, rows)
    if class_name in _TREE_ITERATORS:
        return _explain_trees(adapter, rows)
    return _explain_by_sampling(adapter, rows, background, permutation_count)


def compute_pipeline_shap(
    transform: AffineMap,
    adapter: ClassifierAdapter,
    rows: np.ndarray,
    background: np.ndarray,
    permutation_count: int,
) -> ShapValues:
    """Attribute the output of `transform` followed by a classifier to the inputs of `transform`.

    The values are exact for a linear classifier, and sampled for any other.

    Parameters
    ----------
    transform
        The map that produces the classifier's inputs.
    adapter, permutation_count
        As for `compute_shap_values`.
    rows, background
        Inputs of `transform` to explain and to refer to, each of shape (n_samples, n_inputs).
    """
    if classifier_map := adapter.get_affine_map():
        return _explain_affine_map(transform.compose(classifier_map), rows, background)
    return _explain_by_sampling(adapter, rows, background, permutation_count, transform)


def plan_sampling(input_count: int, width: int) -> tuple[int, int]:
    """Return the row count and permutation count that bound the work of a sampled summary.

    Parameters
    ----------
    input_count
        Number of inputs to attribute to. Each costs one prediction per row and permutation.
    width
        Number of the classifier's own inputs.
    """
    path_count = _SAMPLING_ELEMENT_COUNT // (input_count * width)
    permutation_count = 8 if path_count >= 8 * _SAMPLED_ROW_BOUNDS[0] else 4
    return int(np.clip(path_count // permutation_count, *_SAMPLED_ROW_BOUNDS)), permutation_count


def has_exact_shap(adapter: ClassifierAdapter) -> bool:
    """Return whether `compute_shap_values` is exact for the fitted `adapter`."""
    is_tree_model = type(adapter.estimator_).__name__ in _NATIVE_EXPLAINERS | _TREE_ITERATORS
    return is_tree_model or adapter.get_affine_map() is not None


def estimate_permutation_shap(
    scorer: Scorer,
    rows: np.ndarray,
    background: np.ndarray,
    permutations: np.ndarray,
    transform: AffineMap | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate Shapley values by antithetic permutation sampling.

    The inputs of each background row are replaced by those of the explained row one at a time,
    in the order of its permutation and in reverse. The increments telescope, so the values are
    exactly additive for any number of permutations.

    Parameters
    ----------
    scorer
        The function to explain.
    rows
        Shape (n_samples, n_inputs).
    background
        Shape (n_permutations, n_inputs).
    permutations
        One permutation of the input indices per background row.
    transform
        A map to apply before `scorer`. Each replacement then updates its output incrementally.

    Returns
    -------
    values, standard_errors
        Each of shape (n_samples, n_inputs, n_outputs).
    """
    input_count = rows.shape[1]
    width = len(transform.bias) if transform else input_count
    batch_count = min(len(rows), 1 + rows.size * width // _BATCH_ELEMENT_COUNT)
    estimates = []
    for reference, permutation in zip(background, permutations, strict=True):
        ranks = np.argsort(permutation)
        contributions = []
        for batch in np.array_split(rows, batch_count):
            paths = _build_paths(batch, reference, permutation, transform)
            scores = scorer(paths.reshape(-1, width))
            increments = np.diff(scores.reshape(2, len(batch), input_count + 1, -1), axis=2)
            contributions.append((increments[0] - increments[1])[:, ranks] / 2)
        estimates.append(np.concatenate(contributions))
    standard_errors = np.std(estimates, axis=0) / np.sqrt(max(len(estimates) - 1, 1))
    return np.mean(estimates, axis=0), standard_errors


def _build_paths(
    rows: np.ndarray, reference: np.ndarray, permutation: np.ndarray, transform: AffineMap | None
) -> np.ndarray:
    """Return the steps from `reference` to `rows` and back, shape (2, n_rows, n_steps, width)."""
    if transform is None:
        is_replaced = np.argsort(permutation) < np.arange(len(permutation) + 1)[:, None]
        return np.where(np.stack([is_replaced, ~is_replaced])[:, None], rows[:, None], reference)
    steps = (rows - reference)[:, permutation, None] * transform.weights[permutation]
    offsets = np.cumulative_sum(steps, axis=1, include_initial=True)
    return np.stack(
        [transform.apply(reference) + offsets, transform.apply(rows)[:, None] - offsets]
    )


def _explain_affine_map(
    affine_map: AffineMap, rows: np.ndarray, background: np.ndarray
) -> ShapValues:
    mean = background.mean(axis=0)
    # Classes vary slowest in memory, which vectorizes better than a short last axis.
    values = np.moveaxis(np.ascontiguousarray(affine_map.weights.T)[:, None] * (rows - mean), 0, -1)
    return ShapValues(values, affine_map.apply(mean), affine_map.apply(rows), "class score")


def _explain_natively(estimator: Any, rows: np.ndarray) -> ShapValues:
    """Use the library's own TreeSHAP, whose last column for each class is the base value."""
    contributions, margins = _NATIVE_EXPLAINERS[type(estimator).__name__](estimator, rows)
    contributions = contributions.reshape(len(rows), -1, rows.shape[1] + 1).transpose(0, 2, 1)
    contributions = expand_binary_margins(contributions)
    output = expand_binary_margins(margins.reshape(len(rows), -1))
    return ShapValues(contributions[:, :-1], contributions[0, -1], output, "margin")


def _explain_trees(adapter: ClassifierAdapter, rows: np.ndarray) -> ShapValues:
    from ser_core.estimators.tree_shap import compute_tree_shap

    estimator = adapter.estimator_
    trees = list(_TREE_ITERATORS[type(estimator).__name__](estimator))
    output_count = trees[0][1].shape[1]
    values = expand_binary_margins(compute_tree_shap(trees, rows, output_count))
    if not hasattr(estimator, "decision_function"):
        base = np.sum([node_values[0] for _, node_values in trees], axis=0)
        return ShapValues(values, base, estimator.predict_proba(rows), "probability")
    # A boosted ensemble's initial score has no public accessor, so derive it from additivity.
    output = adapter.predict_scores(rows)
    return ShapValues(values, output[0] - values[0].sum(axis=0), output, "margin")


def _explain_by_sampling(
    adapter: ClassifierAdapter,
    rows: np.ndarray,
    background: np.ndarray,
    permutation_count: int,
    transform: AffineMap | None = None,
) -> ShapValues:
    rng = np.random.default_rng(adapter.random_state)
    references = background[rng.integers(len(background), size=max(1, permutation_count // 2))]
    permutations = np.array([rng.permutation(rows.shape[1]) for _ in references])
    has_probabilities = hasattr(adapter.estimator_, "predict_proba")
    scorer = adapter.estimator_.predict_proba if has_probabilities else adapter.predict_scores
    unit = "probability" if has_probabilities else "class score"
    values, standard_errors = estimate_permutation_shap(
        scorer, rows, references, permutations, transform
    )
    if transform:
        rows, references = transform.apply(rows), transform.apply(references)
    base = scorer(references).mean(axis=0)
    return ShapValues(values, base, scorer(rows), unit, float(standard_errors.mean()))


def _iterate_forest_trees(estimator: Any) -> Iterator[tuple[Any, np.ndarray]]:
    members = getattr(estimator, "estimators_", [estimator])
    for member in members:
        yield member.tree_, member.tree_.value[:, 0] / len(members)


def _iterate_gradient_boosting_trees(estimator: Any) -> Iterator[tuple[Any, np.ndarray]]:
    for stage in estimator.estimators_:
        for one_hot, member in zip(np.eye(len(stage)), stage, strict=True):
            yield member.tree_, member.tree_.value[:, 0] * one_hot * estimator.learning_rate


def _iterate_adaboost_trees(estimator: Any) -> Iterator[tuple[Any, np.ndarray]]:
    class_count = len(estimator.classes_)
    # SAMME coding: 1 for the predicted class and -1 / (class_count - 1) for the others.
    votes = (np.eye(class_count) * class_count - 1) / (class_count - 1)
    votes /= estimator.estimator_weights_.sum()
    for member, weight in zip(estimator.estimators_, estimator.estimator_weights_, strict=False):
        yield member.tree_, weight * votes[member.tree_.value[:, 0].argmax(axis=1)]


def _explain_lightgbm(estimator: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return estimator.predict(rows, pred_contrib=True), estimator.predict(rows, raw_score=True)


def _explain_xgboost(estimator: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from xgboost import DMatrix

    contributions = estimator.get_booster().predict(DMatrix(rows), pred_contribs=True)
    return contributions, estimator.predict(rows, output_margin=True)


# Keyed by class name, so that no library is imported for an isinstance check.
_NATIVE_EXPLAINERS = {"LGBMClassifier": _explain_lightgbm, "XGBClassifier": _explain_xgboost}
_TREE_ITERATORS = {
    "DecisionTreeClassifier": _iterate_forest_trees,
    "ExtraTreesClassifier": _iterate_forest_trees,
    "RandomForestClassifier": _iterate_forest_trees,
    "GradientBoostingClassifier": _iterate_gradient_boosting_trees,
    "AdaBoostClassifier": _iterate_adaboost_trees,
}
