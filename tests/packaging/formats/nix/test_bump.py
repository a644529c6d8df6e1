import base64
import hashlib
import io
import re
import subprocess
import tarfile
import zipfile

import pytest

from patchhub.packaging.formats.nix import spelling
from tests.kit import oven, tarball
from tests.nix.expressions import contents, write
from tests.nix.real_nix import Nix

OLD = "sha256-" + base64.b64encode(bytes(range(32))).decode()
GITHUB = 'fetchFromGitHub {{ owner = "b"; repo = "oven"; {rev}; hash = "' + OLD + '"; }}'


def package(source, version='version = "1.0";', body=""):
    return f"""{{ stdenv, fetchFromGitHub }}:
stdenv.mkDerivation rec {{
  pname = "oven";
  {version}
  src = {source};
{body}}}
"""


def github(rev='tag = "v${version}"', **options):
    return package(GITHUB.format(rev=rev), **options)


def hash_in(file):
    return re.search(r'(?:hash|sha256|sha512) = "(.*?)"', file.read_text())[1]


def nar_hash(folder):
    digits = subprocess.check_output(["nix-hash", "--type", "sha256", folder], text=True)
    return "sha256-" + base64.b64encode(bytes.fromhex(digits)).decode()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "oven"


@pytest.fixture
def releases(upstream):
    upstream.commit(oven(), tag="v1.0")
    upstream.commit(oven(s5=55), tag="v2.1")
    return upstream


@pytest.fixture
def refresh(cli, upstream, folder):
    def run(onto="2.1", *options, code=0):
        return cli.json("refresh", folder, "--repo", upstream.path, "--onto", onto, *options, code=code)

    return run


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (github(), {'"1.0"': '"2.1"'}),
        (github('rev = "refs/tags/v1.0"'), {"1.0": "2.1"}),
        (github('rev = "v" + version'), {'"1.0"': '"2.1"'}),
        (github(version='major = "1"; version = "${major}.0";'), {'"1"': '"2"', '}.0"': '}.1"'}),
        (github('tag = "v1.0"', version='name = "oven-1.0";'), {"1.0": "2.1"}),
        (github(version="inherit version;").replace(":\n", ':\nlet version = "1.0"; in\n'), {"1.0": "2.1"}),
        (github('tag = "v${final.version}"').replace("rec {", "(final: {") + ")", {"1.0": "2.1"}),
        (
            github(body='  # Since 1.0.\n  passthru.api = "1.0";\n').replace("\n", "\r\n"),
            {'n = "1.0': 'n = "2.1'},
        ),
    ],
)
def test_only_the_version_the_tag_and_the_hash_change(refresh, releases, folder, text, changes):
    file = write(folder, text)
    refresh("1.0")
    assert file.read_bytes().decode() == text
    assert refresh("latest")["is_finished"]
    for old, new in changes.items():
        text = text.replace(old, new)
    assert hash_in(file) != OLD
    assert file.read_bytes().decode() == text.replace(OLD, hash_in(file))
    again = refresh()
    assert (again["planned"], again["todo"]) == ([], [])


@pytest.mark.parametrize("joiner", "-_")
def test_a_tag_that_is_computed_from_the_version(refresh, upstream, folder, joiner):
    upstream.commit(oven(), tag=f"release-1{joiner}0")
    upstream.commit(oven(s5=55), tag=f"release-2{joiner}1")
    text = github(f'tag = "release-${{builtins.replaceStrings [ "." ] [ "{joiner}" ] version}}"')
    file = write(folder, text)
    refresh("latest")
    assert file.read_text() == text.replace("1.0", "2.1").replace(OLD, hash_in(file))


def test_a_commit_gets_an_unstable_version(cli, releases, folder):
    first, second = releases.commit(oven(s5=56)), releases.commit(oven(s5=57))
    day = releases.git("log", "-1", "--format=%cs")
    source = f'fetchgit {{ url = "{releases.path}"; tag = "v${{version}}"; hash = ""; }}'
    file = write(folder, package(source, body='  meta.changelog = "https://oven.test/${src.tag}";\n'))
    for commit in (first, second):
        cli("refresh", folder, "--onto", commit)
        text = file.read_text()
        assert f'rev = "{commit}"' in text
        assert re.search(rf'version = "2\.1-unstable-{day[:4]}-\d\d-\d\d"', text)
    assert "tag" not in text
    assert cli.json("refresh", folder, "--onto", "latest")["planned"] == []
    third = releases.commit(oven(s5=58), tag="v3.0")
    cli("refresh", folder, "--onto", "latest")
    assert all(it in file.read_text() for it in ('version = "3.0"', f'rev = "{third}"'))


