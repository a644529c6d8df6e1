"""What the store knows to be wrong is served on no face."""

import json

import pytest
from fastapi.testclient import TestClient

from patchhub.server import create_app
from patchhub.service.packages import packages
from patchhub.service.serving import build_evidence, nix_lock
from tests.kit import oven, tarball
from tests.support import GitRepo

BURNS = {"command": "gcc -c oven.c && ! grep 999 oven.c"}


@pytest.fixture
def statuses(hub):
    """What the two routes answer, the second time from what is stored ahead."""
    with TestClient(create_app(hub), "http://127.0.0.1") as api:
        yield lambda query: {
            api.get(f"/api/v1/packages/oven/{route}?{query}").status_code
            for route in ("resolve", "resolve", "series.tar.gz")
        }


def refused_in_lock(hub, version):
    series = json.loads(nix_lock.build_lock(hub, ["oven"]).render(url=None, vendor="v"))["packages"]["oven"]
    return [it for it in series["releases"][version] if "refused" in it]


@pytest.mark.usefixtures("toolchains")
def test_a_series_that_its_patch_breaks_is_refused_for_those_values_alone(cli, hub, package, statuses):
    cli.add("hot", package.diff(oven(s25=250)))
    cli.add("burn", package.diff(oven(s5=999)), "--when", "fast")
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    packages.update(hub, "oven", {"build": BURNS})
    assert statuses("version=1.0&fast=true") == {200}
    cli("verify", "oven", "1.0", "--with", "fast=false")
    cli("verify", "oven", "1.0", "--with", "fast", code=1)

    (problem,) = cli.json("resolve", "oven", "1.0", "--with", "fast", code=1)["problems"]
    assert (problem["name"], problem["status"]) == ("burn", "breaks the build")
    assert statuses("version=1.0&fast=yes") == {409}
    assert statuses("version=1.0&fast=off") == statuses("version=1.1&fast=true") == {200}
    (build,) = cli.json("resolve", "oven", "1.0", "--with", "fast=off")["builds"]
    assert build["state"] == "passed"
    assert refused_in_lock(hub, "1.0") == [
        {"name": "burn", "when": ["and", ["flag", "fast"]], "refused": "breaks the build"}
    ]
    package.git("checkout", "-q", "v1.0")
    cli.add("burn", package.diff(oven(s5=99)), "--replace")
    assert statuses("version=1.0&fast=true") == {200}


@pytest.mark.usefixtures("toolchains")
def test_two_patches_that_each_break_the_build_do_not_excuse_each_other(cli, hub, package):
    cli.add("burn", package.diff(oven(s5=999)))
    cli.add("scorch", package.diff(oven(s25=999)))
    packages.update(hub, "oven", {"build": BURNS})
    cli("nightly", code=1)
    assert [it["name"] for it in cli.json("resolve", "oven", "1.0", code=1)["problems"]] == ["burn", "scorch"]


@pytest.mark.usefixtures("toolchains")
def test_a_build_that_fails_either_way_is_shown_and_stops_only_a_verified_series(cli, hub, package):
    cli.add("hot", package.diff(oven(s5=50)), "--when", "version < 1.1")
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    package.commit({"README": "Warm.\n"}, tag="v1.2")
    packages.update(hub, "oven", {"build": {"command": "false"}})
    for version, names in (("1.0", ["hot"]), ("1.1", [])):
        cli("verify", "oven", version, code=1)
        answer = cli.json("resolve", "oven", version)
        assert [it["name"] for it in answer["patches"]] == names
        assert [(it["state"], it["unpatched"]) for it in answer["builds"]] == [("failed", "failed")]
        served = cli.json("resolve", "oven", version)
        assert [(it["state"], it["unpatched"]) for it in served["builds"]] == [("failed", "failed")]
        assert str(served["builds"][0]["build"]) in served["warnings"][0]
        cli("resolve", "oven", version, "--require-verified", code=1)
    assert cli.names("1.2", "--require-verified") == []
    assert refused_in_lock(hub, "1.0") == []


@pytest.mark.parametrize(("guessed", "breakers"), [([], ["hot"]), (["oven.c"], [])])
def test_a_failure_under_guessed_flags_accuses_no_patch(guessed, breakers):
    report = {
        "axes": {},
        "toolchain": {},
        "patches": [],
        "checked_at": "2030-01-01T00:00:00Z",
        "patched_build": {"id": 1, "build": {"result": "failed", "failed": ["oven.c"], "guessed": guessed}},
        "unpatched_build": {"id": 2, "build": {"result": "passed", "depth": "compile"}},
    }
    assert build_evidence.from_report(report, ["hot"]).breakers == breakers


@pytest.mark.parametrize(
    ("asked", "speaks"),
    [
        ({}, True),
        ({"cuda": "12.8.1", "torch": "2.7", "python": "3.11", "blas": "mkl"}, True),
        ({"torch": "2"}, True),
        ({"cuda": "12"}, False),
        ({"cuda": "none"}, False),
        ({"cudnn": "9.1"}, False),
        ({"torch": "2.5"}, False),
        ({"python": "3.13"}, False),
        ({"fan": "fast"}, False),
    ],
)
def test_a_build_speaks_only_for_the_versions_that_it_used(asked, speaks):
    used = {"cuda": "12.8", "torch": "2.7.1", "python": "3.11.9"}
    build = {"axes": {"cuda": "12.8", "torch": "2"}, "toolchain": used}
    assert build_evidence.speaks_for(build, asked, ["fan"]) == speaks


