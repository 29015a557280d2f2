"""The commands that take a corpus."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ser_core.cli.options import (
    CORPUS_HELP,
    MODEL_HELP,
    CorpusArgument,
    CorpusOptions,
    FeatureSetName,
    HiddenSeedOption,
    JsonOption,
    ProtocolOption,
    RecipeOptions,
    SeedOption,
)
from ser_core.cli.terminal import prepare_output_path, print_message, print_result, write_output
from ser_core.errors import SerError

if TYPE_CHECKING:
    from ser_core.evaluation.run import Run
    from ser_core.papers.results import Reproduction
    from ser_core.recipes.boosting_result import BoostingResult


def export_features(
    *,
    corpus_path: CorpusArgument,
    output: Annotated[str, typer.Option("--out", metavar="FILE.csv", help="File to write.")],
    features: Annotated[FeatureSetName, typer.Option("--set", help="Feature set.")] = "voice",
    seed: HiddenSeedOption = 0,  # Accepted for uniformity; extraction is deterministic.
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Measure a corpus and write a CSV file."""
    from ser_core import api
    from ser_core.exports.tables import encode_csv

    output_path = prepare_output_path(output, corpus_path)
    with corpus_options.start_execution() as progress:
        corpus = corpus_options.load_corpus(corpus_path)
        table = api.describe(corpus, features, jobs=corpus_options.jobs, progress=progress)
    _print_skipped(table.skipped)
    write_output(output_path, encode_csv(table.to_frame()))
    clip_count = len(table.clips)
    descriptor_count = len(table.descriptors)
    data = {"clips": clip_count, "descriptors": descriptor_count, "skipped": table.skipped}
    print_result(data, f"{clip_count} clips, {descriptor_count} descriptors", as_json=as_json)


