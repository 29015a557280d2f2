"""A boosting history together with the clips and descriptors that it indexes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ser_core.boosting.history import History, Iteration, list_within_budget
from ser_core.boosting.settings import BoostSettings
from ser_core.features.catalog import Descriptor


@dataclass(frozen=True, eq=False)
class BoostingResult:
    """`history`'s row, class and column indices refer to `clips`, `emotions` and `descriptors`."""

    storage_kind: ClassVar[str] = "boosting"

    history: History
    clips: pd.DataFrame
    emotions: list[str]
    descriptors: list[Descriptor]

    def names(self, columns: np.ndarray) -> list[str]:
        """Return the descriptor name of each index in `columns`, such as an iteration's `pool`."""
        return [self.descriptors[column].name for column in columns]

    def get_scaled_values(self, columns: np.ndarray) -> np.ndarray:
        """Return z-scores (n_clips, n_columns) of `columns`, which an iteration must have used."""
        indices = np.searchsorted(self.history.scaled_columns, columns)
        return self.history.scaled[:, indices].astype(np.float32)

    def get_selection_table(self, iteration: Iteration) -> pd.DataFrame:
        """Return a row for each descriptor in the pool of `iteration`, in order of `rank`.

        The columns are `name`, `meaning`, `family`, `importance` (the evidence; NaN if there is
        none), `status` ("kept" or "dropped"), `reason`, `rank` (from 1) and `column` (the index
        into `descriptors`).
        """
        pool = iteration.pool
        evidence = iteration.evidence
        if evidence is None:
            importances = iteration.importance.feature_importances
            evidence = pd.Series(importances, iteration.projection.used).reindex(pool).to_numpy()
        has_evidence = ~np.isnan(evidence)
        dropped_mask = np.isin(pool, iteration.dropped)
        order = np.lexsort((np.where(has_evidence, -evidence, np.inf), dropped_mask))
        ranks = np.argsort(order) + 1
        survivor_count = len(pool) - len(iteration.dropped)
        measure = "evidence" if has_evidence.all() else "SHAP"
        ranked_count = int(has_evidence.sum())

        def format_reason(rank: int, is_ranked: bool, is_dropped: bool) -> str:
            if not is_ranked:
                return "in no kept combination" + ("" if is_dropped else ", but may be drawn again")
            reason = f"{measure} rank {rank} of {ranked_count}"
            return f"{reason}, and only the best {survivor_count} stay" if is_dropped else reason

        table = pd.DataFrame([vars(self.descriptors[column]) for column in pool])
        table = table[["name", "meaning", "family"]].assign(
            importance=evidence.astype(float),
            status=np.where(dropped_mask, "dropped", "kept"),
            reason=list(map(format_reason, ranks, has_evidence, dropped_mask, strict=True)),
            rank=ranks,
            column=pool,
        )
        return table.iloc[order]

    def get_rank_table(self) -> pd.DataFrame:
        """Return the rows of `get_selection_table` for all iterations, numbered in `iteration`."""
        tables = [
            self.get_selection_table(iteration).assign(iteration=iteration.number)
            for iteration in self.history.iterations
        ]
        return pd.concat(tables, ignore_index=True)

    def get_flow_counts(self, iteration: Iteration) -> dict[str, int]:
        """Return the count at each stage of `iteration`.

        `descriptors` and `survivors` count the pool before and after it; `drawn`, `reached` and
        `kept` count combinations; `components` counts the classifier's inputs.
        """
        return {
            "descriptors": len(iteration.pool),
            "drawn": int(iteration.selection.counts.sum()),
            "reached": iteration.selection.reached,
            "kept": len(iteration.selection.kept),
            "components": int(iteration.projection.counts.sum()),
            "survivors": len(iteration.pool) - len(iteration.dropped),
        }

    def explain_best(self, settings: BoostSettings) -> str:
        """Return one sentence on why iteration `history.best` of a fit with `settings` won."""
        iterations = self.history.iterations
        if not self.history.best:
            return "No iteration is the model yet: it is chosen when the loop stops."
        best = iterations[self.history.best - 1]
        subject = f"Iteration {best.number} is the model"
        eligible = list_within_budget(iterations, settings.budget)
        budget = f"the budget of {settings.budget} descriptors"
        if not eligible:
            return f"{subject}: it is the last, and the loop stopped before reaching {budget}."
        if len(iterations) == 1:
            return f"{subject}: it is the only one."
        if len(eligible) == 1:
            return f"{subject}: it is the only one within {budget}."
        reason = f"it has the best validation score, {best.validation_score:.1%}"
        if len(eligible) < len(iterations):
            reason += f", among those within {budget}"
        if sum(item.validation_score == best.validation_score for item in eligible) > 1:
            reason += ", and a tie goes to the fewest descriptors"
        return f"{subject}: {reason}."
