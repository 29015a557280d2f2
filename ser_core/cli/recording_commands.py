"""The commands that take recordings, or the rows of a feature table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ser_core.cli.options import JobsOption, JsonOption, ModelOptions
from ser_core.cli.terminal import prepare_output_path, print_message, print_result, write_output
from ser_core.errors import SerError

if TYPE_CHECKING:
    from ser_core.explanation.explain import Explanation
    from ser_core.inference.model import Model
    from ser_core.inference.prediction import Prediction


def predict_files(
    *,
    paths: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Recordings, or directories of them.")
    ],
    model_options: ModelOptions,
    jobs: JobsOption = -1,
    as_json: JsonOption = False,
) -> None:
    """Label recordings.

    An unreadable file is reported in its line, and the command fails after the last file.
    """
    from ser_core import api

    files = set()
    errors = {}
    for record in api.predict_files(paths, model_options.prepare_model(), jobs=jobs):
        file = record["file"]
        files.add(file)
        if "error" in record:
            errors[file] = record["error"]
        print_result(record, _format_prediction(record), as_json=as_json)
        if not as_json:
            for note in record.get("notes", ()):
                print_message(f"{file}: {note}")
    if errors:
        message = next(iter(errors.values()))
        if len(files) > 1:
            message = f"{len(errors)} of {len(files)} files could not be read, first {message}"
        raise SerError(message)


def explain_file(
    *,
    path: Annotated[str, typer.Argument(metavar="FILE", help="A recording, or a feature table.")],
    model_options: ModelOptions,
    rather_than: Annotated[
        str | None,
        typer.Option(
            "--rather-than",
            metavar="EMOTION",
            help="Compare with this emotion (default: the runner-up).",
        ),
    ] = None,
    row: Annotated[
        int | None,
        typer.Option("--row", metavar="N", help="The row to explain, for a model of a table."),
    ] = None,
    report_output: Annotated[
        str | None, typer.Option("--report", metavar="FILE.html", help="Write a printable report.")
    ] = None,
    segments_output: Annotated[
        str | None,
        typer.Option("--segments", metavar="FILE", help="Write the segments as .csv or .TextGrid."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say why a recording gets its label."""
    from ser_core import api
    from ser_core.audio import SAMPLE_RATE
    from ser_core.audio.decoding import decode_audio

    report_path = prepare_output_path(report_output, path) if report_output else None
    segments_path = prepare_output_path(segments_output, path) if segments_output else None
    model = model_options.prepare_model()
    if model.accepts_audio:
        if row is not None:
            raise SerError("--row needs a model trained on a table, and this one takes audio")
        samples = decode_audio(path)
        prediction = api.predict(samples, model, sample_rate=SAMPLE_RATE)
    elif report_path or segments_path:
        raise SerError("A report and segments need audio, and this model was trained on a table")
    else:
        prediction = _predict_row(path, row, model)
    explanation = api.explain(prediction, rather_than=rather_than)
    notes = list(prediction.notes)
    if report_path:
        from ser_core.exports.report import render_report

        report = render_report(Path(path).name, samples, prediction, explanation, notes)
        write_output(report_path, report)
    if segments_path:
        _write_segments(segments_path, prediction, len(samples) / SAMPLE_RATE)
    data = {"file": path, **explanation.to_dict(), "notes": notes, "limits": model.card.limits}
    print_result(data, _format_explanation(explanation, notes, model.card.limits), as_json=as_json)


def _predict_row(path: str, row: int | None, model: Model) -> Prediction:
    """Predict line number `row` of the feature table at `path`; by default its first data row."""
    from ser_core import api

    predictions = api.predict_table(Path(path), model)
    if row is None:
        row = min(predictions)
    if row not in predictions:
        raise SerError(
            f"There is no row {row}; the rows are numbered {min(predictions)} to "
            f"{max(predictions)}, as in the file"
        )
    return predictions[row]


def _write_segments(path: Path, prediction: Prediction, duration_seconds: float) -> None:
    """Write the segments of `prediction` as a TextGrid or as CSV, by the suffix of `path`."""
    from ser_core.exports.segments import encode_textgrid, make_segment_table
    from ser_core.exports.tables import encode_csv

    if path.suffix.lower() == ".textgrid":
        write_output(path, encode_textgrid(prediction, duration_seconds))
    else:
        write_output(path, encode_csv(make_segment_table(prediction)))


def _format_prediction(record: dict[str, Any]) -> str:
    """Format `record`, one result of `api.predict_files`, as tab-separated fields."""
    from ser_core.explanation.wording import format_percent

    source = f"{record['file']}, row {record['row']}" if "row" in record else record["file"]
    if "error" in record:
        return f"{source}\terror\t{record['error']}"
    if label := record["label"]:
        fields = [source, label, format_percent(record["probabilities"][label])]
    else:
        fields = [source, "no label", record["reason"]]
    fields += [record["headline"], record["model"]]
    if record.get("close_call"):
        fields.append("close call")
    return "\t".join(fields)


def _format_explanation(explanation: Explanation, notes: list[str], limits: str) -> str:
    """Format the headline, summary, `notes`, each family's contribution, and `limits`."""
    from ser_core.explanation.wording import capitalize_first, describe_prediction_set

    prediction = explanation.prediction
    lines = [describe_prediction_set(prediction), explanation.summary, *notes]
    if prediction.label:
        lines.insert(0, capitalize_first(prediction.headline))
    if attribution := explanation.attribution:
        terms = {
            "base value": attribution.base_value,
            **attribution.families,
            f"log-odds of {attribution.label} over {attribution.rival}": attribution.output,
        }
        lines.append("")
        lines.extend(f"{value:+7.2f}  {name}" for name, value in terms.items())
        lines.extend(["", limits])
    return "\n".join(lines)
