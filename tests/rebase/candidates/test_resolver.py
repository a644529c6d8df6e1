import os

import pytest

from tests.rebase.candidates.kit import MERGED, NEW, OLD, PATCHED, WIGGLE, writing


@pytest.mark.debian
def test_wiggle_turns_a_conflict_into_a_proposal(rebase):
    assert rebase(None)[0]["status"] == "conflict"
    answer, text = rebase(WIGGLE)
    assert (answer["status"], text) == ("review", MERGED)


@pytest.mark.parametrize("word", ["%P", '"%P"', "'%P'"])
def test_the_command_gets_three_texts_and_a_path_that_stays_text(rebase, tmp_path, monkeypatch, word):
    monkeypatch.chdir(tmp_path)
    path = "src/it's $(touch ran) `touch ran`; %A.c"
    rebase(f'cat %O %A %B > texts; printf %%s {word} > path; echo "in %P" > quoted; cp %B %A', path=path)
    assert (tmp_path / "texts").read_text() == OLD + NEW + PATCHED
    assert (tmp_path / "path").read_text() == path
    assert not (tmp_path / "ran").exists()


def test_a_resolver_that_gives_nothing_leaves_the_conflict_and_says_why(rebase, monkeypatch, tmp_path):
    monkeypatch.setenv("PATCHHUB_RESOLVER_TIMEOUT", "1")
    causes = {
        "cp %B %A; echo no licence >&2; exit 7": "exited with 7. It said: no licence",
        "no-such-resolver %A": "exited with 127",
        "true": "wrote no result",
        ": > %A": "wrote no result",
        "rm %A; mkfifo %A": "no plain file",
        "ln -sf %B %A": "no plain file",
        "git merge-file %A %O %B; true": "conflict marker",
        "head -c 3000000 /dev/zero > %A": "wrote more than",
        "head -c 20000000 /dev/zero; cp %B %A": "printed more than",
        f"echo $$ > {tmp_path}/pid; exec sleep 60": "stopped after 1 s",
    }
    for command, cause in causes.items():
        answer, text = rebase(command)
        assert (answer["status"], text) == ("conflict", None), command
        assert cause in answer["notes"][0]
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_only_files_in_conflict_are_given_and_other_hunks_are_kept(cli, upstream, tmp_path):
    upstream.commit({"oven.c": OLD, "door.c": "int door = 1;\n"}, tag="v1.0")
    (patch := tmp_path / "fix.patch").write_bytes(upstream.diff({"oven.c": PATCHED, "door.c": "int door;\n"}))
    upstream.commit({"lamp.c": "int lamp;\n"}, tag="v1.1")
    upstream.commit({"oven.c": NEW}, tag="v2.0")
    upstream.commit({"oven.c": None}, tag="v3.0")
    options = ("--repo", upstream.path, "--from", "v1.0", "-o", tmp_path / "out")
    options += ("--resolver", f"echo %P >> {tmp_path}/asked; {writing(MERGED)}")
    assert cli.json("rebase", patch, "--onto", "v1.1", *options)["status"] == "clean"
    assert "no such file" in cli.json("rebase", patch, "--onto", "v3.0", *options, code=1)["notes"][0]
    assert cli.json("rebase", patch, "--onto", "v2.0", *options, code=1)["status"] == "review"
    assert (tmp_path / "asked").read_text() == "oven.c\n"
    assert b"+int door;" in (tmp_path / "out").read_bytes()


def test_a_result_is_checked_like_our_own(rebase):
    assert "no longer parses" in rebase(writing(MERGED + "}\n"))[0]["reason"]
    assert "leaves out all" in rebase(writing(NEW))[0]["reason"]


def test_a_name_that_upstream_removed_is_seen_in_a_result(cli, upstream, tmp_path):
    top = '#include "fan.h"\n'
    upstream.commit({"oven.c": top + OLD, "fan.h": "int spin_fan(void);\n"}, tag="v1.0")
    (patch := tmp_path / "fix.patch").write_bytes(
        upstream.diff({"oven.c": top + OLD.replace("180", "spin_fan()")})
    )
    upstream.commit({"oven.c": top + NEW, "fan.h": "struct fan;\n"}, tag="v2.0")
    resolver = writing(top + NEW.replace("180", "spin_fan()"))
    answer = cli.json(
        "rebase", patch, "--repo", upstream.path, "--onto", "v2.0", "--resolver", resolver, code=1
    )
    assert "spin_fan, which fan.h no longer has" in answer["reason"]


def test_refresh_accepts_the_proposal_that_was_shown(cli, upstream, tmp_path):
    upstream.commit({"oven.c": OLD}, tag="v1.0")
    (folder := tmp_path / "patches").mkdir()
    (folder / "hot.patch").write_bytes(original := upstream.diff({"oven.c": PATCHED}))
    (folder / "series").write_text("hot.patch\n")
    upstream.commit({"oven.c": NEW}, tag="v2.0")
    fickle = f'{writing(MERGED)}; echo "// run $$" >> %A'
    command = (
        "refresh",
        folder,
        "--repo",
        upstream.path,
        "--from",
        "1.0",
        "--onto",
        "2.0",
        "--resolver",
        fickle,
    )
    (shown,) = cli.json(*command, code=1)["patches"]
    assert (shown["status"], (folder / "hot.patch").read_bytes()) == ("review", original)
    cli(*command, "--accept", "hot")
    assert (folder / "hot.patch").read_text() == shown["proposal"]
