"""Recipe definitions. To add a recipe, add it to `RECIPES`."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from ser_core.boosting.settings import BoostSettings
from ser_core.errors import SerError
from ser_core.estimators.constraints import validate_range
from ser_core.estimators.registry import BOOSTING_PAPER_CLASSIFIERS, get_classifier_spec
from ser_core.features import SET_NAMES

VECTORS = ("f", "f+fa", "f(r)")
AUGMENTATION_NAMES = ("noise", "stretch", "shift", "pitch", "speed", "noisy-room", "echoing-room")
_ROOM_AUGMENTATIONS = ("noisy-room", "echoing-room")
_MIXING_CLASSIFIERS = ("logistic", "mlp")
# The value that None selects for each optional setting.
_UNSET_VALUES = {
    "shrinkage": None,
    "combinations": None,
    "most_kept": None,
    "limit": 0,
    "budget": 0,
}
_BOOST_SETTING_NAMES = tuple(field.name for field in fields(BoostSettings))


@dataclass(frozen=True)
class Recipe:
    """A feature set and the pipeline that is fitted on it. Create one with `recipe`.

    The order is: augmentation, standardization, fusion vector, boosting, SMOTE, classifier.

    Attributes
    ----------
    name
        Key in `RECIPES` of the recipe that this one was derived from.
    features
        Feature set name.
    classifier
        Classifier name. With `boosting`, the loop selects among its `classifiers` instead.
    shrinkage
        Covariance shrinkage of shrunk LDA, in [0, 1]. None derives it from the table's shape.
    copies
        Augmentations; each adds one copy of every training clip.
    limit
        Bound on absolute z-scores, in standard deviations. 0 disables clipping.
    vector
        The fusion paper's feature vector: "f", "f+fa" or "f(r)".
    smote
        Whether to oversample minority classes.
    boosting
        Settings of the boosting loop, or None for no boosting.
    mixing
        Whether to train on synthetic rows that give each clip's emotion another voice. It
        needs the classifier "logistic" or "mlp", and replaces SMOTE and boosting.
    """

    name: str
    features: str
    classifier: str = "shrunk-lda"
    shrinkage: float | None = None
    copies: tuple[str, ...] = ()
    limit: float = 0
    vector: str = "f"
    smote: bool = False
    boosting: BoostSettings | None = None
    mixing: bool = False

    def with_params(self, **params: Any) -> Recipe:
        """Return a validated copy with other settings.

        Parameters
        ----------
        **params
            Fields of `Recipe` or `BoostSettings`. `boost=True` adds the paper's loop to a recipe
            without one, and `boost=False` removes it. None unsets `shrinkage`, `combinations`,
            `most_kept`, `limit` and `budget`, and restores the named recipe's value of any other
            setting.
        """
        defaults = _get_default_params(self)
        if unknown := set(params) - set(defaults):
            raise SerError(f"A recipe has no setting {min(unknown)!r}")
        reset_names = {name for name, value in params.items() if value is None}
        params |= {name: _UNSET_VALUES.get(name, defaults[name]) for name in reset_names}
        params |= {name: tuple(value) for name, value in params.items() if isinstance(value, list)}
        if params.get("classifiers") in ("all", ("all",)):
            params["classifiers"] = BOOSTING_PAPER_CLASSIFIERS

        boost_params = {name: params.pop(name) for name in _BOOST_SETTING_NAMES if name in params}
        boosting = None
        if params.pop("boost", self.boosting is not None):
            if "classifier" in params.keys() - reset_names:
                boost_params.setdefault("classifiers", (params.pop("classifier"),))
            boosting = replace(self.boosting or BoostSettings(), **boost_params)
        elif inapplicable := boost_params.keys() - reset_names:
            raise SerError(
                f"The recipe {self.name} does not boost, so it has no {min(inapplicable)}"
            )
        if params.get("features", self.features) != self.features:
            params.setdefault("vector", "f")
        updated = replace(self, **params, boosting=boosting)
        updated.validate()
        return updated

    def validate(self) -> None:
        """Raise `SerError` naming the first invalid setting."""
        get_classifier_spec(self.classifier)
        _validate_choices("feature set", (self.features,), SET_NAMES)
        _validate_choices("vector", (self.vector,), VECTORS)
        if isinstance(self.copies, str):
            raise SerError(f"copies must be a list of augmentations, such as [{self.copies!r}]")
        _validate_choices("augmentation", self.copies, AUGMENTATION_NAMES)
        validate_range("limit", self.limit, 0, math.inf)
        if self.shrinkage is not None:
            validate_range("shrinkage", self.shrinkage, 0, 1)
        if self.vector != "f" and self.features != "fusion":
            raise SerError(f"The vector {self.vector} requires the fusion feature set")
        if self.mixing and (
            self.boosting or self.smote or self.classifier not in _MIXING_CLASSIFIERS
        ):
            raise SerError(
                "mixing, which a pool of corpora uses, needs the classifier logistic or mlp, "
                "without boosting or SMOTE"
            )
        if self.boosting:
            self.boosting.validate()

    @property
    def title(self) -> str:
        """`name`, followed by the settings that differ from that recipe's."""
        defaults = _get_default_params(self)
        labels = {"epsilon": "ε", "boost": "boosting"}
        differences = [
            f"{labels.get(name, name.replace('_', ' '))} {_format_value(value)}"
            for name, value in _flatten_params(self).items()
            if value != defaults[name]
        ]
        return f"{self.name} ({', '.join(differences)})" if differences else self.name


