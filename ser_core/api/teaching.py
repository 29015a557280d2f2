"""The selection experiment of the Learn page."""

from dataclasses import asdict, replace

import pandas as pd

from ser_core.papers.selection_demo import DESCRIPTORS, SELECTED_COUNT, generate_samples
from ser_core.recipes.configuration import RECIPES

_RECIPE_NAMES = ("boosting", "boosting-paper")


def compare_synthetic_selections(seed: int = 0) -> pd.DataFrame:
    """Run both boosting recipes on the synthetic data of `seed`, with the same budget.

    Both use one linear classifier and combinations as large as the budget.

    Returns
    -------
    DataFrame
        One row for each recipe and descriptor, with the columns `recipe`, `descriptor`, `kind`,
        `signal` (empty for noise), `iterations` (the number of pools that contain it), `kept`
        (whether the last pool does) and `validation_score` (the last iteration's UAR).
    """
    from ser_core.boosting.booster import FeatureBooster

    values, labels = generate_samples(seed)
    frames = []
    for name in _RECIPE_NAMES:
        recipe_settings = RECIPES[name].boosting
        assert recipe_settings
        settings = replace(
            recipe_settings,
            budget=SELECTED_COUNT,
            combination_size=SELECTED_COUNT,
            classifiers=("shrunk-lda",),
            folds=3,
            tuning_draws=0,
            drop_share=0.25,
            most_iterations=5,
        )
        booster = FeatureBooster(**asdict(settings), random_state=seed).fit(values, labels)
        iterations = booster.history_.iterations
        frame = pd.DataFrame(DESCRIPTORS).assign(recipe=name)
        frame["iterations"] = sum(frame.index.isin(item.pool) for item in iterations)
        frame["kept"] = frame.index.isin(iterations[-1].pool)
        frames.append(frame.assign(validation_score=iterations[-1].validation_score))
    return pd.concat(frames, ignore_index=True)
