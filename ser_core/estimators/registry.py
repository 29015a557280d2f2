"""The available classifiers. To add one, add a `ClassifierSpec` to `CLASSIFIERS`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from ser_core.errors import SerError
from ser_core.estimators.constraints import Interval, validate_options


@dataclass(frozen=True)
class ClassifierSpec:
    """How to construct and tune a classifier.

    Attributes
    ----------
    title
        Display name.
    class_path
        Dotted path of a scikit-learn-compatible class, imported on first use.
    defaults
        Constructor arguments.
    constraints
        The hyperparameters that a caller may set, each with its valid values. Stored files
        supply hyperparameters, so this is an allowlist: some constructors accept file paths.
    grid
        Search space for tuning, a subset of `constraints`.
    """

    title: str
    class_path: str
    defaults: dict[str, Any] = field(default_factory=dict)
    constraints: dict[str, tuple[Interval | str | None, ...]] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)

    def validate_params(self, params: Mapping[str, Any]) -> None:
        """Raise `SerError` if a name or value in `params` is outside `constraints`."""
        for name, value in params.items():
            if name not in self.constraints:
                raise SerError(f"{self.title} has no setting {name!r}")
            validate_options(name, value, self.constraints[name])

    def make(self, seed: int, params: Mapping[str, Any] | None = None) -> Any:
        """Return an unfitted estimator with the random `seed` and `params` over `defaults`."""
        params = dict(params or {})
        self.validate_params(params)
        module_name, class_name = self.class_path.rsplit(".", 1)
        estimator = getattr(import_module(module_name), class_name)(**self.defaults | params)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        return estimator


_FRACTION = Interval(0, 1)
_NON_NEGATIVE = Interval(0, math.inf)
_POSITIVE = Interval(1e-12, math.inf)
_COUNT = Interval(1, 1000, integer=True)  # The upper bound limits the cost of loading a file.
_CLASS_WEIGHTS = (None, "balanced")

_FOREST_CONSTRAINTS: dict[str, tuple[Interval | str | None, ...]] = {
    "min_samples_leaf": (_COUNT,),
    "max_features": ("sqrt", "log2", Interval(1e-12, 1), None),
    "class_weight": _CLASS_WEIGHTS,
}
_FOREST_GRID: dict[str, list[Any]] = {
    "min_samples_leaf": [1, 2, 4],
    "max_features": ["sqrt", "log2", 0.2],
    "class_weight": [None, "balanced"],
}
_GRADIENT_BOOSTING_CONSTRAINTS: dict[str, tuple[Interval | str | None, ...]] = {
    "learning_rate": (Interval(1e-12, 1),),
    "max_depth": (_COUNT,),
}
_GRADIENT_BOOSTING_GRID: dict[str, list[Any]] = {
    "learning_rate": [0.05, 0.1, 0.2],
    "max_depth": [2, 3, 5],
}

CLASSIFIERS = {
    "extra-trees": ClassifierSpec(
        "Extra Trees",
        "sklearn.ensemble.ExtraTreesClassifier",
        constraints=_FOREST_CONSTRAINTS,
        grid=_FOREST_GRID,
    ),
    "random-forest": ClassifierSpec(
        "Random forest",
        "sklearn.ensemble.RandomForestClassifier",
        constraints=_FOREST_CONSTRAINTS,
        grid=_FOREST_GRID,
    ),
    "lightgbm": ClassifierSpec(
        "LightGBM",
        "lightgbm.LGBMClassifier",
        defaults={"n_jobs": 1, "verbose": -1},
        constraints=_GRADIENT_BOOSTING_CONSTRAINTS,
        grid=_GRADIENT_BOOSTING_GRID,
    ),
    "gradient-boosting": ClassifierSpec(
        "Gradient boosting",
        "sklearn.ensemble.GradientBoostingClassifier",
        constraints=_GRADIENT_BOOSTING_CONSTRAINTS,
        grid=_GRADIENT_BOOSTING_GRID,
    ),
    "decision-tree": ClassifierSpec(
        "Decision tree",
        "sklearn.tree.DecisionTreeClassifier",
        constraints={"max_depth": (_COUNT, None), "min_samples_leaf": (_COUNT,)},
        grid={"max_depth": [4, 8, None], "min_samples_leaf": [1, 4, 8]},
    ),
    "adaboost": ClassifierSpec(
        "AdaBoost",
        "sklearn.ensemble.AdaBoostClassifier",
        constraints={"learning_rate": (_POSITIVE,), "n_estimators": (_COUNT,)},
        grid={"learning_rate": [0.1, 0.5, 1.0], "n_estimators": [50, 100]},
    ),
    "lda": ClassifierSpec(
        "LDA",
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        constraints={"tol": (_NON_NEGATIVE,)},
        grid={"tol": [1e-4, 1e-2, 1e-1]},
    ),
    "qda": ClassifierSpec(
        "QDA",
        "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis",
        # Components of overlapping combinations are collinear, which unregularized QDA rejects.
        defaults={"solver": "eigen", "shrinkage": 0.1},
        constraints={"shrinkage": (_FRACTION,)},
        grid={"shrinkage": [0.1, 0.3, 0.6]},
    ),
    "logistic": ClassifierSpec(
        "Logistic regression",
        "sklearn.linear_model.LogisticRegression",
        defaults={"max_iter": 300},
        constraints={"C": (_POSITIVE,), "class_weight": _CLASS_WEIGHTS},
        grid={"C": [0.01, 0.03, 0.1, 0.3, 1.0], "class_weight": [None, "balanced"]},
    ),
    "ridge": ClassifierSpec(
        "Ridge",
        "sklearn.linear_model.RidgeClassifier",
        constraints={"alpha": (_NON_NEGATIVE,), "class_weight": _CLASS_WEIGHTS},
        grid={"alpha": [1.0, 10.0, 100.0], "class_weight": [None, "balanced"]},
    ),
    "svm": ClassifierSpec(
        "SVM",
        "ser_core.estimators.svm.RadialSVM",
        defaults={"C": 10.0},
        constraints={"C": (Interval(1e-12, 1_000_000),), "class_weight": _CLASS_WEIGHTS},
        grid={"C": [1.0, 3.0, 10.0, 30.0], "class_weight": [None, "balanced"]},
    ),
    "naive-bayes": ClassifierSpec(
        "Naive Bayes",
        "sklearn.naive_bayes.GaussianNB",
        constraints={"var_smoothing": (_NON_NEGATIVE,)},
        grid={"var_smoothing": [1e-9, 1e-2, 1e-1]},
    ),
    "knn": ClassifierSpec(
        "k-NN",
        "sklearn.neighbors.KNeighborsClassifier",
        constraints={"n_neighbors": (_COUNT,), "weights": ("uniform", "distance")},
        grid={"n_neighbors": [3, 5, 9, 15], "weights": ["uniform", "distance"]},
    ),
    "dummy": ClassifierSpec("Dummy", "sklearn.dummy.DummyClassifier"),
    "mlp": ClassifierSpec(
        "MLP",
        "sklearn.neural_network.MLPClassifier",
        defaults={"max_iter": 300},
        constraints={
            "alpha": (_NON_NEGATIVE,),
            "hidden_layer_sizes": (_COUNT,),
            "batch_size": (_COUNT,),
            "learning_rate_init": (_POSITIVE,),
            "max_iter": (_COUNT,),
        },
        grid={"alpha": [1e-4, 1e-2, 1.0]},
    ),
    "xgboost": ClassifierSpec(
        "XGBoost",
        "xgboost.XGBClassifier",
        defaults={"n_jobs": 1, "max_bin": 64},
        constraints=_GRADIENT_BOOSTING_CONSTRAINTS,
        grid=_GRADIENT_BOOSTING_GRID,
    ),
    "shrunk-lda": ClassifierSpec(
        "Shrunk LDA",
        "ser_core.estimators.discriminant.ShrunkDiscriminant",
        constraints={"shrinkage": (_FRACTION, None)},
        grid={"shrinkage": [0.1, 0.3, 0.5, 0.7]},
    ),
}

BOOSTING_PAPER_CLASSIFIERS = (
    "extra-trees",
    "random-forest",
    "lightgbm",
    "gradient-boosting",
    "decision-tree",
    "adaboost",
    "lda",
    "qda",
    "logistic",
    "ridge",
    "svm",
    "naive-bayes",
    "knn",
    "dummy",
)


def get_classifier_spec(name: str) -> ClassifierSpec:
    """Return the entry of `CLASSIFIERS` for `name`, or raise `SerError`."""
    if not isinstance(name, str) or name not in CLASSIFIERS:
        raise SerError(f"Unknown classifier {name!r}; choose from {', '.join(CLASSIFIERS)}")
    return CLASSIFIERS[name]


def get_shrinkage_params(name: str, shrinkage: float | None) -> dict[str, Any]:
    """Return the hyperparameters that set `shrinkage` if `name` is Shrunk LDA; else none."""
    return {"shrinkage": shrinkage} if name == "shrunk-lda" and shrinkage is not None else {}
