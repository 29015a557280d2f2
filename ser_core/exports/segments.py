"""Export of per-segment predictions as a table or a Praat TextGrid."""

import pandas as pd

from ser_core.inference.prediction import Prediction

_DECIMAL_PLACES = 3
_ABSTENTION_LABEL = "?"

type _Interval = tuple[float, float, str]  # start and stop in seconds, and label


def make_segment_table(prediction: Prediction) -> pd.DataFrame:
    """Tabulate the segments of a prediction.

    Parameters
    ----------
    prediction
        Prediction for a recording. If it has no segments, it is the only row.

    Returns
    -------
    pd.DataFrame
        One row per segment, with `start` and `stop` in seconds, `label`, `close call`, the
        `reason` for an abstention, the `headline` of the prediction set, the `model` name, and a
        probability column `p(emotion)` per emotion.
    """
    return pd.DataFrame(
        {
            "start": round(segment.start, _DECIMAL_PLACES),
            "stop": round(segment.stop, _DECIMAL_PLACES),
            "label": segment.label or "",
            "close call": segment.close_call,
            "reason": segment.reason or "",
            "headline": segment.headline,
            "model": prediction.model.name,
            **{
                f"p({emotion})": round(probability, _DECIMAL_PLACES)
                for emotion, probability in segment.probabilities.items()
            },
        }
        for segment in prediction.segments or [prediction]
    )


def encode_textgrid(prediction: Prediction, duration_seconds: float) -> bytes:
    """Serialize the segments of a prediction as a TextGrid.

    Its interval tiers are "emotion" (the most probable label), "headline" (the prediction set) and
    "model". The text is generated here because Praat's own writer can only write to a file.

    Parameters
    ----------
    prediction
        Prediction for a recording. An abstention has the emotion "?", and gaps are unlabeled.
    duration_seconds
        Duration of the recording.

    Returns
    -------
    bytes
        Praat's long text format, in UTF-8.
    """
    segments = prediction.segments or [prediction]
    labels = [segment.label or _ABSTENTION_LABEL for segment in segments]
    headlines = [segment.headline for segment in segments]
    tiers = {
        "emotion": _list_intervals(segments, labels, duration_seconds),
        "headline": _list_intervals(segments, headlines, duration_seconds),
        "model": [(0.0, duration_seconds, prediction.model.name)],
    }
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        "xmin = 0",
        f"xmax = {duration_seconds}",
        "tiers? <exists>",
        f"size = {len(tiers)}",
        "item []:",
    ]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"    item [{number}]:", *_format_tier(name, intervals, duration_seconds)]
    return "".join(f"{line}\n" for line in lines).encode()


def _format_tier(name: str, intervals: list[_Interval], duration_seconds: float) -> list[str]:
    lines = [
        '        class = "IntervalTier"',
        f'        name = "{name}"',
        "        xmin = 0",
        f"        xmax = {duration_seconds}",
        f"        intervals: size = {len(intervals)}",
    ]
    for number, (start, stop, label) in enumerate(intervals, 1):
        escaped_label = label.replace('"', '""')
        lines += [
            f"        intervals [{number}]:",
            f"            xmin = {start}",
            f"            xmax = {stop}",
            f'            text = "{escaped_label}"',
        ]
    return lines


def _list_intervals(
    segments: list[Prediction], labels: list[str], duration_seconds: float
) -> list[_Interval]:
    """Return non-empty (start, stop, label) intervals that partition [0, `duration_seconds`]."""
    intervals = []
    previous_stop = 0.0
    for segment, label in zip(segments, labels, strict=True):
        intervals.append((previous_stop, segment.start, ""))
        intervals.append((segment.start, segment.stop, label))
        previous_stop = segment.stop
    intervals.append((previous_stop, duration_seconds, ""))
    return [(start, stop, label) for start, stop, label in intervals if stop > start]
