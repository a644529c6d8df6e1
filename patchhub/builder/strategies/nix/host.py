"""Runs Nix's commands on the worker itself. Nix provides the sandbox, which a test build verifies."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from patchhub.builder.containers.base import EXCERPT, Container, ContainerError, ContainerRun, Exit, Running
from patchhub.builder.containers.streams import CappedLog, LiveOutput, Reader
from patchhub.builder.diagnostics import COLOUR
from patchhub.builder.disk import Stop, check_room
from patchhub.upstream.locations import redact

_PASSED_ON = re.compile(
    r"PATH|HOME|USER|TMPDIR|XDG_(CACHE|CONFIG|DATA|STATE)_HOME|(NIX_)?SSL_CERT_FILE|(?i:(https?|all|no)_proxy)"
    r"|NIX_(CONFIG|CONF_DIR|USER_CONF_FILES|REMOTE|DAEMON_SOCKET_PATH|(STORE|STATE|LOG)_DIR)"
)
_TOKENS = re.compile(r"^\s*(extra-)?access-tokens\s*=.*", re.MULTILINE)
_LONGEST_LINE = 1 << 18
_CANARY = """{ escape }: derivation {
  name = "patchhub-sandbox-test"; system = builtins.currentSystem; __noChroot = escape;
  builder = "/bin/sh"; args = [ "-c" "echo process $$.; exit 1" ];
}"""
# In a sandbox, the builder is process 1, or there is no /bin/sh at all.
_CONFINED = {"false": r"process 1\.|executing '/bin/sh': No such file", "true": r"'__noChroot' set, but"}


def options(settings: dict[str, str]) -> list[str]:
    return [word for name, value in settings.items() for word in ("--option", name, value)]


SANDBOX = options({"sandbox": "true", "sandbox-fallback": "false", "builders": ""})


class Host(Container):
    """`Exit.report` is the command's standard output. Readers get whole lines."""

    unenforced = ("memory", "processes", "disk")

    def command(self, run: ContainerRun, argv: Sequence[str], tree: str, tmp: str) -> list[str]:  # noqa: ARG002
        return [tree if word == str(run.tree) else word for word in argv]

    def advice(self, said: str) -> str:  # noqa: ARG002
        return "Set `sandbox = true` in the worker's nix.conf, and allow Nix to make namespaces."

    def start(self, run: ContainerRun, argv: Sequence[str], tmp: Path) -> Running:  # noqa: ARG002
        if not shutil.which(argv[0]):
            hint = "Install Nix 2.8 or newer, and put it on the worker's PATH."
            raise ContainerError(f"The recipe names a Nix build, and there is no {argv[0]}.", hint=hint)
        env = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        if argv[0] == "nix-store":  # A fixed-output derivation may ask for any of Nix's own variables.
            env["NIX_CONFIG"] = _TOKENS.sub("", env.get("NIX_CONFIG", ""))
        return _Client(argv, env, tmp)

    def run(
        self,
        run: ContainerRun,
        tmp: Path,
        stop: Stop,
        *readers: Reader,
        show: Callable[[str], None] = lambda _: None,
    ) -> Exit:
        stop.check()
        log, report, live = CappedLog(EXCERPT), CappedLog(32 * EXCERPT), LiveOutput(show)
        lines = _RedactedLines([log, live, *readers])

        def check() -> str:
            stop.check()
            check_room(tmp)
            live.flush()
            return ""

        running = self.start(run, run.argv, tmp)
        if not (exceeded := running.supervise([report], [lines], run.limits, check)):
            lines.add(b"", last=True)
        live.flush(last=True)
        return Exit(running.process.returncode, log.read().decode(), report.read().decode(), exceeded)

    def require_sandbox(self, tmp: Path, stop: Stop) -> None:
        """Check the sandbox with test builds, since a daemon ignores the options of an untrusted user."""
        for escape, sign in _CONFINED.items():
            argv = ["nix-build", "--no-out-link", *SANDBOX, *options({"substitute": "false"})]
            argv += ["-E", _CANARY, "--arg", "escape", escape]
            log = self.run(ContainerRun(argv, tmp), tmp, stop).log
            if not re.search(sign, log):
                cause = "a test build ran outside it" if re.search(r"process \d+\.", log) else last_error(log)
                raise ContainerError(f"Nix does not sandbox its builds: {cause}.", hint=self.advice(log))

    def system(self, tmp: Path, stop: Stop) -> str:
        argv = ["nix-instantiate", "--eval", "--json", "-E", "builtins.currentSystem"]
        ended = self.run(ContainerRun(argv, tmp), tmp, stop)
        if ended.code:
            hint = "Check the worker's nix.conf."
            raise ContainerError(f"Nix does not start: {last_error(ended.log)}.", hint=hint)
        return str(json.loads(ended.report))


class _RedactedLines:
    """Passes on whole lines, so that no colour code or password is split between two reads."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers, self._rest = readers, b""

    def add(self, data: bytes, *, last: bool = False) -> None:
        text = self._rest + data
        end = len(text) if last or len(text) >= _LONGEST_LINE else text.rfind(b"\n") + 1
        lines, self._rest = redact(COLOUR.sub("", text[:end].decode())).encode(), text[end:]
        for reader in self._readers:
            reader.add(lines)


class _Client(Running):
    def __init__(self, command: Sequence[str], env: dict[str, str], folder: Path) -> None:
        super().__init__(command, env, folder)
        if self.process.stdin:
            self.process.stdin.close()

    def end(self) -> None:
        """Nix stops its builders when it is asked to end, and a daemon does when its client has gone."""
        for sign in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                with suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(self.process.pid, sign)
                    self.process.wait(5)


def last_error(log: str) -> str:
    """Nix's last error, without the source that it quotes."""
    last = re.split(r"^\s*error: ?", log, flags=re.MULTILINE)[-1]
    lines = [it for it in last.splitlines() if not re.match(r"\s*(\d*\s*\||\(use '--show-trace)", it)]
    return " ".join(" ".join(lines).split())[:500].rstrip(".:")
