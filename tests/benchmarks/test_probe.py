"""Finding the GPU, against a stand-in for the driver library."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from benchmarks.harness import probe
from benchmarks.harness.record.flags import Flag
from benchmarks.harness.timing.monitor import Monitor

DRIVER = """
#include <stdlib.h>
#include <string.h>
extern "C" {
int cuInit(unsigned) { return atoi(getenv("INIT_STATUS")); }
int cuDeviceGet(int* device, int) { return *device = 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Test GPU") == nullptr; }
int cuDriverGetVersion(int* version) { return (*version = atoi(getenv("CUDA_VERSION"))) == 0; }
}
"""


@pytest.fixture(scope="module")
def run_probe(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    folder = tmp_path_factory.mktemp("driver")
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)

    def run(*args, **env):
        env = {"INIT_STATUS": "0", "CUDA_VERSION": "13000", "LD_LIBRARY_PATH": folder, **env}
        env["LD_LIBRARY_PATH"] = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        # -S hides installed packages, so there is no CuPy.
        command = [sys.executable, "-S", "-P", probe.__file__, *args]
        output = subprocess.check_output(command, env=env, text=True).strip()
        return output if args else json.loads(output)

    return run


@pytest.mark.parametrize(("version", "extra"), [("12040", "cuda12"), ("13010", "cuda13")])
def test_a_gpu_without_cupy_is_a_problem_that_names_the_right_extra(run_probe, version, extra):
    found = run_probe(CUDA_VERSION=version)
    assert (found["backend"], found["model"]) == ("cuda", "Test GPU")
    assert f'pip install ".[{extra}]"' in found["problem"]
    assert run_probe("--extra", CUDA_VERSION=version) == extra


@pytest.mark.parametrize(
    ("env", "cause"),
    [({"INIT_STATUS": "803"}, "CUDA error 803"), ({"CUDA_VERSION": "11080"}, "only CUDA 11.8")],
)
def test_a_broken_or_old_driver_never_falls_back_to_the_host(run_probe, env, cause):
    found = run_probe(**env)
    assert found["backend"] == "cuda" and cause in found["problem"]
    assert "LOOKBACK_BACKEND=host" in found["problem"]


@pytest.mark.parametrize("env", [{"LOOKBACK_BACKEND": "host"}, {"CUDA_VISIBLE_DEVICES": ""}])
def test_the_host_can_be_chosen_on_purpose(run_probe, env):
    found = run_probe(**env)
    assert (found["backend"], found["problem"]) == ("host", "")
    assert next(iter(env)) in found["reason"]


def test_a_gpu_can_be_insisted_on(run_probe):
    assert "is cuda, but" in run_probe(LOOKBACK_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")["problem"]


@pytest.mark.parametrize(
    ("reasons", "processes", "flags"),
    [(0x01, 1, Flag(0)), (0x04, 1, Flag.THROTTLED), (0x40, 2, Flag.THROTTLED | Flag.SHARED)],
)
def test_the_monitor_flags_throttling_and_company_but_not_idling(
    monkeypatch, reasons, processes, flags
):
    pynvml = pytest.importorskip("pynvml")
    answers = {
        "nvmlInit": None,
        "nvmlDeviceGetHandleByPciBusId": object(),
        "nvmlDeviceGetCurrentClocksEventReasons": reasons,
        "nvmlDeviceGetComputeRunningProcesses": [object()] * processes,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, lambda *args, answer=answer: answer)
    assert Monitor("0000:01:00.0").disturbances() == flags
