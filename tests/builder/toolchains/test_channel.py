"""A small conda channel on loopback, behind a password."""

import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import rattler

from patchhub.builder import Toolchain, UnavailableError
from patchhub.builder.toolchains.axes import compiler_specs
from patchhub.builder.toolchains.cache import Cache
from patchhub.builder.toolchains.conda import Conda
from patchhub.builder.toolchains.layout import with_folder
from patchhub.errors import UnreachableError

SECRET = "0pen5esame"
NAME = "cuda-version-13.0-0.tar.bz2"
INDEX = {"name": "cuda-version", "version": "13.0", "build": "0", "build_number": 0, "subdir": "noarch"}


def package():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
        for name, text in {"info/index.json": json.dumps(INDEX), "info/files": "a.h\n", "a.h": ""}.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.getvalue()


@pytest.fixture
def channel(monkeypatch):
    data, ended = package(), threading.Event()
    record = INDEX | {"constrains": ["__cuda >=13"], "sha256": hashlib.sha256(data).hexdigest()}
    state = SimpleNamespace(stalls="never", files={f"noarch/{NAME}": data})
    state.files["noarch/repodata.json"] = json.dumps({"packages": {NAME: record}}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = state.files.get(self.path.removeprefix(f"/t/{SECRET}/forge/"))
            self.send_response(401 if "Authorization" not in self.headers else 200 if body else 404)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return body

        def do_GET(self):
            if self.path.endswith(state.stalls):
                ended.wait()
            else:
                self.wfile.write(self.do_HEAD() or b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/t/{SECRET}/forge"
        monkeypatch.setenv("PATCHHUB_CONDA_URL", address)
        yield state
        ended.set()
        server.shutdown()


def install(cache, spec="cuda-version=13"):
    conda = Conda(Cache(cache), print)
    packages = conda.lock([spec])
    return with_folder(Toolchain(), conda.layer(packages, "/opt/it"), "/opt/it", packages)


@pytest.mark.usefixtures("channel")
def test_a_mirrors_secret_is_in_nothing_that_a_build_or_a_reader_sees(tmp_path):
    toolchain = install(tmp_path)
    files = [path for path in toolchain.mounts["/opt/it"].rglob("*") if path.is_file()]
    assert "a.h" in [path.name for path in files]
    assert SECRET not in "".join([toolchain.model_dump_json(), *(path.read_text() for path in files)])
    with pytest.raises(UnavailableError) as caught:
        install(tmp_path, "cuda-version=14")
    assert SECRET not in str(caught.value.as_json())


@pytest.mark.parametrize("file", [NAME, "repodata.json"])
@pytest.mark.parametrize("fault", ["missing", "damaged", "stalled"])
def test_a_broken_mirror_is_unreachable_until_it_is_mended(channel, tmp_path, monkeypatch, file, fault):
    sound = dict(channel.files)
    with monkeypatch.context() as patch:
        patch.setattr("patchhub.builder.toolchains.conda._RETRIES", 0)
        if fault == "stalled":
            channel.stalls = file
            patch.setattr("patchhub.builder.toolchains.conda._INDEX_SECONDS", 1)
            patch.setattr("patchhub.builder.toolchains.conda._PACKAGE_SECONDS", 1)
        else:
            channel.files[f"noarch/{file}"] = None if fault == "missing" else b"<html>"
        with pytest.raises(UnreachableError) as caught:
            install(tmp_path)
    assert SECRET not in str(caught.value.as_json())
    channel.files, channel.stalls = sound, "never"
    assert install(tmp_path).packages[0]["version"] == "13.0"


@pytest.mark.usefixtures("channel")
def test_an_old_driver_does_not_hide_a_new_cuda(tmp_path, monkeypatch):
    with_driver = rattler.VirtualPackage.detect(
        rattler.VirtualPackageOverrides(cuda=rattler.Override.string("12.4"))
    )
    monkeypatch.setattr(rattler.VirtualPackage, "detect", lambda: with_driver)
    assert install(tmp_path).packages[0]["version"] == "13.0"


@pytest.mark.parametrize(
    ("cuda", "gcc"),
    [("", 12), ("13.0", 12), ("12.0", 12), ("11.8", 11), ("11.2", 10), ("11.0", 9), ("10.2", 8)],
)
def test_the_fetched_compiler_is_one_that_nvcc_accepts(cuda, gcc):
    assert compiler_specs(None, cuda)[0] == f"gxx={gcc}"
