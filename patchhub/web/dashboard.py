"""The dashboard: what needs a person, then each package's releases against its patches."""

from datetime import UTC, datetime
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined

from patchhub.conditions.values import describe
from patchhub.service import runs, status
from patchhub.service.findings import span
from patchhub.service.project import names

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def _age(then: datetime) -> str:
    seconds = (datetime.now(UTC) - then).total_seconds()
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")


_templates = Environment(
    loader=PackageLoader("patchhub.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(age=_age, axes=describe, span=span)
_routes = APIRouter(include_in_schema=False)


@_routes.get("/")
def _home(request: Request) -> HTMLResponse:
    hub = request.app.state.hub
    packages = [status.status(hub, name) for name in names(hub)]
    findings = [finding for package in packages for finding in package.findings if finding.needs_person]
    page = _templates.get_template("home.html").render(
        packages=sorted(packages, key=lambda it: not it.releases),
        inbox=[finding for finding in findings if finding.kind != "unreachable"],
        unreachable=[finding.package for finding in findings if finding.kind == "unreachable"],
        run=next(iter(runs.listed(hub, 1, kind="nightly").items), None),
    )
    return HTMLResponse(page)


def install(app: FastAPI) -> None:
    app.include_router(_routes)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
