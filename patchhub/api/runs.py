"""Long work answers 202 with a run to poll; its `result` is what the command prints with --json."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from patchhub.api.access import Reader, Writer, router
from patchhub.api.parameters import Number, Paging, RawBody, binary
from patchhub.jobs.background import Background
from patchhub.service import bisect, diagnose, nightly, runs, trials, verify
from patchhub.service.hub import Hub
from patchhub.service.views import Page

routes = router("runs")
lookups = router("runs", only_reads=True)


@dataclass
class _Starter:
    hub: Writer
    request: Request
    response: Response

    def start(
        self, kind: runs.Kind, package: str | None, asked: BaseModel, work: Callable[[Hub], BaseModel]
    ) -> runs.RunView:
        background: Background = self.request.app.state.background
        run = background.start(self.hub, kind, package, asked, work)
        self.response.headers["Location"] = f"/api/v1/runs/{run.id}"
        return run


Starter = Annotated[_Starter, Depends()]


@routes.post("/runs", status_code=202)
def start_nightly(starter: Starter, asked: nightly.NightlyRequest | None = None) -> runs.RunView:
    request = asked or nightly.NightlyRequest()
    return starter.start("nightly", request.package, request, lambda hub: nightly.nightly(hub, request))


@routes.post("/packages/{name}/verify", status_code=202)
def start_verify(starter: Starter, name: str, asked: verify.BuildRequest) -> runs.RunView:
    return starter.start("verify", name, asked, lambda hub: verify.verify(hub, name, asked))


@routes.post("/packages/{name}/bisect", status_code=202)
def start_bisect(starter: Starter, name: str, asked: bisect.BisectRequest) -> runs.RunView:
    return starter.start("bisect", name, asked, lambda hub: bisect.bisect(hub, name, asked))


@routes.get("/runs")
def list_runs(hub: Reader, page: Paging) -> Page[runs.RunView]:
    return runs.listed(hub, page.limit, page.offset)


@routes.get("/runs/{number}")
def get_run(hub: Reader, number: Number) -> runs.RunView:
    return runs.get(hub, number)


@routes.get("/builds/{number}")
def get_build(hub: Reader, number: Number) -> trials.BuildView:
    return trials.get(hub, number)


@routes.get("/builds/{number}/log", response_class=PlainTextResponse)
def get_build_log(hub: Reader, number: Number) -> str:
    return trials.log(hub, number)


@lookups.post("/diagnose", openapi_extra={"requestBody": binary("text/plain")})
def diagnose_log(hub: Reader, log: RawBody) -> diagnose.Diagnosis:
    """The stored patches whose symptoms a build or crash log shows, best first. This needs no token."""
    return diagnose.diagnose(hub, log)