@pytest.mark.parametrize(
    "text",
    [
        github(version='version = lib.removePrefix "v" "v1.0";'),
        package("other.src"),
        github().replace(f'"{OLD}"', f'{{ "1.0" = "{OLD}"; }}.${{version}}'),
    ],
)
def test_what_is_computed_is_left_to_a_person(refresh, releases, folder, text):
    file = write(folder, text)
    assert refresh(code=1)["problems"]
    assert file.read_text() == text


def odd_archive(kind):
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as zipped:
            zipped.writestr("oven/empty/", "")
            zipped.writestr("oven/oven.c", "int a;\n")
        return out.getvalue()
    with tarfile.open(fileobj=out, mode="w:gz") as tar:
        for name, kind_, mode, link in [
            ("z.sh", tarfile.REGTYPE, 0o755, ""),
            ("a/b", tarfile.REGTYPE, 0o644, ""),
            ("a.b", tarfile.SYMTYPE, 0o777, "a/b"),
            ("Twin", tarfile.LNKTYPE, 0o755, "oven/z.sh"),
            ("empty", tarfile.DIRTYPE, 0o755, ""),
        ]:
            entry = tarfile.TarInfo(f"oven/{name}")
            entry.type, entry.mode, entry.linkname = kind_, mode, link
            entry.size = 9 * (kind_ == tarfile.REGTYPE)
            tar.addfile(entry, io.BytesIO(b"some text"))
    return out.getvalue()


@pytest.mark.nix
@pytest.mark.parametrize(
    ("fetcher", "builtin", "suffix", "old", "length"),
    [
        ("fetchurl", "fetchurl", "tar.gz", OLD, 51),
        ("fetchurl", "fetchurl", "tar.gz", "1" * 64, 64),
        ("fetchzip", "fetchTarball", "tar.gz", "1" * 52, 52),
        ("fetchzip", "fetchTarball", "zip", "", 51),
    ],
)
def test_nix_accepts_the_hash_of_a_file_and_of_an_archive(
    cli, web, folder, tmp_path, fetcher, builtin, suffix, old, length
):
    for version, data in {"1/oven-1.0": tarball(oven()), "2/oven-2.1": odd_archive(suffix)}.items():
        (web.folder / version).parent.mkdir()
        (web.folder / f"{version}.{suffix}").write_bytes(data)
    url = f"{web.url}/${{lib.versions.major version}}/oven-${{version}}.{suffix}"
    file = write(folder, package(f'{fetcher} {{ url = "{url}"; sha256 = "{old}"; }}'))
    cli("refresh", folder, "--onto", "2.1")
    assert len(hash_in(file)) == length
    code = f"let lib.versions.major = builtins.substring 0 1; {fetcher} = builtins.{builtin}; in "
    code += f"(({file.read_text()}) {{ stdenv.mkDerivation = it: it; fetchFromGitHub = null; }}).src"
    assert Nix(tmp_path / "nix").eval(code).startswith("/nix/store/")


def test_a_hash_keeps_its_algorithm_and_an_address_its_literal_version(cli, web, folder):
    for version in ("1.0", "2.1"):
        (web.folder / f"oven-{version}.tar.gz").write_bytes(data := tarball(oven(s1=version)))
    file = write(
        folder, package(f'fetchurl {{ url = "{web.url}/oven-1.0.tar.gz"; sha512 = "{"1" * 128}"; }}')
    )
    cli("refresh", folder, "--onto", "2.1")
    assert hash_in(file) == hashlib.sha512(data).hexdigest()
    assert "/oven-2.1.tar.gz" in file.read_text()


