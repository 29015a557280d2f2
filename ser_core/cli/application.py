"""The command table of `ser`, its global options and the `app` command."""

from collections.abc import Callable
from typing import Annotated

import typer

import ser_core
from ser_core.cli import artifact_commands, corpus_commands, recording_commands
from ser_core.cli.options import expand_option_groups

PROGRAM_NAME = "ser"


def build_application() -> typer.Typer:
    """Return the Typer application. A command's docstring is its help text."""
    commands: dict[str, Callable[..., None]] = {
        "app": open_dashboard,
        "features": corpus_commands.export_features,
        "boost": corpus_commands.boost_features,
        "evaluate": corpus_commands.evaluate_recipe_or_model,
        "repeat": corpus_commands.repeat_run,
        "train": corpus_commands.train_model,
        "predict": recording_commands.predict_files,
        "explain": recording_commands.explain_file,
        "reproduce": corpus_commands.reproduce_papers,
        "runs": artifact_commands.manage_runs,
        "models": artifact_commands.manage_models,
    }
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # Importing Rich's formatter would double the time of --help.
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_parse_global_options)
    for name, command in commands.items():
        application.command(name)(expand_option_groups(command))
    return application


def _print_version(requested: bool) -> None:
    """Print the package version and exit, if `requested`."""
    if requested:
        print(f"{PROGRAM_NAME} {ser_core.__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Speech emotion recognition that explains itself."""


def open_dashboard(
    port: Annotated[
        int | None, typer.Option("--port", metavar="PORT", help="TCP port to listen on.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            "--host", metavar="ADDRESS", help="Address to listen on (default: this machine only)."
        ),
    ] = None,
    allowed_hosts: Annotated[
        tuple[str, ...],
        typer.Option(
            "--allowed-host",
            metavar="NAME",
            help="Host name by which others reach this server; may be repeated.",
        ),
    ] = (),
    single_user: Annotated[
        bool,
        typer.Option(
            "--single-user",
            help="Share one workspace among all clients, as in a container published on localhost.",
        ),
    ] = False,
    classroom: Annotated[
        bool, typer.Option("--classroom", help="Disable uploads, the microphone and deletion.")
    ] = False,
) -> None:
    """Open the dashboard."""
    from ser_core.ui.launch import launch_app

    launch_app(
        host=host,
        port=port,
        allowed_hosts=allowed_hosts,
        single_user=single_user,
        classroom=classroom,
    )
