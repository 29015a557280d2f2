"""The `ser` command.

Commands parse their arguments, call `ser_core.api` and print. They import the API and the
numeric libraries when they run, so that `ser --help` loads none of them.
"""

import io
import sys
from collections.abc import Sequence

import typer

from ser_core.cli.application import PROGRAM_NAME, build_application
from ser_core.cli.terminal import print_message
from ser_core.errors import SerError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and report any failure in one line on standard error.

    Parameters
    ----------
    argv
        Arguments after the program name. None reads them from `sys.argv`.

    Returns
    -------
    int
        Exit status: 0 on success, 2 for a usage error, 1 for any other failure.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a legacy code page that cannot encode ε or α.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = typer.main.get_command(build_application())
    try:
        # `command.main` would exit without a message on an interrupt or a broken pipe.
        with command.make_context(PROGRAM_NAME, arguments) as context:
            command.invoke(context)
    except typer.Exit as exit_request:
        return exit_request.exit_code
    except typer.TyperException as error:
        error_context = getattr(error, "ctx", None)
        command_path = error_context.command_path if error_context else PROGRAM_NAME
        _print_error(error.format_message(), command_path)
        return error.exit_code
    except SerError as error:
        _print_error(str(error))
    except OSError as error:
        _print_error(f"{error.filename2 or error.filename or 'A file'}: {error.strerror or error}")
    except MemoryError:
        _print_error("Out of memory. Try --jobs 1, or fewer clips or combinations")
    except KeyboardInterrupt:
        _print_error("Interrupted")
    else:
        return 0
    return 1


def _print_error(message: str, command_path: str = PROGRAM_NAME) -> None:
    """Print `message` on one line, prefixed with `command_path`."""
    print_message(f"{command_path}: {' '.join(message.splitlines())}")
