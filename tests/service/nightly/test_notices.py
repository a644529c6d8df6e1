"""What a night tells, and what it does not tell again."""

from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.packages import releases
from patchhub.service.status import summaries
from tests.kit import oven

RUST = {"oven.c": "fn main() {}\n"}


def news(cli, code=1):
    return [(it["kind"], it["patch"]) for it in cli.night("--no-build", code=code) if it["new"]]


def test_a_cause_that_comes_back_is_new_while_builds_are_due(cli, hub, package):
    cli("package", "set", "oven", "--branch", "main", "--matrix", "cuda=12.8")
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(RUST)
    assert news(cli) == [("conflict", "hot")]
    package.commit({"README": "Rust.\n"})
    releases.refresh(LoadedPackage(hub, "oven"))
    summaries.summarize(hub, "oven")  # before the branch's new head has a verdict
    assert news(cli) == []
    package.commit(oven())
    assert news(cli, code=0) == []
    package.commit(RUST)
    assert news(cli) == [("conflict", "hot")]


def test_a_cause_that_another_hid_for_a_night_is_not_new(cli, package):
    cli("package", "set", "oven", "--branch", "main")
    cli.add("hot", package.diff(oven(s5=50)))
    cli.add("cold", package.diff(oven(s25=0)))
    package.commit(oven(s25=99))
    assert news(cli) == [("review", "cold")]
    package.commit(oven(s5=99, s25=99))
    assert news(cli) == [("review", "hot"), ("blocked", "cold")]
    package.commit(oven(s25=99))
    assert news(cli) == []


def test_an_outage_makes_no_old_cause_new(cli, package):
    cli("package", "set", "oven", "--branch", "trunk")
    assert news(cli) == [("moved", None)]
    away = package.path.rename(package.path.with_name("away"))
    assert [it["kind"] for it in cli.night(code=3)] == ["unreachable"]
    away.rename(package.path)
    assert news(cli) == []


def test_each_moved_tag_is_told(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit({"README": "1\n"}, tag="v1.1")
    assert news(cli, code=0) == []
    package.commit({"README": "2\n"})
    for tag in ("v1.0", "v1.1"):
        package.git("tag", "-f", tag)
        assert news(cli) == [("moved", None)]
    assert news(cli) == []


def test_an_older_listing_does_not_undo_a_newer_one(cli, hub, package):
    cli.add("hot", package.diff(oven(s5=50)))
    asked = LoadedPackage(hub, "oven").package
    slow = releases.fetch_listing(hub, asked)
    package.commit({"README": "1\n"}, tag="v1.1")
    assert cli.names("1.1") == ["hot"]
    with hub.db.write() as session:
        releases.store_listing(hub, session, asked, slow)
    assert cli.json("resolve", "oven", "1.1")["warnings"] == []


def test_a_release_is_not_hidden_by_a_branch_of_its_name(cli, package):
    cli.add("hot", package.diff(oven(s5=50)))
    package.git("checkout", "-q", "-b", "1.1")
    released = package.commit({"README": "1\n"})
    package.commit(oven(s3=33))
    cli("package", "set", "oven", "--branch", "1.1")
    assert news(cli, code=0) == [("rebased", "hot")]
    package.git("tag", "v1.1", released)
    assert news(cli) == [("moved", None)]
    assert cli.json("resolve", "oven", "1.1")["commit"] == released