def test_an_open_axis_is_refused_unless_some_value_passed():
    broken = {"axes": {"gcc": "14"}, "state": "failed", "breakers": ["hot"]}
    passed = {"axes": {"gcc": "12"}, "state": "passed", "breakers": []}
    assert build_evidence.breaking_build([broken], {}) is broken
    assert build_evidence.breaking_build([broken, passed], {}) is None


@pytest.mark.parametrize("keep", [False, True])
def test_a_moved_tag_is_refused_until_a_person_pins_it(cli, hub, package, statuses, keep):
    cli.add("hot", package.diff(oven(s5=50)))
    old = package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("nightly")
    new = package.commit(oven(s3=33))
    package.git("tag", "-f", "v1.1")
    cli("nightly", code=1)
    assert (statuses("version=1.0"), statuses("version=1.1")) == ({200}, {409})
    assert refused_in_lock(hub, "1.1") == [{"name": "oven", "refused": "moved"}]
    cli("release", "pin", "oven", "1.1", *["--commit", old] * keep)
    cli("nightly")
    assert cli.json("resolve", "oven", "1.1")["commit"] == (old if keep else new)


@pytest.mark.parametrize("through", ["set", "sync"])
def test_a_former_upstreams_releases_are_not_served(cli, package, tmp_path, through):
    def move(path):
        if through == "set":
            return cli("package", "set", "oven", "--git", path)
        (tmp_path / "catalog/oven").mkdir(parents=True, exist_ok=True)
        (tmp_path / "catalog/oven/package.toml").write_text(f'[upstream]\ngit = "{path}"\n')
        return cli("sync", tmp_path / "catalog", "--force")

    cli.add("hot", package.diff(oven(s5=50)))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("nightly")
    package.git("clone", "-q", ".", str(tmp_path / "mirror"))
    other = GitRepo(tmp_path / "other")
    other.commit(oven(s29=0), tag="v1.0")
    other.commit({}, tag="v2.0")

    move(tmp_path / "mirror")
    assert cli.names("1.0") == cli.names("1.1") == ["hot"]
    move(other.path)
    assert "no release 1.1" in cli("resolve", "oven", "1.1", code=1).err
    assert "moved 1.0" in cli("resolve", "oven", "1.0", code=1).err
    assert cli.names("2.0") == ["hot"]
    move(package.path)
    assert cli.names("1.0") == cli.names("1.1") == ["hot"]


def test_a_tarball_at_a_new_address_must_be_the_pinned_one(cli, upstream, web):
    upstream.commit(oven())
    for name, files in (("oven", oven()), ("copy", oven()), ("other", oven(s3=33))):
        (web.folder / f"{name}-1.0.tar.gz").write_bytes(tarball(files))
    (web.folder / "copy-1.0.tar.gz").write_bytes((web.folder / "oven-1.0.tar.gz").read_bytes())
    cli("package", "add", "oven", "--tarball", web.url + "/oven-{version}.tar.gz")
    cli.add("hot", upstream.diff(oven(s5=50)))
    for name, code in (("oven", 0), ("copy", 0), ("other", 1), ("oven", 0)):
        cli("package", "set", "oven", "--tarball", f"{web.url}/{name}-{{version}}.tar.gz")
        cli("resolve", "oven", "1.0", code=code)


@pytest.mark.usefixtures("toolchains")
def test_a_refusal_lasts_as_long_as_the_bytes_and_ends_where_a_condition_leaves_them_out(cli, hub, package):
    burn = package.diff(oven(s5=999))
    cli.add("burn", burn)
    packages.update(hub, "oven", {"build": BURNS})
    cli("verify", "oven", "1.0", "--with", "fast", code=1)
    cli("patch", "set", "oven", "burn", "--purpose", "runtime")
    assert cli.json("resolve", "oven", "1.0", code=1)["problems"][0]["status"] == "breaks the build"
    cli.add("burn", burn, "--replace")
    assert cli.json("resolve", "oven", "1.0", code=1)["problems"][0]["status"] == "breaks the build"

    cli("patch", "set", "oven", "burn", "--when", "wide")
    assert [it["when"] for it in refused_in_lock(hub, "1.0")] == [["and", ["flag", "fast"], ["flag", "wide"]]]
    cli("patch", "set", "oven", "burn", "--when", "not fast")
    assert cli.names("1.0", "--with", "fast") == []
    assert refused_in_lock(hub, "1.0") == []


@pytest.mark.parametrize("versions", [[], ["1.0"]])
def test_a_lock_is_the_first_to_meet_another_tarball(cli, hub, upstream, web, versions):
    upstream.commit(oven())
    for name, files in (("oven", oven()), ("other", oven(s3=33))):
        (web.folder / f"{name}-1.0.tar.gz").write_bytes(tarball(files))
    cli("package", "add", "oven", "--tarball", web.url + "/oven-{version}.tar.gz")
    cli.add("hot", upstream.diff(oven(s5=50)))
    assert cli.names("1.0") == ["hot"]
    cli("package", "set", "oven", "--tarball", web.url + "/other-{version}.tar.gz")
    assert [it.status for it in nix_lock.build_lock(hub, ["oven"], versions).refusals] == ["moved"]