@pytest.mark.parametrize(("name", "code"), [("hot-oven", 0), ("hot_oven", 1)])
def test_pypi_must_have_the_file_that_nix_asks_for(cli, web, folder, monkeypatch, name, code):
    monkeypatch.setenv("PATCHHUB_PYPI_URL", web.url)
    (web.folder / "hot-oven").mkdir()
    for stem in ("hot-oven-1.0", f"{name}-2.1"):
        (web.folder / "hot-oven" / f"{stem}.tar.gz").write_bytes(data := tarball(oven(s1=stem)))
    file = write(folder, package(f'fetchPypi {{ pname = "hot-oven"; inherit version; hash = "{OLD}"; }}'))
    cli("refresh", folder, "--onto", "latest", code=code)
    assert (spelling.decode(hash_in(file), "sha256") == hashlib.sha256(data).digest()) == (code == 0)


@pytest.fixture
def with_attributes(upstream):
    upstream.commit(oven(), tag="v1.0")
    rules = "*.ini text eol=crlf\n/tests export-ignore\nid.h export-subst\n"
    upstream.commit({".gitattributes": rules, "a.ini": "a\nb\n", "tests/t": "t\n", "id.h": "$Format:%H$\n"})
    return upstream


def add_submodule(upstream, tmp_path):
    inner = tmp_path / "inner"
    subprocess.run(["git", "clone", "-q", upstream.path, inner], check=True)
    upstream.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../inner", "lib/inner")
    upstream.git("commit", "-qm", "Add a submodule")
    upstream.git("tag", "v2.1")


@pytest.mark.nix
def test_nix_accepts_the_hash_of_a_forges_archive(refresh, with_attributes, folder, tmp_path):
    add_submodule(with_attributes, tmp_path)
    file = write(folder, github())
    refresh()
    with_attributes.git("archive", "--prefix=oven/", f"--output={tmp_path}/a.tar.gz", "v2.1")
    code = f'builtins.fetchTarball {{ url = "file://{tmp_path}/a.tar.gz"; sha256 = "{hash_in(file)}"; }}'
    assert Nix(tmp_path / "nix").eval(code).startswith("/nix/store/")


@pytest.mark.nix
@pytest.mark.parametrize("submodules", [True, False])
def test_nix_accepts_the_hash_of_a_checkout(cli, with_attributes, folder, tmp_path, submodules):
    add_submodule(with_attributes, tmp_path)
    option = "" if submodules else "fetchSubmodules = false;"
    source = (
        f'fetchgit {{ url = "{with_attributes.path}"; tag = "v${{version}}"; {option} hash = lib.fakeHash; }}'
    )
    file = write(folder, package(source))
    cli("refresh", folder, "--onto", "2.1")
    clone = ["git", "-c", "protocol.file.allow=always", "clone", "-q", *["--recursive"] * submodules]
    subprocess.run([*clone, with_attributes.path, tmp_path / "clone"], check=True)
    code = f"""builtins.path {{ path = {tmp_path}/clone; sha256 = "{hash_in(file)}";
      filter = path: _: baseNameOf path != ".git"; }}"""
    assert Nix(tmp_path / "nix").eval(code).startswith("/nix/store/")


@pytest.mark.nix
def test_an_archive_that_names_refs_is_hashed_as_the_forge_sends_it(
    refresh, with_attributes, folder, web, tmp_path
):
    with_attributes.commit({"id.h": "$Format:%D$\n"}, tag="v2.1")
    forge = f'protocol = "http"; domain = "{web.url.removeprefix("http://")}"; tag = "v${{version}}"'
    file = write(folder, text := github(forge).replace("= fetchFromGitHub", "= fetchFromGitea"))
    assert any("id.h" in it for it in refresh()["todo"])
    assert hash_in(file) == ""
    (web.folder / "b/oven/archive").mkdir(parents=True)
    (web.folder / "b/oven/archive/v2.1.tar.gz").write_bytes(tarball({"id.h": "tag: v2.1\n"}))
    (tmp_path / "sent").mkdir()
    (tmp_path / "sent/id.h").write_text("tag: v2.1\n")
    write(folder, text)
    refresh()
    assert hash_in(file) == nar_hash(tmp_path / "sent")


