import pytest

from patchhub.errors import ForbiddenError, NotFoundError, RefusedError, StaleError
from patchhub.service.core.callers import Caller
from patchhub.service.decisions import review, undo
from patchhub.service.packages import packages
from patchhub.service.patches import patches
from patchhub.service.status.standings import standings
from tests.kit import oven, patched


@pytest.fixture
def manual(database, cli, package):
    cli("package", "set", "oven", "--manual-accept")
    cli.add("hot", package.diff(oven(s5=50)))
    package.commit(oven(s3=33), tag="v1.1")
    return package


def status(hub):
    return standings(hub, "oven", "hot", "1.1")[0].status


def newest(hub):
    return undo.history(hub, "oven", "hot")[0]


def test_each_decision_is_undone_and_the_trail_says_so(manual, hub):
    review.reject(hub, "oven", "hot", "1.1", why="Too hot.")
    assert (status(hub), newest(hub).details["why"]) == ("conflict", "Too hot.")
    with pytest.raises(RefusedError, match="no proposal"):
        review.accept(hub, "oven", "hot", "1.1")
    undo.undo(hub, "oven", "hot")
    review.accept(hub, "oven", "hot", "1.1")
    assert status(hub) == "clean"
    accepted = newest(hub)
    with pytest.raises(ForbiddenError):
        undo.undo(hub.acting(Caller("reader", "reader")), "oven", "hot")
    assert undo.undo(hub, "oven", "hot").undone.undone_by == newest(hub).id
    assert (status(hub), newest(hub).summary) == ("review", "Undid: Accepted the proposal for 1.1")
    with pytest.raises(RefusedError, match="undone already"):
        undo.undo(hub, "oven", "hot", accepted.id)
    with pytest.raises(NotFoundError):
        undo.undo(hub, "oven", "hot")


def test_undoing_brings_back_the_revision_that_was_replaced(manual, cli, hub):
    review.accept(hub, "oven", "hot", "1.1")
    accepted, before = newest(hub), patches.get(hub, "oven", "hot")
    cli("patch", "revise", "oven", "hot", "-", "--base", "1.1", stdin=manual.diff(oven(s3=33, s5=51)))
    assert "restore" not in packages.history(hub, "oven", 1).items[0].details
    with pytest.raises(StaleError) as refusal:
        undo.undo(hub, "oven", "hot", accepted.id)
    assert str(newest(hub).id) in refusal.value.hint
    undo.undo(hub, "oven", "hot")
    assert patches.get(hub, "oven", "hot") == before
    assert patched(manual, "v1.1", cli.served("1.1")) == oven(s3=33, s5=50)["oven.c"]
    undo.undo(hub, "oven", "hot", accepted.id)
    assert status(hub) == "review"


def test_only_what_overrides_a_decision_stands_in_its_way(manual, cli, hub):
    review.accept(hub, "oven", "hot", "1.1")
    accepted = newest(hub)
    patches.update(hub, "oven", "hot", {"retired_from": "1.1"})
    retired = newest(hub)
    patches.update(hub, "oven", "hot", {"why": "Cold."})
    undo.undo(hub, "oven", "hot", retired.id)
    assert (patches.get(hub, "oven", "hot").why, status(hub)) == ("Cold.", "clean")
    patches.update(hub, "oven", "hot", {"when": "cuda"})
    first = newest(hub)
    for when in ("", "cuda"):  # the same value again is still someone's newer decision
        patches.update(hub, "oven", "hot", {"when": when})
    manual.git("checkout", "-q", "v1.0")
    cli.add("hot", manual.diff(oven(s5=52)), "--replace")
    for overridden in (first, accepted):
        with pytest.raises(StaleError):
            undo.undo(hub, "oven", "hot", overridden.id)
