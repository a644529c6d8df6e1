"""An outside command that merges one file, run as git runs a merge driver."""

import hashlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from patchhub import settings
from patchhub.diff.tree import File, Files
from patchhub.errors import InputError, StoppedError
from patchhub.files import digest, write_files
from patchhub.rebase.blobs import Target
from patchhub.rebase.candidates.propose import NoCandidateError
from patchhub.rebase.limits import MAX_BYTES
from patchhub.rebase.outcome import FileConflict, Outcome
from patchhub.upstream.git.worktree import refuse_markers

_PLACEHOLDER = re.compile(r"""(["'])%([OABP])\1|%([OABPLSXY%])""")
_CONSTANTS = {"%": "%", "L": "7", "S": "old", "X": "upstream", "Y": "patched"}
_MOST_OUTPUT = 16 << 20
_SLACK = 1 << 20
_QUOTED = 300
_RESULTS_KEPT = 200


@dataclass
class Resolver:
    command: str
    environment: Mapping[str, str] | None = None
    """With one, the command sees no other variables, and starts in a scratch folder."""
    results: Path | None = None
    """A folder for the latest results. A model may answer differently each time."""
    replays: bool = False
    """Take a result from there if there is one, so that what is accepted is what was read."""
    stopping: threading.Event = field(default_factory=threading.Event)
    seconds: int = field(default_factory=settings.resolver_timeout)
    source: Literal["resolver"] = "resolver"
    _done: dict[str, bytes | NoCandidateError] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise InputError(
                "The resolver's command is empty.",
                hint="Give one such as 'wiggle --merge --replace %A %O %B'.",
            )

    def propose(self, outcome: Outcome, onto: Target) -> tuple[str, Files] | None:
        conflicts = [it for it in outcome.conflicts if it.is_clash]
        if stuck := next((it for it in conflicts if it.obstacle), None):
            raise NoCandidateError(f"The resolver was not run for {stuck.path}: {stuck.obstacle}.")
        files = {}
        for conflict in conflicts:
            known = outcome.draft.get(conflict.path) or onto.read(conflict.path) or File(b"")
            files[conflict.path] = File(self._result(conflict), known.mode)
        return (f"The resolver merged {', '.join(files)}.", files) if files else None

    def _result(self, conflict: FileConflict) -> bytes:
        texts = (conflict.old, conflict.upstream, conflict.patched)
        key = digest(self.command, conflict.path, *(hashlib.sha256(it).hexdigest() for it in texts))
        if key not in self._done and self.replays and self.results:
            with suppress(OSError):
                self._done[key] = (self.results / key).read_bytes()
        if key not in self._done:
            try:
                self._done[key] = data = self._merge(conflict)
                self._keep(key, data)
            except NoCandidateError as error:
                self._done[key] = NoCandidateError(f"The resolver gave nothing for {conflict.path}: {error}")
        if isinstance(result := self._done[key], NoCandidateError):
            raise result
        return result

    def _keep(self, key: str, data: bytes) -> None:
        if self.results:
            with suppress(OSError):  # a read-only home must not cost the result
                write_files({self.results / key: data})
                for old in sorted(self.results.iterdir(), key=os.path.getmtime)[:-_RESULTS_KEPT]:
                    old.unlink()

    def _merge(self, conflict: FileConflict) -> bytes:
        suffix = PurePosixPath(conflict.path).suffix
        suffix = suffix if re.fullmatch(r"\.\w{1,20}", suffix, re.ASCII) else ""
        most = min(MAX_BYTES, 2 * (len(conflict.upstream) + len(conflict.patched)) + _SLACK)
        with tempfile.TemporaryDirectory(prefix="patchhub-", ignore_cleanup_errors=True) as name:
            old, result, patched = (Path(name, it + suffix) for it in ("old", "upstream", "patched"))
            for path, data in ((old, conflict.old), (result, conflict.upstream), (patched, conflict.patched)):
                path.write_bytes(data)
            os.utime(result, (0, 0))
            shown = f"./{conflict.path}" if conflict.path.startswith("-") else conflict.path
            self._run({"O": str(old), "A": str(result), "B": str(patched), "P": shown}, result, most)
            if result.is_symlink() or not result.is_file():
                raise NoCandidateError("it left no plain file at %A.")
            data = result.read_bytes()
            if not data or (data == conflict.upstream and not result.stat().st_mtime):
                raise NoCandidateError("it exited with 0, but wrote no result to %A.")
        try:
            refuse_markers(conflict.path, File(data), File(conflict.upstream + b"\n" + conflict.patched))
        except InputError as error:
            raise NoCandidateError(error.message) from None
        return data

    def _run(self, values: Mapping[str, str], result: Path, most: int) -> None:
        variables = {f"PATCHHUB_MERGE_{letter}": value for letter, value in values.items()}
        deadline = time.monotonic() + self.seconds
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", _expand(self.command, values)],
                cwd=None if self.environment is None else result.parent,
                env={**(os.environ if self.environment is None else self.environment), **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                while process.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
                    self._enforce_limits(result, most, os.fstat(log.fileno()).st_size)
                    if process.returncode is None and time.monotonic() > deadline:
                        raise NoCandidateError(
                            f"it was stopped after {self.seconds} s.",
                            hint="PATCHHUB_RESOLVER_TIMEOUT sets that limit.",
                        )
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            if status := process.returncode:
                log.seek(max(0, os.fstat(log.fileno()).st_size - _QUOTED))
                said = log.read(_QUOTED).decode(errors="replace").replace(f"{result.parent}/", "")
                said = "".join(filter(str.isprintable, " ".join(said.split())))
                ending = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
                raise NoCandidateError(f"it {ending}." + f" It said: {said}" * bool(said))

    def _enforce_limits(self, result: Path, most: int, printed: int) -> None:
        if self.stopping.is_set():
            raise StoppedError
        with suppress(OSError):
            if result.lstat().st_size > most:
                raise NoCandidateError(f"it wrote more than {most:,} bytes to %A.")
        if printed > _MOST_OUTPUT:
            raise NoCandidateError(f"it printed more than {_MOST_OUTPUT >> 20} MB.")


def _expand(command: str, values: Mapping[str, str]) -> str:
    """A path that needs quoting goes in as a variable, which stays text inside the user's own quotes too."""

    def word(found: re.Match[str]) -> str:
        letter = found[2] or found[3]
        if letter in _CONSTANTS:
            return _CONSTANTS[letter]
        if shlex.quote(values[letter]) == values[letter]:
            return found[0].replace(f"%{letter}", values[letter])
        return f'"$PATCHHUB_MERGE_{letter}"'

    return _PLACEHOLDER.sub(word, command)
