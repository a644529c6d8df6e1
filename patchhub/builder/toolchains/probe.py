"""A script that reports the tools and versions in a container, and the parser for its output."""

import re

SCRIPT = r"""
for name in PATH CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH PYTHONPATH; do
  eval "echo \"$name=\$$name\""
done
echo 'int main() {}' | g++ -x c++ -include cstdio -o /tmp/probe - && echo "gcc=$(g++ -dumpfullversion)"
echo "compiler=$(g++ --version | head -n 1)"
for tool in nvcc python3 cmake meson ninja make; do
  command -v $tool >/dev/null && echo "$tool=$($tool --version | tr '\n' ' ')"
done
python3 -c 'import os, sys; print("python-path=" + os.path.realpath(sys.executable))' 2>/dev/null
python3 -c 'import importlib.metadata as it; print("torch=" + it.version("torch"))' 2>/dev/null
for tool in bash make sed grep awk find ln mkdir pkg-config; do
  command -v $tool >/dev/null || echo "lacks=$tool"
done
echo "nvcc-path=$(command -v nvcc)"
if command -v nvcc >/dev/null; then
  echo '__global__ void kernel() {}' > /tmp/probe.cu
  nvcc -c /tmp/probe.cu -o /tmp/probe.o && echo "nvcc-works=yes"
fi
g++ -x c++ -E -P - <<'END'
#if __has_include(<cudnn_version.h>)
#include <cudnn_version.h>
cudnn=CUDNN_MAJOR CUDNN_MINOR CUDNN_PATCHLEVEL
#endif
#if __has_include(<cudnn_frontend_version.h>)
#include <cudnn_frontend_version.h>
cudnn-frontend=CUDNN_FRONTEND_MAJOR_VERSION CUDNN_FRONTEND_MINOR_VERSION CUDNN_FRONTEND_PATCH_VERSION
#endif
END
"""

_PROGRAMS = {it: it for it in ("gcc", "cmake", "meson", "ninja", "make", "torch")} | {"python": "python3"}


class ProbedVersions:
    """`versions` holds the axes and the tools that were found."""

    def __init__(self, report: str, log: str) -> None:
        said = dict(line.split("=", 1) for line in report.splitlines() if "=" in line)
        self.search_paths = {name: value for name, value in said.items() if name.endswith("PATH") and value}
        self.compiler, self.nvcc = said.get("compiler", ""), said.get("nvcc-path", "")
        self.python, self.has_programs = said.get("python-path", ""), "lacks" not in said
        refusal = re.search(r"unsupported GNU version.*", log)
        self.complaint = refusal[0] if refusal else log.strip()[-600:]
        self.versions: dict[str, str] = {}
        for name, program in _PROGRAMS.items():
            if version := re.search(r"\d+(\.\d+)+", said.get(program, "")):
                self.versions[name] = version[0]
        if version := re.search(r"release (\d+\.\d+), V([\d.]+)", said.get("nvcc", "")):
            self.versions["cuda"], self.versions["nvcc"] = version.groups()
        for axis in ("cudnn", "cudnn-frontend"):
            if numbers := re.findall(r"\d+", said.get(axis, "")):
                self.versions[axis] = ".".join(numbers)
        self.compiles = "gcc" in self.versions and (not self.nvcc or "nvcc-works" in said)
