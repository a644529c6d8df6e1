"""A patch on its base is placed as real GNU patch places it. GNU_CASES runs more cases."""

import difflib
import os
import random

from patchhub.diff import MisfitError, exact, fit_on_base, read_patch
from patchhub.diff.apply.gnu import apply_as_gnu
from patchhub.diff.tree import MemoryTree
from patchhub.errors import InputError
from tests.diff.tools import files, present, run_tool

PATCH = ("patch", "-p1", "--batch", "--forward", "--no-backup-if-mismatch", "-r-")
CASES = int(os.environ.get("GNU_CASES", "300"))


def mutated(lines, rng, words, times):
    lines = list(lines)
    for _ in range(times):
        at = rng.choice([0, len(lines), *[rng.randint(0, len(lines))] * 5])
        lines[at : at + rng.randint(0, 2)] = rng.choices(words, k=rng.randint(0, 3))
    return lines


def unified(old, new, rng, names):
    """With any amount of context, also uneven, and with line numbers that may be off."""
    text = f"--- a/{names[0]}\n+++ b/{names[1]}\n"
    drift = rng.choice([0, 0, 0, 3, -2, 40])
    for group in difflib.SequenceMatcher(None, old, new, False).get_grouped_opcodes(
        rng.choice([0, 1, 2, 3, 3, 3, 4])
    ):
        body = []
        for tag, i, j, k, m in group:
            sides = [(" ", old[i:j])] if tag == "equal" else [("-", old[i:j]), ("+", new[k:m])]
            body += [mark + line for mark, lines in sides for line in lines]
        starts = [group[0][1], group[0][3]]
        while body[0][0] == " " and rng.random() < 0.12:
            body, starts = body[1:], [it + 1 for it in starts]
        while body[-1][0] == " " and rng.random() < 0.12:
            body.pop()
        counts = [sum(line[0] != other for line in body) for other in "+-"]
        spans = [f"{max(at + drift, 0) + bool(n)},{n}" for at, n in zip(starts, counts, strict=True)]
        text += f"@@ -{spans[0]} +{spans[1]} @@\n"
        text += "".join(it if it.endswith("\n") else it + "\n\\ No newline at end of file\n" for it in body)
        text += " one more\n" * (rng.random() < 0.02)
    return text


def case(seed):
    rng = random.Random(seed)
    words = ["\n", *(f"w{n}\n" for n in range(rng.choice([2, 4, 30])))]
    old = rng.choices(words, k=rng.randint(1, 40))
    new = mutated(old, rng, [*words, "new\n", "newer\n"], rng.randint(1, 4))
    base = mutated(new if rng.random() < 0.1 else old, rng, words, rng.randint(0, 3))
    if rng.random() < 0.1:
        for lines in rng.sample([old, new, base], rng.randint(1, 3)):
            lines[-1:] = ["end"]
    names = (
        rng.choices(["f.c", "f.c.orig", "g.c", "sub/f.c.orig"], k=2) if rng.random() < 0.2 else ["f.c"] * 2
    )
    text = unified(old, new, rng, names)
    damage = rng.random()
    if damage < 0.05:
        text = text.replace("\n", "\r\n")
    elif damage < 0.15:
        text = text[: -rng.randint(1, 12)]
    return text.encode(), {name: "".join(base) for name in names if name == names[0] or rng.random() < 0.7}


def test_the_result_is_that_of_real_gnu_patch():
    fuzzy = rejected = 0
    for seed in range(CASES):
        text, state = case(seed)
        tree = MemoryTree(files(state))
        try:
            patch = read_patch(text)
        except InputError:
            continue
        theirs = run_tool(PATCH, text, state)
        try:
            change = apply_as_gnu(patch, tree, 1, "", reverse=False)
        except MisfitError:
            assert theirs is None, seed
            rejected += 1
            continue
        assert present({**tree.files, **change.after}) == theirs, seed
        if change.after != change.before:
            found = fit_on_base(patch, tree, strip=1, packaged=True)
            assert present({**tree.files, **exact(found.canonical, tree)}) == theirs, seed
            fuzzy += bool(found.fuzz)
    assert min(fuzzy, rejected) > CASES / 10
