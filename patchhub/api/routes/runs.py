"""A slow operation answers 202 with a run to poll; its `result` is what the command prints with --json."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse

from patchhub.api.access import Reader, Writer, router
from patchhub.api.parameters import Number, Paging, RawBody, binary
from patchhub.service.builds import bisect, diagnose, results, verify
from patchhub.service.core.views import Page
from patchhub.service.nightly import reports, stages, start
from patchhub.service.records import runs

routes = router("runs")
lookups = router("runs", only_reads=True)


def _accepted(response: Response, run: runs.RunView) -> runs.RunView:
    response.headers["Location"] = f"/api/v1/runs/{run.id}"
    return run


@routes.post("/runs", status_code=202)
def start_nightly(
    hub: Writer, response: Response, asked: stages.NightlyRequest | None = None
) -> runs.RunView:
    request = asked or stages.NightlyRequest()
    return _accepted(response, start.start(hub, request.package, request))


@routes.post("/packages/{name}/verify", status_code=202)
def start_verify(hub: Writer, response: Response, name: str, asked: verify.BuildRequest) -> runs.RunView:
    return _accepted(response, start.start(hub, name, asked))


@routes.post("/packages/{name}/bisect", status_code=202)
def start_bisect(hub: Writer, response: Response, name: str, asked: bisect.BisectRequest) -> runs.RunView:
    return _accepted(response, start.start(hub, name, asked))


@routes.get("/runs")
def list_runs(
    hub: Reader,
    page: Paging,
    kind: runs.Kind | None = None,
    package: str | None = None,
    active: Annotated[
        bool | None, Query(description="Only those that are, or are not, queued or running.")
    ] = None,
) -> Page[runs.RunBrief]:
    """Newest first."""
    return runs.list_runs(hub, page.limit, page.offset, kind, package, active=active)


@routes.get("/runs/{number}")
def get_run(hub: Reader, number: Number) -> runs.RunView:
    return runs.get(hub, number)


@routes.get("/runs/{number}/report.md", response_class=Response, responses={200: binary("text/markdown")})
def report_run(hub: Reader, number: Number) -> Response:
    return Response(reports.markdown(hub, number), media_type="text/markdown")


@routes.post("/runs/{number}/cancel")
def cancel_run(hub: Writer, number: Number) -> runs.RunView:
    return runs.cancel(hub, number)


@routes.post("/runs/{number}/retry", status_code=202)
def retry_run(hub: Writer, response: Response, number: Number) -> runs.RunView:
    return _accepted(response, start.retry(hub, number))


@routes.get("/builds/{number}")
def get_build(hub: Reader, number: Number) -> results.BuildView:
    return results.get(hub, number)


@routes.get("/builds/{number}/log", response_class=PlainTextResponse)
def get_build_log(hub: Reader, number: Number) -> str:
    return results.log(hub, number)


@lookups.post("/diagnose", openapi_extra={"requestBody": binary("text/plain")})
def diagnose_log(hub: Reader, log: RawBody) -> diagnose.Diagnosis:
    """The stored patches whose symptoms appear in a build or crash log, best first. This needs no token."""
    return diagnose.diagnose(hub, log)