def _flatten_params(recipe: Recipe) -> dict[str, Any]:
    params = {name: value for name, value in vars(recipe).items() if name != "boosting"}
    params["boost"] = recipe.boosting is not None
    return params | (vars(recipe.boosting) if recipe.boosting else {})


def _get_default_params(recipe: Recipe) -> dict[str, Any]:
    return vars(BoostSettings()) | _flatten_params(RECIPES.get(recipe.name, recipe))


def _validate_choices(setting: str, values: tuple[str, ...], choices: tuple[str, ...]) -> None:
    for value in values:
        if value not in choices:
            raise SerError(f"Unknown {setting} {value!r}; choose from {', '.join(choices)}")


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"×{len(value)}" if len(value) > 3 else "+".join(value) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if value is None:
        return "auto"
    return f"{value:g}" if isinstance(value, float) else str(value)


RECIPES = {
    definition.name: definition
    for definition in [
        Recipe(
            "boosting",
            "voice",
            shrinkage=0.5,
            limit=2.0,
            boosting=BoostSettings(
                combinations=200,
                classifiers=("shrunk-lda",),
                folds=3,
                tuning_draws=0,
                drop_share=0.25,
                most_iterations=15,
                budget=40,
                criterion="pairwise",
                across_speakers=True,
                prefer_novel=True,
                discount_redundant=True,
                rank_whole_pool=True,
            ),
        ),
        Recipe("boosting-paper", "paper90", boosting=BoostSettings()),
        Recipe("fusion-paper", "fusion", "svm", vector="f(r)", smote=True),
        Recipe("voice", "voice", shrinkage=0.5, copies=_ROOM_AUGMENTATIONS, limit=2.5),
        Recipe("neural", "neural", shrinkage=0.7, copies=(*_ROOM_AUGMENTATIONS, "speed")),
        Recipe("clinical", "clinical", shrinkage=0.3, copies=_ROOM_AUGMENTATIONS, limit=3.0),
    ]
}


def recipe(name: str | Recipe, /, **params: Any) -> Recipe:
    """Return a recipe, optionally with other settings.

    Parameters
    ----------
    name
        A key of `RECIPES`, or a `Recipe` to derive from.
    **params
        Settings to change; see `Recipe.with_params`.
    """
    if isinstance(name, Recipe):
        return name.with_params(**params)
    _validate_choices("recipe", (name,), tuple(RECIPES))
    return RECIPES[name].with_params(**params)


def make_pooled_recipe(base: Recipe) -> Recipe:
    """Return `base` with speaker mixing, and a classifier for it in place of shrunk LDA."""
    if base.classifier != "shrunk-lda" or base.boosting:
        return base.with_params(mixing=True)
    classifier = "mlp" if base.features == "neural" else "logistic"
    return base.with_params(mixing=True, classifier=classifier)
