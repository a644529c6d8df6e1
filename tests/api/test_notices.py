"""Feeds and reports."""

from xml.etree.ElementTree import fromstring

from markdown_it import MarkdownIt

from patchhub.service.builds.bisect import Bisection
from patchhub.service.builds.verify import Verified
from patchhub.service.nightly.stages import Night, PackageNight
from patchhub.service.records import runs
from patchhub.service.status.findings import Finding
from patchhub.store.tables import Notice
from tests.api.kit import ROOT, add_package, assert_problem, night
from tests.kit import oven

ATOM = {"": "http://www.w3.org/2005/Atom"}
NASTY = "`` <img src=x> ` [a](http://x.test) @everyone\n\n# no heading \x1b\ufffe ]]> &amp;`"


def entries(client, feed, field="title"):
    root = fromstring(client.get(f"{ROOT}/feeds/{feed}.atom").content)
    return [it.findtext(field, namespaces=ATOM) for it in root.findall("entry", ATOM)]


def nasty_finding():
    return Finding.of_fault("oven", NASTY).model_copy(update={"next_step": NASTY, "new": True})


def test_a_cause_is_told_once(hub, anyone, upstream, monkeypatch):
    upstream.commit(oven(), tag="v1.0")
    add_package(hub, upstream, maintainers=["@Ann", "@team/bakers"])
    add_package(hub, upstream, "kiln")
    assert entries(anyone, "all") == []
    upstream.commit({"oven.c": "fn main() {}\n"}, tag="v2.0")
    first = night(hub)
    assert entries(anyone, "all") == ["oven hot on 2.0: conflict", "kiln hot on 2.0: conflict"]
    for feed in ("packages/OVEN", "maintainers/ann", "maintainers/team/bakers"):
        assert entries(anyone, feed) == ["oven hot on 2.0: conflict"]
    assert "Next: patchhub edit kiln hot 2.0" in entries(anyone, "packages/kiln", "content")[0]
    seen = {"If-None-Match": anyone.get(f"{ROOT}/feeds/all.atom").headers["ETag"]}
    upstream.commit({"door.c": "int door;\n"}, tag="v2.1")
    second = night(hub)
    assert anyone.get(f"{ROOT}/feeds/all.atom", headers=seen).status_code == 304
    before, after = (anyone.get(f"/runs/{it.id}/report.md").text for it in (first, second))
    assert "## New\n\n### Conflict\n\n- **`kiln hot on 2.0`**" in before
    assert [line for line in after.splitlines() if line.startswith("## ")] == [
        "## New releases",
        "## Still waiting",
    ]
    ids = entries(anyone, "all", "id")
    monkeypatch.setenv("PATCHHUB_PUBLIC_URL", "https://hub.test")
    assert 'href="https://hub.test/packages/oven' in anyone.get(f"{ROOT}/feeds/all.atom").text
    assert entries(anyone, "all", "id") == ids
    for feed in ("packages/nope", "maintainers/nobody"):
        assert_problem(anyone.get(f"{ROOT}/feeds/{feed}.atom"), 404)


def test_a_feed_holds_a_busy_night_whole_and_any_text(hub, anyone, admin, hot):
    number, finding = admin.post("/runs").json()["id"], nasty_finding().model_dump()
    with hub.db.write() as session:
        session.add_all(
            Notice(run_id=number, package_id=1, finding=finding, created_by="") for _ in range(150)
        )
    assert len(set(entries(anyone, "all", "id"))) == 150
    assert "<img src=x>" in entries(anyone, "all", "content")[0]


def test_upstreams_text_is_only_text_in_a_report(hub, admin, hot):
    need = {"name": "hot", "selected": True, "need": "needed", "note": NASTY}
    package = PackageNight(name="oven", status="error", new_releases=[NASTY], findings=[nasty_finding()])
    where = {"package": "oven", "version": NASTY}
    probes = {"patch": "hot", "axis": NASTY, "probes": [{"value": "1", "need": None}]}
    outcomes = [
        ("/runs", {}, Night(packages=[package])),
        (
            "/packages/oven/verify",
            {"version": "1.0"},
            Verified(**where, builds=[{"axes": {"os": NASTY}, "reason": NASTY, "patches": [need]}]),
        ),
        (
            "/packages/oven/bisect",
            {"patch": "hot"},
            Bisection(**where, **probes, when="", suggested="", message=NASTY),
        ),
        ("/runs", {}, None),
    ]
    for path, body, outcome in outcomes:
        number = admin.post(path, json=body).json()["id"]
        assert "It is queued." in admin.get(f"/runs/{number}/report.md").text
        end = (
            ("done", outcome.model_dump(mode="json"), "Done.")
            if outcome
            else ("failed", {"hint": NASTY}, NASTY)
        )
        runs.finish(hub, number, *end)
        blocks = MarkdownIt().parse(admin.get(f"/runs/{number}/report.md").text)
        parts = [part for block in blocks for part in block.children or ()]
        assert {it.type for it in parts} <= {"text", "code_inline", "strong_open", "strong_close"}
        assert {it.type for it in parts if "@everyone" in it.content or "heading" in it.content} == {
            "code_inline"
        }
