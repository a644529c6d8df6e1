import hashlib

import pytest
from fastapi.testclient import TestClient

from patchhub.server import create_app
from patchhub.service.core.hub import Hub
from patchhub.service.records import tokens
from tests.kit import oven, patched, tarball
from tests.nix.expressions import expression, write
from tests.support import GitRepo


@pytest.fixture
def fixes(upstream):
    upstream.commit(oven(), tag="v1.0")
    return {f"s{n}": upstream.diff(oven(**{f"s{n}": 99})) for n in (3, 12, 21)}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "oven"


@pytest.fixture
def load(cli, upstream, folder):
    def run(*options, code=0):
        return cli.json("nix", "import", folder, "--git", upstream.path, *options, code=code)["packages"][0]

    return run


def test_an_import_resolves_and_a_second_changes_nothing(cli, load, fixes, folder, upstream):
    body = """patches = [
        # Fixes https://github.com/bakery/oven/issues/4
        ./s3.patch
      ] ++ lib.optional (cudaPackages.cudaAtLeast "13.0") ./s12.patch;
      postPatch = ''substituteInPlace oven.c --replace-fail "= 30;" '= "${finalAttrs.version}";' '';"""
    write(folder, expression(body), **fixes)
    assert load("--dry-run")["status"] == "ready"
    cli("resolve", "oven", "1.0", code=2)
    assert load()["patches"][0]["why"] == "Fixes https://github.com/bakery/oven/issues/4"
    assert cli.names("1.0", "--cuda", "12.8") == ["s3", "substitute-oven.c"]
    result = patched(upstream, "v1.0", cli.served("1.0", "--cuda", "13.0"))
    assert result == oven(s3=99, s12=99, s30='"1.0"')["oven.c"]
    again = cli.json("nix", "import", folder)["packages"][0]
    assert (again["status"], again["changes"]) == ("loaded", [])


def test_after_a_bump_each_version_keeps_its_own_series(cli, load, fixes, folder, upstream):
    write(folder, expression("patches = [ ./s3.patch ./s12.patch ];"), **fixes)
    load()
    first = cli.served("1.0")
    upstream.commit(oven(s3=7), tag="v2.0")
    newer = {"s3": upstream.diff(oven(s3=8)), "s21": upstream.diff(oven(s3=7, s21=5))}
    write(folder, expression("patches = [ ./s3.patch ./s21.patch ];", "2.0"), **newer)
    load()
    assert patched(upstream, "v2.0", cli.served("2.0")) == oven(s3=8, s21=5)["oven.c"]
    assert cli.served("1.0") == first
    assert load()["changes"] == []


def test_content_that_a_bump_brings_back_is_served_again(cli, load, fixes, folder, upstream):
    for version, fix in (("1.0", fixes["s3"]), ("2.0", fixes["s12"]), ("3.0", fixes["s3"])):
        upstream.git("tag", "-f", f"v{version}")
        write(folder, expression("patches = [ ./fix.patch ];", version), fix=fix)
        load()
        assert cli.served(version) == [fix]


def test_a_catalog_that_did_not_change_does_not_undo_an_import(cli, load, fixes, folder, tmp_path):
    write(folder, expression("patches = [ ./s3.patch ];"), **fixes)
    load()
    cli("export", tmp_path / "catalog")
    cli("sync", tmp_path / "catalog")
    write(folder, expression("patches = lib.optional cudaSupport ./s3.patch;"), **fixes)
    load()
    cli("sync", tmp_path / "catalog")
    assert cli.names("1.0", "--cuda", "none") == []


def test_an_unreadable_condition_must_be_answered(cli, load, fixes, folder):
    write(folder, expression("patches = lib.optional (kernel ? hardened) ./s3.patch;"), **fixes)
    flag = load()["patches"][0]["when"]
    assert flag in cli("resolve", "oven", "1.0", code=2).err
    assert (cli.names("1.0", "--with", flag), cli.names("1.0", "--with", f"{flag}=no")) == (["s3"], [])


def test_a_package_with_an_unreadable_entry_is_loaded_only_when_asked(cli, load, fixes, folder):
    write(folder, expression("patches = [ ./s3.patch ] ++ kernel.patches;"), **fixes)
    held = load(code=1)
    assert (held["status"], [it["line"] for it in held["remarks"]]) == ("held", [14])
    cli("resolve", "oven", "1.0", code=2)
    assert load("--partial", code=1)["status"] == "loaded"
    assert cli.names("1.0") == ["s3"]


def test_a_source_that_cannot_be_read_is_named_by_hand(cli, load, fixes, folder):
    write(folder, '{ buildRedist }: buildRedist { pname = "oven"; patches = [ ./s3.patch ]; }', **fixes)
    out = cli("nix", "import", folder, code=1).out
    assert "--base" in out
    assert "--git" in out
    load("--base", "1.0")
    assert cli.names("1.0") == ["s3"]


