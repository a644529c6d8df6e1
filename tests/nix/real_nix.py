"""The real Nix, with a store of its own and no daemon."""

import json
import os
import subprocess
from pathlib import Path

TOP = Path(__file__).parents[2]
STAND_IN = f"(import {TOP}/tests/nix/stand_in.nix)"
CONFIG = """substituters =
build-users-group =
sandbox-paths = /usr /bin=/usr/bin /lib=/usr/lib /lib64=/usr/lib64?
"""


def value(data):
    return f"(builtins.fromJSON {json.dumps(json.dumps(data))})"


class Nix:
    def __init__(self, folder):
        self.folder = folder

    def run(self, program, code, *options):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "code.nix").write_text(code)
        env = os.environ | {"NIX_CONFIG": CONFIG, "XDG_CACHE_HOME": str(self.folder / "cache")}
        command = [program, "--store", self.folder / "store", *options, self.folder / "code.nix"]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    def eval(self, code):
        done = self.run("nix-instantiate", code, "--eval", "--strict", "--json", "--read-write-mode")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def error(self, code):
        done = self.run("nix-instantiate", code, "--eval", "--strict", "--read-write-mode")
        assert done.returncode, done.stdout
        return done.stderr

    def build(self, code):
        done = self.run("nix-build", code, "--no-out-link")
        assert done.returncode == 0, done.stderr
        return (self.folder / "store" / done.stdout.strip().lstrip("/")).read_text()
