import codecs
import re
from pathlib import Path

import pytest
from sqlalchemy import event

from patchhub.service.catalog.reading import Files, from_folder
from patchhub.service.catalog.sync import sync as sync_catalog
from patchhub.service.catalog.sync import sync_files
from patchhub.service.core.hub import Hub
from patchhub.service.patches import intake
from patchhub.upstream.http import download
from tests.kit import oven

SHIPPED = Path(__file__).parents[3] / "patches"
MANIFEST = """\
# A comment.
[upstream]
git = "../../upstream"

[matrix]
cuda = ["12.10", "13"]

[[patch]]
name = "hot"
file = "hot.patch"
base = "1.10"
when = "cuda >= 13"
purpose = "build"
"""


@pytest.fixture
def folder(upstream, tmp_path):
    upstream.commit({"README": "Cold.\n"}, tag="v1.1")
    upstream.commit(oven(), tag="v1.10")
    folder = tmp_path / "catalog/oven"
    folder.mkdir(parents=True)
    (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50)))
    (folder / "package.toml").write_text(MANIFEST)
    return folder


def edit(folder, old, new):
    manifest = folder / "package.toml"
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))


def sync(cli, folder, *options, code=0):
    return cli.json("sync", folder.parent, *options, code=code)["packages"][0]


def when(cli):
    return cli.json("patch", "show", "oven", "hot")["when"]


def test_the_shipped_catalog_loads_and_a_second_sync_changes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "pin_origins", lambda *_: None)  # its addresses are real ones
    assert len(cli.json("sync", SHIPPED)["packages"]) == len(list(SHIPPED.iterdir()))
    history = cli.json("history", "--limit", 999)
    assert not any(
        it["changes"] or it["clashes"] or it["notes"] for it in cli.json("sync", SHIPPED)["packages"]
    )
    assert cli.json("history", "--limit", 999) == history
    cli("lint")
    cli("export", tmp_path / "out")
    assert not any(it["changes"] or it["clashes"] for it in cli.json("sync", tmp_path / "out")["packages"])


def test_a_change_in_the_files_applies_and_a_decision_in_the_store_stays(cli, folder):
    sync(cli, folder)
    assert cli.served("1.10", "--cuda", "13") == [(folder / "hot.patch").read_bytes()]
    cli("patch", "set", "oven", "hot", "--when", "cuda >= 12")
    edit(folder, '"build"', '"runtime"')
    assert sync(cli, folder)["changes"] == ["patch hot: purpose"]
    assert when(cli) == "cuda >= 12"


def test_a_clash_is_reported_until_a_person_chooses(cli, folder):
    sync(cli, folder)
    cli("patch", "set", "oven", "hot", "--when", "cuda >= 12")
    edit(folder, ">= 13", ">= 14")
    for _ in range(2):
        assert "patch hot: when" in sync(cli, folder, code=1)["clashes"][0]
    assert when(cli) == "cuda >= 12"
    assert "not in the store" in cli("export", folder.parent, code=2).err
    sync(cli, folder, "--force")
    assert when(cli) == "cuda >= 14"


def test_nothing_is_deleted(cli, folder):
    sync(cli, folder)
    (folder / "package.toml").write_text(MANIFEST.partition("[[patch]]")[0])
    assert sync(cli, folder)["notes"] == ["patch hot is in the store alone, and stays."]
    assert cli.names("1.10", "--cuda", "13") == ["hot"]


def test_the_order_of_the_files_is_the_order_of_the_series(cli, folder, upstream):
    sync(cli, folder)
    (folder / "cold.patch").write_bytes(upstream.diff(oven(s25=0)))
    edit(folder, "[[patch]]", '[[patch]]\nname = "cold"\nfile = "cold.patch"\nbase = "1.10"\n\n[[patch]]')
    sync(cli, folder)
    assert cli.names("1.10", "--cuda", "13") == ["cold", "hot"]


def test_an_export_gives_another_installation_the_same_answers(cli, folder, upstream, tmp_path, monkeypatch):
    sync(cli, folder)
    assert cli.json("export", folder.parent)["written"] == []
    assert (folder / "package.toml").read_text() == MANIFEST
    cli("package", "set", "oven", "--manual-accept")
    upstream.commit(oven(s3=33), tag="v1.11")
    upstream.commit(oven(s3=33, s5=5000), tag="v1.12")
    fix = upstream.commit(oven(s3=33, s5=5000, s20=0))
    cli("accept", "oven", "hot", "1.11")
    cli("retire", "oven", "hot", "--from", "1.12", "--why", 'Two\nlines, "quoted".')
    cli("release", "pin", "oven", "1.12-unstable", "--commit", "v1.12")
    cli("add", "oven", fix, "--name", "off", "--base", "1.12", "--when", "version >= 1.12")
    cli(
        "add",
        "oven",
        "--name",
        "sub",
        "--base",
        "1.10",
        "--in",
        "oven.c",
        "--old",
        " = 30;\n",
        "--new",
        " = 0;\n",
    )
    versions = ("1.10", "1.11", "1.12", "1.12-unstable")
    answers = [cli.served(version, "--cuda", "13") for version in versions]
    cli("export", folder.parent)
    assert sync(cli, folder) == {"name": "oven", "changes": [], "clashes": [], "notes": []}
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "second"))
    sync(cli, folder)
    assert [cli.served(version, "--cuda", "13") for version in versions] == answers


