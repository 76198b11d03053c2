"""Waiting for other processes, and made-up GPUs for them to find."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

# Two GPUs of different models, which obey CUDA_VISIBLE_DEVICES if it names one.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static const char* only() { return getenv("CUDA_VISIBLE_DEVICES"); }
extern "C" {
int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetCount(int* count) { return *count = only() ? 1 : 2, 0; }
int cuDeviceGet(int* device, int index) { return *device = only() ? atoi(only()) : index, 0; }
int cuDeviceGetName(char* name, int, int device) { return sprintf(name, "Model %d", device), 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { return memset(uuid, 1 + device, 16), 0; }
}
"""

# A plain asv benchmark, which needs no CuPy. It fails if its GPU is in use.
EXCLUSIVE = """
    import os, time

    def track_gpu():
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
        busy = os.path.join(os.environ["MARKS"], f"busy-{gpu}")
        os.mkdir(busy)
        time.sleep(0.4)
        os.rmdir(busy)
        with open(os.path.join(os.environ["MARKS"], "log"), "a") as log:
            print(gpu, file=log)
        return int(gpu)
"""


def fit_two_gpus(project, folder, monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    (folder / "site/cupy-14.0.dist-info").mkdir(parents=True)
    (folder / "site/cupy-14.0.dist-info/METADATA").write_text("Name: cupy\nVersion: 14.0\n")
    for name, first in (("LD_LIBRARY_PATH", folder), ("PYTHONPATH", folder / "site")):
        monkeypatch.setenv(name, f"{first}:{os.environ.get(name, '')}".rstrip(":"))
    monkeypatch.setenv("MARKS", str(folder))
    monkeypatch.setenv("LOOKBACK_BACKEND", "cuda")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    project.write("benchmarks/work.py", EXCLUSIVE)


def until(condition):
    deadline = time.monotonic() + 120
    while not (answer := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return answer


def words_in(path):
    return path.read_text().split() if path.exists() else []


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
