"""Podman and Docker, with any image that has a shell."""

import csv
import io
import json
import os
import re
import resource
import subprocess
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from patchhub.builder.config import Limits
from patchhub.builder.containers.base import Container, ContainerError, ContainerRun, Running
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.toolchains.model import UnavailableError
from patchhub.errors import UnreachableError
from patchhub.upstream.locations import redact

# An engine keeps a container alive when its client dies. Ours ends when standard input closes.
# A limit kills one process, which looks like any failure, so the control group's counters are read.
_EXIT_WITH_CLIENT = """exec 3<&0; "$@" & job=$!; (cat <&3; kill -9 $job) >/dev/null 2>&1 & wait $job && exit
status=$?
for file in memory.events memory/memory.oom_control pids.events pids/pids.events; do
  [ -r /sys/fs/cgroup/$file ] && while read -r name count; do
    case $file:$name:$count in
      memory*:oom_kill:[1-9]*) printf '\\n[the limit on memory was reached]\\n' >&2;;
      pids*:max:[1-9]*) printf '\\n[the limit on processes was reached]\\n' >&2;;
    esac
  done < /sys/fs/cgroup/$file
done
exit $status"""
# A build can kill the script above. This one runs outside, and removes the container if patchhub dies.
_WATCHER = 'read -r _ || exec "$0" rm --force "$1"'
_MOST = 16384
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NO_SUCH_IMAGE = re.compile(
    r"(?:manifest|name) unknown|manifest for \S+ not found|: not found$|no matching manifest|no image found"
    r"|pull access denied|access to the resource is denied|invalid reference"
)


def _ask(engine: str, *args: str, seconds: int = 120) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [engine, *args], input="", capture_output=True, errors="replace", timeout=seconds, check=False
        )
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
        info = {}
        with suppress(ValueError):
            info = json.loads(answer.stdout)
        if answer.returncode or not info or info.get("ServerErrors"):
            said = redact(answer.stderr.strip() or " ".join(info.get("ServerErrors") or ()))
            raise ContainerError(f"{engine} does not answer: {said}", hint=self.advice(said))
        if host := info.get("host"):
            rootless = host["security"]["rootless"]
            held = [] if rootless and host["cgroupVersion"] == "v1" else host["cgroupControllers"] or []
            limits = {"memory": "memory" in held, "processes": "pids" in held}
            self._own = ["--http-proxy=false", "--read-only-tmpfs=false", "--pid=private"]
            # Podman's configuration may otherwise pass in the host's names, secrets and environment.
            self._own += ["--no-hosts", "--security-opt=mask=/run/secrets"]
            self._own += [] if host.get("serviceIsRemote") else ["--env-host=false"]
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

    def advice(self, said: str) -> str:
        if "unknown flag" in said:
            return "Install Podman 4 or Docker 20.10, or newer."
        if "source path does not exist" in said:
            return "The engine must run on this machine, and see PATCHHUB_CACHE at the same path."
        return f"Check that `{self._engine} run` works for this user, and that the image has /bin/sh."

    def reached(self, log: str, limits: Limits) -> str:
        last = log[-1000:].splitlines()[-4:]
        for name, field in (("memory", "memory_mb"), ("processes", "processes")):
            if name not in self.unenforced and f"[the limit on {name} was reached]" in last:
                return f"limits.{field} = {getattr(limits, field)}"
        return ""

    def command(self, run: ContainerRun, argv: Sequence[str], tree: str, tmp: str) -> list[str]:
        line = [self._engine, "run", "--rm", "--pull=never", "--network=none", "--read-only", *self._own]
        line += ["--cap-drop=all", "--security-opt=no-new-privileges", "--security-opt=label=disable"]
        line += ["--no-healthcheck", "--stop-timeout=0", "--log-driver=none"]
        line += [f"--user={self._user}", f"--workdir={run.folder}"]
        if "memory" not in self.unenforced:
            line += [f"--memory={run.limits.memory_mb}m", f"--memory-swap={run.limits.memory_mb}m"]
        if "processes" not in self.unenforced:
            line += [f"--pids-limit={run.limits.processes}"]
        line += [f"--device={device}" for device in run.devices]
        line += [_bind(outside, inside) for inside, outside in run.mounts.items()]
        line += [_bind(tree, SOURCE, writable=run.writable), _bind(tmp, "/tmp", writable=True)]  # noqa: S108
        line += [_bind(outside, f"{SOURCE}/{path}") for path, outside in run.replaced.items()]
        line += [f"--env={name}={value}" for name, value in run.env.items()]
        return [*line, f"--entrypoint={argv[0]}", self._image, *argv[1:]]

    def start(self, run: ContainerRun, argv: Sequence[str], tmp: Path) -> Running:
        name = f"patchhub-{uuid.uuid4().hex}"
        line = self.command(run, ["/bin/sh", "-c", _EXIT_WITH_CLIENT, "sh", *argv], str(run.tree), str(tmp))
        return _Named([*line[:2], "--interactive", f"--name={name}", *line[2:]], name, tmp)


def _bind(outside: Path | str, inside: str, *, writable: bool = False) -> str:
    """Not --volume: where its daemon does not see a folder, Docker would mount an empty one."""
    fields = io.StringIO()
    row = ["type=bind", f"source={outside}", f"target={inside}", *([] if writable else ["readonly"])]
    csv.writer(fields, lineterminator="").writerow(row)
    return f"--mount={fields.getvalue()}"


class _Named(Running):
    def __init__(self, command: Sequence[str], name: str, tmp: Path) -> None:
        self._engine, self._name = command[0], name
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, self._engine, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        super().__init__(command, None, tmp)  # Podman leaves a file in its folder when memory runs out.

    def end(self) -> None:
        try:
            # Repeated, because the container may not exist yet.
            for _ in range(30):
                if self.process.poll() is not None:
                    break
                _ask(self._engine, "kill", self._name, seconds=30)
                with suppress(subprocess.TimeoutExpired):
                    self.process.communicate(timeout=1)
        finally:
            self.process.kill()
            # A client that has failed may leave its container behind.
            try:
                self._watcher.communicate(b"" if self.process.wait() else b"\n", timeout=30)
            except subprocess.TimeoutExpired:
                self._watcher.kill()
                self._watcher.wait()


def image_id(engine: str, image: str, progress: Callable[[str], None]) -> str:
    """The id of an image, which is pulled if the engine lacks it."""
    inspect = ("image", "inspect", "--format", "{{.Id}}")
    found = _ask(engine, *inspect, image)
    if found.returncode:
        Engine(
            engine, image
        )  # Raises if the engine is down, so that this is not reported as a missing image.
        # Without a terminal, Podman refuses a name that has no registry.
        image = image if re.match(r"(?:localhost|[^/]*[.:][^/]*)/", image) else f"docker.io/{image}"
        progress(f"Pulling {image}")
        pulled = _ask(engine, "pull", "--quiet", image, seconds=3600)
        said = redact(pulled.stderr.strip())[-600:]
        if pulled.returncode and _NO_SUCH_IMAGE.search(said):
            hint = "Check the name and the tag, and log in if the image is private."
            raise UnavailableError(f"There is no image {image}: {said}", hint=hint)
        if pulled.returncode or (found := _ask(engine, *inspect, image)).returncode:
            hint = f"Check the network, or load the image with `{engine} load`."
            raise UnreachableError(f"{image} could not be pulled: {said}", hint=hint)
    return found.stdout.strip()
