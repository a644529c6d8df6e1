import subprocess

import pytest

from patchhub.builder.strategies.units.options import BuildOptions
from patchhub.builder.strategies.units.setups import SetUp
from patchhub.builder.workspace import Workspace


@pytest.mark.parametrize(
    "line",
    [
        'option(USE_CUDA "GPU" ON)',
        'option(USE_CUDA "GPU" "ON")',
        'option(USE_CUDA "GPU" ${FOUND})',
        'set(USE_CUDA ON CACHE BOOL "GPU")',
    ],
)
def test_a_cuda_option_that_may_be_on_is_set_either_way(tmp_path, line):
    (tmp_path / "CMakeLists.txt").write_text(f"project(oven)\n{line}\n")
    options = BuildOptions(Workspace.of(tmp_path), SetUp("cmake", "."), [])
    assert [options.for_cuda(wanted=it) for it in (True, False)] == [["-DUSE_CUDA=ON"], ["-DUSE_CUDA=OFF"]]


def test_cmake_args_keeps_the_recipes_own_and_survives_a_plain_split(tmp_path):
    (tmp_path / "setup.py").write_text("import os\nprint(os.environ['CMAKE_ARGS'].split(' '))\n")
    script = SetUp("python", ".", drives="cmake", has_script=True).script(["CMAKE_ARGS=-DA=1", "-DB=80;90"])
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "['-DA=1', '-DB=80;90']\n"