def test_hashes_that_need_a_build_are_next_steps(refresh, releases, folder):
    body = """  cargoHash = "a"; vendorHash = null;
      pnpmDeps = fetchPnpmDeps { inherit pname version src; hash = "b"; };
      manual = fetchurl { url = "https://oven.test/${version}.pdf"; hash = "c"; };
      logo = fetchurl { url = "https://oven.test/logo.png"; hash = "d"; };
      cargoLock.lockFile = ./Cargo.lock;
    """
    file = write(folder, github('tag = "v${version}"; postFetch = "rm $out/x"', body=body))
    assert refresh("1.0")["todo"] == []
    named = re.findall(r"`(.*?)`", " ".join(refresh()["todo"]))
    assert set(named) - {"hash"} == {"cargoHash", "pnpmDeps", "manual", "./Cargo.lock", "postFetch"}
    assert hash_in(file) == ""


@pytest.mark.parametrize(
    ("head", "body", "new_head", "new_body"),
    [
        (
            "{\n  lib,\n  fetchpatch,\n  mk,\n}:",
            "\n  # Why.\n  patches = [\n    URL\n  ];\n",
            "{\n  lib,\n  mk,\n}:",
            "",
        ),
        ("{ lib, mk, fetchpatch }:", "  patches = lib.optionals mk.on [ URL ];\n", "{ mk }:", ""),
        (
            "{ fetchpatch\n, mk\n}:",
            "  patches = [ URL ] ++ [ ./still.patch ];\n",
            "{ mk\n}:",
            "  patches = [ ./still.patch ];\n",
        ),
        (
            "{ mk, on ? true }:",
            "  patches = if on then [ ./taken.patch ] else [ ];\n  checks = [ ];\n",
            None,
            "  checks = [ ];\n",
        ),
        ("{ mk }:\nlet\n  fix = ./taken.patch;\nin", "  patches = [ fix ];\n", "{ mk }:", ""),
        (
            "{ mk }:",
            "  patches = [ ./taken.patch ];\n  passthru.all = patches;\n",
            None,
            "  patches = [ ];\n  passthru.all = patches;\n",
        ),
    ],
)
def test_what_a_dropped_patch_leaves_is_removed(refresh, upstream, folder, head, body, new_head, new_body):
    def text(first, last):
        return (
            github(body=last)
            .replace("{ stdenv, fetchFromGitHub }:", first)
            .replace("stdenv.mkDerivation", "mk")
        )

    upstream.commit(oven(), tag="v1.0")
    patches = {"taken": upstream.diff(oven(s14=41)), "still": upstream.diff(oven(s21=12))}
    commit = upstream.commit(oven(s14=41), tag="v2.1")
    body = body.replace("URL", f'(fetchpatch {{ url = "https://github.com/b/oven/commit/{commit}.patch"; }})')
    file = write(
        folder, text(head, body), **{name: it for name, it in patches.items() if name in head + body}
    )
    refresh()
    assert file.read_text() == text(new_head or head, new_body).replace("1.0", "2.1").replace(
        OLD, hash_in(file)
    )
    assert "taken.patch" not in contents(folder)


def test_a_submodule_on_this_machine_is_not_read_for_a_remote_source(refresh, releases, folder, tmp_path):
    subprocess.run(["git", "clone", "-q", releases.path, tmp_path / "own"], check=True)
    releases.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "own"), "lib")
    releases.git("commit", "-qm", "Add a submodule")
    releases.git("tag", "v3.0")
    file = write(folder, github('tag = "v${version}"; fetchSubmodules = true'))
    assert any("submodule" in it for it in refresh("3.0")["todo"])
    assert hash_in(file) == ""


def test_a_kernel_module_keeps_the_kernels_version(refresh, releases, folder):
    text = github('tag = "v1.0"', version='version = "1.0-${kernel.version}";')
    file = write(folder, text)
    refresh()
    assert file.read_text() == text.replace("1.0", "2.1").replace(OLD, hash_in(file))


@pytest.mark.parametrize(("text", "code"), [("shelf_99", 0), ("shelf_5 = 5;", 1)])
def test_a_text_that_an_optional_build_lacks_today_holds_no_bump(refresh, releases, folder, text, code):
    hook = f"lib.optionalString stdenv.isDarwin \"substituteInPlace oven.c --replace-fail '{text}' x\""
    write(folder, github(body=f"postPatch = {hook};"))
    assert refresh(code=code)["substitutions"][0]["status"] == ("gone" if code else "unchecked")
