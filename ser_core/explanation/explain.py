"""The explanation of a prediction: its attribution and a text summary."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ser_core.errors import SerError
from ser_core.explanation.attribution import Attribution, compute_attribution
from ser_core.explanation.wording import summarize_prediction
from ser_core.inference.prediction import Prediction
from ser_core.shap_export import make_shap_explanation

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True, eq=False)
class Explanation:
    """The explanation of the prediction for one utterance.

    Attributes
    ----------
    prediction
        The explained prediction. For a segmented recording, that of the representative segment.
    attribution
        Shapley values of the descriptors, or None if the model abstained.
    summary
        The main reasons, or the reason for abstaining, in plain language.
    """

    prediction: Prediction
    attribution: Attribution | None
    summary: str

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable fields of `ser explain --json`.

        `families` and `contributions` are in log-odds and in descending order. If the model
        abstained they are empty, and `rival`, `base_value` and `output` are None.
        """
        attribution = self.attribution
        families = {}
        contributions = {}
        if attribution is not None:
            families = attribution.families.to_dict()
            ranked = attribution.descriptors.sort_values("contribution", ascending=False)
            contributions = dict(zip(ranked["name"], ranked["contribution"], strict=True))
        return {
            "model": self.prediction.model.name,
            "label": self.prediction.label,
            "labels": self.prediction.labels,
            "rival": attribution.rival if attribution else None,
            "probabilities": self.prediction.probabilities,
            "reason": self.prediction.reason,
            "start": self.prediction.start,
            "stop": self.prediction.stop,
            "base_value": attribution.base_value if attribution else None,
            "output": attribution.output if attribution else None,
            "summary": self.summary,
            "families": families,
            "contributions": contributions,
            "notes": self.prediction.notes,
        }

    def to_shap(self) -> shap.Explanation:
        """Convert the attribution for `shap.plots.waterfall`, `bar` and `force`.

        Returns
        -------
        shap.Explanation, shape (n_used_descriptors,)
            `values` and `base_values` are in log-odds of the label over the rival. `data` holds
            the measured descriptor values, less any speaker baseline; NaN where missing.

        Raises
        ------
        SerError
            If the model abstained.
        """
        attribution = self.attribution
        if attribution is None:
            raise SerError(
                f"There are no SHAP values, since the model gave no label. {self.prediction.reason}"
            )
        return make_shap_explanation(
            values=attribution.descriptors["contribution"],
            base_values=attribution.base_value,
            data=attribution.descriptors["value"],
            feature_names=attribution.descriptors["name"],
            output_name=f"log-odds of {attribution.label} over {attribution.rival}",
        )


def explain_prediction(prediction: Prediction, rather_than: str | None = None) -> Explanation:
    """Explain `prediction` with the model that made it.

    Parameters
    ----------
    prediction
        The prediction to explain. If it has segments, its representative segment is explained.
    rather_than
        The emotion to contrast the label with. Defaults to the second most probable emotion.

    Raises
    ------
    SerError
        If `rather_than` is the label itself or is not an emotion of the model.
    """
    segment = prediction.representative_segment
    if not prediction.label or segment.values is None:
        return Explanation(prediction, None, f"No label. {prediction.reason}")
    rival = rather_than or segment.ranking[1]
    attribution = compute_attribution(prediction.model, segment.values, segment.ranking[0], rival)
    summary = summarize_prediction(segment, attribution)
    if prediction.segments:
        summary = (
            f"Over its {len(prediction.segments)} segments the answer is: "
            f"{prediction.headline}. From {segment.start:.1f} to {segment.stop:.1f} s: {summary}"
        )
    return Explanation(segment, attribution, summary)
