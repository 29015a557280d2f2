"""The tabs of one utterance's explanation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.explanation import voice_report
from ser_core.explanation.attribution import Attribution
from ser_core.explanation.neighbors import find_nearest_clips
from ser_core.explanation.timeline import Timeline, compute_timeline
from ser_core.explanation.wording import get_attribution_method
from ser_core.figures.explanation import get_contrast_colors, plot_reference_ranges, plot_waterfall
from ser_core.figures.sound import plot_audio
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction
from ser_core.ui.artifacts import show_model_card
from ser_core.ui.clips import show_audio_player
from ser_core.ui.corpora import NO_AUDIO_MESSAGE, find_clips_with_audio, load_clip_audio
from ser_core.ui.text import display_errors, escape_markdown
from ser_core.ui.what_if_view import show_what_if
from ser_core.ui.widgets import deduplicate_titles, show_chart, show_table, show_tabs

_SIMILAR_CLIP_COUNT = 3


@dataclass(frozen=True)
class ClipViews:
    """The tabs of one utterance's explanation.

    Attributes
    ----------
    prediction, attribution
        The utterance's prediction, which has a label, and its attribution.
    full_model
        The model trained on all clips. `prediction.model` may be a held-out model instead.
    samples
        The utterance, shape (n_samples,), at `SAMPLE_RATE`; None without audio.
    speaker
        The speaker whose training clips are not listed as similar, or "".
    key
        Identifies the utterance and the model in widget keys and caches.
    """

    prediction: Prediction
    attribution: Attribution
    full_model: Model
    samples: Samples | None
    speaker: str
    key: str

    def show(self) -> None:
        """Draw the tabs that the model and the recording support."""
        model = self.prediction.model
        renderers: dict[str, Callable[[], object]] = {}
        if model.reference.ranges is not None:
            renderers["Reasons"] = self._show_reasons
        if self.samples is not None:
            renderers["In time"] = partial(self._show_timeline, self.samples)
            renderers["What if"] = partial(show_what_if, self.samples, self.prediction, self.key)
            renderers["Voice measures"] = partial(_show_voice_report, self.samples)
        renderers["Similar clips"] = self._show_similar_clips
        renderers["Model card"] = partial(show_model_card, model)
        show_tabs("view", renderers)

    def _show_reasons(self) -> None:
        left, right = st.columns(2, gap="medium")
        with left:
            family = self._show_waterfall()
        with right:
            self._show_reference_ranges(family)

    def _show_waterfall(self) -> str:
        """Draw the attribution, and return the selected family, or "" for all families."""
        attribution = self.attribution
        families = list(attribution.families.index)
        family = ""
        plotted_family: str | None = ""  # "" plots every descriptor, None plots the families
        if len(families) > 1:
            family = st.selectbox(
                "Show",
                ["", *families],
                format_func=lambda name: f"Descriptors of {name}" if name else "All families",
            )
            plotted_family = family or None
        caption = (
            f"{get_attribution_method(self.prediction.model.recipe)}. From halfway between an "
            f"average {attribution.label} and an average {attribution.rival} clip, bars to the "
            f"right speak for {attribution.label}. They add up to the model's output, and "
            "describe the model, not what the person felt."
        )
        if not attribution.exact:
            caption += " Shares of single descriptors are estimated by sampling."
        figure = plot_waterfall(self.prediction.model, attribution, plotted_family)
        show_chart(figure, "waterfall", caption)
        return family

    def _show_reference_ranges(self, family: str) -> None:
        descriptors = self.attribution.descriptors
        if family:
            descriptors = descriptors[descriptors["family"] == family]
        descriptors = descriptors.sort_values("contribution", key=abs, ascending=False)
        titles = deduplicate_titles(
            {
                row.Index: f"{row.meaning} ({row.contribution:+.2f})"
                for row in descriptors.itertuples()
            }
        )
        column = st.selectbox(
            "Descriptor, strongest first",
            descriptors.index.tolist(),
            format_func=titles.__getitem__,
        )
        show_chart(
            plot_reference_ranges(self.prediction.model, column, descriptors["value"][column]),
            "reference-ranges",
            "The dashed line is this clip. Each box holds the middle half of that emotion's "
            "training clips, and its whiskers 90%.",
        )

    def _show_timeline(self, samples: Samples) -> None:
        attribution = self.attribution
        model = self.prediction.model
        start = self.prediction.start
        timeline = _compute_timeline(self.key, attribution.rival, model, samples, attribution)
        figure = plot_audio(
            samples,
            start=start,
            timeline=timeline,
            contrast_colors=get_contrast_colors(model, attribution),
            height=520,
        )
        selected_intervals = show_chart(
            figure,
            "timeline",
            f"Which moments spoke for {attribution.label}, and which for {attribution.rival}. "
            f"Click a bar to hear it. {timeline.method}",
            selection_key=str(hash(self.key)),
        )
        _show_interval_player(samples, start, selected_intervals)

    def _show_similar_clips(self) -> None:
        emotions = (self.attribution.label, self.attribution.rival)
        is_audio_missing = False
        for container, emotion in zip(st.columns(2), emotions, strict=True):
            with container, display_errors():
                st.markdown(f"**Nearest {escape_markdown(emotion)} clips**")
                for _, clip in self._find_similar_clips(emotion).iterrows():
                    st.caption(escape_markdown(_format_clip_title(clip)))
                    samples = load_clip_audio(clip["corpus"], clip)
                    if samples is None:
                        is_audio_missing = True
                    else:
                        show_audio_player(samples)
        caption = (
            "Training clips whose descriptors are most like this one's, taken first from those "
            "with audio on this machine. The model does not consult them."
        )
        if is_audio_missing and self.full_model.accepts_audio:
            caption += f" {NO_AUDIO_MESSAGE}"
        st.caption(caption)

    def _find_similar_clips(self, emotion: str) -> pd.DataFrame:
        """Return the nearest training clips of `emotion`, preferring those with audio."""
        assert self.prediction.values is not None
        model = self.full_model
        clips = find_nearest_clips(
            model, self.prediction.values, emotion, len(model.clips), self.speaker
        )
        if "corpus" not in clips:
            clips = clips.assign(corpus=model.card.corpus)
        clips = clips.assign(has_audio=find_clips_with_audio(clips))
        ranked = clips.sort_values(["has_audio", "distance"], ascending=[False, True])
        return ranked.head(_SIMILAR_CLIP_COUNT)


def _format_clip_title(clip: pd.Series) -> str:
    """Return the corpus, file and speaker of the training `clip`."""
    title = f"{clip['corpus']}: {clip['file']}"
    if clip.get("background"):
        return f"{title}, ordinary speech taken as neutral"
    speaker = clip["speaker"].removeprefix(f"{clip['corpus']} ")  # A pool prefixes its speakers.
    return f"{title}, speaker {speaker}" if speaker else title


def _show_voice_report(samples: Samples) -> None:
    report = voice_report.compute_voice_report(samples)
    show_table(report, "voice-measures", voice_report.VOICE_REPORT_CAPTION, height="content")


def _show_interval_player(samples: Samples, offset: float, intervals: list[list[float]]) -> None:
    """Draw a range slider and a player for part of `samples`, which begin at `offset` seconds.

    The initial range spans the (start, stop) `intervals`, or all samples if there are none.
    """
    min_seconds = round(offset, 2)
    max_seconds = round(offset + len(samples) / SAMPLE_RATE, 2)
    initial_range = (min_seconds, max_seconds)
    if intervals:
        initial_range = (
            round(min(interval[0] for interval in intervals), 2),
            min(round(max(interval[1] for interval in intervals), 2), max_seconds),
        )
    left, right = st.columns(2, vertical_alignment="center")
    start, stop = left.slider(
        "Play this stretch (s)", min_seconds, max_seconds, initial_range, step=0.01
    )
    start_index = max(0, int((start - offset) * SAMPLE_RATE))
    stop_index = int((stop - offset) * SAMPLE_RATE)
    excerpt = samples[start_index:stop_index]
    if len(excerpt):
        with right:
            show_audio_player(excerpt, autoplay=bool(intervals))


@st.cache_resource(scope="session", max_entries=8, show_spinner="Listening to each moment")
def _compute_timeline(
    key: str, rival: str, _model: Model, _samples: Samples, _attribution: Attribution
) -> Timeline:
    return compute_timeline(_model, _samples, _attribution)
