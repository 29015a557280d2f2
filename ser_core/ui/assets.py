"""The route that serves plotly.js from the installed Plotly package."""

from importlib.metadata import version
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

# The version in the name lets browsers cache the file indefinitely.
PLOTLY_FILE_NAME = f"plotly-{version('plotly')}.min.js"


def _serve_plotly(request: Request) -> FileResponse:
    return FileResponse(
        str(files("plotly") / "package_data" / "plotly.min.js"),
        media_type="text/javascript",
        headers={"cache-control": "public, max-age=31536000, immutable"},
    )


# Pages request the file by a relative URL, so `prefix` matches any `server.baseUrlPath`.
ROUTES = [Route(f"/{{prefix:path}}{PLOTLY_FILE_NAME}", _serve_plotly)]
