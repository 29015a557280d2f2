"""The final pipeline steps: optional oversampling, and one interface to all classifiers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ser_core.errors import SerError
from ser_core.estimators.numerics import AffineMap, expand_binary_margins
from ser_core.estimators.registry import get_classifier_spec

_PROBABILITY_SMOOTHING = 0.01  # Keeps the logarithm finite for a class with no votes.
_SMOTE_NEIGHBOR_COUNT = 5


@contextmanager
def ignore_convergence_warnings() -> Iterator[None]:
    """Suppress `ConvergenceWarning` inside this context.

    `warnings.catch_warnings` is not thread-safe. A caller that fits in several threads must also
    enter this context before starting them, so that the original filters are restored last.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


class ClassifierAdapter(ClassifierMixin, BaseEstimator):
    """A registered classifier that outputs one score per class.

    Parameters
    ----------
    name
        Key of `CLASSIFIERS`.
    params
        Hyperparameters that override the registry's defaults.
    random_state
        Random seed of the classifier.

    Attributes
    ----------
    classes_
        Sorted unique labels, shape (n_classes,).
    estimator_
        The underlying classifier, fitted on indices into `classes_`.
    training_inputs_, training_labels_
        The arguments of `fit`, for SHAP backgrounds and `ClassifierSnapshot`.
    """

    def __init__(
        self, name: str = "shrunk-lda", params: dict[str, Any] | None = None, random_state: int = 0
    ) -> None:
        self.name = name
        self.params = params
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on `X`, shape (n_samples, n_features), and labels `y`, shape (n_samples,).

        Raises
        ------
        SerError
            If `name` or `params` is invalid, or the classifier cannot be fitted on the data.
        """
        spec = get_classifier_spec(self.name)
        estimator = spec.make(self.random_state, self.params)
        try:
            inputs, labels = validate_data(self, X, y)
            check_classification_targets(labels)
            classes, class_indices = np.unique(labels, return_inverse=True)
            with ignore_convergence_warnings():
                estimator.fit(inputs, class_indices)
            estimator.predict(inputs[:1])  # k-NN checks the sample count only when predicting.
        except (ValueError, IndexError) as error:
            cause = " ".join(str(error).splitlines()[:1])
            raise SerError(f"{spec.title} cannot learn from these clips: {cause}") from None
        self.classes_ = classes
        self.estimator_ = estimator
        self.training_inputs_ = inputs
        self.training_labels_ = labels
        return self

    def predict_scores(self, X: ArrayLike) -> np.ndarray:
        """Return logit-like scores, shape (n_samples, n_classes), for the rows of `X`."""
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False)
        if hasattr(self.estimator_, "decision_function"):
            margins = self.estimator_.decision_function(inputs)
            return expand_binary_margins(margins.reshape(len(inputs), -1))
        probabilities = self.estimator_.predict_proba(inputs).astype(np.float64)
        return np.log(probabilities + _PROBABILITY_SMOOTHING)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the label with the highest score for each row of `X`."""
        class_indices = self.predict_scores(X).argmax(axis=1)
        return self.classes_[class_indices]

    def get_affine_map(self) -> AffineMap | None:
        """Return the map that equals `predict_scores`, or None for a nonlinear classifier."""
        check_is_fitted(self)
        if not hasattr(self.estimator_, "coef_"):
            return None
        weights = np.atleast_2d(self.estimator_.coef_).T
        bias = np.reshape(self.estimator_.intercept_, -1)
        return AffineMap(expand_binary_margins(weights), expand_binary_margins(bias))


def oversample(inputs: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Append synthetic rows until each class is as large as the largest.

    Uses SMOTE (Chawla et al., 2002), with fewer neighbors if a class is small. A class with one
    sample is not oversampled.

    Parameters
    ----------
    inputs
        Shape (n_samples, n_features).
    labels
        Shape (n_samples,).
    seed
        Random seed.
    """
    from imblearn.over_sampling import SMOTE

    classes, class_sizes = np.unique(labels, return_counts=True)
    has_neighbors = class_sizes > 1
    if not has_neighbors.any():
        return inputs, labels
    sampler = SMOTE(
        sampling_strategy=dict.fromkeys(classes[has_neighbors], int(class_sizes.max())),
        k_neighbors=min(_SMOTE_NEIGHBOR_COUNT, int(class_sizes[has_neighbors].min()) - 1),
        random_state=seed,
    )
    return sampler.fit_resample(inputs, labels)


def build_classifier_steps(
    name: str, params: dict[str, Any] | None, random_state: int, smote: bool
) -> list[tuple[str, Any]]:
    """Return the unfitted final steps of an `imblearn.pipeline.Pipeline`.

    Parameters
    ----------
    name, params, random_state
        Arguments of the `ClassifierAdapter` in the step "classify".
    smote
        Precede it with the step "smote", which calls `oversample` during fitting only.
    """
    steps: list[tuple[str, Any]] = [("classify", ClassifierAdapter(name, params, random_state))]
    if smote:
        from imblearn import FunctionSampler

        sampler = FunctionSampler(func=oversample, kw_args={"seed": random_state}, validate=False)
        steps.insert(0, ("smote", sampler))
    return steps
