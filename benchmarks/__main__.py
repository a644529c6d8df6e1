"""python -m benchmarks [--seed N] [NAME]...: measure, and print each ratio beside its target."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "scale",
    "freshness",
    "verdicts",
    "refresh",
    "night",
    "following",
    "workers",
    "startup",
    "growth",
    "series",
    "build_overhead",
    "first_verdict",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {', '.join(NAMES)}; by default all.")
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
if unknown := set(args.names) - set(NAMES):
    parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(NAMES)}")

print(f"Seed {args.seed}, {os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}\n")
print("| Work | Measured | Target | Met | Detail |\n|---|--:|---|---|---|")
missed = 0
for name in args.names or NAMES:
    with tempfile.TemporaryDirectory(prefix="patchhub-bench-") as folder:
        for row in import_module(f"benchmarks.{name}").rows(Path(folder), args.seed):
            missed += not row.met
            cells = row.work, f"{row.ratio:.3g}", row.target, "yes" if row.met else "**no**", row.detail
            print(f"| {' | '.join(cells)} |", flush=True)
sys.exit(bool(missed))
