"""Find out what hardware a run would use.

A script that needs only the standard library, because it also picks what to install:
`probe.py` prints a JSON description, and `probe.py --extra` prints cuda12, cuda13 or nothing.
`probe.py --pins` prints what pip must be told to keep.
"""

import ctypes
import functools
import json
import os
import platform
import re
import subprocess
import sys
import uuid
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

ON_HOST = "Set LOOKBACK_BACKEND=host to measure the host path instead."
ON_WINDOWS = "Lookback cannot measure on Windows; use WSL. Here it can import and check results."
OLDEST_FOR_CUDA_13 = 75  # a compute capability
CUDA_ERROR_STUB_LIBRARY = 34
CUDA_ERROR_NO_DEVICE = 100


@dataclass
class Probe:
    backend: str  # "cuda" or "host"
    model: str
    driver: str = ""
    cupy: str = ""
    extra: str = ""  # the extra that suits the driver, the card, and PyTorch or JAX
    capability: str = ""  # as in sm_90
    reason: str = ""  # why the host is used
    problem: str = ""  # why nothing can be measured, with the remedy
    gpus: str = ""  # the UUIDs of the visible GPUs, with commas between; the first is used
    # The host, on which wall times depend:
    cpu: str = field(default_factory=lambda: f"{_cpu_model()} ({os.cpu_count()} threads)")
    system: str = field(default_factory=lambda: _system())


def examine() -> Probe:
    """Initialises CUDA, which does not survive a fork: call `probe` instead."""
    if os.name == "nt":
        return Probe("host", "", reason="this is Windows", problem=ON_WINDOWS)
    wanted = os.environ.get("LOOKBACK_BACKEND", "")
    if wanted == "host":
        return Probe("host", _cpu_model(), reason="LOOKBACK_BACKEND is host")
    if wanted not in ("", "cuda"):
        return Probe("host", "", problem=f"LOOKBACK_BACKEND is {wanted!r}; use cuda or host.")
    found = _examine_gpu()
    if wanted == "cuda" and found.backend == "host":
        found.problem = f"LOOKBACK_BACKEND is cuda, but {found.reason}."
    return found


@functools.cache
def probe() -> Probe:
    """`examine` in a process of its own, unless `lookback run` has handed down its answer."""
    text = os.environ.get("_LOOKBACK_PROBE")
    return Probe(**json.loads(text or subprocess.check_output([sys.executable, "-P", __file__])))


def _examine_gpu() -> Probe:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Probe("host", _cpu_model(), reason="CUDA_VISIBLE_DEVICES hides every GPU")
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return _without_driver("its driver library, libcuda.so.1, cannot be loaded")
    status = cuda.cuInit(0)
    if status in (CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE):
        return _without_driver("its driver sees no device (check CUDA_VISIBLE_DEVICES)")
    if status:
        return _unusable(f"its driver fails to start (CUDA error {status})")

    device, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(ctypes.byref(device), 0)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    major, minor = version.value // 1000, version.value % 1000 // 10
    driver = _driver_version() or f"CUDA {major}.{minor}"
    found = Probe("cuda", name.value.decode(), driver, _cupy_version())
    if major < 12:
        found.problem = f"The driver supports only CUDA {major}.{minor}; update it. {ON_HOST}"
        return found
    found.gpus = ",".join(_uuids(cuda))
    found.capability = _capability(cuda, device)
    is_old = int(found.capability or OLDEST_FOR_CUDA_13) < OLDEST_FOR_CUDA_13
    found.extra = "cuda12" if major == 12 or is_old or _framework_cuda()[0] == 12 else "cuda13"
    if not found.cupy:
        found.problem = f"{found.model} is present, but CuPy is not installed. {remedy(found)}"
    elif is_old and _version("cupy-cuda13x"):
        found.problem = f"CUDA 13 cannot compile for {found.model}. {remedy(found)}"
    return found


def _capability(cuda: ctypes.CDLL, device: ctypes.c_int) -> str:
    major, minor = ctypes.c_int(), ctypes.c_int()
    if hasattr(cuda, "cuDeviceComputeCapability"):
        cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
    return f"{major.value}{minor.value}" if major.value else ""


