"""The dashboard and the OpenAPI page. They hold no data, so they need no token."""

from pathlib import Path

from fastapi import FastAPI
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from sohmm.filters import drawing

_STATIC = Path(__file__).parent / "static"
# Browsers would otherwise guess a lifetime, and mix two versions' scripts after an upgrade.
_REVALIDATE = {"Cache-Control": "no-cache"}
_PAGE_HEADERS = {
    **_REVALIDATE,
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "frame-ancestors 'none'",
}


class _RevalidatedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_REVALIDATE)
        return response


def add_pages(app: FastAPI) -> None:
    """Serve `/`, `/docs` and what they load from `/static`."""

    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_STATIC / "index.html", headers=_PAGE_HEADERS)

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(_STATIC / "reference.html", headers=_PAGE_HEADERS)

    @app.get("/static/palette.json", include_in_schema=False)
    async def palette() -> FileResponse:
        return FileResponse(Path(drawing.__file__).with_name("palette.json"), headers=_REVALIDATE)

    app.mount("/static/swagger", _RevalidatedFiles(packages=[("fastapi_swagger", "resources")]))
    app.mount("/static", _RevalidatedFiles(directory=_STATIC))
