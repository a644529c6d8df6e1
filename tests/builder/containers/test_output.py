"""What a running command prints is passed on while it runs."""

import re
import threading
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from patchhub.builder import Builder
from patchhub.builder.containers.streams import CappedLog, LiveOutput
from tests.builder.kit import CACHE


def test_output_arrives_before_the_command_ends(bench):
    job = replace(bench.job(command="echo one; printf half; sleep 100"), label="apex 25.09")
    shown, cancel = [], threading.Event()
    builder = Builder(CACHE, output=lambda text: (shown.append(text), cancel.set()))
    [(_, build)] = builder.build([job], cancel=cancel)
    assert (shown, build.reason) == (["apex 25.09\none"], "The build was cancelled.")


def test_a_flood_is_thinned_to_whole_lines_and_every_byte_is_accounted_for(bench):
    bench.build(command="yes 123456 | head -n 300000", check="printf last")
    assert max(map(len, bench.shown)) < 4200
    lines = [line for text in bench.shown for line in text.split("\n")[1:]]
    assert lines.pop() == "last"
    skipped = [int(re.fullmatch(r"\[(\d+) bytes skipped\]", it)[1]) for it in lines if it != "123456"]
    assert skipped
    assert sum(skipped) + 7 * lines.count("123456") == 7 * 300000


def test_a_single_compiler_is_not_shown(bench):
    assert bench.build({"a.c": "broken"}, touched=["a.c"]).result == "failed"
    assert bench.shown == []


@given(st.lists(st.text("a\n\xe9\u2018\U0001f600")), st.integers(8, 40))
def test_a_capped_stream_keeps_whole_characters_from_both_ends(pieces, size):
    capped, whole = CappedLog(size), "".join(pieces)
    for piece in pieces:
        capped.add(piece.encode())
    head, *rest = re.split(r"\n\[(\d+) bytes left out\]\n", capped.read().decode())
    gap, tail = rest or (0, "")
    assert (whole.startswith(head), whole.endswith(tail)) == (True, True)
    assert int(gap) == max(0, len(whole.encode()) - size // 2 * 2)
    assert 0 <= len(whole.encode()) - int(gap) - len((head + tail).encode()) <= 6 * bool(rest)


def test_a_line_without_end_shows_its_last_part():
    shown = []
    live = LiveOutput(shown.append)
    live.add(b"x" * 10000)
    live.flush()
    assert shown == []
    live.flush(last=True)
    assert shown == ["[5904 bytes skipped]\n" + "x" * 4096]