def test_downloads_wait_until_they_are_needed(cli, load, fixes, folder, upstream, web):
    nested = fixes["s3"].replace(b"/oven.c", b"/lib/oven.c") + fixes["s21"].replace(b"/oven.c", b"/x/no.c")
    (web.folder / "nested.patch").write_bytes(nested)
    (web.folder / "plain.patch").write_bytes(fixes["s12"] + b"\n")
    body = f"""patches = [ (fetchpatch {{ url = "{web.url}/nested.patch"; relative = "lib"; hash = "x"; }}) ]
      ++ lib.optional cudaSupport (fetchurl {{
        url = "{web.url}/plain.patch"; sha256 = "{hashlib.sha256(fixes["s12"]).hexdigest()}"; }});"""
    write(folder, expression(body))
    load()
    assert web.asked == []
    assert patched(upstream, "v1.0", cli.served("1.0", "--cuda", "none")) == oven(s3=99)["oven.c"]
    assert "is on record" in cli("resolve", "oven", "1.0", "--cuda", "12.8", code=1).err
    assert load()["changes"] == []


def test_a_commit_is_a_release_and_a_submodule_a_source(cli, load, folder, upstream, tmp_path):
    door = GitRepo(tmp_path / "door")
    pinned = door.commit(oven())
    fix = door.diff(oven(s3=99)).replace(b"/oven.c", b"/third/door/oven.c")
    upstream.commit({".gitmodules": f'[submodule "door"]\n\tpath = third/door\n\turl = {door.path}\n'})
    upstream.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},third/door")
    upstream.git("commit", "-qm", "Add the door")
    rev = upstream.git("rev-parse", "HEAD")
    source = f'fetchgit {{ url = "https://code.test/oven"; rev = "{rev}"; fetchSubmodules = true; }}'
    write(folder, expression("patches = [ ./fix.patch ];", "0-unstable-2025-01-31", source), fix=fix)
    assert load()["patches"][0]["source"] == "third-door"
    assert b"+++ b/third/door/oven.c" in cli.served("0-unstable-2025-01-31")[0]


def test_a_tree_loads_what_it_can(cli, fixes, tmp_path):
    for name in ("one", "two"):
        write(tmp_path / "pkgs" / name, expression("patches = [ ./s3.patch ];"), **fixes)
    (tmp_path / "pkgs/broken.nix").write_text("{ patches = [ ")
    done = cli.json("nix", "import", tmp_path / "pkgs", code=1)
    assert [(it["name"], it["status"]) for it in done["packages"]] == [
        ("oven-one", "loaded"),
        ("oven-two", "loaded"),
    ]
    assert done["remarks"][0]["file"].endswith("broken.nix")
    assert "--package" in cli("nix", "import", tmp_path / "pkgs", "--name", "oven", code=2).err


def test_a_package_of_the_same_name_from_elsewhere_is_not_touched(cli, fixes, folder):
    text = expression("patches = [ ./s3.patch ];")
    cli("nix", "import", write(folder, text, **fixes))
    assert "--name" in cli("nix", "import", write(folder, text.replace("bakery", "forge")), code=1).out


def test_a_quilt_series(cli, load, fixes, folder, upstream):
    folder.mkdir()
    (folder / "0001-first.patch").write_bytes(b"Description: Lower a shelf\n\n" + fixes["s3"])
    (folder / "bare.diff").write_bytes(fixes["s12"].replace(b" a/", b" ").replace(b" b/", b" "))
    (folder / "series").write_text("# In order\r\n0001-first.patch\r\nbare.diff -p0\r\n")
    assert "--name" in cli("nix", "import", folder, code=2).err
    found = load("--name", "oven", "--base", "1.0")["patches"]
    assert [(it["name"], it["line"], it["why"]) for it in found] == [
        ("first", 2, "Lower a shelf"),
        ("bare", 3, ""),
    ]
    assert patched(upstream, "v1.0", cli.served("1.0")) == oven(s3=99, s12=99)["oven.c"]


def test_an_uploaded_archive_sees_only_its_own_files(cli, fixes, upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHHUB_ALLOW", str(upstream.path))
    hub = Hub.open()
    client = TestClient(create_app(hub), base_url="http://127.0.0.1")
    token = tokens.ensure_first(hub).read_text().strip()
    (tmp_path / "outside.patch").write_bytes(fixes["s12"])

    def upload(patches, headers):
        files = {"default.nix": expression(f"patches = [ {patches} ];"), "s3.patch": fixes["s3"].decode()}
        query = {"git": str(upstream.path)}
        return client.post("/api/v1/nix/import", params=query, content=tarball(files), headers=headers)

    assert upload("./s3.patch", {}).status_code == 401
    signed = {"Authorization": f"Bearer {token}"}
    (held,) = upload(f"{tmp_path}/outside.patch", signed).json()["packages"]
    assert (held["status"], held["file"]) == ("held", "oven/default.nix")
    assert "outside.patch lies outside" in held["remarks"][0]["message"]
    assert upload("./s3.patch", signed).json()["needs_person"] is False
    assert cli.names("1.0") == ["s3"]


def test_a_glob_that_matches_nothing_is_passed_over_as_nix_does(cli, load, fixes, folder, web, tmp_path):
    (web.folder / "s3.patch").write_bytes(fixes["s3"])
    fetched = f'fetchpatch {{ url = "{web.url}/s3.patch"; excludes = [ "NEWS" ]; hash = ""; }}'
    write(folder, expression(f"patches = [ ({fetched}) ];"))
    load()
    assert cli.names("1.0") == ["s3"]
    assert load()["changes"] == []
    cli("export", tmp_path / "catalog")
    assert "NEWS" not in (tmp_path / "catalog/oven/package.toml").read_text()
