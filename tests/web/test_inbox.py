"""The inbox says that all is well only when all is judged."""

from patchhub.service.core.inputs import NewPatch, Origin
from patchhub.service.patches import preview
from tests.kit import oven

WELL, OPEN = "Nothing needs you.", "Not yet judged in full: oven."


def test_a_new_release_or_patch_is_not_passed_over(cli, package, anyone):
    cli.add("hot", package.diff(oven(s5=50)))
    cli("nightly")
    assert WELL in anyone.get("/").text
    cli.add("cold", package.diff(oven(s25=0)))
    text = anyone.get("/").text
    assert (WELL in text, OPEN in text) == (False, True)
    cli("nightly")
    text = anyone.get("/").text
    assert (WELL in text, OPEN in text) == (True, False)


def test_a_patch_that_a_decision_unblocks_is_not_passed_over(cli, package, anyone):
    cli("package", "set", "oven", "--manual-accept")
    cli.add("hot", package.diff(oven(s5=50)))
    cli.add("cold", package.diff(oven(s25=0)))
    package.commit(oven(s3=33, s25="cool(25)"), tag="v1.1")
    cli("nightly", code=1)
    cli("accept", "oven", "hot", "1.1")
    assert OPEN in anyone.get("/").text


def test_builds_that_are_due_are_not_passed_over(cli, package, anyone):
    cli.add("hot", package.diff(oven(s5=50)))
    cli("package", "set", "oven", "--matrix", "fan=fast")
    cli("nightly", "--no-build")
    assert OPEN in anyone.get("/").text


def test_a_patch_is_judged_on_a_release_that_gets_it(cli, hub, package):
    patch = package.diff(oven(s5=50))
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    package.commit({"README": "Warm.\n"}, tag="v2.0")
    cli("release", "list", "oven", "--refresh")
    new = NewPatch(name="hot", when="version < 2")
    assert preview.newest_base(hub, "oven", new, Origin(base="any"), patch) == "1.1"
    cli.add("hot", patch, "--when", new.when, base="2.0")
    cli("nightly")
    assert cli.cells() == {"2.0": ["not applicable"], "1.1": ["clean"]}


def test_the_page_of_a_backport_offers_to_leave_the_patch_out_there_alone(cli, package, admin):
    cli.add("hot", package.diff(oven(s5=50)))
    package.git("checkout", "-q", "-b", "1.0.x")
    package.commit(oven(s5=50), tag="v1.0.1")
    package.git("checkout", "-q", "main")
    package.commit({"README": "Hot.\n"}, tag="v1.1")
    cli("nightly")
    assert "Leave it out of 1.0.1" in admin.get("/packages/oven/patches/hot/on/1.0.1").text