def test_an_edit_after_an_export_is_no_clash(cli, folder):
    sync(cli, folder)
    cli("patch", "set", "oven", "hot", "--when", "cuda >= 12")
    cli("export", folder.parent)
    edit(folder, ">= 12", ">= 11")
    sync(cli, folder)
    assert when(cli) == "cuda >= 11"


def test_new_content_clashes_with_a_revision_that_the_files_lack(cli, folder, upstream):
    sync(cli, folder)
    changed = upstream.diff(oven(s5=51))
    cli("package", "set", "oven", "--manual-accept")
    upstream.commit(oven(s3=33), tag="v1.11")
    cli("accept", "oven", "hot", "1.11")
    (folder / "hot.patch").write_bytes(changed)
    assert "content" in sync(cli, folder, code=1)["clashes"][0]
    sync(cli, folder, "--force")
    assert cli.served("1.10", "--cuda", "13") == [changed]
    assert b"+int shelf_5 = 51;" in cli.served("1.11", "--cuda", "13")[0]


def test_a_patch_that_cannot_be_downloaded_is_a_refusal_until_it_can(cli, folder, web):
    edit(folder, 'file = "hot.patch"', f'url = "{web.url}/hot.patch"')
    sync(cli, folder)
    assert "404" in cli("resolve", "oven", "1.10", "--cuda", "13", code=1).err
    assert cli.names("1.10", "--cuda", "12") == []
    (folder / "hot.patch").rename(web.folder / "hot.patch")
    assert cli.names("1.10", "--cuda", "13") == ["hot"]
    assert sync(cli, folder)["changes"] == []


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + MANIFEST.encode(),
        MANIFEST.replace("\n", "\r\n").encode("utf-16"),
        MANIFEST.replace("\n", " \t\r\n").encode(),
        MANIFEST.replace('"1.10"', "1.10").replace('["12.10", "13"]', "[12.10, 13]").encode(),
        MANIFEST.replace("[[patch]]", "[[Patch]]").replace("when", "WHEN").replace("build", "Build").encode(),
        MANIFEST.replace('= "', '= " ').replace('"\n', ' "\n').replace("cuda = ", "CUDA = ").encode(),
    ],
)
def test_a_manifest_as_people_save_it_says_the_same(cli, folder, saved):
    sync(cli, folder)
    (folder / "package.toml").write_bytes(saved)
    assert sync(cli, folder) == {"name": "oven", "changes": [], "clashes": [], "notes": []}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"1.10"', "1.10.0", "in quotes"),
        ('"1.10"', "“1.10”", "typographic"),
        ("purpose", "purpse", "did you mean 'purpose'"),
        ("[[patch]]", "[patch]", "double brackets"),
        (">= 13", "=> 13", "column 6"),
        ("hot.patch", "cold.patch", "no such file"),
        ("hot.patch", "../../secret", "outside"),
        ('file = "hot.patch"', "", "exactly one"),
        ('base = "1.10"', "", "base: is missing"),
        ("# A comment.", "format = 2", "Upgrade"),
        ('"13"]', '"thirteen"]', "not a cuda version"),
    ],
)
def test_a_faulty_manifest_names_the_cause_and_loads_nothing(cli, folder, old, new, said):
    edit(folder, old, new)
    message = cli("sync", folder.parent, code=2).err
    assert "oven/package.toml" in message
    assert said in message
    assert cli.json("package", "list") == {"packages": []}


def test_the_manuals_examples_load(cli, upstream, tmp_path):
    upstream.commit(oven())
    patch = upstream.diff(oven(s5="@ptxas@"))
    examples = re.findall(
        r"```toml\n(# (\w+).*?)```", (SHIPPED.parent / "docs/catalog.md").read_text(), re.DOTALL
    )
    for text, name in examples:
        (tmp_path / "manual" / name).mkdir(parents=True)
        (tmp_path / "manual" / name / "package.toml").write_text(text)
        for file in re.findall(r'\nfile = "(.*)"', text):
            (tmp_path / "manual" / name / file).write_bytes(patch)
    assert len(cli.json("sync", tmp_path / "manual")["packages"]) == len(examples) > 3
    cli("lint")
    cli("export", tmp_path / "out")
    assert not any(
        it["changes"] or it["clashes"] for it in cli.json("sync", tmp_path / "out", "--force")["packages"]
    )


