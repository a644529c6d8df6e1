import pytest

from tests.kit import oven, patched
from tests.web.kit import REWRITTEN, User

HOT = "/packages/oven/patches/hot"
SAVE = "Check and save"


def part(page):
    return next((key, text) for key, text in page.form(SAVE).values.items() if key.startswith("part-"))


def test_a_proposal_is_accepted_rejected_and_undone(database, night, admin, cli):
    review = admin.get("/").follow("Review")
    assert "<mark>" in review.html.partition("What upstream changed")[2]
    accepted = review.press("Accept")
    assert patched(night, "v1.1", cli.served("1.1")) == oven(s3=33, s5=50)["oven.c"]
    rejected = accepted.press("Undo").press("Reject")
    assert "Its proposal was rejected" in rejected.text
    assert cli.cells()["1.1"] == ["conflict"]
    assert rejected.press("Undo").has("Accept")
    history = admin.get(HOT).text
    assert "Undid: Accepted the proposal for 1.1" in history
    assert "Undid: Rejected the proposal for 1.1" in history


def test_a_stale_page_overwrites_nothing(night, admin, app, cli):
    review, settings = admin.get(f"{HOT}/on/1.1"), admin.get(HOT)
    editor = admin.get(f"{HOT}/resolve/2.0")
    other = User(app).sign_in("other", "maintainer", "oven")
    done = other.get(f"{HOT}/on/1.1").press("Reject")
    review.press("Retire from 1.1", status=409)
    assert "mine" in settings.press("Save", {"why": "mine"}, status=409).text
    stale = editor.press(SAVE, {part(editor)[0]: "// my work"}, status=409)
    assert "// my work" in stale.text
    assert part(stale) == part(editor)
    other.get(HOT).press("Save", {"when": "cuda"})
    review.press("Accept", status=409)
    fresh = other.get(f"{HOT}/resolve/1.1")
    fresh.press(SAVE)
    assert "overrides it" in done.press("Undo", status=409).text
    assert cli.names("1.1", "--cuda", "13") == ["hot"]
    assert "Open its page again" in admin.get(HOT).press("Save", {"etag": ""}, status=400).text


def test_a_resolution_is_checked_and_an_error_keeps_it(night, admin, cli):
    conflict = admin.get("/").follow("Resolve")
    assert "Use a struct" in conflict.text
    editor = conflict.follow("Resolve")
    key, text = part(editor)
    for typed, cause in ((text + "\n// mine", "conflict marker"), (REWRITTEN.strip(), "Nothing is left")):
        refused = editor.press(SAVE, {key: typed}, status=400)
        assert cause in refused.text
        assert part(refused) == (key, typed)
    cli("resolve", "oven", "2.0", code=1)
    done = refused.press(SAVE, {key: REWRITTEN + "#define HEAT 50"})
    assert patched(night, "v2.0", cli.served("2.0")) == REWRITTEN + "#define HEAT 50\n"
    done.press("Undo")
    cli("resolve", "oven", "2.0", code=1)


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode().removesuffix(b"\n"),
        lambda text: text.replace("shelf_27 ", "\xe9\r\f ").replace("26;\n", "26;\r\n").encode("latin-1"),
    ],
)
def test_editing_changes_no_byte_but_the_typed_ones(cli, upstream, admin, shape):
    upstream.commit({"oven.c": shape(oven()["oven.c"])}, tag="v1.0")
    cli("package", "add", "oven", "--git", upstream.path)
    cli.add("hot", upstream.diff({"oven.c": shape(oven(s5=50, s29=290)["oven.c"])}))
    editor = admin.get(f"{HOT}/resolve/1.0")
    typed = {
        key: text.replace("290", "291") for key, text in editor.form(SAVE).values.items() if "part-" in key
    }
    assert len(typed) == 2
    editor.press(SAVE, typed)
    upstream.raw(
        "apply", data=admin.client.get(cli.json("resolve", "oven", "1.0")["patches"][0]["path"]).content
    )
    assert (upstream.path / "oven.c").read_bytes() == shape(oven(s5=50, s29=291)["oven.c"])


def test_a_hunk_that_no_marker_stands_for_is_not_dropped_unasked(cli, package, admin):
    package.commit({"logo.bin": b"\0old"}, tag="v1.1")
    cli.add("hot", package.diff(oven(s5=50) | {"logo.bin": b"\0ours"}), base="1.1")
    package.commit({"logo.bin": b"\0theirs", "gate.py": "gate = 1\n"}, tag="v2.0")
    editor = admin.get(f"{HOT}/resolve/2.0")
    assert "tick the box" in editor.press(SAVE, status=400).text
    editor.press("Open", {"file": "../gate.py"}, status=400)
    wider = editor.press("Open", {"file": "gate.py"})
    key = next(key for key, text in wider.form(SAVE).values.items() if text == "gate = 1\n")
    assert "no longer parses" in wider.press(SAVE, {key: "gate = (", "homeless": "yes"}, status=400).text
    wider.press(SAVE, {key: "gate = 0", "homeless": "yes"})
    assert patched(package, "v2.0", cli.served("2.0"), "gate.py") == "gate = 0\n"
    assert patched(package, "v2.0", cli.served("2.0")) == oven(s5=50)["oven.c"]


def test_retiring_takes_one_click_and_spares_a_later_base(night, admin, cli):
    done = admin.get(f"{HOT}/on/2.0").press("Retire from 2.0")
    assert cli.names("2.0") == []
    done.press("Undo")
    cli("patch", "revise", "oven", "hot", "-", "--base", "2.0", stdin=night.diff({"oven.c": "int hot;\n"}))
    cli("resolve", "oven", "1.1", code=1)
    admin.get(f"{HOT}/on/1.1").press("Leave it out of 1.1")
    assert [cli.names(version) for version in ("1.0", "1.1", "2.0")] == [["hot"], [], ["hot"]]


def test_new_commits_of_a_pull_request_are_read_and_then_taken(cli, package, admin):
    def push(heat):
        package.git("checkout", "-q", "-B", "fix", "v1.0")
        package.git("update-ref", "refs/pull/7/head", package.commit(oven(s5=heat), "Heat it"))
        package.git("checkout", "-q", "main")

    push(50)
    cli("add", "oven", "7", "--name", "hot", "--base", "1.0")
    push(51)
    cli("nightly", code=1)
    page = admin.get("/").follow("Read the commits")
    assert "1 hunk changed" in page.follow("See what changed").text
    page.press("Take them")
    assert patched(package, "v1.0", cli.served("1.0")) == oven(s5=51)["oven.c"]
    admin.get(HOT).press("Save", {"when": "cuda"})
    assert list(cli.json("history", "oven")["changes"][0]["details"]) == ["when"]


def test_a_bad_condition_keeps_what_was_typed(night, admin):
    refused = admin.get(HOT).press("Save", {"when": "cuda >=", "why": "Too\ncold."}, status=400)
    assert refused.form("Save").values["why"] == "Too\ncold."
    assert "Set the condition to cuda >= 13" in refused.press("Save", {"when": "cuda >= 13"}).text
