"""The form that configures an evaluation or a training job."""

from typing import Any

import streamlit as st

from ser_core.estimators.registry import CLASSIFIERS
from ser_core.evaluation.protocols import get_default_protocol, list_protocols
from ser_core.evaluation.run import RunConfig
from ser_core.features import SET_NAMES
from ser_core.jobs.request import JobRequest
from ser_core.recipes.configuration import AUGMENTATION_NAMES, RECIPES, VECTORS, Recipe
from ser_core.storage.sources import CorpusSource
from ser_core.ui.artifacts import submit_run
from ser_core.ui.corpora import get_sources, load_clips, select_source
from ser_core.ui.jobs import show_job_button
from ser_core.ui.text import display_errors
from ser_core.ui.widgets import select_image_format

CLASSIFIER_TITLES = {name: spec.title for name, spec in CLASSIFIERS.items()}
_MAX_SEED = 2**31 - 1


@display_errors()
def show_run_form(recipe_names: list[str]) -> None:
    """Draw the form that submits an evaluation or training job for one of `recipe_names`.

    The form is not a fragment, because the page depends on its corpus and image format.
    """
    st.subheader("New run")
    source = select_source()
    has_one_recipe = len(recipe_names) == 1
    recipe_name = recipe_names[0]
    if not has_one_recipe:
        recipe_name = st.selectbox("Recipe", recipe_names, key="recipe", persist_state="session")
    base = RECIPES[recipe_name]
    protocol, test_source = _select_test_data(source)
    actions = st.container()
    with st.expander("Change the recipe", expanded=has_one_recipe):
        recipe = base.with_params(**_select_recipe_changes(base, has_audio=bool(source.path)))
    with st.expander("More settings"):
        config = RunConfig(
            recipe,
            protocol,
            robustness=st.toggle(
                "Test under noise, echo and codecs",
                help="Measures every clip ten more times.",
                key="test robustness",
                persist_state="session",
            ),
            baseline=st.toggle(
                "Test with a speaker baseline", key="test baseline", persist_state="session"
            ),
            shap=select_shap(recipe),
            seed=select_seed(),
        )
        select_image_format()
    with actions:
        if base.copies and not source.path:
            st.caption(
                "Without the audio there can be no augmented copies, so this trains on the "
                "clean clips only."
            )
        if st.button("Evaluate", type="primary", width="stretch", icon=":material/play_arrow:"):
            submit_run(source, config, test_source)
        training_request = JobRequest(
            "train",
            f"Training {source.name}: {recipe.title}",
            source=source,
            config=RunConfig(recipe, seed=config.seed),
        )
        show_job_button("Train a model on all clips", training_request, "train")
        st.caption("A trained model appears in the Library and on Explain a clip.")


def select_shap(recipe: Recipe) -> bool:
    """Draw the SHAP toggle. It defaults to on unless `recipe` has the `neural` features."""
    default = recipe.features != "neural"
    return st.toggle(
        "Keep SHAP values",
        default,
        key=f"shap {default}",
        persist_state="session",
        help="Shows which inputs moved the classifier most on held-out clips.",
    )


def select_seed() -> int:
    """Draw the input for the random seed, and return its value."""
    return st.number_input("Seed", 0, _MAX_SEED, 0, key="seed", persist_state="session")


def get_changed_settings(defaults: object, **values: Any) -> dict[str, Any]:
    """Return the `values` that differ from the attributes of the same name on `defaults`.

    `Recipe.with_params` treats every argument as an explicit choice, like a command-line flag, so
    a form must not pass a widget that still has its default.
    """
    return {name: value for name, value in values.items() if value != getattr(defaults, name)}


def _select_test_data(source: CorpusSource) -> tuple[str | None, CorpusSource | None]:
    """Return a protocol for `source` or another corpus to test on; the other element is None."""
    clips = load_clips(source)
    test_sources = {
        f"corpus:{name}": other for name, other in get_sources().items() if name != source.name
    }
    titles = list_protocols(clips)
    titles |= {option: f"Another corpus: {other.name}" for option, other in test_sources.items()}
    option = st.selectbox(
        "Test on",
        list(titles),
        index=list(titles).index(get_default_protocol(clips)),
        format_func=titles.__getitem__,
        key=f"test on {source.name}",
        persist_state="session",
    )
    return (None, test_sources[option]) if option in test_sources else (option, None)


def _select_recipe_changes(base: Recipe, *, has_audio: bool) -> dict[str, Any]:
    """Draw the steps of `base`, and return the `with_params` arguments that the user changed."""
    key_prefix = f"{base.name} {has_audio}"
    classifier_key = f"{key_prefix} classifier"
    boost_key = f"{key_prefix} boost"

    def reset_default_classifier() -> None:
        """Keep an explicit choice, and otherwise show the default for the new toggle state."""
        previous_default = base.classifier if st.session_state[boost_key] else None
        if st.session_state[classifier_key] == previous_default:
            new_default = None if st.session_state[boost_key] else base.classifier
            st.session_state[classifier_key] = new_default

    features = st.selectbox(
        "Descriptors",
        SET_NAMES,
        SET_NAMES.index(base.features),
        key=f"{key_prefix} features",
        persist_state="session",
    )
    changes = get_changed_settings(base, features=features)
    if features == "fusion":
        vector = st.selectbox(
            "Vector",
            VECTORS,
            VECTORS.index(base.vector),
            key=f"{key_prefix} vector",
            persist_state="session",
        )
        changes |= get_changed_settings(base, vector=vector)

    base_boosts = base.boosting is not None
    boost = st.session_state.get(boost_key, base_boosts)
    st.session_state.setdefault(classifier_key, None if boost else base.classifier)
    classifier = st.selectbox(
        "Classifier",
        list(CLASSIFIER_TITLES),
        index=None,
        format_func=CLASSIFIER_TITLES.__getitem__,
        key=classifier_key,
        persist_state="session",
        placeholder="The loop's own" if boost else CLASSIFIER_TITLES[base.classifier],
    )
    # With boosting, any selected classifier replaces the loop's list, even `base.classifier`.
    if classifier and (boost or classifier != base.classifier):
        changes["classifier"] = classifier

    copies = st.multiselect(
        "Augmentation",
        AUGMENTATION_NAMES,
        base.copies if has_audio else (),
        key=f"{key_prefix} copies",
        persist_state="session",
        disabled=not has_audio,
        placeholder="None" if has_audio else "Needs the audio",
    )
    smote = st.toggle("SMOTE", base.smote, key=f"{key_prefix} smote", persist_state="session")
    changes |= get_changed_settings(base, copies=tuple(copies), smote=smote)
    st.toggle(
        "Feature boosting",
        base_boosts,
        key=boost_key,
        persist_state="session",
        on_change=reset_default_classifier,
    )
    if boost != base_boosts:
        changes["boost"] = boost
    return changes
