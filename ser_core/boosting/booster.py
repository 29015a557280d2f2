"""Iterative feature boosting as a scikit-learn estimator."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from imblearn.pipeline import Pipeline
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from ser_core.boosting.candidates import Candidates
from ser_core.boosting.history import History
from ser_core.boosting.loop import BoostingLoop, create_states
from ser_core.boosting.settings import BoostSettings
from ser_core.boosting.transformer import CombinationPCA
from ser_core.errors import SerError
from ser_core.estimators.adapter import (
    ClassifierAdapter,
    build_classifier_steps,
    ignore_convergence_warnings,
)
from ser_core.estimators.calibration import fit_temperature
from ser_core.estimators.constraints import validate_range
from ser_core.estimators.registry import get_shrinkage_params
from ser_core.estimators.scaling import ClippedScaler
from ser_core.estimators.splitting import Split, make_validation_splits
from ser_core.estimators.validation import TABLE_VALIDATION, validate_input_features

_MAX_SEED = 2**32 - 1


@dataclass(eq=False, repr=False)
class FeatureBooster(ClassifierMixin, TransformerMixin, BaseEstimator, BoostSettings):
    """Feature selection, projection and classification by iterative feature boosting.

    Each iteration samples feature combinations and gives each a separability score σ. It selects
    those with σ ≥ α, where α is the mean of the non-negative σ plus ε, and fits a PCA of each.
    Classifiers are compared on the components, and the features with the lowest SHAP importance
    are eliminated. Every validation fold runs its own selection. The best iteration's classifier
    is tuned and refitted on all rows.

    Parameters
    ----------
    epsilon
        ε, the offset of the threshold α, in the unit of σ.
    combination_size
        Features per combination, and the minimum size of the feature pool.
    combinations
        Combinations sampled per iteration. None samples ten per feature in the pool.
    most_kept
        Cap on the selected combinations. None selects all with σ ≥ α, and raises `SerError` if
        they exceed `limits.MAX_COMPONENTS` or `limits.MAX_COMPONENT_CELLS`.
    variance_kept
        Fraction of each combination's variance to retain, with at least two components.
    classifiers
        Names of the classifiers to compare. With several, each validation fold selects the one
        that ranks its features on a holdout of its own training rows.
    folds
        Number of validation folds, unless `fit` receives `splits`.
    racing
        Eliminate a classifier once its UAR, plus one standard error, exceeds the leader's by
        less than 0.01.
    tuning_draws
        Hyperparameter settings sampled for the final classifier. 0 disables tuning.
    drop_share
        Fraction of the features eliminated per iteration.
    most_iterations
        Maximum number of iterations.
    patience
        Stop after this many iterations with a validation UAR below the best.
    budget
        Maximum number of features in the selected iteration. 0 sets no limit. The pool is cut to
        it for the last allowed iteration, or for a second one if `most_iterations` is 1.
    criterion
        "vrc": the Calinski-Harabasz score minus that of all features. "pairwise": the expected
        accuracy between pairs of classes, in percent, minus the median over combinations.
    across_speakers
        Tells a recipe to build validation folds that never split a speaker. The estimator does
        not read it: pass the speakers to `fit` as `groups`.
    prefer_novel
        If `most_kept` applies, select the combinations with σ ≥ α that cover the most features.
    discount_redundant
        Propagate a linear classifier's SHAP values with their signs, and divide each importance
        by the square root of the feature's variance inflation factor.
    rank_whole_pool
        Rank every feature by the pairwise accuracy that the whole pool loses without it, and let
        SHAP importance adjust that by a factor of up to 1.05. Otherwise rank by SHAP importance
        alone, with the features in no selected combination last.
    preprocessor
        Transformer or pipeline, cloned and fitted on the array of each training set. None uses
        `ClippedScaler`.
    smote
        Oversample each classifier's training rows with SMOTE.
    shrinkage
        Shrinkage of "shrunk-lda", in [0, 1]. None derives it from the shape of the data.
    random_state
        Seed, `RandomState`, or None for NumPy's global generator.
    n_jobs
        Thread count; -1 uses all cores. It does not affect the result.

    Attributes
    ----------
    classes_
        Sorted unique labels, shape (n_classes,).
    history_
        The `History` of all iterations.
    preprocessor_
        The preprocessor, fitted on all rows.
    projection_
        The selected iteration's `Projection`.
    pipeline_
        The fitted steps: those of the preprocessor, "project", "smote" if enabled, and
        "classify". Its labels are indices into `classes_`.
    temperature_
        Divisor of the class scores in `predict_proba`, fitted on the validation scores.
    n_features_in_, feature_names_in_
        Number of input columns, and their names if `X` was a data frame.
    """

    preprocessor: Any = None
    smote: bool = False
    shrinkage: float | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = 1

    # Estimators compare by identity, unlike the BoostSettings dataclass.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        splits: Iterable[Split] = (),
        on_iteration: Callable[[History], None] | None = None,
    ) -> Self:
        """Run the loop and fit the final classifier.

        Parameters
        ----------
        X
            Shape (n_samples, n_features). NaN marks a missing value.
        y
            Labels, shape (n_samples,).
        groups
            Shape (n_samples,). Rows of one group, such as a speaker or a clip and its augmented
            copies, stay on one side of every split that the estimator generates.
        splits
            Pairs of training and validation row indices, used instead of `folds` generated
            splits. `groups` still applies to the holdout inside each training set.
        on_iteration
            Called with `history_` after each iteration. In the last call, the fit is complete.
        """
        with ignore_convergence_warnings(), config_context(transform_output="default"):
            values, labels = self._validate_training_data(X, y)
            groups = np.arange(len(values)) if groups is None else np.asarray(groups)
            check_consistent_length(values, groups)
            seed = self._resolve_seed()
            splits = list(splits) or make_validation_splits(labels, groups, self.folds, seed)
            if not splits:
                raise SerError(
                    f"{len(values)} clips in {len(np.unique(groups))} groups "
                    "are too few to validate on"
                )
            loop = BoostingLoop(
                create_states(values, labels, splits, self._get_preprocessor(), self, seed),
                labels,
                groups,
                splits,
                class_names=[str(label) for label in self.classes_],
                settings=self,
                fit_classifier=partial(self.fit_classifier, seed),
                seed=seed,
                n_jobs=self.n_jobs,
            )
            self.history_ = loop.history
            self.preprocessor_ = loop.full_state.preprocessor
            while not self.history_.stop:
                loop.run_iteration()
                if self.history_.stop:
                    self._fit_final_model(loop, labels, seed)
                if on_iteration:
                    on_iteration(self.history_)
        return self

    def preview(self, X: ArrayLike, y: ArrayLike) -> Candidates:
        """Return the scored combinations of the first iteration on `X` and `y`, without fitting.

        They equal those of `fit` if `random_state` is an integer.
        """
        # A shallow copy keeps validation from overwriting this estimator's fitted attributes.
        values, labels = copy(self)._validate_training_data(X, y)
        preprocessor = self._get_preprocessor()
        [state] = create_states(values, labels, [], preprocessor, self, self._resolve_seed())
        return state.draw_candidates()

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the selected iteration's components of `X`, shape (n_samples, n_components)."""
        return self._compute_components(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable label for each row of `X`."""
        components = self._compute_components(X)
        return self.classes_[self.pipeline_["classify"].predict(components)]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return calibrated probabilities for `X`, shape (n_samples, n_classes)."""
        components = self._compute_components(X)
        scores = self.pipeline_["classify"].predict_scores(components)
        return softmax(scores / self.temperature_, axis=1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the component names, ``PC_i_j``. `input_features` is only validated."""
        check_is_fitted(self)
        validate_input_features(self, input_features)
        return self.pipeline_["project"].get_feature_names_out()

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Validate the parameters and data, set `classes_`, and return values and class indices."""
        self.validate()
        if self.shrinkage is not None:
            validate_range("shrinkage", self.shrinkage, 0, 1)
        values, labels = validate_data(self, X, y, **TABLE_VALIDATION)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise SerError("Training needs at least two emotions, but the clips are of one class")
        return values, class_indices

    def _resolve_seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        validate_range("random_state", self.random_state, 0, _MAX_SEED, integer=True)
        return int(self.random_state)

    def _get_preprocessor(self) -> Any:
        return ClippedScaler() if self.preprocessor is None else self.preprocessor

    def _build_classifier(self, seed: int, name: str, params: dict[str, Any]) -> Pipeline:
        params = get_shrinkage_params(name, self.shrinkage) | params
        return Pipeline(build_classifier_steps(name, params, seed, self.smote))

    def fit_classifier(
        self, seed: int, name: str, params: dict[str, Any], inputs: np.ndarray, labels: np.ndarray
    ) -> ClassifierAdapter:
        """Fit classifier `name` with `params` and `seed` on `inputs` and `labels`."""
        return self._build_classifier(seed, name, params).fit(inputs, labels)["classify"]

    def _fit_final_model(self, loop: BoostingLoop, labels: np.ndarray, seed: int) -> None:
        validation_scores = loop.tune_classifier()
        history = self.history_
        best = history.iterations[history.best - 1]
        projector = CombinationPCA(best.projection.combination_indices, self.variance_kept)
        components = projector.fit_transform(loop.full_state.values)
        classifier = self._build_classifier(seed, best.best_classifier, history.tuned_params)
        classifier.fit(components, labels)
        preprocessing_steps = getattr(
            self.preprocessor_, "steps", [("preprocess", self.preprocessor_)]
        )
        self.projection_ = projector.projection_
        self.temperature_ = fit_temperature(validation_scores, labels[history.validation_rows])
        self.pipeline_ = Pipeline([*preprocessing_steps, ("project", projector), *classifier.steps])

    def _compute_components(self, X: ArrayLike) -> np.ndarray:
        """Return the result of `transform` as an array, regardless of `set_output`."""
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **TABLE_VALIDATION)
        with config_context(transform_output="default"):
            return self.projection_.transform(np.asarray(self.preprocessor_.transform(values)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "pipeline_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
