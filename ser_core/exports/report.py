"""A self-contained, printable HTML report on one recording."""

from datetime import date
from typing import NamedTuple

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.audio.encoding import encode_data_uri
from ser_core.explanation import voice_report, wording
from ser_core.explanation.attribution import Attribution
from ser_core.explanation.explain import Explanation
from ser_core.explanation.timeline import compute_timeline
from ser_core.figures.explanation import (
    get_contrast_colors,
    plot_probabilities,
    plot_reference_ranges,
    plot_segments,
    plot_waterfall,
)
from ser_core.figures.sound import plot_audio
from ser_core.inference.card import ModelCard
from ser_core.inference.model import Model
from ser_core.inference.prediction import Prediction

_FIGURE_WIDTH_PIXELS = 700
_TIMELINE_HEIGHT_PIXELS = 480
_MAX_AUDIO_SECONDS = 60
_RANGE_PLOT_COUNT = 2

_environment = Environment(
    loader=PackageLoader("ser_core.exports", ""), autoescape=True, undefined=StrictUndefined
)


class _Section(NamedTuple):
    title: str
    note: str
    figures: list[go.Figure]


def render_report(
    name: str, samples: Samples, prediction: Prediction, explanation: Explanation, notes: list[str]
) -> bytes:
    """Render a prediction and its explanation as an HTML page that loads no external resource.

    Parameters
    ----------
    name
        Name of the recording, used as the page title.
    samples
        The whole recording, shape (n_samples,), at `SAMPLE_RATE` Hz.
    prediction
        Prediction for the whole recording.
    explanation
        Explanation of `prediction` or of one of its segments.
    notes
        Plain-text paragraphs to show below the summary.

    Returns
    -------
    bytes
        UTF-8 HTML, with plotly.js and up to 60 s of the explained audio embedded.
    """
    model = prediction.model
    segment = explanation.prediction
    attribution = explanation.attribution
    segment_samples = segment.slice_samples(samples)

    sections = []
    voice_table = ""
    if prediction.segments:
        sections.append(_build_overview_section(prediction, segment))
    if attribution:
        sections.append(_Section("Probabilities", "", [plot_probabilities(segment.probabilities)]))
        if model.reference.ranges is not None:
            sections += _build_descriptor_sections(model, attribution)
        sections.append(_build_timeline_section(model, segment_samples, segment.start, attribution))
        voice_table = voice_report.compute_voice_report(segment_samples).to_html(
            index=False, na_rep="not measurable", border=0
        )

    audio_uri = ""
    # A segmented recording without an attribution has no explained segment to play.
    if len(segment_samples) and (attribution or not prediction.segments):
        audio_uri = encode_data_uri(segment_samples[: _MAX_AUDIO_SECONDS * SAMPLE_RATE])

    html = _environment.get_template("report.html").render(
        name=name,
        today=date.today().isoformat(),
        segment=segment,
        headline=wording.capitalize_first(segment.headline),
        headline_note=wording.describe_prediction_set(segment),
        summary=explanation.summary,
        notes=notes,
        audio_uri=audio_uri,
        sections=sections,
        render_figure=_render_figure,
        voice_table=voice_table,
        voice_note=voice_report.VOICE_REPORT_CAPTION,
        model_name=model.name or model.recipe.name,
        recipe_title=model.recipe.title,
        card=model.card,
        score_table=model.card.score_table().to_html(index=False, na_rep="", border=0),
        score_note=wording.format_score_caption(model.card),
        emotion_table=_render_emotion_table(model.card),
        emotion_note=wording.EMOTION_TABLE_CAPTION,
        plotly_source=get_plotlyjs() if sections else "",
    )
    return html.encode()


def _build_overview_section(prediction: Prediction, explained_segment: Prediction) -> _Section:
    explained_index = next(
        (index for index, item in enumerate(prediction.segments) if item is explained_segment), None
    )
    return _Section(
        "The whole recording",
        f"Overall: {prediction.headline}. Each bar is a stretch of speech, in the row of its most "
        "likely emotion. The outlined one is explained here.",
        [plot_segments(prediction, prediction.model.emotions, explained_index)],
    )


def _build_descriptor_sections(model: Model, attribution: Attribution) -> list[_Section]:
    top_descriptors = attribution.descriptors.nlargest(_RANGE_PLOT_COUNT, "contribution")
    range_plots = [
        plot_reference_ranges(model, column, value)
        for column, value in top_descriptors["value"].items()
    ]
    return [
        _Section(
            "Reasons",
            f"{wording.get_attribution_method(model.recipe)}: they add up to the model's output. "
            "They describe the model, not the person.",
            [plot_waterfall(model, attribution)],
        ),
        _Section("The strongest single descriptors", "", [plot_waterfall(model, attribution, "")]),
        _Section(
            "Against the training clips",
            "Boxes hold the middle half of each emotion's clips, whiskers 90%.",
            range_plots,
        ),
    ]


def _build_timeline_section(
    model: Model, samples: Samples, start_seconds: float, attribution: Attribution
) -> _Section:
    timeline = compute_timeline(model, samples, attribution)
    figure = plot_audio(
        samples,
        start=start_seconds,
        timeline=timeline,
        contrast_colors=get_contrast_colors(model, attribution),
        height=_TIMELINE_HEIGHT_PIXELS,
    )
    return _Section("In time", timeline.method, [figure])


def _render_emotion_table(card: ModelCard) -> str:
    """Return HTML with "recall / precision" by corpus, sex and emotion; "" if `card` has none."""
    table = card.get_emotion_table()
    if table.empty:
        return ""
    percentages = table[["Recall %", "Precision %"]].map("{:.0f}".format, na_action="ignore")
    cells = percentages.fillna("-").agg(" / ".join, axis=1)
    wide = table.assign(cell=cells).pivot_table(
        "cell", ["Corpus", "Sex"], "Emotion", aggfunc="first", sort=False
    )
    wide = wide.sort_index(axis=1).rename_axis(columns=None).reset_index()
    return str(wide.to_html(index=False, na_rep="", border=0))


def _render_figure(figure: go.Figure) -> str:
    figure.update_layout(width=_FIGURE_WIDTH_PIXELS)
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config={"staticPlot": True}))
