"""Finding the GPU, against a stand-in for the driver library."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from benchmarks.harness import probe
from benchmarks.harness.record.flags import Flag
from benchmarks.harness.timing import monitor
from benchmarks.harness.timing.monitor import Monitor

DRIVER = """
#include <stdlib.h>
#include <string.h>
extern "C" {
int cuInit(unsigned) { return atoi(getenv("INIT_STATUS")); }
int cuDeviceGet(int* device, int) { return *device = 0; }
int cuDeviceGetName(char* name, int, int) { return strcpy(name, "Test GPU") == nullptr; }
int cuDeviceComputeCapability(int* major, int* minor, int) {
  return *major = atoi(getenv("MAJOR")), *minor = 0;
}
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
        env = {"INIT_STATUS": "0", "CUDA_VERSION": "13000", "MAJOR": "9", **env}
        env["LD_LIBRARY_PATH"] = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        # -S hides installed packages, so there is no CuPy.
        command = [sys.executable, "-S", "-P", probe.__file__, *args]
        output = subprocess.check_output(command, env=env, text=True).strip()
        return output if args else json.loads(output)

    return run


def installed(folder, distributions):
    for name, version in distributions.items():
        about = folder / f"{name.replace('-', '_')}-{version}.dist-info"
        about.mkdir()
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}")
    (folder / "torch").mkdir()
    built_for = {"2.10.0": "12.8", "2.16.0": "13.2"}.get(distributions.get("torch"))
    (folder / "torch/version.py").write_text(f"debug = False\ncuda: Optional[str] = {built_for!r}")
    return folder


@pytest.mark.parametrize(
    ("env", "present", "command"),
    [
        ({}, {}, '".[cuda13,profile]"\n'),
        ({"CUDA_VERSION": "12040"}, {}, '".[cuda12]"\n'),
        ({}, {"torch": "2.16.0"}, '".[cuda13,profile]" torch==2.16.0\n'),
        ({}, {"torch": "2.10.0"}, '".[cuda12]" torch==2.10.0\n'),
        ({}, {"jax-cuda12-plugin": "0.8"}, '".[cuda12]"\n'),
        ({"MAJOR": "7"}, {}, '".[cuda12]"\n'),
        ({"MAJOR": "7"}, {"torch": "2.16.0"}, '".[cuda12]", with a PyTorch that is built for'),
        ({"MAJOR": "7"}, {"cupy-cuda13x": "14"}, 'cupy-cuda13x && pip install ".[cuda12]"'),
    ],
)
def test_the_extra_suits_the_driver_the_card_and_the_framework(
    run_probe, tmp_path, env, present, command
):
    env = env | {"PYTHONPATH": installed(tmp_path, present)}
    found = run_probe(**env)
    assert (found["backend"], found["model"]) == ("cuda", "Test GPU")
    assert command in found["problem"] and f"[{run_probe('--extra', **env)}" in command


def test_an_old_card_is_ready_with_cuda_12(run_probe, tmp_path):
    found = run_probe(MAJOR="7", PYTHONPATH=installed(tmp_path, {"cupy-cuda12x": "14"}))
    assert (found["problem"], found["capability"]) == ("", "70")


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
        "nvmlDeviceGetMigMode": [0, 0],
        "nvmlDeviceGetCurrentClocksEventReasons": reasons,
        "nvmlDeviceGetComputeRunningProcesses": [object()] * processes,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, lambda *args, answer=answer: answer)
    assert Monitor("0000:01:00.0").disturbances() == flags


@pytest.mark.parametrize(("in_slice", "flags"), [(1, Flag(0)), (2, Flag.SHARED)])
def test_on_a_mig_slice_only_its_own_processes_are_company(monkeypatch, in_slice, flags):
    pynvml = pytest.importorskip("pynvml")
    processes = {"whole": [0] * 7, "MIG-abc": [0] * in_slice}
    monkeypatch.setattr(monitor, "probe", lambda: probe.Probe("cuda", "H100", gpus="abc"))
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByPciBusId", lambda _: "whole")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", str)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMigMode", lambda _: [1, 1])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", processes.get)

    def refuse(_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksEventReasons", refuse)
    found = Monitor("0000:01:00.0")
    assert found.disturbances() == flags
    assert found.throttling() is None  # NVML gives no answer, which doctor then reports
