"""Run git. No other package does.

GitPython finds git, reads its version and runs local commands (`Git.execute`). Its `Repo` and `Remote`
objects are not used: they always inherit variables such as GIT_DIR and GIT_TRACE, read objects with no size
limit, and cannot kill a fetch together with its transport helper. So `Batch` and `remote.py` start git
themselves.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, Self, cast

from patchhub.errors import InputError, PatchhubError

OLDEST_GIT = (2, 39)
MAX_OBJECT = 64 << 20
"""The most that is read into memory at once. A small pack can hold a huge file."""

# A hook or a user's shell may set these, and they would point git at another repository.
_AMBIENT = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CURL_VERBOSE",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)
_ALWAYS = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
# No user's setting changes what git prints, no lock is taken, and a partial clone fetches nothing.
_READING = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
}


class TooLargeError(InputError):
    @classmethod
    def of(cls, name: str) -> Self:
        return cls(
            f"{name} is larger than the limit of {MAX_OBJECT >> 20} MB for a file that is patched.",
            hint="Leave it out of the patch, and ship it as a source of its own.",
        )


class GitError(PatchhubError):
    """git failed. The message quotes its standard error."""

    status = 0
    stderr: Sequence[str] = ()

    @classmethod
    def of(cls, status: int, output: str) -> Self:
        stderr = [line.strip() for line in output.splitlines() if line.strip()]
        ending = f"signal {-status}" if status < 0 else f"exit code {status}"
        error = cls(f"git failed: {' '.join(stderr)[-2000:] or ending}")
        error.status, error.stderr = status, stderr
        return error


@cache
def _runner() -> Any:  # noqa: ANN401 - no overload of `execute` has our options together
    try:
        from git import Git  # noqa: PLC0415 - slow to import, and fails without git
    except ImportError:
        raise PatchhubError("git was not found.", hint="Install it, or add its folder to PATH.") from None
    return Git("/")


@cache
def require_git() -> str:
    """The version of git. An older one would silently ignore settings that the address guard depends on."""
    version = _runner().version_info
    shown = ".".join(map(str, version))
    if version < OLDEST_GIT:
        raise PatchhubError(
            f"git {shown} is too old.", hint="Install git {}.{} or newer.".format(*OLDEST_GIT)
        )
    return shown


def executable() -> str:
    return _runner().GIT_PYTHON_GIT_EXECUTABLE or "git"


def environment(more: Mapping[str, str]) -> dict[str, str]:
    """Our environment, without the variables that select a repository or trace requests with their logins."""
    kept = {k: v for k, v in os.environ.items() if k not in _AMBIENT and not k.startswith("GIT_TRACE")}
    return kept | _ALWAYS | dict(more)


def run_git(
    args: Sequence[str],
    *,
    env: Mapping[str, str] = _READING,
    data: bytes | IO[bytes] | None = None,
    ok: Collection[int] = (0,),
) -> bytes:
    """Run git and return its standard output, byte for byte."""
    with ExitStack() as stack:
        source = None if isinstance(data, bytes) else data
        if isinstance(data, bytes):
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(data)
            source.seek(0)
        unset = [word for name in _AMBIENT if name in os.environ and name not in env for word in ("-u", name)]
        status, out, err = _runner().execute(
            [*(["env", *unset] if unset else []), executable(), *args],
            env=_ALWAYS | dict(env),
            istream=source,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status not in ok:
        require_git()
        raise GitError.of(status, err)
    return bytes(out)


class Batch:
    """One long-lived `git cat-file`."""

    def __init__(self, repository: Path) -> None:
        self.is_ready, self._errors_read = True, 0
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [
                executable(),
                f"--git-dir={repository}",
                "-c",
                "core.bigFileThreshold=16m",
                "cat-file",
                "--batch",
            ],
            env=environment(_READING),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self._stdin, self._stdout = cast(
            "tuple[IO[bytes], IO[bytes]]", (self._process.stdin, self._process.stdout)
        )

    def read(self, name: str, out: IO[bytes] | None) -> tuple[str, bytes] | None:
        self.is_ready = False
        with suppress(BrokenPipeError):
            self._stdin.write(os.fsencode(name) + b"\n")
            self._stdin.flush()
        line = self._stdout.readline()
        if head := re.fullmatch(rb"([0-9a-f]+) \w+ (\d+)\n", line):
            left = int(head[2])
            if left > MAX_OBJECT and not out:
                raise TooLargeError.of(name)
            while out and (piece := self._stdout.read(min(left, 1 << 20))):
                left -= out.write(piece)
            data = b"" if out else self._stdout.read(left)
            if self._stdout.read(1):  # git may find the damage after it has begun to answer
                self.is_ready = True
                return head[1].decode(), data
        elif line:
            self.is_ready = True
            return None
        if (status := self._process.wait()) < 0:
            raise GitError.of(status, "")
        return None

    def new_errors(self) -> str:
        """What git has written to standard error since the last call."""
        stderr = os.pread(self._errors.fileno(), 1 << 20, self._errors_read)
        self._errors_read += len(stderr)
        return stderr.decode(errors="replace")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._errors.close()
