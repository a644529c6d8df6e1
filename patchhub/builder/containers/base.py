"""The base class of the container back ends, and the loop that supervises a run."""

import codecs
import os
import re
import selectors
import shlex
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchhub.builder.config import Limits
from patchhub.builder.containers.streams import CappedLog, LiveOutput, Reader
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.disk import Growth, Stop, check_room
from patchhub.errors import PatchhubError

REPORT = "/tmp/patchhub-report"  # noqa: S108
"""A file whose content is returned in `Exit.report`."""

# An engine's exit status does not separate its own errors from the command's, so print both start and end.
_WRAPPER = (
    'echo started; ("$@") >&2 </dev/null; status=$?; '
    f'[ ! -f {REPORT} ] || cat {REPORT} || exit; echo; echo "ended $status"; exit $status'
)
_STARTED = "started\n"
_ENDED = re.compile(r"\nended (\d+)\n\Z")
_KILLED = 137
_LARGEST_REPORT = 32 << 20
EXCERPT = 1 << 20
_TICK = 0.05

Poll = Callable[[], str]
"""Called while a process runs. Returns the limit that it has exceeded, if any."""


class ContainerError(PatchhubError):
    """No container could be started."""

    code = "no-container"


@dataclass(frozen=True)
class ContainerRun:
    """A command, and everything that its container can see.

    `mounts` maps paths in the container to read-only host paths; `replaced` does the same for files of the
    tree. `links` are the symbolic links that turn the mounts into a root file system. If there are none,
    bubblewrap mounts the host's programs.
    """

    argv: Sequence[str]
    tree: Path
    limits: Limits = field(default_factory=Limits)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    folder: str = SOURCE
    writable: bool = False
    devices: Sequence[Path] = ()
    replaced: Mapping[str, Path] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Exit:
    """`log` is an excerpt. `exceeded` names the limit that stopped the run, if any."""

    code: int
    log: str
    report: str
    exceeded: str = ""


class Container(ABC):
    unenforced: tuple[str, ...] = ()

    @abstractmethod
    def command(self, run: ContainerRun, argv: Sequence[str], tree: str, tmp: str) -> list[str]:
        """The command line that runs `argv` in a container, with these host folders as /src and /tmp."""

    @abstractmethod
    def start(self, run: ContainerRun, argv: Sequence[str], tmp: Path) -> "Running": ...

    def reproduce(self, run: ContainerRun) -> str:
        """A shell command that does the same in the current folder."""
        line = shlex.join(self.command(replace(run, replaced={}), run.argv, "@TREE@", "@TMP@"))
        return line.replace("@TREE@", '"$PWD"').replace("@TMP@", '"$(mktemp -d)"')

    def run(
        self,
        run: ContainerRun,
        tmp: Path,
        stop: Stop,
        *readers: Reader,
        show: Callable[[str], None] = lambda _: None,
    ) -> Exit:
        """Run to the end or to a limit. Nothing in the container is alive when this returns."""
        stop.check()
        check_room(tmp)
        limits = run.limits
        log, report, live = CappedLog(EXCERPT), CappedLog(_LARGEST_REPORT), LiveOutput(show)
        written = Growth([tmp, run.tree] if run.writable else [tmp])

        def full(*, now: bool = False) -> str:
            is_over = written.bytes(now=now) > limits.disk_mb << 20
            return f"limits.disk_mb = {limits.disk_mb}" if is_over else ""

        def check() -> str:
            stop.check()
            check_room(tmp)
            live.flush()
            return full() or running.over(limits)

        running = self.start(run, ["/bin/sh", "-c", _WRAPPER, "sh", *run.argv], tmp)
        exceeded = running.supervise([report], [log, live, *readers], limits, check)
        code = running.process.returncode
        live.flush(last=True)
        text = log.read().decode()
        exceeded = exceeded or full(now=True) or (self.reached(text, limits) if code else "")
        ended = Exit(code, text, report.read().decode(), exceeded)
        if ended.code:
            check_room(tmp)
        return ended if ended.exceeded else self._unwrapped(ended)

    def _unwrapped(self, ended: Exit) -> Exit:
        if found := _ENDED.search(ended.report):
            return Exit(int(found[1]), ended.log, ended.report[len(_STARTED) : found.start()])
        said = ended.log[-600:].strip().rstrip(".") or f"exit status {ended.code}"
        if not ended.report.startswith(_STARTED):
            raise ContainerError(f"The container did not start: {said}.", hint=self.advice(said))
        if ended.code == _KILLED or ended.code < 0:
            return Exit(ended.code, ended.log, "")
        raise ContainerError(f"The container ended before its command did: {said}.", hint="Run it again.")

    def reached(self, log: str, limits: Limits) -> str:  # noqa: ARG002
        """The limit that the kernel enforced on a finished run, if any."""
        return ""

    @abstractmethod
    def advice(self, said: str) -> str:
        """A hint for a container that failed to start with this error text."""


class Running(ABC):
    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None, folder: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=env, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )

    @abstractmethod
    def end(self) -> None:
        """End every process that is still in the container."""

    def over(self, limits: Limits) -> str:  # noqa: ARG002
        """The limit that is exceeded now, among those that the kernel does not enforce for this back end."""
        return ""

    def supervise(self, out: Sequence[Reader], err: Sequence[Reader], limits: Limits, check: Poll) -> str:
        """Pass on the output until the process exits or exceeds a limit. Returns that limit, if any."""
        deadline, timeout = time.monotonic() + limits.seconds, f"limits.seconds = {limits.seconds}"
        with self.process as process:
            try:
                return _read(process, out, err, lambda: check() or timeout * (time.monotonic() > deadline))
            finally:
                self.end()


def _read(process: subprocess.Popen[bytes], out: Sequence[Reader], err: Sequence[Reader], check: Poll) -> str:
    checked = time.monotonic()
    with selectors.DefaultSelector() as selector:
        for stream, readers in ((process.stdout, out), (process.stderr, err)):
            if stream:
                decoder = codecs.getincrementaldecoder("utf-8")("replace")
                selector.register(stream, selectors.EVENT_READ, (decoder, readers))
        while selector.get_map() or process.poll() is None:
            for key, _ in selector.select(_TICK if selector.get_map() else 0.001):
                data, (decoder, readers) = os.read(key.fd, 1 << 16), key.data
                text = decoder.decode(data, final=not data).replace("\0", "\ufffd").encode()
                for reader in readers:
                    reader.add(text)
                if not data:
                    selector.unregister(key.fileobj)
            if time.monotonic() - checked >= _TICK:
                if exceeded := check():
                    return exceeded
                checked = time.monotonic()
    return ""
