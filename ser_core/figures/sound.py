"""The waveform, spectrogram, pitch contour and evidence timeline of a recording."""

import numpy as np
import plotly.graph_objects as go
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ser_core.audio import SAMPLE_RATE, Samples
from ser_core.explanation.timeline import Timeline
from ser_core.features.contours import FrameAnalysis, power_to_db
from ser_core.figures.style import (
    ACCENT_COLOR,
    LINE_COLOR,
    Trace,
    escape_text,
    make_axis,
    make_figure,
)

# These three bound the size of a figure, whatever the duration of the recording.
_WAVEFORM_BIN_COUNT = 1000
_SPECTROGRAM_FRAME_COUNT = 500
_PITCH_DECIMATION_SAMPLES = 20 * SAMPLE_RATE

_FRAME_LENGTH = 400
_MIN_HOP_LENGTH = 80
_DYNAMIC_RANGE_DB = 75
_PANEL_GAP = 0.03  # fraction of the plot height
_BAR_WIDTH_FRACTION = 0.94


def plot_audio(
    samples: Samples,
    *,
    start: float = 0,
    timeline: Timeline | None = None,
    contrast_colors: dict[str, str] | None = None,
    height: int = 420,
) -> go.Figure:
    """Plot the waveform, spectrogram and pitch in panels that share a time axis.

    Parameters
    ----------
    samples : shape (n_samples,)
        Mono audio at `SAMPLE_RATE`.
    start
        Time of the first sample, in seconds.
    timeline
        Evidence for a fourth panel, which also requires `sides`. Each bar has its start and stop
        time in seconds as `customdata`.
    sides
        Colors of the label and the rival, in that order, from `get_contrast_colors`.
    height
        Figure height in pixels.
    """
    traces = [
        _make_waveform_trace(samples, start),
        _make_spectrogram_trace(samples, start),
        _make_pitch_trace(samples, start),
    ]
    titles = ["Amplitude<br>(of peak)", "Frequency<br>(kHz)", "Pitch<br>(Hz)"]
    if timeline and contrast_colors:
        traces += _make_evidence_traces(timeline, start, contrast_colors)
        titles.append("Evidence<br>(log-odds)")
    panel_height = 1 / len(titles)
    y_axes = {}
    for index, title in enumerate(titles):
        bottom = max(0, 1 - (index + 1) * panel_height)
        top = 1 - index * panel_height - _PANEL_GAP
        axis_name = f"yaxis{index + 1}" if index else "yaxis"
        y_axes[axis_name] = make_axis(title, domain=[bottom, top], fixedrange=True, nticks=4)
    stop = start + len(samples) / SAMPLE_RATE
    time_axis = make_axis("Time (s)", anchor=f"y{len(titles)}", range=[start, stop])
    return make_figure(traces, height, xaxis=time_axis, barmode="overlay", **y_axes)


def _make_waveform_trace(samples: Samples, start: float) -> Trace:
    """Return the peak-normalized min-max envelope of `samples`, from `start` seconds."""
    bin_starts = np.unique(np.linspace(0, len(samples) - 1, _WAVEFORM_BIN_COUNT).astype(int))
    centered = samples - samples.mean()
    normalized = centered / max(np.abs(centered).max(), 1e-9)
    maxima = np.maximum.reduceat(normalized, bin_starts)
    minima = np.minimum.reduceat(normalized, bin_starts)
    times = (start + bin_starts / SAMPLE_RATE).astype(np.float32)
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.concatenate([times, times[::-1]]),
        "y": np.concatenate([maxima, minima[::-1]]),
        "fill": "toself",
        "fillcolor": LINE_COLOR,
        "line": {"color": LINE_COLOR, "width": 0.5},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _make_spectrogram_trace(samples: Samples, start: float) -> Trace:
    """Return the spectrogram of `samples` in dB relative to its peak, from `start` seconds."""
    hop_length = max(_MIN_HOP_LENGTH, len(samples) // _SPECTROGRAM_FRAME_COUNT)
    padded = np.pad(samples - samples.mean(), _FRAME_LENGTH // 2)
    frames = sliding_window_view(padded, _FRAME_LENGTH)[::hop_length]
    power_db = power_to_db(np.abs(fft.rfft(frames * np.hanning(_FRAME_LENGTH))) ** 2)
    return {
        "type": "heatmap",
        "z": np.clip(power_db - power_db.max(), -_DYNAMIC_RANGE_DB, 0).T.astype(np.int8),
        "x0": start,
        "dx": hop_length / SAMPLE_RATE,
        "y0": 0,
        "dy": SAMPLE_RATE / _FRAME_LENGTH / 1000,
        "yaxis": "y2",
        "showscale": False,
        "zsmooth": "fast",
        "colorscale": [[0, "#0B0D21"], [0.4, "#3B528B"], [0.7, "#21A585"], [1, "#FDE725"]],
        "hovertemplate": "%{x:.2f} s, %{y:.1f} kHz: %{z} dB<extra></extra>",
    }


def _make_pitch_trace(samples: Samples, start: float) -> Trace:
    """Return the pitch contour of `samples` in Hz, from `start` seconds."""
    analysis = FrameAnalysis(samples)
    stride = 1 + len(samples) // _PITCH_DECIMATION_SAMPLES
    return {
        "type": "scatter",
        "mode": "markers",
        "x": start + analysis.times[::stride],
        "y": analysis.pitch[::stride].astype(np.float32),
        "marker": {"color": ACCENT_COLOR, "size": 4},
        "yaxis": "y3",
        "showlegend": False,
        "hovertemplate": "%{x:.2f} s: %{y:.0f} Hz<extra></extra>",
    }


def _make_evidence_traces(timeline: Timeline, start: float, colors: dict[str, str]) -> list[Trace]:
    """Return the bars of `timeline` that support the label, then those that support the rival."""
    intervals = start + np.column_stack([timeline.edges[:-1], timeline.edges[1:]])
    supports_label = timeline.evidence >= 0
    masks = (supports_label, ~supports_label)
    return [
        {
            "type": "bar",
            "name": f"for {escape_text(emotion)}",
            "x": intervals[mask].mean(axis=1),
            "y": timeline.evidence[mask],
            "width": _BAR_WIDTH_FRACTION * np.diff(intervals[mask]).ravel(),
            "customdata": intervals[mask].tolist(),
            "marker": {"color": color},
            "yaxis": "y4",
            "hovertemplate": (
                "%{customdata[0]:.2f} to %{customdata[1]:.2f} s: %{y:+.2f}<extra></extra>"
            ),
        }
        for (emotion, color), mask in zip(colors.items(), masks, strict=True)
    ]
