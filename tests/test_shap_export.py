"""Conversion to `shap.Explanation`, checked with shap's own plots."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
import shap
from matplotlib import pyplot

import ser_core as ser
from ser_core.audio import SAMPLE_RATE
from ser_core.explanation.explain import explain_prediction
from ser_core.inference.prediction import predict_features
from ser_core.shap_export import make_shap_explanation
from tests.synthetic_data import make_table
from tests.test_migrations import SAMPLES

FEATURE_NAMES = ["PC_1_1", "PC_1_2", "PC_2_1"]
SINGLE_ROW_PLOTS = {
    "waterfall": lambda row: shap.plots.waterfall(row, show=False),
    "bar": lambda row: shap.plots.bar(row, show=False),
    "force": lambda row: shap.plots.force(row, matplotlib=True, show=False),
}
MULTI_ROW_PLOTS = {
    "beeswarm": lambda rows: shap.plots.beeswarm(rows, show=False),
    "bar": lambda rows: shap.plots.bar(rows, show=False),
    "heatmap": lambda rows: shap.plots.heatmap(rows, show=False),
    "waterfall": lambda rows: shap.plots.waterfall(rows[0], show=False),
}


@pytest.fixture(autouse=True)
def agg_backend():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def explanation(emodb_model, speech):
    return ser.explain(speech, emodb_model, rather_than="angry", sample_rate=SAMPLE_RATE)


def render_figure_text():
    """Draw the current figure and return the text of all its labels."""
    figure = pyplot.gcf()
    figure.canvas.draw()
    return "\n".join(text.get_text() for text in figure.findobj(matplotlib.text.Text))


def make_random_explanation(base_values=0.5, row_count=20):
    values, data = np.random.default_rng(0).normal(size=(2, row_count, len(FEATURE_NAMES)))
    return make_shap_explanation(values, base_values, data, FEATURE_NAMES, "sad")


@pytest.mark.parametrize("plot_name", MULTI_ROW_PLOTS)
@pytest.mark.parametrize("row_count", [len(FEATURE_NAMES), 20])
def test_shap_plots_accept_multiple_rows(plot_name, row_count):
    MULTI_ROW_PLOTS[plot_name](make_random_explanation(row_count=row_count))
    figure_text = render_figure_text()
    assert all(name in figure_text for name in FEATURE_NAMES)


@pytest.mark.parametrize(("base_values", "expected"), [(0.5, 0.5), (np.arange(20), 3)])
def test_indexed_row_keeps_its_base_value_and_names(base_values, expected):
    rows = make_random_explanation(base_values)
    assert rows.base_values.shape == (20,)
    assert rows[3].base_values == expected
    assert list(rows[3].feature_names) == FEATURE_NAMES
    assert rows[3].output_names == "sad"
    np.testing.assert_array_equal(rows[:, "PC_1_2"].data, rows.data[:, 1])


def test_single_row_without_an_output_name_can_be_sliced():
    row = make_shap_explanation([1, -2, 3], 0.5, [4, 5, 6], FEATURE_NAMES, "sad")
    row.output_names = None
    assert row.abs["PC_1_2"].values == 2


def test_arrays_are_copied():
    values = np.ones(3)
    row = make_shap_explanation(values, 0, values, FEATURE_NAMES, "sad")
    assert not np.shares_memory(row.values, values)
    assert not np.shares_memory(row.data, values)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("values", np.zeros((2, 3, 1))),
        ("base_values", np.zeros(3)),
        ("data", np.zeros(3)),
        ("feature_names", ["a"]),
    ],
)
def test_inconsistent_shape_raises_value_error(parameter, value):
    arguments = {
        "values": np.zeros((2, 3)),
        "base_values": 0,
        "data": np.zeros((2, 3)),
        "feature_names": FEATURE_NAMES,
        "output_name": "sad",
    }
    with pytest.raises(ValueError, match=f"^{parameter} must"):
        make_shap_explanation(**arguments | {parameter: value})


def test_to_shap_holds_measured_values_and_sums_to_log_odds(explanation):
    row = explanation.to_shap()
    prediction = explanation.prediction
    columns = prediction.model.predictor.columns
    log_odds = np.log(prediction.probabilities["sad"] / prediction.probabilities["angry"])
    assert isinstance(row, shap.Explanation)
    assert row.shape == (len(columns),)
    assert row.base_values + row.values.sum() == pytest.approx(log_odds, abs=1e-3)
    assert row.output_names == "log-odds of sad over angry"
    assert row.feature_names == [prediction.model.descriptors[column].name for column in columns]
    np.testing.assert_array_equal(row.data, prediction.values[columns])


@pytest.mark.parametrize("plot_name", SINGLE_ROW_PLOTS)
def test_shap_plots_accept_an_explanation(plot_name, explanation):
    row = explanation.to_shap()
    assert SINGLE_ROW_PLOTS[plot_name](row) is not None
    assert render_figure_text()


def test_interactive_force_plot_accepts_an_explanation(explanation):
    top_name = explanation.attribution.descriptors.nlargest(1, "contribution")["name"].item()
    assert top_name in shap.plots.force(explanation.to_shap()).html()


@pytest.mark.parametrize("plot_name", SINGLE_ROW_PLOTS)
def test_shap_plots_accept_a_nonlinear_model_and_a_missing_value(plot_name):
    table = make_table(signal=4, speakers=2, columns=6)
    model = ser.train(table, "voice", classifier="knn", jobs=1)
    values = table.values[0].copy()
    values[-1] = np.nan
    row = explain_prediction(predict_features(model, values)).to_shap()
    assert np.isnan(row.data[-1])
    assert np.isfinite(row.values).all()
    SINGLE_ROW_PLOTS[plot_name](row)
    assert "d0" in render_figure_text()


def test_to_shap_raises_if_the_model_abstained(emodb_model):
    silence = np.zeros(SAMPLE_RATE, np.float32)
    explanation = ser.explain(silence, emodb_model, sample_rate=SAMPLE_RATE)
    with pytest.raises(ser.SerError, match=r"no label.*silent"):
        explanation.to_shap()


def test_shap_is_not_imported_before_use():
    script = "import sys, ser_core.explanation.explain; print('shap' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.fixture(scope="module")
def iteration():
    run = ser.boost(make_table(signal=3), protocol="speaker-holdout", jobs=1)
    return run.boosting.history.iterations[0]


@pytest.mark.parametrize("plot", MULTI_ROW_PLOTS.values(), ids=MULTI_ROW_PLOTS)
def test_iteration_is_accepted_by_shap_plots(plot, iteration):
    plot(iteration.to_shap("sad"))
    assert "PC_" in str(render_figure_text())


def test_iteration_rows_add_up_to_the_class_score(iteration):
    labels = make_table().clips["emotion"].to_numpy()
    names = iteration.importance.class_names
    explanations = [iteration.to_shap(name) for name in names]
    scores = np.array([rows.base_values + rows.values.sum(axis=1) for rows in explanations])
    assert scores == pytest.approx(iteration.importance.outputs, abs=1e-4)
    # Every speaker has the same label order, so row indices of a speaker subset still apply.
    assert (
        np.mean(np.array(names)[scores.argmax(axis=0)] == labels[iteration.importance.rows]) > 0.8
    )
    with pytest.raises(ser.SerError, match="choose from angry, happy, sad"):
        iteration.to_shap("calm")


def test_format_1_iteration_exports_its_stored_components():
    stored = ser.load_run(SAMPLES / "boosting-run.ser").boosting.history.iterations[0]
    assert stored.to_shap("neutral").values == pytest.approx(
        stored.importance.top_component_shap[1].T
    )
