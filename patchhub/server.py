"""The API and the dashboard as one web application, and the process that serves it."""

import socket
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from patchhub import settings
from patchhub.api import gate, problems
from patchhub.api.routes import (
    admin,
    bumps,
    corrections,
    decisions,
    feeds,
    folders,
    imports,
    live,
    nix,
    operations,
    packages,
    patches,
    repositories,
    runs,
    series,
    webhooks,
)
from patchhub.errors import PatchhubError
from patchhub.service.core.hub import Hub
from patchhub.service.records import tokens
from patchhub.web import dashboard


def create_app(hub: Hub) -> FastAPI:
    app = FastAPI(
        title="patchhub",
        version=version("patchhub"),
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.hub, app.state.is_ending = hub, lambda: False
    gate.install(app)
    problems.install(app)
    for router in (
        series.routes,  # first, since routes are tried in order
        series.blobs,
        packages.routes,
        patches.routes,
        decisions.routes,
        corrections.routes,
        runs.routes,
        runs.lookups,
        live.routes,
        nix.routes,
        imports.routes,
        folders.routes,
        repositories.routes,
        bumps.routes,
        admin.routes,
        operations.routes,
        webhooks.routes,
        feeds.routes,
    ):
        app.include_router(router)
    dashboard.install(app)

    @app.get("/healthz", tags=["admin"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app


def serve(hub: Hub, host: str, port: int) -> None:
    app = create_app(hub)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise PatchhubError(
            f"Cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}.",
            hint="Choose another port with --port (for `make run`: PORT=N).",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if token_file := tokens.ensure_first(hub):
        hub.progress(f"The admin token is in {token_file}")
    shown = f"[{host}]" if ":" in host else host
    hub.progress(f"Serving on http://{shown}:{listener.getsockname()[1]}/")
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        forwarded_allow_ips=settings.proxies(),
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    app.state.is_ending = lambda: server.should_exit  # lets event streams end before the timeout
    server.run([listener])
