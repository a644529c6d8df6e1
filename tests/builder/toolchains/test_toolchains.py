"""Toolchains from the real registries, and from a small index on loopback."""

import hashlib
import io
import json
import os
import shutil
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from patchhub.builder import BuildConfig, Builder, ContainerError, UnavailableError, clean
from patchhub.builder.toolchains.cache import Cache
from patchhub.errors import InputError, PatchhubError, RefusedError, UnreachableError
from tests.builder.kit import CACHE, Bench, until
from tests.support import patchhub

USES_DEMO = {"a.c": "#include <demo.h>\nint a = DEMO;\n"}
DEMO = {"touched": ["a.c"], "pypi": ["demo=={demo}"], "axes": {"demo": "1.0"}}


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@pytest.fixture
def nobody_there():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


@pytest.fixture
def index(monkeypatch):
    """Serves one wheel: a header beside 8 MB of library."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr("demo/include/demo.h", "#define DEMO 1\n")
        wheel.writestr("demo/lib/libdemo.so.1", bytes(8 << 20))
    state = SimpleNamespace(wheel=archive.getvalue(), ranges=True, sent=0)
    name, sha256 = "demo-1.0-py3-none-any.whl", hashlib.sha256(state.wheel).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, part = state.wheel, state.ranges and self.headers.get("Range")
            self.send_response(206 if part else 200)
            if self.path == "/demo/":
                listed = {"filename": name, "url": f"../{name}", "hashes": {"sha256": sha256}}
                body = json.dumps({"files": [listed]}).encode()
            elif part:
                first, last = map(int, part.removeprefix("bytes=").split("-"))
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
                body = body[first : last + 1]
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            state.sent += len(body)
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PATCHHUB_PYPI_URL", f"http://127.0.0.1:{server.server_port}")
        yield state
        server.shutdown()


@pytest.fixture
def fresh(tmp_path, bench):
    """A cache of its own. It borrows the shared compiler, in case the machine has none."""
    shared = bench.builder.toolchain({}, BuildConfig())
    for folder in (*shared.mounts.values(), CACHE / "builder/programs", CACHE / "builder/locks"):
        if folder.exists():
            copy = tmp_path / "cache" / folder.resolve().relative_to(CACHE.resolve())
            shutil.copytree(folder, copy, symlinks=True, copy_function=link_or_copy)
    return Bench(tmp_path, cache=tmp_path / "cache")


def test_versions_are_found_in_the_container_and_locked(bench, monkeypatch, nobody_there):
    axes = {"cuda": "12.8.1", "cudnn": "9.10.2.21", "cudnn-frontend": "1.16", "blas": "mkl"}
    toolchain = bench.builder.toolchain(axes, BuildConfig())
    assert toolchain.axes == {"cuda": "12.8", "cudnn": "9.10.2", "cudnn-frontend": "1.16.0"}
    locked = {package["name"]: package for package in json.loads(json.dumps(toolchain.packages))}
    assert locked["nvidia-cudnn-cu12"]["version"] == "9.10.2.21"
    assert len(locked["cuda-nvcc-impl"]["sha256"]) == 64

    monkeypatch.setenv("PATCHHUB_CONDA_URL", nobody_there)
    monkeypatch.setenv("PATCHHUB_PYPI_URL", nobody_there)
    assert Builder(CACHE).toolchain(axes | {"blas": "openblas"}, BuildConfig(defines=["X"])) == toolchain


def test_none_hides_a_cuda_that_the_host_may_have(bench):
    build = bench.build({"a.c": "#include <cuda.h>\n"}, touched=["a.c"], axes={"cuda": "none"})
    assert (build.result, build.phase) == ("error", "dependencies")
    assert "needs the header cuda.h" in build.reason
    assert "--cuda VERSION" in build.reason


@pytest.mark.parametrize(
    "axes", [{"cuda": "11.8"}, {"cuda": "13.0", "cudnn": "8"}, {"cuda": "none", "cudnn": "9"}], ids=str
)
def test_a_combination_that_does_not_exist_is_unavailable(bench, axes):
    with pytest.raises(UnavailableError):
        bench.builder.toolchain(axes, BuildConfig())


def test_bad_axes_are_named(bench):
    with pytest.raises(InputError, match="'twelve' is no version of cuda"):
        bench.builder.toolchain({"cuda": "twelve"}, BuildConfig())
    with pytest.raises(InputError, match="needs a value for the axis torch"):
        bench.builder.toolchain({}, BuildConfig(pypi=["torch=={torch}"]))
    with pytest.raises(InputError, match="does not know the versions of blas"):
        bench.builder.versions("blas")


def test_versions_ascend_by_number(bench):
    cuda, cudnn = bench.builder.versions("cuda"), bench.builder.versions("cudnn")
    assert cuda.index("12.8") < cuda.index("13.0")
    assert cudnn.index("8.9.7") < cudnn.index("9.9.0") < cudnn.index("9.10.2")


def test_a_registry_that_does_not_answer_is_unreachable(fresh, monkeypatch, nobody_there):
    monkeypatch.setenv("PATCHHUB_PYPI_URL", nobody_there)
    with pytest.raises(UnreachableError, match=r"127\.0\.0\.1 did not deliver"):
        fresh.job(**DEMO)
    monkeypatch.setenv("PATCHHUB_CONDA_URL", nobody_there)
    with pytest.raises(UnreachableError, match=r"127\.0\.0\.1 did not deliver"):
        fresh.job(axes={"cuda": "12.8"})


def test_bubblewrap_and_a_compiler_come_from_conda_forge(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    build = Bench(tmp_path).build(
        {"a.cpp": "#include <vector>\n"}, axes={"gcc": "12"}, command="g++ -c a.cpp; g++ -v"
    )
    assert build.result == "passed"
    assert "conda" in build.log
    assert "/builder/programs/bubblewrap/bin/bwrap" in build.reproduce


def test_an_installed_toolchain_needs_no_registry_and_is_checked(bench, monkeypatch, nobody_there):
    folder = str(
        bench.builder.toolchain({"cuda": "12.8", "gcc": "12"}, BuildConfig()).mounts["/opt/patchhub/env"]
    )
    monkeypatch.setenv("PATCHHUB_CONDA_URL", nobody_there)
    job = bench.job(
        {"k.cu": "__global__ void k() {}\n"}, touched=["k.cu"], axes={"cuda": "12"}, installed=[folder]
    )
    assert (job.toolchain.axes, job.toolchain.packages) == ({"cuda": "12.8"}, [])
    assert bench.all([job])[0].checked == ("k.cu",)
    with pytest.raises(UnavailableError, match=r"cuda 13\.0 was asked for, but the container has 12\.8"):
        bench.job(axes={"cuda": "13.0"}, installed=[folder])
    with pytest.raises(UnavailableError, match=r"no toolchain in /nowhere/cuda-13\.0"):
        bench.job(axes={"cuda": "13.0"}, installed=["/nowhere/cuda-{cuda}"])


@pytest.mark.parametrize(
    ("complaint", "kind", "message"),
    [
        ("#error -- unsupported GNU version!", UnavailableError, r"CUDA 12\.0 refuses GCC 12"),
        ("nvcc: Cannot allocate memory", PatchhubError, "could not be examined: nvcc: Cannot allocate"),
    ],
)
def test_an_nvcc_that_does_not_compile_is_explained(bench, tmp_path, complaint, kind, message):
    (nvcc := tmp_path / "cuda/bin/nvcc").parent.mkdir(parents=True)
    nvcc.write_text(
        f"#!/bin/sh\necho release 12.0, V12.0.1\n[ $1 = --version ] || ! echo '{complaint}' >&2\n"
    )
    nvcc.chmod(0o755)
    with pytest.raises(kind, match=message):
        bench.job(axes={"cuda": "12.0"}, installed=[str(tmp_path / "cuda")])


def test_a_recipe_cannot_mount_patchhubs_data(bench, tmp_path):
    (tmp_path / "bin").mkdir()
    with pytest.raises(InputError, match="which no build may see"):
        bench.job(installed=[str(tmp_path)])


def test_a_data_folder_among_the_hosts_programs_is_hidden(tmp_path, monkeypatch):
    folder = next(path for path in sorted(Path("/usr/share").glob("*/")) if any(path.iterdir()))
    monkeypatch.setenv("PATCHHUB_HOME", str(folder))
    assert Bench(tmp_path).build(command=f"ls -A {folder}/ | wc -l").log.endswith("\n0\n")


def test_without_a_container_nothing_runs_on_the_host(bench, tmp_path, monkeypatch):
    job = bench.job(command=f"touch {tmp_path}/ran")
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1\n"
    )
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    [build] = Bench(tmp_path).all([job])
    assert build.result == "error"
    assert "No permissions to create a namespace" in build.reason
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ContainerError, match="asks for podman, which is not installed"):
        bench.job(container="podman", image="localhost/any")


def test_only_the_headers_of_a_wheel_are_fetched_and_only_once(fresh, index):
    with ThreadPoolExecutor() as pool:
        builds = list(pool.map(lambda _: fresh.build(USES_DEMO, **DEMO), range(3)))
    assert [build.result for build in builds] == ["passed"] * 3
    assert index.sent < 2 << 20


@pytest.mark.usefixtures("index")
def test_an_install_that_was_cut_short_is_made_again(fresh):
    layer = fresh.job(**DEMO).toolchain.mounts["/opt/patchhub/wheels/demo"]
    (layer / "demo/include/demo.h").write_text("#error half written")
    layer.rename(layer.with_suffix(".part"))
    assert fresh.build(USES_DEMO, **DEMO).result == "passed"


def test_a_whole_wheel_must_have_its_hash(fresh, index):
    index.wheel += b"tampered"
    with pytest.raises(UnreachableError, match="does not have the SHA-256"):
        fresh.job(**DEMO, command="true")
    index.wheel, index.ranges = index.wheel.removesuffix(b"tampered"), False
    assert fresh.build(USES_DEMO, **DEMO).result == "passed"
    assert fresh.build(**DEMO, command="ls $(echo $LIBRARY_PATH | cut -d: -f1)/libdemo.so").result == "passed"


def age(cache):
    for path in (*cache.glob("builder/*/*"), *cache.glob("builder/results/*/*")):
        os.utime(path, (0, 0))


@pytest.mark.usefixtures("index")
def test_list_and_clean(fresh, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("PATCHHUB_CACHE", str(cache))
    old = fresh.job(USES_DEMO, **DEMO)
    age(cache)
    new = fresh.job({"b.c": ""}, touched=["b.c"])
    listed = patchhub("toolchain", "list", "--json").json["toolchains"]
    assert [entry["key"] for entry in listed] == [new.toolchain.key, old.toolchain.key]
    assert "demo 1.0" in patchhub("toolchain", "list").out

    assert [it.name for it in clean(cache, 30)] == [
        "downloads",
        f"toolchain {old.toolchain.key[:12]} (demo 1.0)",
    ]
    assert clean(cache, 30) == []
    assert [build.result for build in fresh.all([old, new])] == ["error", "passed"]
    assert fresh.build(USES_DEMO, **DEMO).result == "passed"

    age(cache)
    fresh.job()
    fresh.job(**DEMO)
    assert [it.name for it in clean(cache, 30)] == ["compiler results"]
    clean(cache, 0)
    assert patchhub("toolchain", "list", "--json").json == {"toolchains": []}
    assert not list((cache / "builder/layers").iterdir())


@pytest.mark.usefixtures("index")
def test_cleaning_spares_what_a_running_build_uses(fresh, tmp_path):
    cache = tmp_path / "cache"
    idle = fresh.job().toolchain
    job = fresh.job(USES_DEMO, **DEMO, command="echo go; until [ -e go ]; do sleep 0.05; done; gcc -c a.c")
    with ThreadPoolExecutor() as pool, fresh.builder.source("in use", lambda _: None) as tree:
        running = pool.submit(fresh.all, [job])
        until(lambda: fresh.shown)
        with fresh.builder.source("idle", lambda _: None) as idle_tree:
            pass
        removed = clean(cache, 0)
        next(cache.glob("builder/work/*/files/src")).joinpath("go").touch()
        assert (running.result()[0].result, tree.is_dir()) == ("passed", True)
    assert not idle_tree.exists()
    assert [it.name.split()[1] for it in removed if it.name.startswith("toolchain")] == [idle.key[:12]]


def test_cleaning_waits_for_an_installation_and_then_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr("patchhub.builder.toolchains.cache._CLEAN_TIMEOUT", 0.1)
    with Cache(tmp_path).installing(), pytest.raises(RefusedError, match="being installed"):
        clean(tmp_path, 0)


def test_the_longest_unused_trees_make_room(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHHUB_BUILD_CACHE_MB", "1")

    def kept(name):
        return Builder(tmp_path).source(name, lambda folder: (folder / "file").write_bytes(bytes(600_000)))

    with kept("in use") as busy:
        with kept("idle") as idle:
            pass
        with kept("new") as new:
            assert [it.is_dir() for it in (busy, idle, new)] == [True, False, True]
