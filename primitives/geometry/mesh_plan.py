"""Shapes and runs mesh.cu."""

from functools import lru_cache
from typing import Any

from ..errors import ArgumentValueError
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.shapes import ceil_div
from ..runtime.views import View, view_of

_THREADS = 256


class MeshStepsOnGpu:
    """What it allocates is CuPy's, so the work goes on CuPy's current stream."""

    def __init__(self, device: Device, indices: View, faces: int) -> None:
        self._device, self._indices, self._halves = device, indices, 3 * faces
        self._stream = device.current_stream()
        if any(s is not None and device.is_capturing(s) for s in (self._stream, indices.stream)):
            raise ArgumentValueError(
                "indices is on a stream that is being captured, but must not be: the host has to "
                "wait for the number of edges"
            )

    def new(self, layout: Layout) -> Any:
        return self._device.empty(layout.shape, layout.strides, layout.dtype, self._stream)[0]

    def counter(self, layout: Layout) -> Any:
        counter = self.new(layout)
        self._device.zero(view_of(counter, "counter").ptr, layout.dtype.itemsize, self._stream)
        return counter

    def keys(self, *arrays: Any) -> None:
        self._run("mesh_keys", self._halves, 0, [self._indices], arrays)

    def pairs(self, edges: int, *arrays: Any) -> None:
        self._run("mesh_pairs", edges, edges, [], arrays)

    def table(self, edges: int, *arrays: Any) -> None:
        self._run("mesh_table", self._halves, edges, [self._indices], arrays)

    def _run(self, name: str, threads: int, edges: int, given: list[View], arrays: Any) -> None:
        plan = _plan(self._device, self._indices.layout, name, threads, self._halves, edges)
        plan.run(*given, *(view_of(array, name) for array in arrays))


@lru_cache(maxsize=64)
def _plan(
    device: Device, indices: Layout, name: str, threads: int, halves: int, edges: int
) -> Plan:
    steps = indices.steps if len(indices.shape) == 2 else (3 * indices.steps[0], indices.steps[0])
    kernel = Kernel.of("mesh", name, Vertex=indices.dtype, THREADS=_THREADS)
    blocks = max(ceil_div(threads, _THREADS), 1)
    params: Params = {"halves": halves, "face_step": steps[0], "corner_step": steps[1]}
    return Plan(device, [Launch(kernel, blocks, _THREADS, params | {"edges": edges})])
