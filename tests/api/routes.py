"""Who may use each route, and a request that gets as far as the check."""

from tests.kit import tarball

OPEN, READ, SIGNED_IN, MAINTAIN, ADMIN = "open", "anonymous", "reader", "maintainer", "admin"
"""The least role. A private server lets nobody in without a token, but for what is open."""
PACKAGE = "/api/v1/packages/{name}"
PATCH = PACKAGE + "/patches/{patch}"
RUN = "/api/v1/runs/{number}"


def api(store, receiver):
    """Each row: the route, who may use it, the request, and the status for an admin if that is not 2xx.

    A maintainer's request goes first, so an admin may find the work done already.
    """
    old, new, upstream = {"params": {"version": "1.0"}}, {"version": "1.1"}, {"git": store.location}
    catalog = tarball({"stove/package.toml": f'[upstream]\ngit = "{store.location}"\n'}, top="")
    quilt = tarball({"series": "cold.patch\n", "cold.patch": store.cold.decode()}, top="")
    recipe = {"recipe": {"command": "id"}}
    return [
        ("GET /healthz", OPEN, {}),
        ("GET /readyz", OPEN, {}),
        ("GET /metrics", READ, {}),
        ("GET /openapi.json", READ, {}),
        ("GET /blobs/{sha256}.patch", READ, {}),
        ("GET /feeds/all.atom", READ, {}),
        ("GET /feeds/packages/{name}.atom", READ, {}),
        ("GET /feeds/maintainers/{maintainer}.atom", READ, {}),
        ("GET /api/v1/packages", READ, {}),
        ("GET /api/v1/history", READ, {}),
        ("GET /api/v1/lint", READ, {}),
        ("GET /api/v1/search", READ, {"params": {"q": "hot"}}),
        ("POST /api/v1/diagnose", READ, {"content": b"error: cold"}),
        ("GET /api/v1/nix/lock", READ, {}),
        ("GET /api/v1/nix/files/lock", READ, {}),
        ("GET /api/v1/nix/files/expression", READ, {"params": {"package": "oven", "version": "1.0"}}),
        ("GET /api/v1/verdicts/{number}", READ, {}),
        ("GET /api/v1/builds/{number}", READ, {}),
        ("GET /api/v1/builds/{number}/log", READ, {}),
        ("GET /api/v1/runs", READ, {}),
        *((f"GET {RUN}{end}", READ, {}) for end in ("", "/lines", "/events", "/report.md")),
        *((f"GET {PACKAGE}{end}", READ, {}) for end in ("", "/status", "/releases", "/patches")),
        *((f"GET {PACKAGE}{end}", READ, old) for end in ("/resolve", "/series.tar.gz", "/nix")),
        *((f"GET {PATCH}{end}", READ, {}) for end in ("", "/revisions", "/history", "/origin")),
        (f"GET {PATCH}/verdicts", READ, old),
        (f"GET {PATCH}/work-tree", MAINTAIN, old),
        (f"POST {PATCH}/work-tree", MAINTAIN, {"json": new | {"stamp": "0" * 64, "files": []}}, 409),
        (f"POST {PATCH}/accept", MAINTAIN, {"json": new}, 409),
        (f"POST {PATCH}/undo", MAINTAIN, {"json": {}}, 404),
        (f"POST {PATCH}/reject", MAINTAIN, {"json": new}, 409),
        (f"POST {PATCH}/origin", MAINTAIN, {"json": {"head": store.head, "take": False}}),
        (f"PATCH {PATCH}", MAINTAIN, {"json": {"why": "Cold."}}),
        (
            f"POST {PATCH}/revisions",
            MAINTAIN,
            {"json": {"base": "1.0", "pull": 7}, "headers": {"If-Match": "*"}},
        ),
        (f"PUT {PATCH}", MAINTAIN, {"params": {"base": "1.0"}, "content": store.cold}, 409),
        (
            f"POST {PACKAGE}/patches",
            MAINTAIN,
            {"json": {"name": "cold", "base": "1.0", "text": store.cold.decode()}},
            409,
        ),
        (f"PATCH {PACKAGE}", MAINTAIN, {"json": {"description": "Bakes."}}),
        (f"PATCH {PACKAGE}", ADMIN, {"json": {"upstream": {"branch": "main"}}}),
        (f"PATCH {PACKAGE}", ADMIN, {"json": {"upstream": {"git": "/etc"}}}, 400),
        (
            f"PATCH {PACKAGE}",
            ADMIN,
            {"json": {"sources": {"door": upstream | {"path": "door", "rev": "v1.0"}}}},
        ),
        (f"PATCH {PACKAGE}", ADMIN, {"json": {"build": {"command": "id"}}}),
        (f"PATCH {PACKAGE}", ADMIN, {"json": {"build": None}}),
        (f"POST {PACKAGE}/refresh", MAINTAIN, {}),
        (f"POST {PACKAGE}/releases", MAINTAIN, {"json": {"version": "1.2", "commit": "v1.1"}}),
        ("POST /api/v1/runs", ADMIN, {}),
        (f"POST {RUN}/cancel", ADMIN, {"number": 3}),
        (f"POST {PACKAGE}/verify", ADMIN, {"json": new | recipe}),
        (f"POST {RUN}/retry", ADMIN, {"number": 4}),
        (f"POST {PACKAGE}/verify", MAINTAIN, {"json": new}),
        (f"POST {PACKAGE}/bisect", MAINTAIN, {"json": {"patch": "hot"}}),
        (f"POST {PACKAGE}/bisect", ADMIN, {"json": {"patch": "hot"} | recipe}),
        (f"POST {RUN}/cancel", MAINTAIN, {"number": 5}),
        (f"POST {RUN}/retry", MAINTAIN, {}),
        ("POST /api/v1/runs", MAINTAIN, {"json": {"package": "oven"}}),
        ("POST /api/v1/packages", ADMIN, {"json": {"name": "grill", "upstream": upstream}}),
        ("GET /api/v1/catalog.tar.gz", ADMIN, {}),
        ("POST /api/v1/catalog", ADMIN, {"content": catalog}),
        ("POST /api/v1/catalog", ADMIN, {"content": b"no archive"}, 400),
        ("POST /api/v1/catalog/export", ADMIN, {}),
        ("POST /api/v1/catalog/exported", ADMIN, {"content": catalog}),
        ("POST /api/v1/import", ADMIN, {"params": {"name": "grill", "base": "1.0"}, "content": quilt}),
        ("POST /api/v1/nix/import", ADMIN, {"params": {"name": "grill", "base": "1.0"}, "content": quilt}),
        ("GET /api/v1/removals", READ, {}),
        (f"POST {PACKAGE}/preview", MAINTAIN, {"json": {"action": "remove patch", "patch": "hot"}}),
        (f"POST {PACKAGE}/preview", ADMIN, {"json": {"action": "remove package"}}),
        (f"POST {PACKAGE}/rename", ADMIN, {"json": {"to": "Oven"}}),
        (f"POST {PACKAGE}/reorder", MAINTAIN, {"json": {"order": ["cold", "hot"]}}),
        (f"POST {PACKAGE}/dismiss", MAINTAIN, {"json": {"axes": {"fan": "fast"}}}, 404),
        (f"DELETE {PACKAGE}/releases/{{version}}", MAINTAIN, {}, 409),
        (f"POST {PACKAGE}/releases/{{version}}/restore", MAINTAIN, {}, 404),
        (f"POST {PATCH}/rename", MAINTAIN, {"json": {"to": "Hot"}}),
        (f"POST {PATCH}/replace", MAINTAIN, {"json": {"base": "1.0", "pull": 7}}),
        (f"DELETE {PATCH}", MAINTAIN, {}, 404),
        (f"DELETE {PACKAGE}", ADMIN, {}),
        (f"POST {PACKAGE}/restore", ADMIN, {}),
        ("POST /api/v1/repositories", ADMIN, {"json": {"name": "oven", "git": store.location}}),
        *((f"GET /api/v1/repositories{end}", READ, {}) for end in ("", "/{name}")),
        ("PATCH /api/v1/repositories/{name}", ADMIN, {"json": {"push": True}}),
        ("DELETE /api/v1/repositories/{name}", ADMIN, {}),
        ("GET /api/v1/bumps", READ, {}),
        (f"GET {PACKAGE}/bump", READ, {}, 404),
        (f"POST {PACKAGE}/bump/retry", MAINTAIN, {"json": {}}, 404),
        ("GET /api/v1/workers", ADMIN, {}),
        ("GET /api/v1/tokens", ADMIN, {}),
        ("POST /api/v1/tokens", ADMIN, {"json": {"name": "oven"}}),
        ("DELETE /api/v1/tokens/{name}", ADMIN, {}),
        ("GET /api/v1/webhooks", ADMIN, {}),
        ("POST /api/v1/webhooks", ADMIN, {"json": {"name": "oven", "url": receiver}}),
        ("POST /api/v1/webhooks/{name}/ping", ADMIN, {}),
        ("DELETE /api/v1/webhooks/{name}", ADMIN, {}),
    ]


