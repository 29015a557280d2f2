"""ASGI middleware: host validation, the visitor cookie, and uploads that stay in memory."""

import re
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from http import HTTPStatus
from typing import cast

import streamlit as st
from starlette.datastructures import MutableHeaders, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

LOCAL_HOSTS = ("localhost", "127.0.0.1")
VISITOR_COOKIE = "ser_visitor"
_COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600  # the upper limit in browsers

_MEBIBYTE = 2**20
_MULTIPART_OVERHEAD_BYTES = _MEBIBYTE
_UPLOAD_PATH = re.compile(r"/_stcore/upload_file/(?P<session_id>[^/]+)/(?P<file_id>[^/]+)$")
_PLACEHOLDER_CONTENT_TYPE = "multipart/form-data; boundary=boundary"
_PLACEHOLDER_BODY = (
    b'--boundary\r\nContent-Disposition: form-data; name="file"; filename="placeholder"\r\n\r\n'
    b"\r\n--boundary--\r\n"
)


def _validate_host(app: ASGIApp) -> ASGIApp:
    """Check the Host header of every request to `app`; Streamlit checks only its WebSocket's."""
    allowed_hosts = list(st.get_option("server.allowedHosts") or LOCAL_HOSTS)
    return TrustedHostMiddleware(app, allowed_hosts, www_redirect=False)


class VisitorCookieMiddleware:
    """Set or renew, on each HTML response, the random token that identifies a browser."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith("text/html"):
                    headers.append("set-cookie", _format_visitor_cookie(HTTPConnection(scope)))
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def _format_visitor_cookie(request: HTTPConnection) -> str:
    """Return the Set-Cookie value with the token of `request`, or with a new token."""
    token = request.cookies.get(VISITOR_COOKIE, "")
    if not token.isalnum():
        token = secrets.token_hex()
    cookie = (
        f"{VISITOR_COOKIE}={token}; Max-Age={_COOKIE_MAX_AGE_SECONDS}; Path=/; HttpOnly; "
        "SameSite=Lax"
    )
    scheme = request.headers.get("x-forwarded-proto", request.scope["scheme"])
    return f"{cookie}; Secure" if scheme == "https" else cookie


class InMemoryUploadMiddleware:
    """Parse uploads in memory, where Starlette would spool any over 1 MiB to a temporary file.

    Streamlit's upload handler builds its own `Request`, so it cannot be given a parsed form. It
    gets an empty placeholder file instead, whose record is replaced before the response is sent.
    The handler still checks the XSRF token, the session and Content-Length, and the real body is
    read only after those checks pass.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_put = scope["type"] == "http" and scope["method"] == "PUT"
        route = _UPLOAD_PATH.search(scope["path"]) if is_put else None
        if route is None:
            await self.app(scope, receive, send)
            return
        record: UploadedFileRec | None = None

        async def receive_placeholder() -> Message:
            nonlocal record
            if record is not None:
                return await receive()
            record = await _read_upload(Request(scope, receive), route["file_id"])
            return {"type": "http.request", "body": _PLACEHOLDER_BODY, "more_body": False}

        async def store_and_send(message: Message) -> None:
            if record is not None and message.get("status") == HTTPStatus.NO_CONTENT:
                manager = cast(MemoryUploadedFileManager, runtime.get_instance().uploaded_file_mgr)
                manager.add_file(route["session_id"], record)
            await send(message)

        headers = MutableHeaders(raw=list(scope["headers"]))
        headers["content-type"] = _PLACEHOLDER_CONTENT_TYPE
        await self.app({**scope, "headers": headers.raw}, receive_placeholder, store_and_send)


class _InMemoryMultiPartParser(MultiPartParser):
    spool_max_size = 0  # a SpooledTemporaryFile with max_size=0 never rolls over to disk


async def _read_upload(request: Request, file_id: str) -> UploadedFileRec:
    """Return the one file in `request` as the record `file_id`, or raise `HTTPException`."""
    if "content-type" not in request.headers:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "Missing Content-Type header")
    max_file_bytes = st.get_option("server.maxUploadSize") * _MEBIBYTE
    try:
        async with aclosing(
            _stream_body(request, max_file_bytes + _MULTIPART_OVERHEAD_BYTES)
        ) as chunks:
            form = await _InMemoryMultiPartParser(request.headers, chunks, max_files=1).parse()
    except MultiPartException as error:
        raise HTTPException(HTTPStatus.BAD_REQUEST, error.message) from None
    upload = next((value for value in form.values() if isinstance(value, UploadFile)), None)
    if upload is None:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "Expected 1 file, but got 0")
    content = await upload.read()
    await upload.close()
    if len(content) > max_file_bytes:
        raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, "File too large")
    content_type = upload.content_type or "application/octet-stream"
    return UploadedFileRec(file_id, upload.filename or "", content_type, content)


async def _stream_body(request: Request, max_bytes: int) -> AsyncGenerator[bytes]:
    """Yield the body of `request` up to `max_bytes`; a chunked body has no Content-Length."""
    byte_count = 0
    async for chunk in request.stream():
        byte_count += len(chunk)
        if byte_count > max_bytes:
            raise HTTPException(HTTPStatus.CONTENT_TOO_LARGE, "File too large")
        yield chunk


MIDDLEWARE = [
    Middleware(_validate_host),
    Middleware(VisitorCookieMiddleware),
    Middleware(InMemoryUploadMiddleware),
]
