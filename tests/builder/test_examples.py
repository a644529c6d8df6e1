"""Real breaks between real toolchains."""

from patchhub.builder import BuildConfig, can_check, cured_errors, judge

CLOCK = """#include <cuda_runtime.h>
__global__ void nothing() {}
int khz() { cudaDeviceProp device; cudaGetDeviceProperties(&device, 0); return device.clockRate; }
"""
CLOCK_FIXED = """#include <cuda_runtime.h>
int khz() { int rate; cudaDeviceGetAttribute(&rate, cudaDevAttrClockRate, 0); return rate; }
"""


def test_cudnn_9_needs_the_patch_and_cudnn_8_does_not(anywhere):
    nine = anywhere.example("cudnn-rnn", {"cuda": "12.8", "cudnn": "9.10"})
    assert judge(*nine, purpose="build", reproduced=False) == "needed"
    [symptom] = cured_errors(*nine)
    assert "'cudnnSetRNNDescriptor_v6' was not declared" in symptom
    assert [(error.file, error.line) for error in nine[1].diagnostics] == [("lstm.cpp", 8)]

    eight = anywhere.example("cudnn-rnn", {"cuda": "12.8", "cudnn": "8"})
    assert [(build.depth, build.checked) for build in eight] == [("compile", ("lstm.cpp",))] * 2
    assert judge(*eight, purpose="build", reproduced=True) == "not needed here"
    assert judge(*eight, purpose="build", reproduced=False) == "no evidence"


def test_nvcc_shows_what_cuda_13_removed(bench):
    new = bench.pair({"clock.cu": CLOCK}, {"clock.cu": CLOCK_FIXED}, axes={"cuda": "13.0"})
    assert judge(*new, purpose="build", reproduced=False) == "needed"
    [error] = new[1].diagnostics
    assert (error.file, error.line) == ("clock.cu", 3)
    assert error.message == 'class "cudaDeviceProp" has no member "clockRate"'
    assert bench.build({"clock.cu": CLOCK}, touched=["clock.cu"], axes={"cuda": "12.8"}).result == "passed"


def test_a_gpu_check_runs_only_on_a_worker_with_a_gpu(bench):
    builds = bench.example("grid-z", {"cuda": "12.8"})
    seen = [(build.result, build.depth, build.check) for build in builds]
    need = judge(*builds, purpose="runtime", reproduced=True)
    if can_check(BuildConfig(check="true", gpu=True)):
        assert (seen, need) == ([("passed", "run", "passed"), ("failed", "run", "failed")], "needed")
    else:
        assert (seen, need) == ([("passed", "build", "untested")] * 2, "no evidence")


def test_a_check_without_a_gpu_runs_anywhere(anywhere):
    crash = "#include <assert.h>\nint main() { int blocks = %d; assert(blocks <= 65535); }\n"
    builds = anywhere.pair({"m.c": crash % 70000}, {"m.c": crash % 9}, command="gcc m.c -o m", check="./m")
    assert [(build.depth, build.check) for build in builds] == [("run", "passed"), ("run", "failed")]
    assert judge(*builds, purpose="runtime", reproduced=False) == "needed"
    assert "Assertion `blocks <= 65535' failed" in cured_errors(*builds)[0]
