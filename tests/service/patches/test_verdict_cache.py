"""The verdicts that a walk returns are the stored ones, also when two processes race."""

from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.patches.series import Series
from tests.support import patchhub

LINES = "one\ntwo\nthree\nfour\nfive\n"
FILES = ("clean.txt", "rebased.txt", "conflict.txt")


def add_patches(cli, upstream, tmp_path):
    upstream.commit(dict.fromkeys(FILES, LINES), tag="v1.0")
    patches = {name: upstream.diff({name: LINES.replace("three", "fixed")}) for name in FILES}
    upstream.commit({"rebased.txt": LINES.replace("five", "5"), "conflict.txt": "other\n"}, tag="v1.1")
    (folder := tmp_path / "catalog/oven").mkdir(parents=True)
    text = f'[upstream]\ngit = "{upstream.path}"\n'
    for number, data in enumerate(patches.values()):
        (folder / f"{number}.patch").write_bytes(data)
        text += f'[[patch]]\nname = "p{number}"\nfile = "{number}.patch"\nbase = "1.0"\n'
    (folder / "package.toml").write_text(text)
    cli("sync", folder.parent)
    cli("resolve", "oven", "1.0")


def facts(series):
    verdicts = [step.verdict for step in series.every_step()]
    return [(it.id, it.status, it.reason, it.created_at, it.revision and it.revision.id) for it in verdicts]


def test_the_winner_and_the_loser_of_a_race_see_what_is_stored(database, cli, upstream, hub, tmp_path):
    add_patches(cli, upstream, tmp_path)
    with LoadedPackage(hub, "oven") as project:
        releases = [project.known("1.1")]
        (winner,), (loser,) = Series.load(project, releases), Series.load(project, releases)
        won, lost = facts(winner), facts(loser)
        assert won == lost == facts(Series.load(project, releases, compute=False)[0])
    assert [it[1] for it in won] == ["clean", "rebased", "conflict"]


def test_a_command_leaves_all_its_data_in_the_database_file(upstream, tmp_path):
    upstream.commit({"a.txt": LINES}, tag="v1.0")
    assert patchhub("package", "add", "oven", "--git", upstream.path).code == 0
    assert [it.name for it in (tmp_path / "home").glob("patchhub.db*")] == ["patchhub.db"]
