"""Records of each boosting iteration. Column indices refer to the preprocessor's output."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ser_core.boosting.projection import Projection
from ser_core.errors import SerError
from ser_core.shap_export import make_shap_explanation

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True)
class ClassifierScore:
    """One row of a leaderboard.

    Attributes
    ----------
    classifier
        Key of `CLASSIFIERS`.
    scores
        Metrics in [0, 1] over the evaluated folds; empty if fitting failed.
    folds
        Number of validation folds evaluated.
    iteration
        Number of the iteration in which the classifier was last evaluated.
    note
        Why the classifier was eliminated; empty if it was not.
    """

    classifier: str
    scores: dict[str, float]
    folds: int
    iteration: int
    note: str


@dataclass(frozen=True, eq=False)
class Selection:
    """Summary of the combinations drawn in one iteration.

    Attributes
    ----------
    counts, edges
        Histogram of σ, as returned by `numpy.histogram`.
    alpha
        The threshold α, in the unit of σ.
    reached
        Number of combinations with σ ≥ α.
    kept
        σ of the selected combinations, shape (n_combinations,).
    """

    counts: np.ndarray
    edges: np.ndarray
    alpha: float
    reached: int
    kept: np.ndarray


@dataclass(frozen=True, eq=False)
class Importance:
    """SHAP summary of one iteration's best classifier.

    Attributes
    ----------
    classes
        Indices of the classes that it was trained on, shape (n_classes,).
    components
        Mean absolute SHAP values, shape (n_components, n_classes).
    descriptors
        Their allocation to the projection's columns, shape (n_used, n_classes).
    feature_importances
        Their mean over classes, discounted for redundancy if set, shape (n_used,).
    unit, error
        As in `ShapValues`.
    rows
        Indices of the explained rows, shape (n_explained,).
    top_component_indices
        The most important components of each class, shape (n_classes, n_top).
    top_component_shap, top_component_values
        Their SHAP values and input values, shape (n_classes, n_top, n_explained).
    class_names
        The label of each of `classes`, as text.
    base_values, outputs
        The expected output (n_classes,) and each row's output (n_classes, n_explained). None in
        a history stored in format 1.
    """

    classes: np.ndarray
    components: np.ndarray
    descriptors: np.ndarray
    feature_importances: np.ndarray
    unit: str
    error: float
    rows: np.ndarray
    top_component_indices: np.ndarray
    top_component_shap: np.ndarray
    top_component_values: np.ndarray
    class_names: list[str]
    base_values: np.ndarray | None
    outputs: np.ndarray | None


@dataclass(frozen=True, eq=False)
class DescriptorShap:
    """Shapley values of the projection and classifier together, with descriptors as the players.

    Classes are in the order of `Importance.class_names`, and the rows are the first n_rows of
    `Importance.rows`.

    Attributes
    ----------
    columns
        The most important columns of each class in descending order, shape (n_classes, n_top).
    values, feature_values
        Their Shapley values and z-scores, shape (n_classes, n_top, n_rows).
    unit, error
        As in `ShapValues`.
    """

    columns: np.ndarray
    values: np.ndarray
    feature_values: np.ndarray
    unit: str
    error: float


@dataclass(frozen=True, eq=False)
class Iteration:
    """The result of one iteration.

    Attributes
    ----------
    number
        Position in the history, from 1.
    pool, dropped
        Indices of the columns available at its start, and of those eliminated at its end.
    selection, projection
        The combinations selected on all training rows, and their principal components.
    leaderboard
        Classifier scores in descending order of UAR, with eliminated classifiers last.
    best_classifier, validation_score
        The classifier with the highest validation UAR, and that UAR.
    predicted
        Its predicted class indices for `History.validation_rows`.
    importance
        Its SHAP summary.
    evidence
        The score that ranks each column of `pool` for elimination; NaN, which ranks last, for a
        column that has none. None in a history stored in format 1.
    descriptor_shap
        Shapley values in descriptor space. None in a history stored in format 1.
    """

    number: int
    pool: np.ndarray
    dropped: np.ndarray
    selection: Selection
    projection: Projection
    leaderboard: list[ClassifierScore]
    best_classifier: str
    validation_score: float
    predicted: np.ndarray
    importance: Importance
    evidence: np.ndarray | None = None
    descriptor_shap: DescriptorShap | None = None

    def to_shap(self, emotion: object = None) -> shap.Explanation:
        """Return the SHAP values of one class, shape (n_explained, n_top + 1).

        The columns are that class's most important components and the sum of all others, so each
        row adds up to the classifier's output. A history stored in format 1 lacks the sum, and
        its base value is 0.

        Parameters
        ----------
        emotion
            A class label; by default the first.
        """
        importance = self.importance
        name = importance.class_names[0] if emotion is None else str(emotion)
        if name not in importance.class_names:
            choices = ", ".join(importance.class_names)
            raise SerError(f"Unknown emotion {name!r}; choose from {choices}")
        index = importance.class_names.index(name)
        names = list(np.array(self.projection.names)[importance.top_component_indices[index]])
        values = importance.top_component_shap[index].T
        data = importance.top_component_values[index].T
        if importance.base_values is None or importance.outputs is None:
            return make_shap_explanation(values, 0, data, names, name)
        base_value = importance.base_values[index]
        remainder = importance.outputs[index] - base_value - values.sum(axis=1)
        return make_shap_explanation(
            np.c_[values, remainder],
            base_value,
            np.c_[data, np.zeros(len(data))],
            [*names, "other components"],
            name,
        )


@dataclass(eq=False)
class History:
    """All iterations of a fit.

    Attributes
    ----------
    validation
        Description of the validation scheme, set by the caller that defines the splits.
    validation_rows
        Held-out row indices, concatenated over folds.
    scaled, scaled_columns
        Preprocessed float16 values, shape (n_samples, n_columns), of every column that some
        projection uses, and the sorted indices of those columns.
    iterations
        The completed iterations.
    best
        Number of the selected iteration; 0 until the loop stops.
    stop
        The stop reason; empty until the loop stops.
    tuned_params
        Hyperparameters selected by tuning.
    """

    validation: str
    validation_rows: np.ndarray
    scaled: np.ndarray
    scaled_columns: np.ndarray
    iterations: list[Iteration] = field(default_factory=list)
    best: int = 0
    stop: str = ""
    tuned_params: dict[str, Any] = field(default_factory=dict)


def list_within_budget(iterations: list[Iteration], budget: int) -> list[Iteration]:
    """Return the `iterations` whose pool has at most `budget` columns; all if `budget` is 0."""
    return [item for item in iterations if not budget or len(item.pool) <= budget]
