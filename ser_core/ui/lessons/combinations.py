"""Lessons on descriptors, and on scoring, selecting and projecting their combinations."""

from dataclasses import replace

import numpy as np
import streamlit as st

from ser_core import api
from ser_core.boosting.candidates import Candidates
from ser_core.boosting.criteria import PairwiseSeparation, VarianceRatio
from ser_core.estimators.numerics import encode_labels
from ser_core.estimators.scaling import ClippedScaler
from ser_core.evaluation.run import RunConfig
from ser_core.features.display_names import get_display_names
from ser_core.figures.boosting import plot_biplot, plot_cumulative_variance
from ser_core.figures.corpus import plot_descriptor_boxes, plot_ranked_bars
from ser_core.recipes.configuration import RECIPES
from ser_core.ui.boosting_form import select_epsilon, show_threshold
from ser_core.ui.lessons.examples import load_shipped_run, load_shipped_table, show_boosting_link
from ser_core.ui.widgets import bind_query_parameter, show_chart

_RECIPE = RECIPES["boosting"]
_COMBINATION_KEY = "combination"
_DEFAULT_COMBINATION = ("median_pitch", "mean_pitch", "mean_hnr", "jitter", "speech_rate")


def show_descriptor_lesson() -> None:
    """Draw the distribution of a selected descriptor for each emotion."""
    st.markdown(
        "A computer cannot hear, so each clip becomes a row of numbers: how high the voice is, "
        "how fast, how rough. Each is a **descriptor**. Here ten actors say ten German "
        "sentences in seven emotions.\n\n**Try it:** which descriptor sets sad apart? Which "
        "confuses angry with happy?"
    )
    table = load_shipped_table("paper90")
    names = get_display_names(table.descriptors)
    name = st.selectbox("Descriptor", names, key="descriptor", bind="query-params")
    column = names.index(name)
    descriptor = table.descriptors[column]
    show_chart(
        plot_descriptor_boxes(table.values[:, column], table.clips, replace(descriptor, name=name)),
        "boxes",
        f"The {descriptor.meaning}. Each box holds the middle half of that emotion's clips.",
    )


def show_criterion_lesson() -> None:
    """Draw both criteria of a selected combination, and each descriptor's contribution."""
    st.markdown(
        "A **criterion** scores a combination of descriptors. Ours is **pairwise accuracy**: how "
        "often they would tell two emotions apart, averaged over all pairs. It allows for overlap "
        "between descriptors. The paper's **variance ratio criterion (VRC)** divides the spread "
        "between emotions by the spread within them, and cannot see overlap.\n\n**Try it:** mean "
        "and median pitch are near-copies. Which criterion values them most? Remove one, and see "
        "what the other adds then."
    )
    table = load_shipped_table("paper90")
    names = get_display_names(table.descriptors)
    identifiers = [descriptor.name for descriptor in table.descriptors]
    selected_names = st.multiselect(
        "Your combination",
        names,
        default=[names[identifiers.index(identifier)] for identifier in _DEFAULT_COMBINATION],
        key="descriptors",
        bind="query-params",
    )
    if len(selected_names) < 2:
        st.info("Choose at least two descriptors.")
        return
    columns = np.array([names.index(name) for name in selected_names], np.int32)
    subsets = np.array([columns[columns != column] for column in columns])
    values = ClippedScaler().fit_transform(table.values)
    labels = encode_labels(table.clips["emotion"])
    criteria: dict[str, PairwiseSeparation | VarianceRatio] = {
        "Ours: pairwise accuracy (%)": PairwiseSeparation(values, labels),
        "The paper's: VRC": VarianceRatio(values, labels),
    }
    for index, (container, (title, criterion)) in enumerate(
        zip(st.columns(2, gap="large"), criteria.items(), strict=True)
    ):
        [score] = criterion.score(columns[None])
        gains = score - criterion.score(subsets)
        with container:
            st.metric(title, f"{score:.1f}")
            show_chart(
                plot_ranked_bars(selected_names, gains, "What each adds", len(columns)),
                f"criterion-{index}",
                "The score with the descriptor, less the score without it.",
            )


def show_threshold_lesson() -> None:
    """Draw the first iteration's σ histogram, with the threshold of a selected ε."""
    assert _RECIPE.boosting
    candidates = _compute_candidates()
    count, size = candidates.combination_indices.shape
    st.markdown(
        f"The method draws {count:,} combinations of {size} descriptors at random. Each one's "
        "**σ** is its pairwise accuracy less that of the middle one. It keeps every combination "
        "that reaches **α**: the mean of the σ that are not negative, plus **ε**. The paper has "
        "the same rule, with σ from the VRC.\n\n**Try it:** raise ε until only a handful are left."
    )
    epsilon = select_epsilon(candidates, "lesson epsilon")
    show_threshold(candidates, replace(_RECIPE.boosting, epsilon=epsilon), height=280)


def show_pca_lesson() -> None:
    """Draw the principal components of a selected combination of the first iteration."""
    st.markdown(
        "Descriptors overlap: a voice with a high mean pitch has a high median too. **Principal "
        "component analysis (PCA)** turns a combination into new axes, ordered by how much of "
        "its variation they hold.\n\n**Try it:** find long arrows that point the same way. Those "
        "descriptors rise and fall together."
    )
    run = load_shipped_run()
    assert run.boosting and run.settings.recipe.boosting
    variance_kept = run.settings.recipe.boosting.variance_kept
    iteration = run.boosting.history.iterations[0]
    projection = iteration.projection
    numbers = range(1, len(projection.counts) + 1)
    with st.container(horizontal=True, vertical_alignment="center"):
        with bind_query_parameter(_COMBINATION_KEY, numbers):
            number = st.slider("Combination", 1, len(numbers), key=_COMBINATION_KEY)
        show_boosting_link(
            f"Open combination {number} in Boosting",
            iteration=iteration.number,
            combination=number,
            view="Combinations",
        )
    index = number - 1
    left, right = st.columns([2, 1])
    with left:
        show_chart(
            plot_biplot(run.boosting, iteration, index),
            "biplot",
            "Each point is a clip, on the first two components.",
        )
    with right:
        show_chart(
            plot_cumulative_variance(
                projection.shares[index], projection.counts[index], variance_kept
            ),
            "variance",
            f"Components are kept until they hold {variance_kept:.0%} of the variance.",
        )


@st.cache_resource(show_spinner=False)
def _compute_candidates() -> Candidates:
    return api.preview_boosting(load_shipped_table(_RECIPE.features), RunConfig(_RECIPE))
