"""For each use case that a command calls, the request that does the same on a server."""

import base64
import os
import platform
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from patchhub.cli.options import given_options
from patchhub.cli.remote import Route, ServerBackend
from patchhub.service.bot import bumps
from patchhub.service.builds import diagnose, results
from patchhub.service.builds.verify import BuildRequest
from patchhub.service.catalog import export, sync
from patchhub.service.catalog.reading import Files
from patchhub.service.core.views import ReleaseView
from patchhub.service.corrections import packages as package_corrections
from patchhub.service.corrections import patches as patch_corrections
from patchhub.service.corrections import preview, trials
from patchhub.service.corrections import releases as release_corrections
from patchhub.service.decisions import review, undo, work_tree
from patchhub.service.importing.load import import_path
from patchhub.service.importing.model import ImportOptions
from patchhub.service.importing.upload import pack_upload
from patchhub.service.nightly import reports, start, webhooks
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.packages import packages, releases, search
from patchhub.service.patches import lint, patches, pull_requests
from patchhub.service.records import runs, tokens, workers
from patchhub.service.repositories import repositories
from patchhub.service.serving import nix_lock, resolve
from patchhub.service.status import standings, status
from patchhub.upstream.archives.commits import pack

_PACKAGE = "/packages/{name}"
_PATCH = "/packages/{name}/patches/{patch}"
_Request = dict[str, Any]


def _query(**values: object) -> _Request:
    return {"params": given_options(**values)}


def _body(*parts: BaseModel | Mapping[str, object], data: bytes | None = None, **values: object) -> _Request:
    """One JSON object with the fields of all parts. `data` is the content of a patch."""
    body = given_options(base64=None if data is None else base64.b64encode(data).decode(), **values)
    for part in parts:
        body |= part.model_dump(mode="json", exclude_unset=True) if isinstance(part, BaseModel) else part
    return {"json": body}


def _resolve(version: str, axes: Mapping[str, str], *, require_verified: bool) -> _Request:
    """Axes go in `with`, so none can clash with a parameter. The server's fast path needs the flag absent."""
    pairs = {"with": [f"{axis}={value}" for axis, value in axes.items()]}
    return _query(version=version, require_verified=require_verified or None, **pairs)


def _catalog(files: Files, package: str | None = None, *, force: bool | None = None) -> _Request:
    query = _query(folder=str(files.top), machine=platform.node() or "unnamed", package=package, force=force)
    return query | {"content": pack(files.contents) if files.contents else b""}


def _import(path: Path, options: ImportOptions) -> _Request:
    where = {"path": os.path.abspath(path).lstrip("/"), "cwd": str(Path.cwd()).lstrip("/")}  # noqa: PTH100
    return _query(**options.model_dump(exclude_unset=True) | where) | {"content": pack_upload(path)}


def _nix(package: object, version: object, url: str | None, vendor: str | None) -> _Request:
    return _query(package=package, version=version, url=url, vendor=vendor)


def _rejection(version: str, verdict: int | None, why: str) -> _Request:
    return _body(version=version, verdict=verdict, why=why)


def _list_releases(server: ServerBackend, name: str, *, ask_upstream: bool = False) -> object:
    if ask_upstream:
        server.call(Route("POST", f"{_PACKAGE}/refresh"), type(None), name)
    return server.call(Route("GET", f"{_PACKAGE}/releases"), list[ReleaseView], name)


def _start(server: ServerBackend, package: str | None, request: start.Request) -> object:
    if isinstance(request, NightlyRequest):
        return server.call(Route("POST", "/runs", _body), runs.RunView, request)
    kind = "verify" if isinstance(request, BuildRequest) else "bisect"
    return server.call(Route("POST", f"{_PACKAGE}/{kind}", _body), runs.RunView, package, request)


SPECIAL_CASES: dict[Callable[..., Any], Callable[..., object]] = {
    releases.list_releases: _list_releases,
    start.start: _start,
    patches.content: lambda server, sha256: server.connection.blob(sha256),
}
"""Use cases that are not one fixed route. Each function takes the server in place of the hub."""

