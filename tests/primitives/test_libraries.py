"""Other libraries' arrays: PyTorch's, Warp's, JAX's, Numba's, and bare protocols."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_scan,
    array_sum,
    radix_sort_pairs,
    runlength_encode,
)
from primitives.runtime import cuda
from tests.primitives.samples import assert_same, summands

PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def only_dlpack(array):
    return SimpleNamespace(__dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def wp():
    warp = pytest.importorskip("warp")
    warp.init()
    return warp


def test_importing_needs_no_cupy_and_no_cuda():
    code = "import sys, primitives; assert not {'cupy', 'cuda', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    "wrap",
    [only_dlpack, lambda array: SimpleNamespace(__array_interface__=array.__array_interface__)],
)
def test_bare_host_protocols_are_used_in_place(wrap):
    values, out = np.arange(12).reshape(3, 4).T, np.zeros((4, 6), np.int64)
    array_scan(wrap(values), wrap(out[:, ::2]), axis=1)
    assert_same(out[:, ::2], np.cumsum(values, 1))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        array_cast(wrap(values), wrap(out))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, only_dlpack], ids=["tensor", "dlpack"])
@pytest.mark.parametrize("dtype", ["int64", "bfloat16", "float32"])
def test_torch_tensors(torch, place, wrap, dtype):
    values = (torch.arange(60, device=place) % 3).to(getattr(torch, dtype)).reshape(6, 10).T[1:]
    out = torch.zeros(9, 6, dtype=values.dtype, device=place)
    array_scan(wrap(values), wrap(out), axis=0)
    assert torch.equal(out, values.cumsum(0))
    assert float(array_sum(wrap(values))) == values.sum().item()
    assert array_sum(wrap(values > 0), dtype=torch.int32) == (values > 0).sum().item()
    assert array_sum(wrap(values[:0])) == 0


def test_torch_parameters_are_arrays_and_sparse_tensors_are_not(torch):
    assert array_sum(torch.nn.Parameter(torch.ones(3))) == 3
    with pytest.raises(TypeError, match="sparse"):
        array_sum(torch.ones(3).to_sparse())


WRITES = {
    "scan": lambda ones, out: array_scan(ones, out),
    "sum": lambda ones, out: array_sum(ones, out[:1]),
    "cast": lambda ones, out: array_cast(ones, out),
    "sort": lambda ones, out: radix_sort_pairs(ones, out),
    "encode": lambda ones, out: runlength_encode(ones, out, ones.int()),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_autograd_learns_of_every_write(torch, place, write):
    for _ in range(3):  # later calls are known ones
        weights, saved = (
            torch.ones(9, device=place, requires_grad=True),
            torch.ones(9, device=place),
        )
        loss = (weights * saved).sum()
        write(torch.ones(9, device=place), saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()

        with torch.no_grad():
            write(saved, weights)
        before = weights.tolist()
        with pytest.raises(ValueError, match="requires grad.*no_grad"):
            write(saved, weights)
        assert weights.tolist() == before
    with torch.inference_mode():
        write(torch.ones(9, device=place), torch.ones(9, device=place))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("place", PLACES)
def test_tensors_without_memory_of_their_own_are_refused(torch, place):
    class Wrapper(torch.Tensor):
        __torch_dispatch__ = classmethod(lambda *arguments, **named: NotImplemented)

    ones = torch.ones(8, device=place)
    for _ in range(2):
        array_sum(ones, ones[:1].clone())
    for hollow in (
        torch.masked.masked_tensor(ones, ones > 0),
        torch.Tensor._make_wrapper_subclass(Wrapper, (8,), (1,), 4, device=place),
        torch._efficientzerotensor(8, device=place),
    ):
        with pytest.raises(TypeError, match="values is a .* with no memory of its own"):
            array_sum(hollow, ones[:1].clone())
    with pytest.raises(TypeError, match="no memory of its own"):
        torch.vmap(array_sum)(ones.reshape(2, 4))
    assert array_sum(ones) == 8


def test_a_null_address_never_reaches_a_kernel(emulator):
    interface = {"shape": (4,), "typestr": "<i4", "data": (0, False), "version": 3}
    with pytest.raises(TypeError, match="values has a null address"):
        array_sum(SimpleNamespace(__cuda_array_interface__=interface))


def test_a_sort_takes_warps_structs_as_values(wp):
    @wp.struct
    class Hit:
        face: wp.int32
        depth: wp.float32

    hits = wp.zeros(3, dtype=Hit, device="cpu")
    hits.numpy()["face"], hits.numpy()["depth"] = [7, 8, 9], [0.5, 1.5, 2.5]
    radix_sort_pairs(np.int32([3, 1, 2]), hits)
    assert hits.numpy().tolist() == [(8, 1.5), (9, 2.5), (7, 0.5)]
    with pytest.raises(TypeError, match="values has dtype"):
        array_sum(hits)


@pytest.mark.gpu
def test_jax_arrays_are_read_only_inputs(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    values = jnp.ones(100_000, jnp.int32)
    assert array_scan(values)[-1].item() == 100_000
    assert array_sum(jnp.ones(64, jnp.bfloat16)) == 64
    with pytest.raises(ValueError, match="read-only"):
        array_scan(values, values)


@pytest.mark.gpu
def test_numba_arrays():
    values = pytest.importorskip("numba.cuda").to_device(np.ones(100_000, np.int32))
    array_scan(values, values)
    assert_same(values.copy_to_host(), np.arange(1, 100_001, dtype=np.int32))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("element", ["float32", "vec3", "mat22", "mat44", "mat66"])
def test_warp_arrays_count_elements_and_work_per_component(wp, place, element):
    kind = wp.spatial_matrix if element == "mat66" else getattr(wp, element)
    values = summands((5, 700, *getattr(kind, "_shape_", ())), np.float32)
    array = wp.array(values, dtype=kind, device=place)
    flat = values.reshape(3500, *values.shape[2:])

    out = wp.zeros(3500, dtype=kind, device=place)
    assert_same(array_scan(array, out).numpy(), np.cumsum(flat, 0))
    assert_same(array_scan(array, wp.zeros_like(array), axis=-1).numpy(), np.cumsum(values, 1))
    assert_same(array_sum(array, value_count=701), flat[:701].sum(0))
    assert_same(array_inner(array, array, count=701), (flat[:701] ** 2).sum())
    columns = wp.zeros((1, 700), dtype=kind, device=place)
    assert_same(array_sum(array, columns, axis=0).numpy(), values.sum(0, keepdims=True))
    scalars = wp.zeros(values.size, dtype=wp.int32, device=place)
    array_cast(array, scalars, 2)
    assert_same(scalars.numpy(), np.r_[flat[:2].ravel(), 0 * flat[2:].ravel()].astype(np.int32))
    with pytest.raises(IndexError, match="2 dimensions"):
        array_sum(array, axis=2)


@pytest.mark.parametrize("view", ["plain", "strided"])
def test_warps_vectors_on_a_device(wp, emulator, view):
    """Warp's own array objects, over the emulator's memory."""

    class OnDevice(wp.array):
        __cuda_array_interface__ = property(lambda self: self.interface)

    def on_device(values, kind):
        placed = emulator.place(values, view)
        array = OnDevice(values, dtype=kind, device="cpu")
        array.interface = {
            **placed.array.__cuda_array_interface__,
            "strides": placed.array.host.strides,
        }
        array.device = SimpleNamespace(is_cuda=True, ordinal="emulated", stream=stream)
        array.deleter = None
        return array, placed

    stream = SimpleNamespace(cuda_stream=77)
    values = summands((4, 500, 3), np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(cuda.devices, "emulated", emulator.device)
        (array, _), (out, placed) = on_device(values, wp.vec3), on_device(values, wp.vec3)
        array_scan(array, out)
        assert_same(placed.read(), np.cumsum(values.reshape(-1, 3), 0).reshape(values.shape))
        assert_same(array_sum(array, value_count=501), values.reshape(-1, 3)[:501].sum(0))
        assert array_inner(array, array, count=501) == (values.reshape(-1, 3)[:501] ** 2).sum()
        per_row = array_inner(array, array, count=9, axis=1)
        assert_same(emulator.get(per_row), (values[:, :9] ** 2).sum((1, 2))[:, None])
    assert {entry[1] for entry in emulator.device.log if entry[0] != "order"} == {77}


def test_warp_agrees_on_what_it_gets_right(wp):
    values = wp.array(np.repeat(np.arange(300, dtype=np.int32) % 7, 3), device="cpu")
    ours, theirs = ([wp.zeros_like(values) for _ in range(2)] for _ in range(2))
    for inclusive in (True, False):
        array_scan(values, ours[0], inclusive)
        wp.utils.array_scan(values, theirs[0], inclusive)
        assert_same(ours[0].numpy(), theirs[0].numpy())
    assert runlength_encode(values, *ours) == wp.utils.runlength_encode(values, *theirs)
    for mine, other in zip(ours, theirs, strict=True):
        assert_same(mine.numpy(), other.numpy())

    vectors = wp.array(summands((6, 50, 3), np.float32), dtype=wp.vec3, device="cpu")
    assert_same(array_sum(vectors), wp.utils.array_sum(vectors))
    assert array_inner(vectors, vectors) == wp.utils.array_inner(vectors, vectors)
    for axis in (0, 1):
        assert_same(
            array_sum(vectors, None, 4, axis), wp.utils.array_sum(vectors, None, 4, axis).numpy()
        )
        theirs = wp.utils.array_inner(vectors, vectors, axis=axis)
        assert_same(array_inner(vectors, vectors, axis=axis), theirs.numpy())