def test_reverting_an_export_reverts_the_decision(cli, folder, tmp_path):
    sync(cli, folder)
    cli("retire", "oven", "hot", "--from", "all")
    cli("export", tmp_path / "backup")
    assert sync(cli, folder)["changes"] == []
    cli("export", folder.parent)
    assert 'git = "../../upstream"' in (folder / "package.toml").read_text()
    (folder / "package.toml").write_text(MANIFEST)
    cli("export", folder.parent, code=2)
    sync(cli, folder)
    assert cli.names("1.10", "--cuda", "13") == ["hot"]


def test_new_content_with_an_old_revision_is_a_clash(cli, folder, upstream):
    upstream.git("tag", "v1.11")
    (folder / "later.patch").write_bytes(upstream.diff(oven(s5=51)))
    edit(folder, '"build"\n', '"build"\n[[patch.revision]]\nbase = "1.11"\nfile = "later.patch"\n')
    sync(cli, folder)
    (folder / "hot.patch").write_bytes(upstream.diff(oven(s5=50, s25=0)))
    assert "revision for 1.11 did not" in sync(cli, folder, code=1)["clashes"][0]
    (folder / "later.patch").write_bytes(upstream.diff(oven(s5=51, s25=0)))
    sync(cli, folder)
    assert b"shelf_25 = 0" in cli.served("1.11", "--cuda", "13")[0]


def test_what_fetching_finds_is_no_change_of_the_store(cli, folder, upstream):
    start = upstream.git("rev-parse", "HEAD")
    one, two = (upstream.commit(files) for files in (oven(s5=50), oven(s5=50, s25=0)))
    upstream.git("update-ref", "refs/pull/7/head", two)
    upstream.git("reset", "-q", "--hard", start)
    origins = [
        (f'commit = "{start[:8]}..{one[:8]}"', False),
        (f'commit = "{start[:8]}..{two[:8]}"', True),
        (f'pull = 7\ncommit = "{one}"', False),
        ("pull = 7", True),
    ]
    for origin, has_second in origins:
        (folder / "package.toml").write_text(MANIFEST.replace('file = "hot.patch"', origin))
        assert sync(cli, folder)["changes"]
        assert (b"shelf_25 = 0" in cli.served("1.10", "--cuda", "13")[0]) is has_second
        assert sync(cli, folder) == {"name": "oven", "changes": [], "clashes": [], "notes": []}
    cli("export", folder.parent)
    assert two in (folder / "package.toml").read_text()


def test_a_slow_download_is_not_taken_for_the_origin_that_replaced_it(
    cli, folder, upstream, web, monkeypatch
):
    edit(folder, 'file = "hot.patch"', f'url = "{web.url}/old.patch"')
    (web.folder / "new.patch").write_bytes(new := upstream.diff(oven(s5=51)))
    sync(cli, folder)

    def read_while_syncing(_url, **_):
        monkeypatch.setattr(download, "read", read)
        edit(folder, "old.patch", "new.patch")
        sync_catalog(Hub.open(), from_folder(folder))
        return (folder / "hot.patch").read_bytes()

    read = download.read
    monkeypatch.setattr(download, "read", read_while_syncing)
    cli("nightly", "--no-build")
    assert cli.served("1.10", "--cuda", "13") == [new]


def test_a_revision_for_a_further_source_survives_an_export(cli, folder, upstream, tmp_path, monkeypatch):
    (folder / "hot.patch").write_bytes(upstream.diff({"new.h": "#define HOT 1\n"}))
    edit(
        folder,
        '"build"\n',
        '"build"\nsource = "c"\n[sources.c]\ngit = "../../upstream"\npath = "third/c"\nrev = "v1.1"\n',
    )
    sync(cli, folder)
    cli("edit", "oven", "hot", "1.10", "--dir", tmp_path / "work")
    (tmp_path / "work/new.h").write_text("#define HOT 2\n")
    cli("save", tmp_path / "work")
    served = cli.served("1.10", "--cuda", "13")
    cli("export", folder.parent)
    monkeypatch.setenv("PATCHHUB_HOME", str(tmp_path / "second"))
    sync(cli, folder)
    assert cli.served("1.10", "--cuda", "13") == served
    assert b"+++ b/third/c/new.h\n" in served[0]


def test_a_sync_asks_the_database_nothing_for_each_patch(hub, upstream, tmp_path):
    asked = []
    event.listen(hub.db.engine, "before_cursor_execute", lambda _, __, query, *___: asked.append(query))

    def reads(name, count):
        tables = "".join(
            f'[[patch]]\nname = "p{n}"\nbase = "1.0"\nfile = "p{n}.patch"\n' for n in range(count)
        )
        files = {f"{name}/p{n}.patch": f"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+{n}\n" for n in range(count)}
        files[f"{name}/package.toml"] = f'[upstream]\ngit = "{upstream.path}"\n{tables}'
        asked.clear()
        for _ in ("first", "unchanged"):
            sync_files(hub, Files(tmp_path, {path: text.encode() for path, text in files.items()}))
        return sum(query.startswith("SELECT") for query in asked)

    assert reads("few", 2) == reads("many", 20)
