"""The scores of a finished run, and the tabs that break them down."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from ser_core.estimators.scoring import METRIC_TITLES
from ser_core.evaluation import metrics
from ser_core.evaluation.run import InputImportance, Run
from ser_core.explanation.wording import get_attribution_method
from ser_core.exports.tables import encode_csv
from ser_core.features import SET_NAMES
from ser_core.features.catalog import get_feature_set
from ser_core.features.display_names import get_display_names
from ser_core.figures import scores as figures
from ser_core.figures.boosting import plot_class_importance
from ser_core.figures.corpus import plot_ranked_bars
from ser_core.jobs.queue import Job
from ser_core.storage.artifacts import ArtifactEntry
from ser_core.storage.documents import encode_document
from ser_core.ui.artifacts import load_run
from ser_core.ui.clips import show_confusion_matrix
from ser_core.ui.jobs import show_job_status
from ser_core.ui.text import escape_markdown, show_skipped_files
from ser_core.ui.widgets import show_chart, show_download_button, show_table, show_tabs

HEADLINE_METRICS = ("uar", "accuracy", "f1")
_GROUP_COLUMNS = ("speaker", "sex", "emotion", "fold")
_STABILITY_BAR_COUNT = 25
_SHAP_BAR_COUNT = 20


def show_run(selection: ArtifactEntry | Job) -> None:
    """Draw the scores of `selection` if it is a stored run, or its status if it is a job."""
    if isinstance(selection, Job):
        show_job_status(selection)
        if selection.read_status().state == "running":
            st.info(
                "The scores appear here when the run is done. It goes on if you leave or reload "
                "the page."
            )
    else:
        RunViews(load_run(selection), selection.id).show()


def show_stability(runs: list[Run]) -> None:
    """Draw how often each descriptor was selected over all folds of the boosting `runs`."""
    stability = metrics.compute_stability(runs)
    stability.insert(0, "name", _map_display_names(stability["descriptor"], runs))
    top_rows = stability.head(_STABILITY_BAR_COUNT)
    fold_count = sum(len(run.selected) for run in runs)
    left, right = st.columns([3, 2])
    with left:
        figure = plot_ranked_bars(
            list(top_rows["name"]),
            top_rows["share"].to_numpy(),
            "Folds in which it survived (%)",
            _STABILITY_BAR_COUNT,
        )
        show_chart(
            figure,
            "stability",
            "A descriptor that rarely survives was a stand-in for others like it, so do not "
            "read much into any one list.",
        )
    with right:
        show_table(stability.round(1), "stability", f"Survival, in percent of {fold_count} folds.")


@dataclass(frozen=True)
class RunViews:
    """The views of `run`. `run_id` keeps a selection in a figure from carrying to another run."""

    run: Run
    run_id: str

    def show(self) -> None:
        """Draw the headline scores, the notes, and the tabs that the run supports."""
        run = self.run
        self._show_summary()
        renderers: dict[str, Callable[[], object]] = {
            "Confusion": self._show_confusion,
            "By group": self._show_group_scores,
            "Calibration": self._show_calibration,
            "Robustness": self._show_robustness,
        }
        if run.importance:
            renderers["SHAP"] = partial(self._show_shap, run.importance)
        if run.selected:
            renderers["Stability"] = partial(show_stability, [run])
        show_tabs("scores", renderers)

    def _show_summary(self) -> None:
        run = self.run
        intervals = metrics.compute_intervals(run)
        with st.container(horizontal=True):
            for metric in HEADLINE_METRICS:
                low, high = intervals[metric]
                st.metric(
                    METRIC_TITLES[metric],
                    f"{run.scores[metric]:.1%}",
                    f"{low:.1%} to {high:.1%}",
                    delta_color="off",
                    delta_arrow="off",
                )
            with st.container(gap="xsmall"):
                show_download_button(
                    "Predictions", lambda: encode_csv(run.to_frame()), "predictions.csv"
                )
                show_download_button(
                    "Settings",
                    lambda: encode_document(run.settings),
                    "run.json",
                    help="`ser repeat run.json CORPUS` makes this run again.",
                )
        caption = (
            f"On {run.protocol}: {len(run.clips):,} clips, with 95% intervals over "
            f"{metrics.get_resampling_unit(run.clips)}. UAR is the average share of each "
            f"emotion's clips that got the right label. {run.credit}"
        )
        st.caption(escape_markdown(caption))
        for note in run.notes:
            st.warning(escape_markdown(note))
        if gain := metrics.compute_baseline_gain(run):
            st.markdown(
                f"With three neutral clips as a **speaker baseline**, UAR is {gain['with']:.1%}, "
                f"against {gain['without']:.1%} on the same {gain['clips']:,} other clips."
            )
        show_skipped_files(run.skipped)

    def _show_confusion(self) -> None:
        run = self.run
        show_confusion_matrix(
            run.settings.test_corpus or run.settings.corpus,
            run.clips,
            run.y_true,
            run.predicted,
            run.emotions,
            "Held-out clips",
            self.run_id,
        )

    def _show_group_scores(self) -> None:
        run = self.run
        columns = [column for column in _GROUP_COLUMNS if (run.clips[column] != "").any()]
        column = st.segmented_control(
            "By", columns, default=columns[0], required=True, label_visibility="collapsed"
        )
        scores = metrics.score_by_group(run, column)
        left, right = st.columns([3, 2])
        with left:
            show_chart(
                figures.plot_group_scores(scores, column, 100 * run.scores["accuracy"]),
                f"by-{column}",
                "The share of each group's clips that got the right label. The dashed line is "
                "that of all clips.",
            )
        with right:
            show_table(
                scores.round(1).assign(protocol=run.protocol),
                f"by-{column}",
                f"In percent. {run.title}.",
                column_config={"protocol": None},
                height=320,
            )

    def _show_calibration(self) -> None:
        left, right = st.columns(2)
        with left:
            show_chart(
                figures.plot_reliability(metrics.compute_reliability(self.run)),
                "reliability",
                "On the dashed line, a stated 70% is right 70% of the time. Expected "
                f"calibration error: {metrics.compute_calibration_error(self.run):.3f}.",
            )
        with right:
            show_chart(
                figures.plot_coverage(metrics.compute_coverage_curve(self.run)),
                "coverage",
                "How accuracy rises if the model answers only where it is surest.",
            )

    def _show_robustness(self) -> None:
        run = self.run
        if not run.degraded:
            st.info(
                "This run was not tested under noise, echo and codecs. Turn that on under More "
                "settings."
            )
            return
        scores = metrics.score_degradations(run)
        show_chart(
            figures.plot_robustness(scores, 100 * run.scores["uar"]),
            "robustness",
            "The same test clips under simulated degradations that training did not use. The "
            "dashed line is the clean score.",
        )
        show_table(
            scores.round(1).assign(protocol=run.protocol),
            "robustness",
            "UAR, its loss, and the share of clips given the commonest label, in percent. "
            f"{run.title}.",
            column_config={"protocol": None},
            height="content",
        )

    def _show_shap(self, importance: InputImportance) -> None:
        emotions = self.run.emotions
        names = _map_display_names(importance.names, [self.run])
        selected_emotion = st.selectbox(
            "Emotion",
            [None, *emotions],
            format_func=lambda emotion: emotion or "All emotions",
            width=260,
            label_visibility="collapsed",
        )
        emotion_mask = [selected_emotion in (None, emotion) for emotion in emotions]
        is_shap = get_attribution_method(self.run.settings.recipe) == "Shapley values"
        figure = plot_class_importance(
            names,
            importance.values * emotion_mask,
            emotions,
            f"Mean |{'SHAP' if is_shap else 'integrated gradient'}| ({importance.unit})",
            _SHAP_BAR_COUNT,
        )
        method = "exact"
        if importance.error:
            method = f"sampled, with a standard error of about {importance.error:.2g} for each clip"
        show_chart(
            figure,
            "shap",
            f"The inputs that moved the classifier most on held-out clips ({method}). It "
            "shows what the model uses, not what causes an emotion.",
        )
        frame = pd.DataFrame(importance.values, columns=emotions)
        frame.insert(0, "Identifier", importance.names, allow_duplicates=True)
        frame.insert(0, "Name", names, allow_duplicates=True)
        show_table(
            frame.iloc[(-importance.values.sum(axis=1)).argsort()],
            "shap",
            f"How far each input moved the classifier, on average ({importance.unit}).",
            height=320,
        )


def _map_display_names(identifiers: Iterable[str], runs: list[Run]) -> list[str]:
    """Return the display name of each of `identifiers` that is in a feature set of `runs`.

    Any other identifier, such as that of a principal component, is returned unchanged.
    """
    set_names = {run.settings.recipe.features for run in runs}
    descriptors = {
        descriptor.name: descriptor
        for set_name in SET_NAMES
        if set_name in set_names
        for descriptor in get_feature_set(set_name).descriptors
    }
    names = dict(zip(descriptors, get_display_names(descriptors.values()), strict=True))
    return [names.get(identifier, identifier) for identifier in identifiers]
