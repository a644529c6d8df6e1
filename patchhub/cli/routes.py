"""For each use case that a command calls, the request that does the same on a server."""

import os
import platform
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from patchhub.cli.remote import Route, ServerBackend
from patchhub.service.builds import diagnose, results
from patchhub.service.builds.verify import BuildRequest
from patchhub.service.catalog import export, sync
from patchhub.service.catalog.reading import Files
from patchhub.service.core.views import ReleaseView
from patchhub.service.decisions import review, undo, work_tree
from patchhub.service.importing.load import import_path
from patchhub.service.importing.model import Imported, ImportOptions
from patchhub.service.importing.upload import pack_upload
from patchhub.service.nightly import reports, start, webhooks
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.packages import packages, releases, search
from patchhub.service.patches import lint, patches, pull_requests
from patchhub.service.records import runs, tokens, workers
from patchhub.service.serving import nix_lock, resolve
from patchhub.service.status import status
from patchhub.upstream.archives.commits import pack

_PACKAGE = "/packages/{name}"
_PATCH = "/packages/{name}/patches/{patch_name}"


def _resolve(
    remote: ServerBackend, name: str, version: str, axes: Mapping[str, str], **flags: bool
) -> object:
    """As `with`, no axis can be taken for another parameter. A flag that is off would cost the fast path."""
    query = {"with": [f"{axis}={value}" for axis, value in axes.items()]}
    query |= {flag: ["true"] for flag, is_on in flags.items() if is_on}
    return remote.request(f"GET {_PACKAGE}/resolve", resolve.Resolution, name=name, version=version, _=query)


def _releases(remote: ServerBackend, name: str, *, ask_upstream: bool = False) -> object:
    if ask_upstream:
        remote.request(f"POST {_PACKAGE}/refresh", type(None), name=name)
    return remote.request(f"GET {_PACKAGE}/releases", list[ReleaseView], name=name)


def _start(remote: ServerBackend, package: str | None, request: start.Request) -> object:
    if isinstance(request, NightlyRequest):
        return remote.request("POST /runs", runs.RunView, request=request)
    kind = "verify" if isinstance(request, BuildRequest) else "bisect"
    return remote.request(f"POST {_PACKAGE}/{kind}", runs.RunView, name=package, request=request)


def _with_catalog(
    remote: ServerBackend, target: str, returns: object, files: Files, **query: object
) -> object:
    query |= {"folder": str(files.top), "machine": platform.node() or "unnamed"}
    archive = pack(files.contents) if files.contents else b""
    return remote.request(f"POST {target}?_={{query}}", returns, query=query, archive=archive)


def _import(remote: ServerBackend, path: Path, options: ImportOptions) -> object:
    where = {"path": os.path.abspath(path).lstrip("/"), "cwd": str(Path.cwd()).lstrip("/")}  # noqa: PTH100
    query = options.model_dump(exclude_unset=True) | where
    return remote.request("POST /nix/import?_={query}", Imported, query=query, archive=pack_upload(path))


ROUTES: dict[Callable[..., Any], Route] = {
    packages.add: "POST /packages",
    packages.list_packages: "GET /packages",
    packages.update: f"PATCH {_PACKAGE}",
    packages.history: "GET /history?package={name}",
    status.status: f"GET {_PACKAGE}/status",
    releases.list_releases: _releases,
    releases.pin: f"POST {_PACKAGE}/releases",
    resolve.resolve: _resolve,
    patches.add: f"POST {_PACKAGE}/patches replace={{again}}",
    patches.list_patches: f"GET {_PACKAGE}/patches",
    patches.get: f"GET {_PATCH}",
    patches.update: f"PATCH {_PATCH}",
    patches.revise: f"POST {_PATCH}/revisions",
    patches.revisions: f"GET {_PATCH}/revisions",
    patches.content: lambda remote, sha256: remote.connection.blob(sha256),
    pull_requests.get: f"GET {_PATCH}/origin",
    pull_requests.decide: f"POST {_PATCH}/origin",
    review.standings: f"GET {_PATCH}/verdicts",
    review.accept: f"POST {_PATCH}/accept verdict={{verdict_id}}",
    review.reject: f"POST {_PATCH}/reject verdict={{verdict_id}}",
    undo.history: f"GET {_PATCH}/history",
    undo.undo: f"POST {_PATCH}/undo change={{number}}",
    work_tree.edit: f"GET {_PATCH}/work-tree?verdict={{verdict_id}}",
    work_tree.save: f"POST {_PATCH}/work-tree",
    search.search: "GET /search?q={query}",
    lint.lint: "GET /lint?package={name}",
    diagnose.diagnose: "POST /diagnose",
    sync.sync_files: lambda remote, files, force: _with_catalog(
        remote, "/catalog", sync.Synced, files, force=force
    ),
    export.prepare: lambda remote, files, name, force: _with_catalog(
        remote, "/catalog/export", export.Prepared, files, package=name, force=force
    ),
    export.remember: lambda remote, files: _with_catalog(remote, "/catalog/exported", type(None), files),
    import_path: _import,
    nix_lock.lock_file: "GET /nix/files/lock?package={packages}&version={versions}",
    nix_lock.patches_expression: "GET /nix/files/expression?package={name}",
    start.start: _start,
    start.retry: "POST /runs/{run_id}/retry",
    runs.list_runs: "GET /runs",
    runs.get: "GET /runs/{run_id}",
    runs.log: "GET /runs/{run_id}/lines",
    reports.markdown: "GET /runs/{run_id}/report.md",
    runs.cancel: "POST /runs/{run_id}/cancel",
    results.get: "GET /builds/{build_id}",
    results.log: "GET /builds/{build_id}/log",
    workers.list_workers: "GET /workers",
    tokens.create: "POST /tokens",
    tokens.list_tokens: "GET /tokens",
    tokens.revoke: "DELETE /tokens/{name}",
    webhooks.add: "POST /webhooks",
    webhooks.list_webhooks: "GET /webhooks",
    webhooks.ping: "POST /webhooks/{name}/ping",
    webhooks.remove: "DELETE /webhooks/{name}",
}