def _framework_cuda() -> tuple[int, int]:
    """The CUDA that the installed PyTorch or JAX was built for, or zeros. Neither is imported."""
    if _version("torch"):
        about = Path(str(metadata.distribution("torch").locate_file("torch/version.py")))
        if found := re.search(r"^cuda\b.*= ['\"](\d+)\.(\d+)", _read(about), re.MULTILINE):
            return int(found[1]), int(found[2])
    return next(((major, 0) for major in (13, 12) if _version(f"jax-cuda{major}-plugin")), (0, 0))


def pins() -> list[str]:
    """Unless it is named, pip may replace the CUDA libraries that PyTorch needs."""
    return [f"torch=={version}" for version in [_version("torch")] if version]


def has_profiler(extra: str) -> bool:
    """cupti-python is for CUDA 13, and has wheels for Python 3.14 only from 13.2 on."""
    is_held_back = _version("torch") and (13, 0) <= _framework_cuda() < (13, 2)
    return extra == "cuda13" and not (is_held_back and sys.version_info >= (3, 14))


def install_command(extra: str) -> str:
    other = f"cupy-cuda{12 if extra == 'cuda13' else 13}x"  # both are the module `cupy`
    first = f"pip uninstall {other} && " * bool(_version(other))
    extras = extra + ",profile" * has_profiler(extra)
    if extra == "cuda12" and _version("torch") and _framework_cuda()[0] > 12:
        return f'{first}pip install ".[{extras}]", with a PyTorch that is built for CUDA 12'
    return " ".join([f'{first}pip install ".[{extras}]"', *pins()])


def _uuids(cuda: ctypes.CDLL) -> list[str]:
    if not hasattr(cuda, "cuDeviceGetUuid_v2"):  # the first version gives MIG slices one UUID
        return []
    count, device, raw = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    found = []
    for index in range(count.value):
        cuda.cuDeviceGet(ctypes.byref(device), index)
        cuda.cuDeviceGetUuid_v2(raw, device)
        found.append(str(uuid.UUID(bytes=raw.raw)))
    return found


def remedy(found: Probe) -> str:
    return f"In a clone of Lookback, run: {install_command(found.extra)}\n{ON_HOST}"


def _without_driver(why: str) -> Probe:
    if _gpu_is_fitted():
        return _unusable(why)
    return Probe("host", _cpu_model(), reason="there is no NVIDIA GPU")


def _unusable(why: str) -> Probe:
    advice = "Install or repair the NVIDIA driver until nvidia-smi lists the GPU."
    problem = f"An NVIDIA GPU is present, but {why}. {advice} {ON_HOST}"
    return Probe("cuda", "unknown", problem=problem)


def _gpu_is_fitted() -> bool:
    if any(Path("/dev").glob("nvidia[0-9]*")):
        return True
    # A container sees the whole PCI bus, GPUs that it was not given included.
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        return False
    return any(
        _read(device / "vendor").startswith("0x10de") and _read(device / "class").startswith("0x03")
        for device in Path("/sys/bus/pci/devices").glob("*")
    )


def _driver_version() -> str:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return ""
    text = ctypes.create_string_buffer(80)
    if nvml.nvmlInit_v2() == 0:
        nvml.nvmlSystemGetDriverVersion(text, len(text))
    return text.value.decode()


def _cupy_version() -> str:
    return _version("cupy-cuda13x") or _version("cupy-cuda12x") or _version("cupy")


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def _cpu_model() -> str:
    lines = (line.partition(":") for line in _read(Path("/proc/cpuinfo")).splitlines())
    fields = {key.strip(): " ".join(value.split()) for key, _, value in lines}
    if "model name" in fields:
        return fields["model name"]
    # Arm CPUs give numbers in place of a name.
    parts = (platform.machine(), fields.get("CPU implementer"), fields.get("CPU part"))
    return " ".join(filter(None, parts))


def _system() -> str:
    """A sandbox such as gVisor names a kernel of its own. Patches come too often to count."""
    return f"{platform.system()} {'.'.join(platform.release().split('.')[:2])}"


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


if __name__ == "__main__":
    if "--pins" in sys.argv:
        print(*pins())
    else:
        print(_examine_gpu().extra if "--extra" in sys.argv else json.dumps(asdict(examine())))
