"""The commands that manage stored runs and models."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ser_core.cli.options import JsonOption
from ser_core.cli.terminal import prepare_output_path, print_result, show_progress, write_output
from ser_core.errors import SerError

if TYPE_CHECKING:
    from ser_core.storage.artifacts import ArtifactEntry, ArtifactRepository

_ACTION_USAGE = "list, rename ID NAME, export ID FILE, import FILE or delete ID"


@dataclass(frozen=True)
class ArtifactArguments:
    """An action on an artifact repository, with its operands."""

    action: Annotated[
        Literal["list", "rename", "export", "import", "delete"],
        typer.Argument(metavar="ACTION", show_choices=False, help=f"One of {_ACTION_USAGE}."),
    ] = "list"
    operands: Annotated[
        tuple[str, ...],
        typer.Argument(metavar="ARGUMENT", help="The action's ID, NAME or FILE."),
    ] = ()
    as_json: JsonOption = False


@dataclass(frozen=True)
class ModelArguments(ArtifactArguments):
    """`ArtifactArguments` with the additional action `fetch`."""

    action: Annotated[
        Literal["list", "rename", "export", "import", "delete", "fetch"],
        typer.Argument(
            metavar="ACTION", show_choices=False, help=f"One of fetch, {_ACTION_USAGE}."
        ),
    ] = "list"  # type: ignore[assignment]


def manage_runs(arguments: ArtifactArguments) -> None:
    """List, rename, export, import or delete stored runs."""
    from ser_core.storage.workspace import Workspace

    _apply_action(Workspace().runs, arguments)


def manage_models(arguments: ModelArguments) -> None:
    """List, rename, export, import or delete stored models.

    `fetch` installs the speech encoder of the neural model.
    """
    from ser_core.storage.workspace import Workspace

    if arguments.action != "fetch":
        _apply_action(Workspace().models, arguments)
    elif arguments.operands:
        raise SerError("fetch takes no argument")
    else:
        _fetch_encoder(as_json=arguments.as_json)


def _fetch_encoder(*, as_json: bool) -> None:
    """Install the speech encoder unless it is installed, and print its path."""
    from ser_core.features.encoder import install_encoder

    with show_progress() as progress:
        path = install_encoder(progress)
    print_result({"encoder": str(path)}, f"The speech encoder is at {path}", as_json=as_json)


def _apply_action(repository: ArtifactRepository, arguments: ArtifactArguments) -> None:
    """Apply `arguments.action` to `repository`, and print the listed or imported entries."""
    entries: list[ArtifactEntry] = []
    match [arguments.action, *arguments.operands]:
        case ["list"]:
            entries = repository.list_entries()
        case ["rename", id_or_name, new_name]:
            repository.rename(id_or_name, new_name)
        case ["export", id_or_name, file]:
            output_path = prepare_output_path(file)
            write_output(output_path, repository.find_entry(id_or_name).path.read_bytes())
        case ["import", file]:
            entries = [repository.import_file(Path(file).read_bytes())]
        case ["delete", id_or_name]:
            repository.delete(id_or_name)
        case _:
            raise SerError(f"Use: {_ACTION_USAGE}")
    for entry in entries:
        data = {name: value for name, value in vars(entry).items() if name != "path"}
        print_result(data, f"{entry.id}\t{entry.name}\t{entry.summary}", as_json=arguments.as_json)
