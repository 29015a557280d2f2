"""Plain-language summaries of predictions and attributions, for clinicians and students."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ser_core.estimators.calibration import TARGET_COVERAGE
from ser_core.explanation.attribution import Attribution
from ser_core.features.catalog import convert_to_display_unit
from ser_core.inference.card import ModelCard
from ser_core.inference.model import Model
from ser_core.inference.prediction import MAX_HEADLINE_LABELS, Prediction, join_alternatives
from ser_core.recipes.configuration import Recipe

# Thresholds for citing a reason, as fractions of the largest absolute contribution.
_MIN_SUPPORTING_FRACTION = 0.2
_MIN_OPPOSING_FRACTION = 0.02
# Descriptors whose meaning matches this pattern are down-weighted in the choice of an example.
_JARGON_PATTERN = re.compile(
    r"MFCC|skew|arch|link between|share of time spent|part \d|swing|kurtosis|end \(|start-to-end"
)
_JARGON_WEIGHT = 0.1
_TOP_DESCRIPTOR_COUNT = 3
_OMITTED_UNITS = ("unitless", "correlation", "relative units")

EMOTION_TABLE_CAPTION = (
    "Recall is the share of an emotion's clips that got its label. Precision is the share of the "
    "clips given that label for which it was right."
)


class _Reason(NamedTuple):
    """A `contribution` in log-odds, and the noun `phrase` that describes its source."""

    contribution: float
    phrase: str


def summarize_prediction(prediction: Prediction, attribution: Attribution) -> str:
    """State the label, its main reasons and the main evidence against it, in a few sentences.

    Parameters
    ----------
    prediction
        A prediction for one utterance that has a label.
    attribution
        The attribution of `prediction`.
    """
    label = attribution.label
    label_percent = format_percent(prediction.probabilities[label])
    rival_percent = format_percent(prediction.probabilities[attribution.rival])
    opening = f"{label} ({label_percent}) rather than {attribution.rival} ({rival_percent})"
    if len(prediction.labels) > 1:
        opening = f"the model does not settle on one emotion. It leans to {opening}"
    opening = capitalize_first(opening)
    if prediction.model.reference.ranges is None:
        sentences = [
            f"{opening}. This model listens through a speech encoder whose units have no names, so "
            "its reasons show in the timeline and the what-if. The clinical model gives its own "
            "reasons in named measures (--model clinical)."
        ]
    else:
        sentences = _format_reasons(opening, _list_reasons(prediction.model, attribution))
    if prediction.close_call and len(prediction.labels) <= MAX_HEADLINE_LABELS:
        sentences.append(f"It is a close call between {label} and {prediction.ranking[1]}.")
    return " ".join(sentences)


def describe_prediction_set(prediction: Prediction) -> str:
    """Name the model of `prediction`, and say in one sentence what its headline means."""
    model = prediction.model
    source = f"Model: {model.name or model.recipe.name}."
    if not prediction.label:
        return source
    if len(prediction.labels) > MAX_HEADLINE_LABELS:
        return f"{source} It cannot rule out {join_alternatives(prediction.labels)}."
    if model.predictor.label_threshold is None:
        return f"{source} It names the most likely emotion, and any that come close."
    return (
        f"{source} It names every emotion that it cannot rule out, and aims to include the right "
        f"one {10 * TARGET_COVERAGE:.0f} times in 10."
    )


def format_score_caption(card: ModelCard) -> str:
    """Explain the columns of the score table of `card`."""
    caption = (
        "UAR is the average share of each emotion's clips that got the right label, with its 95% "
        "interval. Calibration error is the average gap between stated probability and accuracy."
    )
    if any("coverage" in score.statistics for score in card.scores):
        caption += (
            " The set is the emotions that the model cannot rule out. A declined clip counts as "
            "wrong."
        )
    # In format 1, `corpus` is empty, and every score after the first is on another corpus.
    if any(not score.corpus for score in card.scores[1:]):
        caption += " For another corpus, the recipe was trained on the emotions that both have."
    return caption


def get_attribution_method(recipe: Recipe) -> str:
    """Return the display name of the method that attributes the output of a fitted `recipe`."""
    is_network = recipe.mixing and recipe.classifier == "mlp"
    return "Integrated gradients" if is_network else "Shapley values"


def capitalize_first(text: str) -> str:
    """Capitalize the first character of `text`; unlike `str.capitalize`, keep the others."""
    return text[:1].upper() + text[1:]


def format_second_opinion(primary: Prediction, secondary: Prediction, model_name: str) -> str:
    """State whether a second model agrees with the first.

    Parameters
    ----------
    primary, secondary
        The predictions of the first and the second model for the same recording.
    model_name
        Display name of the second model.
    """
    if not secondary.label:
        return f"The {model_name} model gives no label. {secondary.reason}"
    percent = format_percent(secondary.probabilities[secondary.label])
    most_likely = f"{secondary.label} ({percent})"
    answer = ""
    if len(secondary.labels) > 1:
        answer = f" Its full answer: {secondary.headline}."
    if secondary.label == primary.label:
        qualifier = " is the most likely" if len(primary.labels) > 1 or answer else ""
        return f"The {model_name} model agrees: {most_likely}{qualifier}.{answer}"
    if is_partial_agreement(primary, secondary):
        return f"The {model_name} model partly agrees, but leans to {most_likely}.{answer}"
    return (
        f"The {model_name} model disagrees: it hears {most_likely}.{answer} "
        "Treat the label as uncertain."
    )


def is_partial_agreement(primary: Prediction, secondary: Prediction) -> bool:
    """Return whether the label of `primary` or `secondary` is in the other's prediction set."""
    return secondary.label in primary.labels or primary.label in secondary.labels


