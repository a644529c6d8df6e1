from patchhub.rebase.history.timeline import Timeline
from patchhub.upstream.git.repo import Repo
from tests.support import GitRepo


def test_expected_paths_change_no_answer(tmp_path):
    git = GitRepo(tmp_path / "repo")
    base = git.commit({"a.c": "0", "src/b.c": "0", "src/c.c": "0"})
    git.git("checkout", "-qb", "side")
    side = git.commit({"src/b.c": "1", "new.c": "1"})
    git.git("checkout", "-q", "main")
    git.commit({"a.c": "1", "src/c.c": None})
    git.git("merge", "-q", "--no-edit", "side")
    onto = git.commit({"a.c": "2", "src/b.c": "2"})
    with Repo(git.path) as repo:
        plain = Timeline(repo, [], base)
        told = Timeline(repo, [], base, ["a.c", "src", "src/b.c", "src/c.c", "new.c", "../outside", "/a.c"])
        for tip in (onto, side):
            for paths in (["a.c"], ["src/b.c"], ["a.c", "src/b.c"], ["src/c.c", "new.c"]):
                assert told.touches(tip, paths) == plain.touches(tip, paths)
        assert [it.commit for it in told.touches(onto, ["src/b.c"])] == [side, onto]
