"""The indexed searches find what a plain one would."""

import random

import pytest

from patchhub.diff.place.finder import FileIndex


@pytest.mark.parametrize("letters", [b"a", b"ab", b"ab ", b"aaaaaaab", b"abcdefgh  "])
@pytest.mark.parametrize("skips_blanks", [False, True])
def test_every_match_is_found_however_the_file_repeats_itself(letters, skips_blanks):
    rng = random.Random(letters)
    lines = [bytes([letter]).strip() for letter in rng.choices(letters, k=400)]
    rows = [row for row, line in enumerate(lines) if line or not skips_blanks]
    kept = tuple(lines[row] for row in rows)
    view = FileIndex(lines, skips_blanks=skips_blanks)
    for _ in range(200):
        start = rng.randrange(len(kept))
        run = kept[start : start + rng.choice([1, 2, 5, 12, 13, 40])] + (b"a",) * rng.randrange(2)
        assert list(view.matches(run)) == [
            row for at, row in enumerate(rows) if kept[at : at + len(run)] == run
        ]
