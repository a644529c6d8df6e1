import os
import signal
from itertools import count
from pathlib import Path

from patchhub.packaging.refresh import journal
from tests.nix.expressions import contents


def killed_at(step, write):
    """Run `write` in a child that is killed before its nth rename or deletion. False if it ended first."""
    if (child := os.fork()) == 0:
        steps = count(1)

        def or_die(action):
            def act(*args, **options):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return action(*args, **options)

            return act

        try:
            Path.replace, Path.unlink = or_die(Path.replace), or_die(Path.unlink)
            write()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_after_a_kill_at_any_step_the_files_are_the_old_or_the_new(tmp_path):
    old = {"series": b"a b", "a.patch": b"old", "b.patch": b"taken"}
    new = {"series": b"a c", "a.patch": b"new", "c.patch": b"vendored"}
    ends = []
    for step in count(1):
        folder = tmp_path / str(step)
        folder.mkdir()
        for name, data in old.items():
            (folder / name).write_bytes(data)
        before, after = ({folder / name: files.get(name) for name in old | new} for files in (old, new))
        if not killed_at(step, lambda: journal.write(folder / "series", before, after)):  # noqa: B023
            break
        if journal.is_interrupted(folder / "series"):
            journal.recover(folder / "series")
        ends.append([old, new].index(contents(folder)))
    assert (contents(folder), set(ends)) == (new, {0, 1})


def test_the_next_refresh_undoes_half_a_write_and_goes_on(refresh, series):
    old = contents(series)
    before = {series / name: data for name, data in old.items()}
    assert killed_at(4, lambda: journal.write(series / "series", before, dict.fromkeys(before, b"half")))
    assert contents(series) != old
    assert "interrupted" in refresh("2.0", "--dry-run", code=1)["message"]
    assert [it["status"] for it in refresh("2.0")["patches"]] == ["rebased", "upstreamed", "clean"]
    assert sorted(contents(series)) == ["door.patch", "moved.patch", "series"]
