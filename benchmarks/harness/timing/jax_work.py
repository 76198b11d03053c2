"""JAX launches on streams and threads of its own, and waits on the host, so events misread it."""

import sys
from typing import Any


def jax_arrays() -> list[Any]:
    """Those on a GPU. Asking does not start JAX where it has only been imported."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    if bridge is None or not bridge.backends_are_initialized():
        return []
    jax = sys.modules["jax"]
    return jax.live_arrays() if jax.default_backend() == "gpu" else []


def jax_memory() -> tuple[int, int]:
    """The bytes that it has handed out, and those of its pool."""
    arrays = [array for array in jax_arrays() if not array.is_deleted()]
    devices = {device for array in arrays for device in array.devices()}
    found = [device.memory_stats() or {} for device in devices]
    used, pool = (sum(each.get(key, 0) for each in found) for key in ("bytes_in_use", "pool_bytes"))
    return used, pool


def wait_for_jax(result: object) -> None:
    """Until all that JAX was asked for is done. Being passed here keeps a call's result alive."""
    for array in jax_arrays():
        if not array.is_deleted():
            array.block_until_ready()
