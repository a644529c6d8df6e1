import hashlib
import subprocess
from types import SimpleNamespace

import pytest

from patchhub.packaging.formats.buildroot.hash_file import UNCHECKED
from tests.kit import oven, tarball

MK = """\
OVEN_VERSION_MAJOR = 1.0
OVEN_VERSION = $(OVEN_VERSION_MAJOR).1
OVEN_SITE = URL/v$(OVEN_VERSION_MAJOR)
OVEN_LICENSE_FILES = COPYING NOTICE

# 0001-taken.patch
OVEN_IGNORE_CVES += CVE-2020-1000

# 0001-taken.patch
# 0002-moved.patch
OVEN_AUTORECONF = YES

$(eval $(autotools-package))
"""


def digest(data, algorithm="sha256"):
    return hashlib.new(algorithm, data).hexdigest()


def state(folder):
    return {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


@pytest.fixture
def tree(upstream, web, tmp_path):
    """Oven 1.0.1 with two patches. 2.0.0 has one, moves the other's context, and changes NOTICE."""
    upstream.commit(oven(), tag="v1.0.1")
    patches = {
        "0001-taken.patch": upstream.diff(oven(s14=41)),
        "0002-moved.patch": upstream.diff(oven(s3=33)),
    }
    upstream.commit(oven(s14=41, s5=55), tag="v2.0.0")
    archives = {}
    for version, files in {"1.0.1": oven(), "2.0.0": oven(s14=41, s5=55)}.items():
        archives[version] = tarball(files | {"COPYING": "Free.\n", "NOTICE": version})
        (web.folder / f"v{version[:3]}").mkdir()
        (web.folder / f"v{version[:3]}/oven-{version}.tar.gz").write_bytes(archives[version])
    folder = tmp_path / "tree/package/oven"
    folder.mkdir(parents=True)
    for name, data in patches.items():
        (folder / name).write_bytes(b"From: A Baker <baker@example.org>\n\n" + data)
    (folder / "oven.mk").write_text(MK.replace("URL", web.url))

    def hashes(version, first=""):
        name, data = f"oven-{version}.tar.gz", archives[version]
        return (
            f"{first}# From https://example.org/v{version[:3]}/{name}.sums\n"
            f"md5  {digest(data, 'md5')}  {name}\nsha512  {digest(data, 'sha512')}  {name}\n"
            f"# Locally computed\nsha256  {digest(b'Free.' + bytes([10]))}  COPYING\n"
            f"sha256  {digest(version.encode())}  NOTICE\n"
        )

    (folder / "oven.hash").write_text(hashes("1.0.1"))
    return SimpleNamespace(top=tmp_path / "tree", folder=folder, hashes=hashes, mk=folder / "oven.mk")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_whole_bump_to_the_latest_release(cli, tree, web, tmp_path):
    ignored = tree.top / ".checkpackageignore"
    ignored.write_text(
        "package/oven/0001-taken.patch lib_patch.Sob\npackage/oven/0002-moved.patch lib_patch.Sob\n"
    )
    report = cli.json("refresh", tree.folder, "--onto", "latest")
    assert [it["status"] for it in report["patches"]] == ["upstreamed", "rebased"]
    assert tree.mk.read_text() == (
        "OVEN_VERSION_MAJOR = 2.0\nOVEN_VERSION = $(OVEN_VERSION_MAJOR).0\n"
        f"OVEN_SITE = {web.url}/v$(OVEN_VERSION_MAJOR)\nOVEN_LICENSE_FILES = COPYING NOTICE\n\n"
        "# 0002-moved.patch\nOVEN_AUTORECONF = YES\n\n$(eval $(autotools-package))\n"
    )
    assert (tree.folder / "oven.hash").read_text() == tree.hashes("2.0.0", f"{UNCHECKED}\n")
    assert ignored.read_text() == "package/oven/0002-moved.patch lib_patch.Sob\n"
    assert [sum(name in it for it in report["todo"]) for name in ("NOTICE", "COPYING", UNCHECKED)] == [
        1,
        0,
        1,
    ]
    (patch,) = tree.folder.glob("*.patch")
    assert (patch.name, patch.read_text()[:13]) == ("0002-moved.patch", "From: A Baker")
    (tmp_path / "oven.c").write_text(oven(s14=41, s5=55)["oven.c"])
    subprocess.run(["patch", "-F0", "-p1", "-i", patch], cwd=tmp_path, check=True)
    assert (tmp_path / "oven.c").read_text() == oven(s14=41, s5=55, s3=33)["oven.c"]
    bumped = state(tree.top)
    assert cli.json("refresh", tree.folder, "--onto", "2.0.0")["todo"] == []
    assert state(tree.top) == bumped


def test_a_version_set_by_hand_gets_its_hashes_and_line_ends_stay(cli, tree):
    edit(
        tree.mk, "1.0\nOVEN_VERSION = $(OVEN_VERSION_MAJOR).1", "2.0\nOVEN_VERSION = $(OVEN_VERSION_MAJOR).0"
    )
    hashes = tree.folder / "oven.hash"
    hashes.write_bytes(hashes.read_bytes().replace(b"\n", b"\r\n"))
    cli("refresh", tree.folder, "--onto", "2.0.0", "--from", "1.0.1")
    assert hashes.read_bytes().decode() == tree.hashes("2.0.0", f"{UNCHECKED}\n").replace("\n", "\r\n")


@pytest.mark.parametrize(("name", "code"), [("oven.mk", 2), ("oven.hash", 1)])
def test_a_file_with_only_carriage_returns_is_refused(cli, tree, name, code):
    (tree.folder / name).write_bytes((tree.folder / name).read_bytes().replace(b"\n", b"\r"))
    answer = cli("refresh", tree.folder, "--onto", "2.0.0", code=code)
    assert "LF line ends" in answer.out + answer.err


def test_a_versions_folder_is_renamed(cli, tree):
    (tree.folder / "1.0.1").mkdir()
    for it in [*tree.folder.glob("*.patch"), tree.folder / "oven.hash"]:
        it.rename(tree.folder / "1.0.1" / it.name)
    cli("refresh", tree.folder, "--onto", "2.0.0")
    assert sorted(state(tree.folder)) == ["2.0.0/0002-moved.patch", "2.0.0/oven.hash", "oven.mk"]
    assert not (tree.folder / "1.0.1").exists()
    assert (tree.folder / "2.0.0/oven.hash").read_text() == tree.hashes("2.0.0", f"{UNCHECKED}\n")


def test_a_checkouts_hash_and_a_last_reason_are_next_steps(cli, tree, upstream):
    source = f"OVEN_VERSION = v1.0.1\nOVEN_SITE = {upstream.path}\nOVEN_SITE_METHOD = git\n"
    tree.mk.write_text(source + "# 0001-taken.patch\nOVEN_AUTORECONF = YES\n")
    (tree.folder / "oven.hash").write_text(f"sha256  {'0' * 64}  oven-v1.0.1-git4.tar.gz\n")
    todo = cli.json("refresh", tree.folder, "--onto", "latest")["todo"]
    assert tree.mk.read_text().startswith("OVEN_VERSION = v2.0.0\n")
    assert "make oven-source" in todo[0]
    assert "oven.mk:4" in todo[1]


def test_a_downloaded_patch_that_upstream_has_goes_with_its_hash(cli, tree, web):
    data = (tree.folder / "0001-taken.patch").read_bytes()
    (tree.folder / "0001-taken.patch").rename(web.folder / "fix.patch")
    edit(tree.mk, "OVEN_LICENSE_FILES", f"# A fix\nOVEN_PATCH = {web.url}/fix.patch\nOVEN_LICENSE_FILES")
    (tree.folder / "oven.hash").write_text(tree.hashes("1.0.1") + f"sha256  {digest(data)}  fix.patch\n")
    cli("refresh", tree.folder, "--onto", "2.0.0")
    assert b"fix" not in b"".join(state(tree.folder).values())


def test_a_source_two_folders_deep(cli, tree, web):
    edit(tree.mk, "OVEN_LICENSE_FILES = COPYING NOTICE", "OVEN_STRIP_COMPONENTS = 2")
    for version, files in {"1.0.1": oven(), "2.0.0": oven(s14=41, s5=55)}.items():
        (web.folder / f"v{version[:3]}/oven-{version}.tar.gz").write_bytes(tarball(files, "oven/src/"))
    report = cli.json("refresh", tree.folder, "--onto", "2.0.0")
    assert [it["status"] for it in report["patches"]] == ["upstreamed", "rebased"]


@pytest.fixture
def libs(tree):
    """A second package, which takes the first one's version and source, and links to its files."""
    folder = tree.folder / "oven-libs"
    folder.mkdir()
    (folder / "oven-libs.mk").write_text(
        "OVEN_LIBS_VERSION = $(OVEN_VERSION)\nOVEN_LIBS_SITE = $(OVEN_SITE)\n"
        "OVEN_LIBS_SOURCE = oven-$(OVEN_VERSION).tar.gz\n"
    )
    (folder / "oven-libs.hash").symlink_to("../oven.hash")
    for it in tree.folder.glob("*.patch"):
        (folder / it.name).symlink_to(f"../{it.name}")
    return folder


def test_a_package_that_shares_everything_moves_along(cli, tree, libs):
    cli("refresh", tree.folder, "--onto", "2.0.0")
    assert sorted(it.name for it in libs.iterdir() if it.is_symlink()) == [
        "0002-moved.patch",
        "oven-libs.hash",
    ]
    assert cli.json("refresh", libs, "--onto", "2.0.0")["planned"] == []


@pytest.mark.parametrize("is_set_by_hand", [False, True])
def test_a_package_that_repeats_the_version_and_links_the_hashes(cli, tree, web, is_set_by_hand):
    headers = tree.top / "package/heads"
    headers.mkdir()
    (headers / "heads.hash").symlink_to("../oven/oven.hash")
    (headers / "heads.mk").write_text(
        f"HEADS_VERSION = 1.0.1\nHEADS_SITE = {web.url}/v$(basename $(HEADS_VERSION))\n"
        "HEADS_SOURCE = oven-$(HEADS_VERSION).tar.gz\n"
    )
    if is_set_by_hand:
        edit(
            tree.mk,
            "1.0\nOVEN_VERSION = $(OVEN_VERSION_MAJOR).1",
            "2.0\nOVEN_VERSION = $(OVEN_VERSION_MAJOR).0",
        )
    cli("refresh", tree.folder, "--onto", "2.0.0", code=int(is_set_by_hand))
    version = (headers / "heads.mk").read_text().split()[2]
    assert version == ("1.0.1" if is_set_by_hand else "2.0.0")
    assert f"oven-{version}.tar.gz" in (headers / "heads.hash").read_text()


@pytest.mark.parametrize("case", ["own version", "own hashes", "from the follower"])
def test_no_package_that_shares_a_part_is_broken(cli, tree, libs, case):
    if case == "own version":
        edit(libs / "oven-libs.mk", "$(OVEN_VERSION)", "1.0.1")
    elif case == "own hashes":
        (libs / "oven-libs.hash").unlink()
        (libs / "oven-libs.hash").write_text(tree.hashes("1.0.1"))
    before = state(tree.top)
    cli("refresh", libs if case == "from the follower" else tree.folder, "--onto", "2.0.0", code=1)
    assert state(tree.top) == before


def test_a_package_from_pypi_gets_its_new_folder_and_name(cli, tree, web, monkeypatch):
    files = {"aa/aa/aaaa/Oven-1.0.1.tar.gz": oven(), "bb/bb/bbbb/oven-2.0.0.tar.gz": oven(s14=41, s5=55)}
    for name, source in files.items():
        (web.folder / "packages" / name).parent.mkdir(parents=True)
        (web.folder / "packages" / name).write_bytes(tarball(source))
    (web.folder / "simple/oven").mkdir(parents=True)
    links = "".join(f'<a href="/packages/{it}">{it.rpartition("/")[2]}</a>' for it in files)
    (web.folder / "simple/oven/index.html").write_text(links)
    monkeypatch.setenv("PATCHHUB_PYPI_URL", f"{web.url}/simple")
    (tree.folder / "oven.hash").unlink()
    text = (
        "OVEN_VERSION = {}\nOVEN_SOURCE = {}-$(OVEN_VERSION).tar.gz\n"
        "OVEN_SITE = https://files.pythonhosted.org/packages/{}\n$(eval $(python-package))\n"
    )
    tree.mk.write_text(text.format("1.0.1", "Oven", "aa/aa/aaaa"))
    cli("refresh", tree.folder, "--onto", "latest")
    assert tree.mk.read_text() == text.format("2.0.0", "oven", "bb/bb/bbbb")