def pages(store):
    """The same for the dashboard. Its forms name a state that is gone, so who may send them gets a 409."""
    patch, stale = (
        "/packages/{name}/patches/{patch}",
        {"data": {"etag": "old", "why": "Cold.", "head": "0" * 7}},
    )
    quilt = tarball({"series": "cold.patch\n", "cold.patch": store.cold.decode()}, top="")
    cold = {"act": "add", "name": "cold", "base": "1.0", "text": store.cold.decode()}
    return [
        ("GET /sign-in", OPEN, {}),
        ("POST /sign-in", OPEN, {"data": {"token": "wrong"}}, 403),
        *((f"GET {path}", READ, {}) for path in ("/", "/docs", "/search", "/packages", "/packages/{name}")),
        *((f"GET {path}", READ, {}) for path in ("/runs", "/runs/{number}", "/builds/{number}")),
        *((f"GET {patch}{end}", READ, {}) for end in ("", "/on/{version}")),
        (f"GET {patch}/compare", READ, {"params": {"from": 2, "to": 3}}),
        ("GET /packages/{name}/builds/{version}", READ, {}),
        ("GET /packages/{name}/bump", READ, {}, 404),
        ("POST /packages/{name}/bump", MAINTAIN, {}, 404),
        ("POST /search", READ, {"data": {"log": "error: cold"}}),
        (f"GET {patch}/resolve/{{version}}", MAINTAIN, {}),
        *((f"POST {patch}/{it}/{{version}}", MAINTAIN, stale, 409) for it in ("accept", "reject", "resolve")),
        *((f"POST {patch}{end}", MAINTAIN, stale, 409) for end in ("", "/undo", "/origin")),
        ("GET /packages/{name}/add", MAINTAIN, {}),
        ("POST /packages/{name}/add", MAINTAIN, {"data": cold | {"act": "preview"}}),
        ("POST /packages/{name}/add", MAINTAIN, {"data": cold}, 409),
        ("POST /runs", MAINTAIN, {"data": {"package": "oven"}}),
        ("POST /runs", ADMIN, {}),
        ("POST /runs/{number}/cancel", MAINTAIN, {"number": 2}),
        ("POST /runs/{number}/retry", MAINTAIN, {}),
        ("GET /repositories", READ, {}),
        ("POST /repositories", ADMIN, {"data": {"name": "oven", "git": store.location}}),
        ("GET /repositories/{name}", READ, {}),
        ("POST /repositories/{name}", ADMIN, {"data": {"git": store.location, "push": "yes"}}),
        ("POST /repositories/{name}/remove", ADMIN, {}),
        ("GET /packages/{name}/settings", MAINTAIN, {}),
        (f"GET {patch}/correct", MAINTAIN, {}),
        ("POST /packages/{name}/correct", MAINTAIN, {"data": {"act": "remove patch", "patch": "hot"}}),
        ("POST /packages/{name}/correct", ADMIN, {"data": {"act": "remove package"}}),
        ("POST /packages/{name}/releases", MAINTAIN, {"data": {"version": "1.2", "commit": "v1.1"}}),
        ("POST /packages/{name}/restore", MAINTAIN, {"data": {"patch": "hot"}}, 409),
        ("POST /packages/{name}/restore", ADMIN, {}, 404),
        ("POST /packages/{name}/dismiss", MAINTAIN, {}, 404),
        ("GET /add", ADMIN, {}),
        ("POST /add", ADMIN, {"data": {"name": "grill", "kind": "git", "location": store.location}}),
        ("GET /import", ADMIN, {}),
        ("POST /import", ADMIN, {"data": {"name": "grill", "base": "1.0"}, "files": {"upload": quilt}}),
        ("GET /admin", ADMIN, {}),
        ("POST /admin", ADMIN, {"data": {"name": "ci", "role": "reader"}}),
        ("POST /admin/revoke", ADMIN, {"data": {"name": "ci"}}),
        ("POST /sign-out", SIGNED_IN, {}),
    ]
