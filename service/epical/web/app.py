"""Puts the API, the static page and the gate together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from epical.web.gate import Gate
from epical.web.routes import (
    events,
    guidelines,
    images,
    items,
    labels,
    overview,
    predictions,
    review,
    session,
    shelf,
    table,
)
from epical.web.site import Site
from oracle_adapters import OracleError
from oracle_adapters.desk import DeskError

STATIC = Path(__file__).with_name("static")

DESCRIPTION = """Send the token from a labeller's link as `Authorization: Bearer TOKEN`.
A failure is `{"detail": "a sentence"}`. After 429 or 503, send the same request again."""


def build_app(site: Site) -> ASGIApp:
    # FastAPI's own pages for the description load scripts from a CDN.
    app = FastAPI(
        title="Epical", version=version("epical"), description=DESCRIPTION, docs_url=None, redoc_url=None
    )
    app.state.site = site
    at_work = session, items, images, shelf, events
    for routes in (*at_work, review, labels, guidelines, overview, table, predictions):
        app.include_router(routes.router, prefix="/api")
    for path in ("/", "/join/{oracle}"):
        app.add_route(path, _page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(DeskError)(_refused)
    app.exception_handler(OracleError)(_unavailable)
    return Gate(app, site.task.web, site.identify)


async def _page(_: Request) -> FileResponse:
    return FileResponse(STATIC / "index.html")


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"])).encode(errors="replace").decode()
    is_blank = first["type"] == "string_too_short"
    detail = f"The {first['loc'][-1]} is blank." if is_blank else f"{place}: {first['msg']}"
    return JSONResponse({"detail": detail}, 422)


async def _refused(_: Request, error: DeskError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409)


async def _unavailable(_: Request, error: OracleError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
