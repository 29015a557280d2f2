"""Start the Streamlit server for `ser app`."""

import os
import socket
from collections.abc import Sequence

from streamlit.web import cli

from ser_core.errors import SerError
from ser_core.paths import PROJECT_DIRECTORY
from ser_core.ui.middleware import LOCAL_HOSTS
from ser_core.ui.server import CLASSROOM_VARIABLE, SINGLE_USER_VARIABLE

_DEFAULT_ADDRESS = "127.0.0.1"
_WILDCARD_ADDRESSES = ("0.0.0.0", "::")


def launch_app(
    *,
    host: str | None,
    port: int | None,
    allowed_hosts: Sequence[str],
    single_user: bool,
    classroom: bool,
) -> None:
    """Serve the dashboard until the process is interrupted.

    Parameters
    ----------
    host
        The address to listen on. None listens on the loopback interface only.
    port
        The TCP port. None lets Streamlit choose one.
    allowed_hosts
        Values of the Host header to accept, in addition to `host` and the local names.
    single_user
        Give all clients the same workspace.
    classroom
        Disable uploads, the microphone and deletion.

    Raises
    ------
    SerError
        If `port` cannot be bound on `host`.
    """
    if classroom:
        os.environ[CLASSROOM_VARIABLE] = "1"
    if single_user:
        os.environ[SINGLE_USER_VARIABLE] = "1"
    address = host or _DEFAULT_ADDRESS
    host_names = [*LOCAL_HOSTS, *allowed_hosts]
    if address not in _WILDCARD_ADDRESSES:
        host_names.append(address)
    # Flags take precedence over Streamlit configuration files in the working or home directory.
    flags = ["--server.address", address, "--browser.gatherUsageStats", "false"]
    for host_name in dict.fromkeys(host_names):
        flags += ["--server.allowedHosts", host_name]
    if port is not None:
        _validate_port(address, port)
        flags += ["--server.port", str(port)]
    cli.main(["run", str(PROJECT_DIRECTORY / "app.py"), *flags], prog_name="streamlit")


def _validate_port(address: str, port: int) -> None:
    """Raise `SerError` unless `port` can be bound on `address`."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise SerError(f"Cannot listen on {address} port {port}: {error}") from None
