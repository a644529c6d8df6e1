"""The manifest of cases, and the clones that hold their texts."""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

MANIFEST = Path(__file__).with_name("cases.jsonl")
HALVES = ("development", "held-out")
KINDS = ("refreshed", "adapted", "upstreamed")

_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "benchmark" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "benchmark@example.org" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class Case:
    """The commit `bump` of `layer` moved `upstream` from `old` to `new`.

    `patch` is a path before that commit. `answer` is a path after it, or None if the patch was dropped.
    """

    id: str
    kind: str
    upstream: str
    old: str
    new: str
    layer: str
    bump: str
    patch: str
    answer: str | None

    @property
    def half(self) -> str:
        return HALVES[hashlib.sha256(self.upstream.encode()).digest()[0] % 2]


def read_cases(manifest: Path = MANIFEST) -> list[Case]:
    return [Case(**json.loads(line)) for line in manifest.read_text().splitlines()]


def write_cases(cases: Iterable[Case]) -> None:
    MANIFEST.write_text("".join(json.dumps(asdict(case)) + "\n" for case in cases))


class Git:
    """Runs git in one folder, without the user's settings."""

    def __init__(self, folder: Path, **env: str) -> None:
        self.folder, self._env = folder, _ENV | env

    def _run(self, args: Iterable[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
        argv = ["git", "-c", "safe.directory=*", "-C", str(self.folder), *args]
        return subprocess.run(argv, input=data, capture_output=True, env=self._env, check=False)

    def read(self, *args: str, data: bytes = b"") -> bytes:
        done = self._run(args, data)
        if done.returncode:
            raise RuntimeError(f"git {' '.join(args)} failed in {self.folder}: {done.stderr.decode()}")
        return done.stdout

    def text(self, *args: str) -> str:
        return self.read(*args).decode(errors="replace").strip()

    def succeeds(self, *args: str, data: bytes = b"") -> bool:
        return not self._run(args, data).returncode


def clone_of(mirrors: Path, repository: str) -> Path:
    """The bare clone of OWNER/NAME, which is MIRRORS/OWNER+NAME/repo."""
    folder = mirrors.resolve() / repository.replace("/", "+") / "repo"
    if not (folder / "objects").is_dir():
        raise SystemExit(f"Clone it first: git clone --bare https://github.com/{repository} {folder}")
    return folder