def format_percent(probability: float) -> str:
    """Format `probability`, in [0, 1], as a whole percentage that does not imply certainty."""
    if probability > 0.995:
        return "over 99%"
    if probability < 0.005:
        return "under 1%"
    return f"{probability:.0%}"


def format_number(value: float) -> str:
    """Format `value` without an exponent: two significant digits below 10, otherwise three."""
    precision = 2 if abs(value) < 10 else 3
    return np.format_float_positional(value, precision=precision, fractional=False, trim="-")


def _format_reasons(opening: str, reasons: list[_Reason]) -> list[str]:
    """Continue `opening` with up to two supporting `reasons` and the strongest opposing one."""
    max_magnitude = max(abs(reason.contribution) for reason in reasons)
    supporting = [
        phrase
        for contribution, phrase in reasons
        if contribution > 0 and contribution >= _MIN_SUPPORTING_FRACTION * max_magnitude
    ]
    opposing = [
        phrase
        for contribution, phrase in reasons
        if contribution < -_MIN_OPPOSING_FRACTION * max_magnitude
    ]
    if supporting:
        sentences = [f"{opening}, mainly because of {supporting[0]}."]
    else:
        sentences = [f"{opening}, though nothing measured here clearly spoke for it."]
    if len(supporting) > 1:
        sentences.append(f"The next reason is {supporting[1]}.")
    if opposing:
        sentences.append(f"The main evidence against is {opposing[-1]}.")
    else:
        sentences.append("On balance, no group of measures spoke against it.")
    return sentences


def _list_reasons(model: Model, attribution: Attribution) -> list[_Reason]:
    """Return one reason for each family of `attribution`, in descending order of contribution.

    If there is only one family, the reasons are single descriptors instead.
    """
    descriptors = attribution.descriptors
    families = attribution.families
    if len(families) == 1:
        return _list_descriptor_reasons(model, attribution)
    reasons = []
    for family, contribution in families.items():
        family_descriptors = descriptors[descriptors["family"] == family]
        example = _select_example(model, attribution, family_descriptors, contribution)
        phrase = str(family)
        if example is not None:
            measurement = _format_measurement(model, attribution, example)
            phrase += f": the {example['meaning']} {measurement}"
        reasons.append(_Reason(contribution, phrase))
    return reasons


def _list_descriptor_reasons(model: Model, attribution: Attribution) -> list[_Reason]:
    """Return reasons for the highest contributions of `attribution`, then for the lowest one."""
    ranked = attribution.descriptors.sort_values("contribution", ascending=False)
    highest = ranked.head(_TOP_DESCRIPTOR_COUNT)
    lowest = ranked.iloc[_TOP_DESCRIPTOR_COUNT:].tail(1)
    return [
        _Reason(
            row["contribution"],
            f"the {row['meaning']}, which {_format_measurement(model, attribution, row)}",
        )
        for _, row in pd.concat([highest, lowest]).iterrows()
    ]


def _select_example(
    model: Model, attribution: Attribution, descriptors: pd.DataFrame, family_contribution: float
) -> pd.Series | None:
    """Return the row of `descriptors` that best illustrates their family, or None.

    A candidate's contribution has the sign of `family_contribution`, and its value lies outside
    the interquartile range of the opposed emotion, on the side of the supported emotion.
    """
    supported, opposed = _order_emotions(attribution, family_contribution)
    _, supported_medians, _ = _get_quartiles(model, supported)[:, descriptors.index]
    lower, opposed_medians, upper = _get_quartiles(model, opposed)[:, descriptors.index]
    is_discriminative = np.where(
        supported_medians > opposed_medians,
        descriptors["value"] > upper,
        descriptors["value"] < lower,
    )
    aligned_contributions = descriptors["contribution"] * np.sign(family_contribution)
    candidates = aligned_contributions[(aligned_contributions > 0) & is_discriminative]
    if candidates.empty:
        return None
    weights = [
        _JARGON_WEIGHT if _JARGON_PATTERN.search(meaning) else 1
        for meaning in descriptors.loc[candidates.index, "meaning"]
    ]
    return descriptors.loc[(candidates * weights).idxmax()]


def _format_measurement(model: Model, attribution: Attribution, row: pd.Series) -> str:
    """Compare the value in `row` with the interquartile range of the emotion that it opposes."""
    _, opposed = _order_emotions(attribution, row["contribution"])
    lower, median, upper = _get_quartiles(model, opposed)[:, row.name]
    if np.isnan(row["value"]) or np.isnan(median):
        return "could not be measured"
    display_values, unit = convert_to_display_unit([row["value"], lower, upper], row["unit"])
    value_text, lower_text, upper_text = map(format_number, display_values)
    if unit == "%":
        value_text += unit
    elif unit not in _OMITTED_UNITS:
        value_text = f"{value_text} {unit}".strip()
    if row["value"] > median:
        adjective = "long" if unit == "s" else "high"
    else:
        adjective = "short" if unit == "s" else "low"
    reference = f"{opposed} speech" if model.accepts_audio else opposed
    return f"was {adjective} ({value_text}; {reference} usually {lower_text} to {upper_text})"


def _order_emotions(attribution: Attribution, contribution: float) -> tuple[str, str]:
    """Return the emotion that `contribution` supports, then the one that it opposes."""
    if contribution > 0:
        return attribution.label, attribution.rival
    return attribution.rival, attribution.label


def _get_quartiles(model: Model, emotion: str) -> np.ndarray:
    """Return the training quartiles of `emotion`, shape (3, n_descriptors)."""
    assert model.reference.ranges is not None
    return model.reference.ranges[1:-1, model.all_emotions.index(emotion)]
