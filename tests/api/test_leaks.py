"""A login in an address is shown nowhere, and a visitor starts no work over many packages."""

import re
import shutil
from types import SimpleNamespace

import pytest

from patchhub.packaging.refresh.patch_files import for_the_build
from patchhub.service.catalog import reading, sync
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin
from patchhub.service.packages import packages
from patchhub.service.patches import patches
from patchhub.store import queries
from patchhub.store.tables import Anchor, Package, Patch, Verdict
from patchhub.upstream.archives.commits import unpack
from tests.api import routes
from tests.api.kit import ROOT, night, populate
from tests.kit import oven, tarball

SECRET = "hunter2"
LINKS = f"http://ann:{SECRET}@127.0.0.1/7 and https://127.0.0.1/8?private_token={SECRET}"


@pytest.fixture
def private(hub, upstream, web):
    """The package `stove`, with a login in every address and in every text."""
    url = web.url.replace("//", f"//ann:{SECRET}@")
    upstream.commit(oven())
    (web.folder / "stove-1.0.tar.gz").write_bytes(tarball(oven()))
    (web.folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
    settings = {"description": LINKS, "build": {"command": f"pip install {url}"}}
    packages.add(
        hub, NewPackage(name="stove", upstream={"tarball": url + "/stove-{version}.tar.gz"}, **settings)
    )
    new = NewPatch(name="hot", why=LINKS, link=url, symptoms=[LINKS])
    patches.add(hub, "stove", new, Origin(base="1.0", url=f"{url}/hot.patch?token={SECRET}"), None)
    return url


def stored(hub):
    with hub.db.read() as session:
        (package,), (patch,), (anchor,) = (queries.select_all(session, it) for it in (Package, Patch, Anchor))
    return [
        package.upstream["tarball"],
        package.description,
        package.build,
        patch.link,
        patch.why,
        anchor.url,
    ]


def test_no_route_or_page_shows_a_login(hub, upstream, web, admin):
    store = populate(hub, upstream)
    source = {"git": f"http://ann:{SECRET}@127.0.0.1:{web.server_port}/door", "path": "door"}
    settings = {
        "description": LINKS,
        "sources": {"door": source},
        "build": {"command": f"pip install {LINKS}"},
    }
    packages.update(hub, "oven", settings)
    patches.update(hub, "oven", "hot", {"why": LINKS, "link": LINKS, "symptoms": [f"error: cold {LINKS}"]})
    old = NewPatch(name="old", retired_from="1.0", retired_why=LINKS)
    patches.add(hub, "oven", old, Origin(base="1.0"), f"Link: {LINKS}\n\n".encode() + store.cold)
    patch = "/packages/oven/patches/hot"
    admin.post(f"{patch}/reject", json={"version": "1.1", "why": LINKS}).raise_for_status()
    night(hub)
    answers = [
        admin.post(
            "/packages/oven/verify", json={"version": "1.1", "recipe": {"command": f"pip install {LINKS}"}}
        ),
        admin.patch("/packages/oven", json={"upstream": {"git": None, "tarball": LINKS}}),
        admin.post(
            "/diagnose", content="error: cold http://127.0.0.1/7 and https://127.0.0.1/8?private_token="
        ),
        *(admin.get(f"{top}/search", params={"q": it}) for top in ("", ROOT) for it in ("127.0", "old")),
        admin.get("/nix/lock", params={"url": LINKS.split(maxsplit=1)[0]}),
    ]
    values = {"name": "oven", "maintainer": "ann", "sha256": store.sha256, "version": "1.1"}
    for route, _, request, *_ in routes.api(store, web.url) + routes.pages(store):
        method, path = route.split()
        if method == "GET" and not path.endswith("/events"):
            urls = {path.format(number=n, patch=it, **values) for n in (1, 2, 3) for it in ("hot", "old")}
            answers += [admin.get(ROOT + url, params=request.get("params")) for url in urls]
    assert {it.url.path for it in answers if SECRET in it.text} == set()
    assert "http://127.0.0.1/7" in admin.get(patch).json()["link"]


def test_a_search_does_not_confirm_a_guess(private, anyone):
    def hits(word):
        found = anyone.get("/search", params={"q": word}).json()
        return len(found["patches"]), len(found["packages"])

    assert (hits("127.0.0.1/7"), hits(f"ann:{SECRET[:3]}")) == ((1, 1), (0, 0))


def test_an_export_has_no_login_and_its_sync_loses_none(hub, private, admin, cli, tmp_path):
    before, manifest = stored(hub), tmp_path / "catalog/stove/package.toml"
    cli("export", tmp_path / "catalog")
    packed = unpack(admin.get("/catalog.tar.gz").content, 1 << 20)
    assert SECRET not in manifest.read_text() + repr(packed)
    assert cli.json("export", tmp_path / "catalog")["written"] == []
    assert cli.json("sync", tmp_path / "catalog", "--force")["packages"][0]["changes"] == []
    manifest.write_text(manifest.read_text().replace("[upstream]", 'watch = "version >= 1"\n[upstream]'))
    assert cli.json("sync", tmp_path / "catalog")["packages"][0]["changes"] == ["watch"]
    assert stored(hub) == before

    cli("package", "set", "stove", "--tarball", private + "/{version}.tar.gz")
    cli("export", tmp_path / "catalog")
    manifest.write_text(re.sub('tarball = "http://', r"\g<0>ann:rotated@", manifest.read_text()))
    assert cli.json("sync", tmp_path / "catalog")["packages"][0]["changes"] == ["upstream"]
    assert "ann:rotated@" in stored(hub)[0]


def test_settings_that_are_sent_back_keep_their_logins(hub, private, admin):
    before = stored(hub)
    for path, keys in (("", ("upstream", "description", "build")), ("/patches/hot", ("why", "link"))):
        shown = admin.get(f"/packages/stove{path}").json()
        admin.patch(f"/packages/stove{path}", json={key: shown[key] for key in keys}).raise_for_status()
    assert stored(hub) == before
    plain = admin.get("/packages/stove").json()["upstream"]["tarball"]
    admin.patch("/packages/stove", json={"upstream": {"tarball": plain}}).raise_for_status()
    assert stored(hub)[0] == plain


def test_no_command_repeats_a_login(private, cli, tmp_path):
    answers = [
        cli("package", "add", "grill", "--tarball", private, "--json", code=2),
        cli("nix", "lock", "--url", private, "--output", tmp_path / "lock"),
        cli("nix", "show", "stove", "1.0", "--url", private),
        cli("patch", "show", "stove", "hot"),
        cli("history"),
    ]
    assert SECRET not in repr(answers) + (tmp_path / "lock").read_text()
    assert "netrc" in answers[1].out


def test_a_visitor_starts_work_on_one_package_at_most(hub, upstream, web, anyone, tmp_path):
    upstream.commit(oven(), tag="v1.0")
    upstream.git("update-server-info")
    for name in ("oven", "kiln", "grill"):
        shutil.copytree(upstream.path / ".git", web.folder / name)
        (folder := tmp_path / "catalog" / name).mkdir(parents=True)
        (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
        (folder / "package.toml").write_text(
            f'[upstream]\ngit = "{web.url}/{name}"\n'
            '[[patch]]\nname = "hot"\nfile = "hot.patch"\nbase = "1.0"\n'
        )
    sync.sync(hub, reading.from_folder(tmp_path / "catalog"))
    for path in ("/nix/lock", "/nix/files/lock", "/nix/lock?package=oven&package=kiln"):
        assert "untested" in anyone.get(path).text
    for path in (
        "/lint",
        "/packages",
        "/search?q=hot",
        *(ROOT + it for it in ("/", "/packages", "/metrics")),
    ):
        anyone.get(path).raise_for_status()
    with hub.db.read() as session:
        assert (web.asked, queries.select_all(session, Verdict)) == ([], [])
    assert anyone.get("/packages/oven/resolve?version=1.0").json()["patches"]
    assert "sha256" in anyone.get("/nix/lock?package=kiln").text
    assert {path.split("/")[1] for path in web.asked} == {"oven", "kiln"}
    night(hub)
    assert anyone.get("/nix/lock").text.count('"sha256"') == 3


def test_a_visitor_s_lock_lists_no_upstream_of_a_pinned_release(hub, web, anyone, tmp_path):
    for name in ("oven", "kiln"):
        (folder := tmp_path / "catalog" / name).mkdir(parents=True)
        (folder / "package.toml").write_text(
            f'[upstream]\ngit = "{web.url}/{name}"\n[[release]]\nversion = "1.0"\ncommit = "{"a" * 40}"\n'
        )
    sync.sync(hub, reading.from_folder(tmp_path / "catalog"))
    lock = anyone.get("/nix/lock").json()
    assert (web.asked, lock["packages"]["oven"]) == ([], {"refused": "untested"})


def test_a_vendored_patch_names_its_address_once_and_without_the_login():
    diff = SimpleNamespace(
        url=f"http://ann:{SECRET}@127.0.0.1/oven/pull/7.patch", parameters=(), reverse=False
    )
    top, patch = SimpleNamespace(root="", strip=1), b"--- a/oven.c\n+++ b/oven.c\n@@ -1 +1 @@\n-a\n+b\n"
    vendored = for_the_build(patch, diff, top)
    assert vendored.startswith(b"Upstream: http://127.0.0.1/oven/pull/7.patch\n")
    assert for_the_build(vendored, diff, top).count(b"Upstream: ") == 1
