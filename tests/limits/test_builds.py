"""Large logs, in a worker under the memory cap."""

import json
import subprocess
import sys

import pytest

from tests.limits.kit import capped, under_cap

pytestmark = pytest.mark.downloads

WORKER = """
import json, sys
from tests.builder.kit import Bench
bench = Bench(sys.argv[1])
for job, build in bench.builder.build([bench.job(command=it) for it in sys.argv[2:]]):
    ends = [part.decode(errors="ignore") for part in (build.whole_log[:500], build.whole_log[-50:])]
    errors = [it.message for it in build.diagnostics]
    print(json.dumps([build.result, errors, len(build.whole_log), b"left out]" in build.whole_log, *ends]))
"""
WIDE = "Building \U0001f600 " + "x" * 85


def flood(megabytes, middle):
    half = f"yes {WIDE} | head -n {megabytes * 5000}"
    return f"echo first; {half}; echo '{middle}'; {half}; echo last; exit 1"


def worked(folder, *commands):
    line = under_cap(sys.executable, "-c", WORKER, folder, *commands)
    return sorted(map(json.loads, subprocess.check_output(line).splitlines()))


def test_logs_of_50_mb_are_kept_whole(tmp_path):
    builds = worked(tmp_path, *[flood(51, "a.c:1: error: in the middle")] * 3)
    assert len(builds) == 3
    for result, errors, size, is_cut, *_ in builds:
        assert (result, errors, is_cut) == ("failed", ["in the middle"], False)
        assert size > 50e6


def test_a_larger_log_keeps_both_ends_and_what_its_middle_said(tmp_path):
    full, broken = worked(
        tmp_path, flood(70, "a.o: No space left on device"), flood(150, "a.c:1: error: lost")
    )
    assert (full[0], broken[:2]) == ("error", ["failed", ["lost"]])
    _, _, size, is_cut, head, tail = broken
    assert (size >> 20, is_cut) == (64, True)
    assert "\nfirst\n" in head
    assert tail.endswith("\nlast\n")


def test_a_pasted_log_of_50_mb_is_diagnosed(cli, package, tmp_path):
    change = "--- a/door.c\n+++ b/door.c\n@@ -1 +1 @@\n-int door = 1;\n+int door = 2;\n"
    (tmp_path / "door.patch").write_text(change)
    symptom = "'hinge' is not a member of 'Door'"
    cli("add", "oven", tmp_path / "door.patch", "--name", "door", "--base", "1.0", "--symptom", symptom)
    half = "".join(
        f"[{step}] g++ -c \u2018part{step}.cpp\u2019 -I/usr/include/{'x' * 60}\n" for step in range(230_000)
    )
    (package.path / "log").write_text(f"{half}a.cpp:1: error: {symptom}\n{half}")
    assert (package.path / "log").stat().st_size > 50e6
    assert [it["patch"] for it in capped("diagnose", package.path / "log", "--json").json["matches"]] == [
        "door"
    ]
