"""Real git repositories and the real command, for tests."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


class GitRepo:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def raw(self, *args, data=None):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        command = ["git", "-C", str(self.path), *who, *args]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    def git(self, *args):
        return self.raw(*args).decode().strip()

    def write(self, files):
        """Files are {path: text, bytes, or None to delete}."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")

    def commit(self, files, message="Change", tag=None):
        self.write(files)
        self.git("commit", "-q", "--allow-empty", "-m", message)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def diff(self, files):
        """The patch that would make these changes to HEAD, which stays as it is."""
        self.write(files)
        patch = self.raw("diff", "--cached", "--binary")
        self.git("reset", "-q", "--hard")
        return patch


@dataclass
class Answer:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def patchhub(*args, cwd=None, stdin=b""):
    command = [str(Path(sys.executable).with_name("patchhub")), *map(str, args)]
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, check=False)
    answer = Answer(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "Traceback" not in answer.err, answer.err
    return answer