def boost_features(
    *,
    corpus_path: CorpusArgument,
    recipe_options: RecipeOptions,
    protocol: ProtocolOption = None,
    seed: SeedOption = 0,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Run the feature-boosting loop."""
    from ser_core import api

    recipe = replace(recipe_options, boost=True).build_recipe("boosting")
    with corpus_options.start_execution() as progress:
        run = api.boost(
            corpus_options.load_corpus(corpus_path),
            recipe,
            protocol,
            seed=seed,
            on_iteration=_print_iteration,
            jobs=corpus_options.jobs,
            progress=progress,
        )
    _store_and_print_run(run, as_json=as_json)


def evaluate_recipe_or_model(
    *,
    corpus_path: CorpusArgument,
    model_name: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help=f"{MODEL_HELP}. Score this trained model as it is, instead of a recipe.",
        ),
    ] = None,
    recipe_options: RecipeOptions,
    protocol: ProtocolOption = None,
    test_path: Annotated[
        str | None,
        typer.Option(
            "--test", metavar="CORPUS", help="Score on this corpus, instead of a --protocol."
        ),
    ] = None,
    seed: SeedOption = 0,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also score under noise, reverberation and codecs.")
    ] = False,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Also score with a speaker baseline.")
    ] = False,
    shap: Annotated[
        bool, typer.Option("--shap", help="Keep SHAP values of the classifier's inputs.")
    ] = False,
    settings_output: Annotated[
        str | None,
        typer.Option(
            "--settings-out", metavar="FILE.json", help="Write the file that `ser repeat` takes."
        ),
    ] = None,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Score a recipe or a trained model on a corpus."""
    from ser_core import api
    from ser_core.evaluation.run import RunConfig
    from ser_core.storage.documents import encode_document

    if model_name is not None:
        conflicts = {
            "--recipe or recipe settings": recipe_options != RecipeOptions(),
            "--protocol": protocol is not None,
            "--test": test_path is not None,
            "--shap": shap,
            "--settings-out": settings_output is not None,
        }
        if given := [option for option, is_given in conflicts.items() if is_given]:
            raise SerError(f"--model scores a trained model as it is, so it takes no {given[0]}")
        _evaluate_model(
            corpus_path,
            model_name,
            corpus_options,
            baseline=baseline,
            robustness=robustness,
            seed=seed,
            as_json=as_json,
        )
        return
    config = RunConfig(
        recipe_options.build_recipe("voice"),
        protocol=protocol,
        seed=seed,
        robustness=robustness,
        baseline=baseline,
        shap=shap,
    )
    settings_path = None
    if settings_output:
        settings_path = prepare_output_path(settings_output, corpus_path, test_path or corpus_path)
    with corpus_options.start_execution() as progress:
        run = api.run_evaluation(
            corpus_options.load_corpus(corpus_path),
            config,
            test=corpus_options.load_corpus(test_path) if test_path else None,
            jobs=corpus_options.jobs,
            progress=progress,
        )
    if settings_path:
        write_output(settings_path, encode_document(run.settings))
    _store_and_print_run(run, as_json=as_json)


def repeat_run(
    *,
    settings_path: Annotated[
        str, typer.Argument(metavar="SETTINGS.json", help="The settings file of the run.")
    ],
    corpus_path: CorpusArgument,
    test_path: Annotated[
        str | None,
        typer.Option("--test", metavar="CORPUS", help="The test corpus, if the run had one."),
    ] = None,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Repeat a run from its settings file."""
    from ser_core import api
    from ser_core.evaluation.run import RunSettings
    from ser_core.storage.documents import read_document

    settings = read_document(Path(settings_path), RunSettings)
    for warning in api.list_library_changes(settings):
        print_message(warning)
    with corpus_options.start_execution() as progress:
        run = api.repeat_run(
            settings,
            corpus_options.load_corpus(corpus_path),
            test=corpus_options.load_corpus(test_path) if test_path else None,
            jobs=corpus_options.jobs,
            progress=progress,
        )
    _store_and_print_run(run, as_json=as_json)


def train_model(
    *,
    corpus_paths: Annotated[
        list[str], typer.Argument(metavar="CORPUS", help=f"{CORPUS_HELP} Several are pooled.")
    ],
    output: Annotated[str, typer.Option("--out", metavar="MODEL", help="File to write.")],
    background_path: Annotated[
        str | None,
        typer.Option(
            "--background",
            metavar="CORPUS",
            help="For a pool: ordinary speech of many speakers, such as Common Voice.",
        ),
    ] = None,
    recipe_options: RecipeOptions,
    seed: SeedOption = 0,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Train a model on a corpus, or on a pool of corpora.

    A pool is calibrated and scored on each corpus left out in turn.
    """
    from ser_core import api
    from ser_core.evaluation.run import RunConfig

    is_pool = len(corpus_paths) > 1
    if background_path is not None and not is_pool:
        raise SerError("--background needs two or more corpora to pool")
    output_path = prepare_output_path(output, *corpus_paths, background_path or corpus_paths[0])
    config = RunConfig(recipe_options.build_recipe("voice"), seed=seed)
    with corpus_options.start_execution() as progress:
        model = api.run_training(
            [corpus_options.load_corpus(path) for path in corpus_paths],
            config,
            background=corpus_options.load_corpus(background_path) if background_path else None,
            jobs=corpus_options.jobs,
            progress=progress,
        )
    card = model.card
    _print_skipped(card.skipped)
    api.save(model, output_path)
    uar = fmean(score.uar for score in card.scores)
    protocol = "each corpus left out in turn" if is_pool else card.scores[0].protocol
    data = {
        "model": str(output_path),
        "emotions": model.emotions,
        "clips": card.clip_count,
        "uar": uar,
        "protocol": protocol,
        "scores": [{"protocol": score.protocol, "uar": score.uar} for score in card.scores],
        "skipped": card.skipped,
    }
    lines = [f"Wrote {output_path}. UAR {uar:.1%} on {protocol}"]
    if is_pool:
        lines += [f"UAR {score.uar:.1%} on {score.protocol}" for score in card.scores]
    print_result(data, "\n".join([*lines, *card.notes]), as_json=as_json)


def reproduce_papers(
    *,
    corpus_paths: Annotated[
        tuple[str, ...], typer.Argument(metavar="CORPUS", help=CORPUS_HELP)
    ] = (),
    paper: Annotated[
        Literal["boosting", "fusion"] | None, typer.Option("--paper", help="Only this paper.")
    ] = None,
    output_directory: Annotated[
        str | None,
        typer.Option(
            "--out", metavar="DIRECTORY", help="Write every table there as CSV and LaTeX."
        ),
    ] = None,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
) -> None:
    """Rerun the papers' experiments.

    With no corpus, show the stored results.
    """
    from ser_core import api
    from ser_core.exports.tables import encode_csv, encode_latex
    from ser_core.papers.published import PAPERS
    from ser_core.papers.results import build_result_tables
    from ser_core.paths import get_home_directory
    from ser_core.storage.reproductions import load_largest_reproduction

    requested_papers: list[str] | None = [paper] if paper else None
    new_reproductions = {}
    for corpus_path in corpus_paths:
        corpus = corpus_options.load_corpus(corpus_path)
        with corpus_options.start_execution() as progress:
            for reproduction in api.reproduce_papers(
                corpus, requested_papers, jobs=corpus_options.jobs, progress=progress
            ):
                new_reproductions[reproduction.paper, reproduction.corpus_id] = reproduction

    def load_reproduction(paper_id: str, corpus_id: str) -> Reproduction | None:
        """Prefer this command's result to a stored one, even if that has more clips."""
        return new_reproductions.get((paper_id, corpus_id)) or load_largest_reproduction(
            paper_id, corpus_id, get_home_directory()
        )

    records = []
    text_blocks = []
    for paper_id in requested_papers or PAPERS:
        for result in build_result_tables(paper_id, load_reproduction):
            if output_directory:
                write_output(Path(output_directory, f"{result.name}.csv"), encode_csv(result.table))
                latex = encode_latex(result.table, result.caption)
                write_output(Path(output_directory, f"{result.name}.tex"), latex)
            rows = result.table.to_dict("records")
            records.append({"name": result.name, "caption": result.caption, "rows": rows})
            text_blocks.append(f"{result.caption}\n{result.table.to_string(index=False)}")
    print_result({"tables": records}, "\n\n".join(text_blocks), as_json=as_json)


def _evaluate_model(
    corpus_path: str,
    model_name: str,
    corpus_options: CorpusOptions,
    *,
    baseline: bool,
    robustness: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Score the trained model `model_name` with `api.evaluate_model`, and print the result."""
    from ser_core import api
    from ser_core.cli.score_summary import format_score_summary, summarize_score

    model = api.load_model(model_name)
    with corpus_options.start_execution() as progress:
        score = api.evaluate_model(
            corpus_options.load_corpus(corpus_path),
            model,
            baseline=baseline,
            robustness=robustness,
            seed=seed,
            jobs=corpus_options.jobs,
            progress=progress,
        )
    _print_skipped(score.skipped)
    summary = summarize_score(score, model.name)
    print_result(summary, format_score_summary(score, summary), as_json=as_json)


def _print_skipped(skipped: Iterable[str]) -> None:
    """Print each entry of `skipped`, a file name with a reason, on standard error."""
    for entry in skipped:
        print_message(f"Skipped {entry}")


def _print_iteration(boosting: BoostingResult) -> None:
    """Print the latest iteration of `boosting` on standard error."""
    iteration = boosting.history.iterations[-1]
    print_message(
        f"Iteration {iteration.number}: {len(iteration.pool)} descriptors, validation UAR "
        f"{iteration.validation_score:.1%} ({iteration.best_classifier})"
    )


def _store_and_print_run(run: Run, *, as_json: bool) -> None:
    """Add `run` to the workspace and print its scores, even if it cannot be stored."""
    from ser_core.cli.run_summary import format_run_summary, summarize_run
    from ser_core.storage.workspace import Workspace

    _print_skipped(run.skipped)
    summary = summarize_run(run)
    try:
        summary["run"] = Workspace().runs.add(run).id
        print_message(f"Stored as run {summary['run']}")
    except OSError as error:
        print_message(f"The run could not be stored: {error.strerror}")
    print_result(summary, format_run_summary(run, summary), as_json=as_json)
