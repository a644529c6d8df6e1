"""Routes for load balancers and monitoring."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from patchhub.api.access import Reader
from patchhub.api.problems import RESPONSES
from patchhub.service.admin import metrics

routes = APIRouter(tags=["admin"], responses=RESPONSES)


@routes.get("/readyz")
def readiness(request: Request) -> dict[str, str]:
    """503 unless the database answers, and has this program's schema. It needs no token."""
    metrics.require_ready(request.app.state.hub)
    return {"status": "ready"}


@routes.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def prometheus_metrics(hub: Reader) -> Response:
    return Response(metrics.exposition(hub), media_type=CONTENT_TYPE_PLAIN_0_0_4)
