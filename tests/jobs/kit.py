"""Waiting for runs, and patchhub's processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.records import runs


def until(condition, seconds=240):
    """The first true value of `condition()`. The limit only keeps a stuck test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.05)
    return value


def ended(hub, run):
    until(lambda: not runs.get(hub, run.id).is_active)
    return runs.get(hub, run.id)


def night(hub, package=None):
    return start.start(hub, package, NightlyRequest())


class Process:
    """`patchhub ARGS` in the background, with its output in a file."""

    def __init__(self, log, *args, **settings):
        self.log, self.args, self.settings = log, args, {name: str(it) for name, it in settings.items()}
        self.start()

    def start(self):
        command = [Path(sys.executable).with_name("patchhub"), *map(str, self.args)]
        with self.log.open("ab") as log:
            self._from = log.tell()
            self.popen = subprocess.Popen(command, env=os.environ | self.settings, stdout=log, stderr=log)

    def has_said(self, *texts):
        """Since its last start. It must still be running."""
        said = self.log.read_bytes()[self._from :].decode(errors="replace")
        assert self.popen.poll() is None, said
        return any(text in said for text in texts)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