ROUTES: dict[Callable[..., Any], Route] = {
    packages.add: Route("POST", "/packages", _body),
    packages.list_packages: Route("GET", "/packages"),
    packages.update: Route("PATCH", _PACKAGE, _body),
    packages.history: Route("GET", "/history", lambda package, limit: _query(package=package, limit=limit)),
    status.status: Route("GET", f"{_PACKAGE}/status"),
    releases.pin: Route("POST", f"{_PACKAGE}/releases", _body),
    resolve.resolve: Route("GET", f"{_PACKAGE}/resolve", _resolve),
    patches.add: Route(
        "POST",
        f"{_PACKAGE}/patches",
        lambda new, origin, data, again: _body(new, origin, data=data, replace=again),
    ),
    patches.list_patches: Route("GET", f"{_PACKAGE}/patches"),
    patches.get: Route("GET", _PATCH),
    patches.update: Route("PATCH", _PATCH, lambda changes, before=None: _body(changes, before=before)),
    patches.revise: Route("POST", f"{_PATCH}/revisions", lambda origin, data: _body(origin, data=data)),
    patches.revisions: Route("GET", f"{_PATCH}/revisions"),
    pull_requests.get: Route("GET", f"{_PATCH}/origin"),
    pull_requests.decide: Route("POST", f"{_PATCH}/origin", _body),
    standings.standings: Route("GET", f"{_PATCH}/verdicts", lambda version: _query(version=version)),
    review.accept: Route(
        "POST",
        f"{_PATCH}/accept",
        lambda version, verdict, candidate: _body(version=version, verdict=verdict, candidate=candidate),
    ),
    review.reject: Route("POST", f"{_PATCH}/reject", _rejection),
    undo.history: Route("GET", f"{_PATCH}/history"),
    undo.undo: Route("POST", f"{_PATCH}/undo", lambda change: _body(change=change)),
    preview.preview_correction: Route(
        "POST", f"{_PACKAGE}/preview", lambda correction: _body(correction, action=correction.action)
    ),
    package_corrections.rename_package: Route("POST", f"{_PACKAGE}/rename", lambda to: _body(to=to)),
    package_corrections.remove_package: Route("DELETE", _PACKAGE),
    package_corrections.restore_package: Route("POST", f"{_PACKAGE}/restore"),
    patch_corrections.rename_patch: Route("POST", f"{_PATCH}/rename", lambda to: _body(to=to)),
    patch_corrections.reorder_patches: Route("POST", f"{_PACKAGE}/reorder", lambda order: _body(order=order)),
    patch_corrections.replace_patch: Route(
        "POST", f"{_PATCH}/replace", lambda origin, data: _body(origin, data=data)
    ),
    patch_corrections.remove_patch: Route("DELETE", _PATCH),
    release_corrections.drop_release: Route("DELETE", _PACKAGE + "/releases/{version}"),
    release_corrections.restore_release: Route("POST", _PACKAGE + "/releases/{version}/restore"),
    trials.dismiss_trial: Route("POST", f"{_PACKAGE}/dismiss", lambda axes: _body(axes=axes)),
    work_tree.edit: Route(
        "GET", f"{_PATCH}/work-tree", lambda version, verdict: _query(version=version, verdict=verdict)
    ),
    work_tree.save: Route("POST", f"{_PATCH}/work-tree", _body),
    search.search: Route("GET", "/search", lambda q, limit, after=0: _query(q=q, limit=limit, after=after)),
    lint.lint: Route("GET", "/lint", lambda package: _query(package=package)),
    diagnose.diagnose: Route("POST", "/diagnose", lambda log: {"content": log}),
    sync.sync_files: Route("POST", "/catalog", _catalog),
    export.prepare: Route("POST", "/catalog/export", _catalog),
    export.remember: Route("POST", "/catalog/exported", _catalog),
    import_path: Route("POST", "/nix/import", _import),
    repositories.add: Route("POST", "/repositories", _body),
    repositories.list_repositories: Route("GET", "/repositories"),
    repositories.get: Route("GET", "/repositories/{name}"),
    repositories.update: Route("PATCH", "/repositories/{name}", _body),
    repositories.remove: Route(
        "DELETE", "/repositories/{name}", lambda keep_packages: _query(keep_packages=keep_packages)
    ),
    bumps.list_bumps: Route("GET", "/bumps", lambda limit, package: _query(limit=limit, package=package)),
    bumps.get: Route("GET", f"{_PACKAGE}/bump", lambda version: _query(version=version)),
    bumps.retry: Route(
        "POST", f"{_PACKAGE}/bump/retry", lambda version, build: _body(version=version, build=build)
    ),
    nix_lock.lock_file: Route("GET", "/nix/files/lock", _nix),
    nix_lock.patches_expression: Route("GET", "/nix/files/expression", _nix),
    start.retry: Route("POST", "/runs/{number}/retry"),
    runs.list_runs: Route("GET", "/runs", lambda limit, package: _query(limit=limit, package=package)),
    runs.get: Route("GET", "/runs/{number}"),
    runs.log: Route("GET", "/runs/{number}/lines", lambda after=0: _query(after=after)),
    reports.markdown: Route("GET", "/runs/{number}/report.md"),
    runs.cancel: Route("POST", "/runs/{number}/cancel"),
    results.get: Route("GET", "/builds/{number}"),
    results.log: Route("GET", "/builds/{number}/log"),
    workers.list_workers: Route("GET", "/workers"),
    tokens.create: Route("POST", "/tokens", _body),
    tokens.list_tokens: Route("GET", "/tokens"),
    tokens.revoke: Route("DELETE", "/tokens/{name}"),
    webhooks.add: Route("POST", "/webhooks", _body),
    webhooks.list_webhooks: Route("GET", "/webhooks"),
    webhooks.ping: Route("POST", "/webhooks/{name}/ping"),
    webhooks.remove: Route("DELETE", "/webhooks/{name}"),
}
