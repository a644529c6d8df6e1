"""Real containers. Podman and Docker get a private store and an image made from this machine's shell."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.builder.kit import Bench

IMAGE = "localhost/patchhub-test:13.0"
PROGRAMS = ("sh", "cat", "head", "tr", "sleep", "env", "ls", "yes", "touch")
GLIBC = ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(
    params=["bubblewrap", *(pytest.param(it, marks=pytest.mark.oci) for it in ("podman", "docker"))]
)
def anywhere(request, tmp_path, monkeypatch):
    """A bench for each back end in turn."""
    if request.param == "bubblewrap":
        return Bench(tmp_path)
    for name, value in request.getfixturevalue(request.param).items():
        monkeypatch.setenv(name, value)
    return Bench(tmp_path, {"container": request.param, "image": IMAGE})


@pytest.fixture(scope="session")
def root_file_system(tmp_path_factory):
    """A shell and little else: the builder must bring the compiler."""
    files = {f"bin/{name}": shutil.which(name) for name in PROGRAMS}
    linked = subprocess.run(["ldd", *files.values()], capture_output=True, text=True, check=True).stdout
    libraries = set(re.findall(r"(/\S+) \(0x", linked))
    libc = next(Path(path) for path in libraries if path.endswith("/libc.so.6"))
    files |= {path[1:]: path for path in libraries | {str(libc.with_name(name)) for name in GLIBC}}
    path = tmp_path_factory.mktemp("image") / "root.tar"
    with tarfile.open(path, "w", dereference=True) as archive:
        for folder in sorted({str(it) for inside in files for it in Path(inside).parents}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for inside, outside in files.items():
            archive.add(outside, inside)
    return path


@contextmanager
def short_folder():
    """Both engines put sockets in it, whose paths must be short."""
    with tempfile.TemporaryDirectory(prefix="ph-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def podman(root_file_system):
    with short_folder() as folder:
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
        )
        (folder / "containers.conf").write_text(
            f'[engine]\nruntime = "runc"\ntmp_dir = "{folder}/tmp"\nevents_logger = "none"\n'
            f'lock_type = "file"\n[network]\nnetwork_config_dir = "{folder}/net"\n'
        )
        env = {
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
            "CONTAINERS_CONF": f"{folder}/containers.conf",
        }
        subprocess.run(["podman", "import", root_file_system, IMAGE], env=os.environ | env, check=True)
        yield env


@pytest.fixture(scope="session")
def docker(root_file_system):
    """A daemon of our own, in namespaces of its own. Starting one takes root."""
    with short_folder() as folder, (folder / "log").open("w") as log:
        env = {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": f"{folder}/client"}
        (folder / "daemon.json").write_text("{}")
        start = (
            "for own in /run /opt /etc/docker; do [ ! -d $own ] || mount -t tmpfs tmpfs $own; done; "
            f"exec dockerd --config-file {folder}/daemon.json --host {env['DOCKER_HOST']} "
            f"--data-root {folder}/data --exec-root {folder}/x --pidfile {folder}/pid "
            "--storage-driver vfs --bridge none --iptables=false"
        )
        with subprocess.Popen(["unshare", "--mount", "--net", "sh", "-c", start], stderr=log) as daemon:
            try:
                load, deadline = ["docker", "import", root_file_system, IMAGE], time.monotonic() + 120
                while subprocess.run(load, env=os.environ | env, capture_output=True, check=False).returncode:
                    assert daemon.poll() is None, (folder / "log").read_text()
                    assert time.monotonic() < deadline, (folder / "log").read_text()
                    time.sleep(0.2)
                yield env
            finally:
                daemon.terminate()
