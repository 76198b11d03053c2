"""Which kernel a layout gets, and that each is right wherever it can be forced."""

import numpy as np
import pytest

import primitives as p
from primitives.call_path import retuned
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.layout import dense_strides
from primitives.runtime.tuning import HOPPER
from tests.primitives.backends import open_backend
from tests.primitives.samples import assert_same, exact, summands
from tests.primitives.test_reduce import check as check_sum
from tests.primitives.test_scan import check_scan

N = 2**28


@pytest.fixture(params=["emulator-cramped", pytest.param("gpu", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    return open_backend(request.param, monkeypatch)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "how", "scan_kernel", "sum_kernel"),
    [
        ("f4", (N,), None, "", "scan_rows", "reduce"),
        ("f4", (N // 100, 100), 1, "", "scan_rows", "reduce"),
        ("u1", (N // 35, 35), 1, "", "scan_rows", "reduce_slabs"),
        ("f4", (N // 3, 3), 0, "", "scan_rows", "reduce"),
        ("u1", (N // 15, 15), 0, "", "scan_rows", "reduce"),
        ("f4", (N // 15, 15), 0, "", "scan_strips", "reduce"),
        ("f4", (N // 131, 131), 0, "", "scan_rings", "reduce"),
        ("f4", (2**14, 2**14), 0, "", "scan_rings", "reduce"),
        ("f4", (256, 4096), 0, "", "scan_columns", "reduce"),
        ("f4", (3, N // 4), 0, "", "scan_columns", "reduce"),
        ("u1", (N // 315, 9, 35), 1, "", "scan_slabs", "reduce_slabs"),
        ("f2", (N // 131, 131), 0, "in place", "scan_strips", "reduce"),
        ("f2", (N // 131, 131), 0, "padded", "scan_strips", "reduce"),
        ("f8", (2**19, 32, 3), 0, "padded", "scan_columns", "reduce"),
        ("f2", (2**23, 16, 2), 0, "padded", "scan_columns", "reduce"),
        ("f2", (500, 10, 34_394), 1, "", "scan_columns", "reduce"),
        ("u1", (19, 9, 1_901_081), 1, "", "scan_strips", "reduce"),
        ("u1", (19, 20, 901_081), 1, "", "scan_rings", "reduce"),
    ],
)
def test_layouts_and_their_kernels(dtype, shape, axis, how, scan_kernel, sum_kernel):
    device, size = DryDevice(HOPPER), np.dtype(dtype).itemsize
    strides = dense_strides((*shape[:-1], shape[-1] + 2), size) if how == "padded" else None
    source = device.array(dtype, *shape, strides=strides)
    p.array_scan(source, source if how == "in place" else None, axis=axis)
    p.array_sum(source, axis=axis)
    p.release_scratch()
    assert [kernel.name for kernel in device.kernels] == [scan_kernel, sum_kernel]


@pytest.mark.parametrize(
    ("dtype", "shape", "kernel"),
    [
        ("f4", (200, 5), "scan_columns"),
        ("f4", (20_000, 5), "scan_rows"),
        ("f2", (20_000, 8), "scan_strips"),
        ("f4", (200_000, 9), "scan_rows"),
    ],
)
def test_narrow_matrices_share_a_build_only_where_that_is_no_slower(dtype, shape, kernel):
    device = DryDevice(HOPPER)
    p.array_scan(device.array(dtype, *shape), axis=0)
    p.release_scratch()
    assert [each.name for each in device.kernels] == [kernel]


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "patched"),
    [
        ("f4", (500, 500, 500), 1, True),
        ("f4", (50, 50, 50), 1, False),
        ("f4", (2**14, 2**14), 0, False),
        ("f4", (2**14, 2**14), 1, False),
        ("f4", (2**21, 81), 0, True),
        ("f4", (4, 2**22, 7), 0, False),
        ("f4", (4, 7, 2**22), 0, True),
        ("f4", (2**25, 4), 1, False),
        ("f4", (2**25, 5), 1, True),
        ("f4", (2, 2**23, 2), 2, False),
        ("f4", (2**25, 4), 0, False),
        ("f2", (2**26, 4), 0, True),
        ("f4", (4, 2**21, 10), 1, True),
    ],
)
def test_which_transposed_arrays_are_scanned_in_patches(dtype, shape, axis, patched):
    device = DryDevice(HOPPER)
    strides = dense_strides(shape[::-1], np.dtype(dtype).itemsize)[::-1]
    source, target = device.array(dtype, *shape, strides=strides), device.array(dtype, *shape)
    p.array_scan(source, target, axis=axis)
    p.release_scratch()
    assert [bool(dict(each.traits).get("PATCH")) for each in device.kernels] == [patched]


@pytest.mark.parametrize(
    ("change", "dtype", "shape", "axis", "how"),
    [
        ({"scan_row_bytes": 48}, "i8", (5000, 20_000, 10), 1, ""),
        ({"scan_even_row_bytes": 128}, "f8", (1367, 873, 8), 1, ""),
        ({"column_wide_load_bytes": 16}, "f2", (69_106, 108), 0, ""),
        ({"column_fair_load_bytes": 8}, "i4", (7172, 75), 0, ""),
        ({"column_thin_bytes": 256}, "f4", (5803, 2677, 32), 1, ""),
        ({"ring_broad_factor": 1}, "i4", (1662, 13_614), 0, ""),
        ({"ring_least_percent": 80}, "u1", (93, 92), 0, ""),
        ({"ring_gapless_percent": 40}, "u1", (93, 92), 0, ""),
        ({"ring_few_blocks": 4}, "i2", (236, 33, 35), 1, ""),
        ({"ring_few_blocks_percent": 46}, "f2", (15_673, 5259), 0, ""),
        ({"strip_row_bytes": 192}, "f4", (500, 2000, 35), 1, "padded"),
        ({"strip_narrow_row_bytes": 128}, "f2", (500, 2000, 35), 1, "padded"),
        ({"patch_close_lines": 4}, "f4", (4, 2**22, 7), 0, "transposed"),
        ({"patch_store_runs": 1}, "f4", (2, 2**23, 2), 2, "transposed"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_the_tuner_can_move_each_limit_of_the_scans_choice(change, dtype, shape, axis, how):
    size = np.dtype(dtype).itemsize
    strides = {
        "padded": dense_strides((*shape[:-1], shape[-1] + 2), size),
        "transposed": dense_strides(shape[::-1], size)[::-1],
    }.get(how)

    def choice(tuning):
        device = DryDevice(tuning)
        source, target = device.array(dtype, *shape, strides=strides), device.array(dtype, *shape)
        p.array_scan(source, target, axis=axis)
        p.release_scratch()
        (kernel,) = device.kernels
        return kernel.name, bool(dict(kernel.traits).get("PATCH"))

    assert choice(HOPPER.changed(**change)) != choice(HOPPER)


@pytest.mark.parametrize(
    ("dtype", "shape", "kernel"),
    [
        ("u1", (2, 2**22, 64), "reduce"),
        ("f2", (5, 30_000, 1024), "reduce"),
        ("u1", (6, 2**25, 2), "reduce_slabs"),
        ("u1", (122, 1824, 2048), "reduce_slabs"),
    ],
)
def test_slabs_do_not_scatter_the_sums_of_short_lines(dtype, shape, kernel):
    device = DryDevice(HOPPER)
    strides = dense_strides(shape[::-1], np.dtype(dtype).itemsize)[::-1]
    source = device.array(dtype, *shape, strides=strides)
    p.array_sum(source, device.array(dtype, 1, *shape[1:]), axis=0)
    assert [each.name for each in device.kernels] == [kernel]


@pytest.fixture
def launched(gpu, monkeypatch):
    names, prepare = [], gpu.device.prepare
    monkeypatch.setattr(gpu.device, "prepare", lambda x: names.append(x.kernel.name) or prepare(x))
    return names


@pytest.mark.parametrize("kernel", ["rows", "columns", "rings", "strips", "slabs"])
def test_every_scan_kernel_can_be_forced(gpu, launched, kernel):
    with retuned(gpu.device, kernel=f"scan_{kernel}"):
        for dtype, shape in [("u1", (3, 300, 131)), ("f2", (50, 3, 17)), ("f2", (2, 600, 32))]:
            check_scan(gpu, shape, dtype, 1, dtype == "u1")
    assert launched == [f"scan_{kernel}"] * 3


@pytest.mark.parametrize("dtype", ["u1", "f2"])
@pytest.mark.parametrize("shape", [(2, 3, 5001), (3, 9, 1027), (1, 16, 2050)], ids=str)
def test_strips_of_short_columns(gpu, dtype, shape):
    with retuned(gpu.device, kernel="scan_strips"):
        for views in [("plain", "plain"), ("offset", "plain"), ("padded", "offset")]:
            check_scan(gpu, shape, dtype, 1, views[0] == "plain", views)
        both = gpu.place(values := summands(shape, dtype), "offset")
        p.array_scan(both.array, both.array, axis=1)
        assert_same(both.read(), np.cumsum(exact(values), 1).astype(dtype))


@pytest.mark.parametrize("kernel", ["reduce", "reduce_slabs"])
def test_both_sum_kernels_can_be_forced(gpu, launched, kernel):
    with retuned(gpu.device, kernel=kernel):
        for dtype, shape in [("u1", (90, 35)), ("f4", (40, 16, 8))]:
            check_sum(gpu, shape, dtype, 1)
    assert launched == [kernel] * 2


@pytest.mark.parametrize(
    ("kernel", "segments"), [("sort_pass", 0), ("sort_few", 500), ("sort_segments", 2)]
)
def test_a_sort_can_be_forced_off_its_usual_kernel(gpu, launched, kernel, segments):
    keys = gpu.place(summands(1000, "i4"))
    with retuned(gpu.device, kernel=kernel):
        if segments:
            starts = gpu.put(np.arange(segments + 1, dtype="i4") * (1000 // segments))
            p.segmented_sort_pairs(keys.array, None, None, starts)
        else:
            p.radix_sort_pairs(keys.array, None)
    assert kernel in launched
    assert_same(keys.read(), np.sort(keys.values.reshape(segments or 1, -1)).ravel())


def test_a_forced_kernel_that_cannot_do_a_call_is_an_error_until_the_scope_ends(emulator):
    with retuned(emulator.device, kernel="scan_rings"):
        with pytest.raises(ValueError, match="scan_rings is forced, but cannot"):
            check_scan(emulator, 100, "i4")
        check_sum(emulator, 100, "i4")
    check_scan(emulator, 100, "i4")
