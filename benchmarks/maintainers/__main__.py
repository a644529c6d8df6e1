"""python -m benchmarks.maintainers MIRRORS HALF: compare each tool's results with the maintainers'."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.maintainers.cases import HALVES, MANIFEST, Case, Git, clone_of, read_cases
from benchmarks.maintainers.tools import TOOLS, Workspace

GRADES = RIGHT, PROPOSED, DIFFERS, WRONG, PERSON = (
    "Right",
    "Proposed right",
    "Differs",
    "Wrong",
    "Needs a person",
)


def grade(case: Case, tool: str, mirrors: Path, *, archives: bool) -> tuple[str, frozenset[str]]:
    """One tool's grade on one case, and the doubts that held its result back."""
    layer = Git(clone_of(mirrors, case.layer))
    patch = layer.read("cat-file", "blob", f"{case.bump}^:{case.patch}")
    answer = layer.read("cat-file", "blob", f"{case.bump}:{case.answer}") if case.answer else b""
    with tempfile.TemporaryDirectory(prefix="patchhub-bench-") as folder:
        work = Workspace(Path(folder), clone_of(mirrors, case.upstream), case.old, case.new, patch)
        if archives:
            work.forget_history()
        result = TOOLS[tool](work)
        if result.tree and work.same(result.tree, work.patched(work.new, answer)):
            return PROPOSED if result.proposed else RIGHT, result.doubts
        if result.tree is None or result.proposed:
            return PERSON, result.doubts
        keeps_a_patch = not work.same(result.tree, work.new)
        return DIFFERS if case.kind == "adapted" and keeps_a_patch else WRONG, result.doubts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.maintainers")
    parser.add_argument("mirrors", type=Path, help="The folder with a bare clone at each OWNER+NAME/repo.")
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("--tool", action="append", choices=TOOLS, help="By default, all.")
    parser.add_argument("--only", action="append", metavar="ID", help="Score only this case.")
    parser.add_argument("--archives", action="store_true", help="Hide upstream's history from the tools.")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    args = parser.parse_args()
    cases = [
        it for it in read_cases(args.manifest) if it.half == args.half and it.id in (args.only or [it.id])
    ]
    rows = {
        tool: {case.id: grade(case, tool, args.mirrors, archives=args.archives) for case in cases}
        for tool in args.tool or TOOLS
    }

    print(f"{len(cases)} cases of {len({case.upstream for case in cases})} upstreams\n")
    print(f"| Tool | {' | '.join(GRADES)} |\n|---|{'--:|' * len(GRADES)}")
    for tool, grades in rows.items():
        counts = Counter(name for name, _ in grades.values())
        print(f"| {tool} | {' | '.join(str(counts[name]) for name in GRADES)} |")
    ours = rows.get("patchhub", {})
    print("\n| Doubt | Fired | The proposal was right |\n|---|--:|--:|")
    for doubt, times in Counter(it for _, doubts in ours.values() for it in doubts).most_common():
        print(f"| `{doubt}` | {times} | {sum(n == PROPOSED and doubt in its for n, its in ours.values())} |")
    for bad in (DIFFERS, WRONG):
        print(f"\npatchhub, {bad.lower()}:", *(case for case, (name, _) in ours.items() if name == bad))


if __name__ == "__main__":
    main()
