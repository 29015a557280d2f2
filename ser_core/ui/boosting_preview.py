"""The live preview of a boosting run's first iteration, and its curve against ε."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from ser_core import api
from ser_core.errors import SerError
from ser_core.evaluation.run import RunConfig
from ser_core.features.table import DescriptorTable
from ser_core.figures.selection import plot_epsilon_curve
from ser_core.ui.explorer import show_explorer
from ser_core.ui.explorer_data import ExplorerSource

# One thread serves all sessions, which bounds the CPU that curves take from the pages.
_CURVE_EXECUTOR = ThreadPoolExecutor(1, "epsilon-curve")
_CURVE_CAPTION = (
    "Iteration 1 at each ε: score, descriptors used (orange) and kept (dotted). A gap of a point "
    "or two is noise."
)


@dataclass(frozen=True, eq=False)
class BoostingPreview:
    """The settings of the form: `config` on `table`, the descriptors of `corpus_name`."""

    corpus_name: str
    table: DescriptorTable
    config: RunConfig

    def show(self) -> None:
        """Fit the first iteration and draw it in the explorer."""
        settings = self.config.recipe.boosting
        assert settings
        boosting = api.preview_iteration(self.table, self.config)
        version = f"{self.corpus_name} {self.table.key} {self.config!r}"
        source = ExplorerSource("", version, self.corpus_name, settings, boosting)
        show_explorer(source, self._get_curve)

    def start_curve(self) -> None:
        """Start computing the curve against ε in the background, unless that has been started."""
        config, futures = self._get_curve_slot()
        if not futures:
            futures.append(_CURVE_EXECUTOR.submit(api.compute_epsilon_curve, self.table, config))

    def _get_curve_slot(self) -> tuple[RunConfig, list[Future[pd.DataFrame]]]:
        config = replace(self.config, recipe=self.config.recipe.with_params(epsilon=0.0))
        return config, _get_curve_futures(self.table.key, repr(config))

    def _get_curve(self, has_polled: bool) -> dict[str, str] | None:
        """Return the curve's figure as JSON and its caption, or None if it is not ready.

        The computation starts only if `has_polled`, that is, after the preview has been drawn.
        """
        if has_polled:
            self.start_curve()
        _, futures = self._get_curve_slot()
        if not futures or not futures[0].done():
            return None
        try:
            curve = futures[0].result()
        except SerError as error:
            return {"caption": str(error)}
        assert self.config.recipe.boosting
        figure = plot_epsilon_curve(curve, self.config.recipe.boosting.epsilon)
        return {"figure": figure.to_json(), "caption": _CURVE_CAPTION}


@st.cache_resource(max_entries=128, show_spinner=False)
def _get_curve_futures(table_key: str, config_key: str) -> list[Future[pd.DataFrame]]:
    """Return the shared list that holds the future of one curve, once it has been started."""
    return []
