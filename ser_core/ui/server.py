"""The server's modes, sign-in, and the workspace of the current session."""

import hashlib
import os
import secrets
import threading
from importlib import import_module

import streamlit as st

from ser_core.storage.workspace import Workspace
from ser_core.ui.middleware import LOCAL_HOSTS, VISITOR_COOKIE

CLASSROOM_VARIABLE = "SER_CLASSROOM"
SINGLE_USER_VARIABLE = "SER_SINGLE_USER"
_PROXY_HEADERS = ("X-Forwarded-For", "X-Real-IP", "Forwarded")
_VISITOR_ID_LENGTH = 32
_PRELOADED_MODULES = ("ser_core.ui.clip_views", "ser_core.ui.models", "ser_core.ui.run_views")


def is_classroom_mode() -> bool:
    """Return True if uploads, the microphone and deletion are disabled."""
    return _is_variable_enabled(CLASSROOM_VARIABLE)


def is_multi_user() -> bool:
    """Return True if the client may be someone other than the user of this machine."""
    if _is_variable_enabled(SINGLE_USER_VARIABLE):
        return False
    hosts = {st.get_option("server.address"), *st.get_option("server.allowedHosts")}
    is_remote = not hosts.issubset(LOCAL_HOSTS)
    is_proxied = any(name in st.context.headers for name in _PROXY_HEADERS)
    return is_remote or is_proxied or _is_sign_in_configured()


def get_workspace() -> Workspace:
    """Return the workspace of the current session.

    A multi-user server has one for each signed-in user or browser, and one for a whole classroom.
    """
    if not is_multi_user():
        return Workspace()
    if is_classroom_mode():
        return Workspace().get_visitor_workspace("classroom")
    if user_id := st.user.get("sub") or st.user.get("email"):
        identity = f"user {st.user.get('iss')} {user_id}"
    else:
        session_token = st.session_state.setdefault(VISITOR_COOKIE, secrets.token_hex())
        identity = f"browser {st.context.cookies.get(VISITOR_COOKIE) or session_token}"
    visitor_id = hashlib.sha256(identity.encode()).hexdigest()[:_VISITOR_ID_LENGTH]
    return Workspace().get_visitor_workspace(visitor_id)


def require_sign_in() -> None:
    """Stop the script at a sign-in button if sign-in is configured and the user is anonymous."""
    if _is_sign_in_configured() and not st.user.get("is_logged_in"):
        st.title("SER Explorer")
        st.button("Sign in", on_click=st.login, type="primary")
        st.stop()


@st.cache_resource(show_spinner=False)
def start_warm_up() -> None:
    """Compile the kernels and import the other pages' modules in a thread, once per process."""

    def preload_modules() -> None:
        import_module("ser_core.warm_up").warm_up()
        for module_name in _PRELOADED_MODULES:
            import_module(module_name)

    threading.Thread(target=preload_modules, daemon=True).start()


def _is_variable_enabled(name: str) -> bool:
    return os.environ.get(name, "") not in ("", "0")


def _is_sign_in_configured() -> bool:
    return bool(st.secrets.load_if_toml_exists() and "auth" in st.secrets)
