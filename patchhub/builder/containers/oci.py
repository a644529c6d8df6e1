"""Podman and Docker, with any image that has a shell."""

import json
import os
import resource
import subprocess
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from patchhub.builder.containers.base import Container, ContainerError, Run, Running
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.toolchains.model import UnavailableError
from patchhub.errors import UnreachableError

# An engine keeps a container alive when its client dies. Ours ends when standard input closes.
_TETHER = 'exec 3<&0; "$@" & job=$!; (cat <&3; kill -9 $job) >/dev/null 2>&1 & wait $job'
_MOST = 16384
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NO_SUCH_IMAGE = ("manifest unknown", "not found", "does not exist", "denied", "invalid reference")


def _ask(engine: str, *args: str, seconds: int = 120) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run([engine, *args], capture_output=True, text=True, timeout=seconds, check=False)
    except FileNotFoundError:
        hint = "Install it, or take `container` and `image` out of the recipe to use bubblewrap."
        raise ContainerError(f"The recipe asks for {engine}, which is not installed.", hint=hint) from None
    except subprocess.TimeoutExpired:
        message = f"`{engine} {args[0]}` gave no answer in {seconds} seconds."
        raise ContainerError(message, hint=f"Check that `{engine} info` works.") from None


class Engine(Container):
    def __init__(self, engine: str, image: str) -> None:
        self._engine, self._image = engine, image
        answer = _ask(engine, "info", "--format", "{{json .}}")
        info = json.loads(answer.stdout) if answer.returncode == 0 else {}
        if not info or info.get("ServerErrors"):
            raise ContainerError(f"{engine} does not answer: {answer.stderr.strip()}", hint=self.advice)
        if host := info.get("host"):
            rootless = host["security"]["rootless"]
            held = [] if rootless and host["cgroupVersion"] == "v1" else host["cgroupControllers"] or []
            limits = {"memory": "memory" in held, "processes": "pids" in held}
            self._own = ["--http-proxy=false", "--read-only-tmpfs=false", "--pid=private"]
            # Podman's defaults may lie above the user's own hard limits, and then nothing starts.
            for name, kind in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
                most = min(limit for limit in (resource.getrlimit(kind)[1], _MOST) if limit > 0)
                self._own.append(f"--ulimit={name}={most}:{most}")
        else:
            rootless = "name=rootless" in (info.get("SecurityOptions") or [])
            limits = {"memory": bool(info.get("MemoryLimit")), "processes": bool(info.get("PidsLimit"))}
            self._own = [f"--env={name}=" for proxy in _PROXIES for name in (proxy, proxy.upper())]
        self._user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        self.unenforced = tuple(name for name, enforced in limits.items() if not enforced)

    @property
    def advice(self) -> str:
        return f"Check that `{self._engine} run` works for this user, and that the image has /bin/sh."

    def command(self, run: Run, argv: Sequence[str], tree: str, tmp: str) -> list[str]:
        line = [self._engine, "run", "--rm", "--pull=never", "--network=none", "--read-only", *self._own]
        line += ["--cap-drop=all", "--security-opt=no-new-privileges", "--security-opt=label=disable"]
        line += ["--log-driver=none", f"--user={self._user}", f"--workdir={run.folder}"]
        if "memory" not in self.unenforced:
            line += [f"--memory={run.limits.memory_mb}m", f"--memory-swap={run.limits.memory_mb}m"]
        if "processes" not in self.unenforced:
            line += [f"--pids-limit={run.limits.processes}"]
        line += [f"--device={device}" for device in run.devices]
        line += [f"--volume={outside}:{inside}:ro" for inside, outside in run.mounts.items()]
        line += [f"--volume={tree}:{SOURCE}:{'rw' if run.writable else 'ro'}", f"--volume={tmp}:/tmp"]
        line += [f"--volume={outside}:{SOURCE}/{path}:ro" for path, outside in run.replaced.items()]
        line += [f"--env={name}={value}" for name, value in run.env.items()]
        return [*line, f"--entrypoint={argv[0]}", self._image, *argv[1:]]

    def start(self, run: Run, argv: Sequence[str], tmp: Path) -> Running:
        name = f"patchhub-{uuid.uuid4().hex}"
        line = self.command(run, ["/bin/sh", "-c", _TETHER, "sh", *argv], str(run.tree), str(tmp))
        return _Named([*line[:2], "--interactive", f"--name={name}", *line[2:]], name)


class _Named(Running):
    def __init__(self, command: Sequence[str], name: str) -> None:
        super().__init__(command, env=None)
        self._engine, self._name = command[0], name

    def kill(self) -> None:
        # Repeated, because the container may not exist yet.
        for _ in range(30):
            _ask(self._engine, "kill", self._name)
            with suppress(subprocess.TimeoutExpired):
                self.process.communicate(timeout=1)
                return
        self.process.kill()
        _ask(self._engine, "rm", "--force", self._name)


def image_id(engine: str, image: str, progress: Callable[[str], None]) -> str:
    """The id of an image, which is pulled if the engine lacks it."""
    inspect = ("image", "inspect", "--format", "{{.Id}}", image)
    found = _ask(engine, *inspect)
    if found.returncode:
        Engine(engine, image)  # Tells an engine that is down from an image that is missing.
        progress(f"Pulling {image}")
        pulled = _ask(engine, "pull", image, seconds=3600)
        said = pulled.stderr.strip().rpartition("\n")[2]
        if pulled.returncode and any(sign in said for sign in _NO_SUCH_IMAGE):
            hint = "Check the name and the tag, and log in if the image is private."
            raise UnavailableError(f"There is no image {image}: {said}", hint=hint)
        if pulled.returncode or (found := _ask(engine, *inspect)).returncode:
            hint = f"Check the network, or load the image with `{engine} load`."
            raise UnreachableError(f"{image} could not be pulled: {said}", hint=hint)
    return found.stdout.strip()
