"""The form that configures a boosting run, with a preview of the retained combinations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from ser_core import api, limits
from ser_core.boosting.candidates import Candidates
from ser_core.boosting.settings import CRITERIA, BoostSettings
from ser_core.evaluation.protocols import get_boosting_protocol, list_protocols
from ser_core.evaluation.run import RunConfig
from ser_core.features.table import DescriptorTable
from ser_core.figures.boosting import plot_sigma_histogram
from ser_core.recipes.configuration import RECIPES, Recipe
from ser_core.ui.artifacts import submit_run
from ser_core.ui.boosting_preview import BoostingPreview
from ser_core.ui.corpora import load_or_request_table, select_source
from ser_core.ui.iteration_views import format_kept_count
from ser_core.ui.preview_state import is_previewing, start_preview, stop_preview
from ser_core.ui.run_form import CLASSIFIER_TITLES, get_changed_settings, select_seed, select_shap
from ser_core.ui.widgets import select_image_format, show_chart

_RECIPE_NAMES_BY_METHOD = {"Ours": "boosting", "The paper's": "boosting-paper"}
_FEATURE_SETS = ["voice", "clinical", "paper90", "fusion"]
_MAX_RETAINED_COMBINATIONS = 200
_EPSILON_STEP_COUNT = 16  # for each of a linear and a geometric sequence of kept counts
_HISTOGRAM_BIN_COUNT = 40


def show_boosting_form() -> BoostingPreview | None:
    """Draw the form that submits a boosting run. Return its settings, or None if incomplete."""
    st.subheader("New run")
    source = select_source(label_visibility="collapsed")
    method = st.segmented_control(
        "Method",
        list(_RECIPE_NAMES_BY_METHOD),
        default="Ours",
        required=True,
        key="method",
        help="The paper scores each descriptor alone, so it keeps near-copies. Ours sees "
        "redundancy, validates across speakers and ends with 40 of the voice descriptors.",
        width="stretch",
        persist_state="session",
    )
    base = RECIPES[_RECIPE_NAMES_BY_METHOD[method]]
    assert base.boosting
    # The containers fix the layout; they are filled in the order in which their values are needed.
    epsilon_container = st.container()
    size_container = st.container()
    action_container = st.container()
    settings_container = st.expander("More settings")

    # Everything that needs no table is drawn before any check can end the form early.
    combination_size = size_container.slider(
        "Combination size",
        2,
        limits.MAX_COMBINATION_SIZE,
        base.boosting.combination_size,
        key="size",
        on_change=start_preview,
        persist_state="session",
        help="How many descriptors each combination has.",
    )
    with settings_container:
        changes = _select_advanced_changes(base, base.boosting)
        shap = select_shap(base)
        seed = select_seed()
        select_image_format()
    if changes.get("classifiers") == ():
        action_container.warning("Choose at least one classifier under More settings.")
        return None
    changes |= get_changed_settings(base.boosting, combination_size=combination_size)
    recipe = base.with_params(**changes)
    with action_container:
        table = load_or_request_table(source, recipe.features)
    if table is None:
        return None
    titles = {"": "Default", **list_protocols(table.clips)}
    protocol = settings_container.selectbox(
        "Held-out score",
        list(titles),
        format_func=titles.__getitem__,
        key="boosting protocol",
        persist_state="session",
    )
    # The candidates depend on neither ε nor `shap`, so those are not in the cache key.
    config = RunConfig(recipe, protocol or get_boosting_protocol(table.clips, recipe), seed)
    candidates = _preview_boosting(table.key, repr(config), table, config)

    with epsilon_container:
        epsilon = select_epsilon(candidates, f"epsilon {method}", on_change=start_preview)
    changes |= get_changed_settings(base.boosting, epsilon=epsilon)
    config = replace(config, recipe=base.with_params(**changes))
    assert config.recipe.boosting
    with action_container:
        _show_kept_count(candidates, config.recipe.boosting)
        if st.button("Run", type="primary", width="stretch", icon=":material/play_arrow:"):
            stop_preview()
            submit_run(source, replace(config, shap=shap))
        st.button(
            "Preview iteration 1", on_click=start_preview, width="stretch", disabled=is_previewing()
        )
    return BoostingPreview(source.name, table, config)


def list_epsilons(candidates: Candidates, preferred: float = 0.0) -> list[float]:
    """Return ascending ε that keep from all of `candidates` to one, each a different number.

    The list includes `preferred` if that keeps any, and 0 unless it keeps as many as `preferred`.
    """
    total = len(candidates.sigma)
    counts = np.r_[
        np.linspace(1, total, _EPSILON_STEP_COUNT), np.geomspace(1, total, _EPSILON_STEP_COUNT)
    ]
    thresholds = candidates.sigma.astype(float) - candidates.alpha(0)
    epsilons_by_count = {}
    for count in np.unique(counts.round().astype(int)):
        threshold = thresholds[count - 1]
        # The shortest decimal at or below `threshold` that keeps the same combinations.
        for scale in 10 ** np.arange(1, 7):
            epsilon = float(math.floor(threshold * scale) / scale)
            if candidates.count_reaching(epsilon) == candidates.count_reaching(threshold):
                break
        epsilons_by_count[candidates.count_reaching(epsilon)] = epsilon
    for epsilon in (0.0, preferred):
        epsilons_by_count[candidates.count_reaching(epsilon)] = epsilon
    epsilons_by_count.pop(0, None)
    return sorted(epsilons_by_count.values())


def select_epsilon(
    candidates: Candidates, key: str, on_change: Callable[[], None] | None = None
) -> float:
    """Draw the ε slider `key`, each position of which keeps another number of `candidates`.

    When `candidates` change, ε keeps its value unless that would keep none. `on_change` is called
    when the user moves the slider.
    """
    options_key = f"{key} options"
    signature = list_epsilons(candidates)
    previous_signature, options = st.session_state.get(options_key, (None, []))
    if signature != previous_signature or key not in st.session_state:
        epsilon = st.session_state.get(key, 0.0)
        options = list_epsilons(candidates, epsilon)
        st.session_state[options_key] = (signature, options)
        st.session_state[key] = min(epsilon, options[-1])
    if len(options) == 1:
        st.caption("ε has no effect here: all the combinations have the same σ.")
        return float(options[0])
    selected: float = st.select_slider(
        "ε (epsilon)",
        options,
        format_func="{:.10g}".format,
        key=key,
        on_change=on_change,
        help="Raises the threshold α that a combination's σ must reach. At the left end all "
        "combinations are kept, and at the right end one.",
        persist_state="session",
    )
    return selected


def show_threshold(candidates: Candidates, settings: BoostSettings, *, height: int) -> None:
    """Draw the σ histogram of `candidates`, `height` pixels high, with the α of `settings`."""
    counts, edges = np.histogram(candidates.sigma.round(6), _HISTOGRAM_BIN_COUNT)
    alpha = candidates.alpha(settings.epsilon)
    figure = plot_sigma_histogram(counts, edges, alpha, CRITERIA[settings.criterion], height)
    show_chart(figure, "sigma-preview", "")
    _show_kept_count(candidates, settings)


def _show_kept_count(candidates: Candidates, settings: BoostSettings) -> None:
    if reached_count := candidates.count_reaching(settings.epsilon):
        kept_count = min(reached_count, settings.most_kept or reached_count)
        st.caption(format_kept_count(len(candidates.sigma), reached_count, kept_count))
    else:
        st.warning(
            "No combination reaches α. The largest ε that keeps one is "
            f"{candidates.largest_epsilon:g}."
        )


def _select_advanced_changes(base: Recipe, defaults: BoostSettings) -> dict[str, Any]:
    """Draw the less common settings, and return the `with_params` arguments that changed."""
    features = st.selectbox(
        "Descriptors",
        _FEATURE_SETS,
        _FEATURE_SETS.index(base.features),
        key=f"{base.name} set",
        persist_state="session",
    )
    combination_count = st.number_input(
        "Combinations drawn",
        1,
        limits.MAX_COMBINATIONS,
        defaults.combinations,
        step=100,
        key=f"{base.name} combinations",
        persist_state="session",
    )
    most_kept = st.number_input(
        "Most combinations kept",
        1,
        _MAX_RETAINED_COMBINATIONS,
        defaults.most_kept,
        placeholder="No cap",
        key=f"{base.name} most_kept",
        persist_state="session",
    )
    variance_percent = st.slider(
        "Variance kept (%)",
        50,
        100,
        round(100 * defaults.variance_kept),
        key=f"{base.name} variance_kept",
        persist_state="session",
    )
    if st.toggle(
        "All 14 of the paper's classifiers",
        key=f"{base.name} all classifiers",
        persist_state="session",
    ):
        classifiers = ["all"]
    else:
        classifiers = st.multiselect(
            "Classifiers",
            list(CLASSIFIER_TITLES),
            defaults.classifiers,
            format_func=CLASSIFIER_TITLES.__getitem__,
            key=f"{base.name} classifiers",
            persist_state="session",
        )
    racing = st.toggle(
        "Racing",
        defaults.racing,
        key=f"{base.name} racing",
        persist_state="session",
        help="Classifiers that cannot win leave the comparison early.",
    )
    return get_changed_settings(base, features=features) | get_changed_settings(
        defaults,
        combinations=combination_count,
        most_kept=most_kept,
        variance_kept=variance_percent / 100,
        classifiers=tuple(classifiers),
        racing=racing,
    )


@st.cache_resource(max_entries=16, show_spinner=False)
def _preview_boosting(
    table_key: str, config_key: str, _table: DescriptorTable, _config: RunConfig
) -> Candidates:
    return api.preview_boosting(_table, _config)
