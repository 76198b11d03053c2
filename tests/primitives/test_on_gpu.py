"""What only real hardware can show."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_scan,
    array_sum,
    radix_sort_pairs,
    release_scratch,
    runlength_encode,
    scratch_bytes,
    segmented_sort_pairs,
)
from tests.primitives.backends import open_backend

pytestmark = pytest.mark.gpu

N = 3_000_000


@pytest.fixture
def roomy(cupy):
    if cupy.cuda.Device().mem_info[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB of free GPU memory")
    yield cupy
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()


@pytest.fixture
def slow_fill(cupy):
    """Fills an int32 array after a long delay, so that anything not ordered after it shows."""
    kernel = cupy.RawKernel(
        """extern "C" __global__ void slow_fill(int* out, int count, int value) {
          for (long long start = clock64(); clock64() - start < 50000000;) {}
          for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = value;
        }""",
        "slow_fill",
    )
    return lambda array, value: kernel(
        (1,), (1024,), (array, np.int32(array.size), np.int32(value))
    )


class Pipeline:
    """Every primitive in a row, on arrays from `zeros`."""

    def __init__(self, zeros, size=N):
        self.size = size
        self.source, self.scanned, self.firsts, self.lengths = (zeros(size) for _ in range(4))
        self.total, self.inner, self.runs, self.zero = (zeros(1) for _ in range(4))

    def run(self):
        array_scan(self.source, self.scanned)
        array_sum(self.source, self.total)
        array_inner(self.source, self.source, self.inner)
        runlength_encode(self.scanned, self.firsts, self.lengths, self.runs)
        radix_sort_pairs(self.firsts, self.scanned, descending=True)
        segmented_sort_pairs(self.firsts, None, None, self.zero, self.runs)
        array_cast(self.firsts, self.lengths)

    def check(self, value):
        found = [int(a[-1]) for a in (self.lengths, self.total, self.inner, self.runs)]
        assert found == [self.size * factor for factor in (value, value, value**2, 1)]
        assert int(self.scanned[-1]) == value


def cupy_pipeline(cupy, size=N):
    return Pipeline(lambda count: cupy.zeros(count, np.int32), size)


def test_more_than_2_to_the_32_elements(roomy):
    size = 2**32 + 3 * 2**10
    ones, out = roomy.ones(size, np.uint8), roomy.zeros(size, np.uint8)
    ones[-2] = 5
    assert array_sum(ones, dtype=np.int64) == size + 4
    assert array_inner(ones, ones) == 24
    assert array_sum(ones[::-1], dtype=np.int64) == size + 4
    assert array_sum(ones.reshape(-1, 1024), axis=0, dtype=np.int64)[0, -2] == size // 1024 + 4
    assert array_sum(ones.reshape(-1, 256), axis=1)[-1, 0] == 4
    array_scan(ones, out)
    assert out[-3:].tolist() == [254, 3, 4]
    assert bool((out[:-256].reshape(-1, 256) == roomy.arange(1, 257).astype(np.uint8)).all())
    array_scan(ones.reshape(-1, 1024), out.reshape(-1, 1024), axis=0)
    assert out[-3:].tolist() == [3, 7, 3]
    rows = size // 1001
    odd = array_scan(ones[-rows * 1001 :].reshape(rows, -1), axis=0)
    assert odd[-1, -3:].tolist() == [rows % 256, (rows + 4) % 256, rows % 256]
    wide = array_cast(ones, roomy.zeros(size, np.float16))
    assert wide[-3:].tolist() == [1, 5, 1] and wide.min() == 1


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8"])
def test_full_grids_scan_and_sum_at_odd_widths(monkeypatch, name, dtype):
    cupy = open_backend(name, monkeypatch).cupy
    values = cupy.random.default_rng(0).integers(-3, 4, 2**26 + 1, np.int8).astype(dtype)
    wide = np.float64 if dtype[0] == "f" else np.int64
    for width in (3, 17, 35, 129, 301, 501, 1024, 40_001):
        matrix = values[width % 2 :][: 2**26 // width * width].reshape(-1, width)
        for axis in (0, 1):
            expected = matrix.cumsum(axis, wide).astype(dtype)
            assert bool((array_scan(matrix, axis=axis) == expected).all()), (width, axis)
            assert bool((array_sum(matrix, axis=axis) == expected.take([-1], axis)).all())


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "i4", "i8"])
def test_full_grids_encode_runs_of_any_length(monkeypatch, name, dtype):
    cupy = open_backend(name, monkeypatch).cupy
    uniform = cupy.random.default_rng(0).random(2**24 + 5, np.float32)
    firsts, lengths = cupy.empty(uniform.size, dtype), cupy.empty(uniform.size, np.int32)
    for mean in (1, 3, 7, 12, 16, 5000):
        values = (cupy.cumsum(uniform <= 1 / mean) % 101).astype(dtype)
        starts = cupy.r_[0, cupy.flatnonzero(values[1:] != values[:-1]) + 1, values.size]
        runs = runlength_encode(values, firsts, lengths)
        assert runs == starts.size - 1
        assert bool((firsts[:runs] == values[starts[:-1]]).all())
        assert bool((lengths[:runs] == cupy.diff(starts)).all())


def test_run_length_encoding_at_its_limit(roomy):
    values = roomy.zeros(2**31 - 1, np.uint8)
    firsts, lengths = roomy.empty_like(values), roomy.empty(values.size, np.int32)
    values[-1] = 1
    assert runlength_encode(values, firsts, lengths) == 2
    assert lengths[:2].tolist() == [2**31 - 2, 1]


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize(("dtype", "bits"), [("u4", 32), ("u4", 21), ("u4", 8), ("u8", 62)])
@pytest.mark.parametrize("size", [2**18 + 1, 2**20, 2**24 + 5])
def test_full_grids_sort_stably(monkeypatch, name, dtype, bits, size):
    cupy = open_backend(name, monkeypatch).cupy
    rng = np.random.default_rng(size)
    original = cupy.asarray(rng.integers(0, 2**bits, size, dtype))
    cuts = np.cumsum(np.minimum(rng.zipf(1.6, 3000), size // 9)).clip(0, size)
    for starts in (None, cupy.asarray(np.r_[0, cuts, size])):
        keys, order = original.copy(), cupy.arange(size, dtype=np.int32)
        border = cupy.zeros(size + 1, bool)
        if starts is None:
            radix_sort_pairs(keys, order)
        else:
            segmented_sort_pairs(keys, order, None, starts)
            border[starts] = True
            segment = cupy.cumsum(border)
            assert bool((segment[order] == segment[:-1]).all())
        rises = (keys[1:] > keys[:-1]) | (keys[1:] == keys[:-1]) & (order[1:] > order[:-1])
        assert bool((rises | border[1:-1]).all()) and bool((original[order] == keys).all())


def test_a_sort_at_its_limit(roomy):
    keys = roomy.full(2**31 - 1, 7, np.uint8)
    keys[0], keys[-1] = 9, 3
    radix_sort_pairs(keys, None)
    release_scratch()
    assert keys[:2].tolist() == [3, 7] and keys[-2:].tolist() == [7, 9]


def test_2_to_the_25_ones(cupy):
    ones = cupy.ones(2**25, np.float32)
    assert array_sum(ones) == array_inner(ones, ones) == array_scan(ones)[-1].item() == 2**25


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("width", [1, 3, 32, 100, 1001, 4096, 2**18, 2**24])
def test_full_grids_are_right_and_repeat_within_the_scratch_budget(monkeypatch, name, width):
    cupy = open_backend(name, monkeypatch).cupy
    shape = (2**25 // width, width)
    floats = cupy.random.default_rng(1).random(shape, np.float32)
    whole = (floats * 1000).astype(np.int32)
    release_scratch()
    for axis in (0, 1):
        sums = array_scan(whole, axis=axis)
        steps = cupy.diff(sums, axis=axis, prepend=np.int32(0))
        assert bool((steps == whole).all())
        assert bool((array_sum(whole, axis=axis) == sums.take([shape[axis] - 1], axis)).all())
        for call in (array_scan, array_sum):
            first = call(floats, axis=axis)
            assert all(bool((call(floats, axis=axis) == first).all()) for _ in range(3))
    assert 0 < scratch_bytes() < floats.nbytes / 100 + 2**20


def test_graphs_need_no_warm_up_and_replay_beside_each_other(cupy):
    # Sizes that no other test uses, so that the plans are made during the capture.
    pipelines = [cupy_pipeline(cupy, N + extra) for extra in (11, 12)]
    streams, graphs = [cupy.cuda.Stream(non_blocking=True) for _ in pipelines], []
    release_scratch()
    for pipeline, stream in zip(pipelines, streams, strict=True):
        with stream:
            stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
            pipeline.run()
            array_scan(cupy.ndarray((999, 7), np.int16, pipeline.source.data), axis=0)
            graphs.append(stream.end_capture())
    assert scratch_bytes() == 0
    for value in (1, 2, 3):
        with streams[0]:
            array_scan(cupy.ones(4 * N * value, np.int32))
        for index, pipeline in enumerate(pipelines):
            pipeline.source.fill(value + index)
        cupy.cuda.Device().synchronize()
        for graph, stream in [*zip(graphs, streams, strict=True)] * 5:
            graph.launch(stream)
        cupy.cuda.Device().synchronize()
        for index, pipeline in enumerate(pipelines):
            pipeline.check(value + index)


def test_a_torch_graph(cupy):
    torch = pytest.importorskip("torch")
    pipeline = Pipeline(lambda count: torch.zeros(count, dtype=torch.int32, device="cuda"))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pipeline.run()
        allocated = array_scan(pipeline.source)
    for value in (2, 3):
        pipeline.source.fill_(value)
        graph.replay()
        pipeline.check(value)
        assert allocated[-1].item() == N * value


def test_a_cupy_graph_of_mixed_arrays(cupy):
    torch = pytest.importorskip("torch")
    tensor, array = torch.ones(N, dtype=torch.int32, device="cuda"), cupy.zeros(N, np.int32)
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        array_scan(tensor, array)
        stream.end_capture().launch()
        assert array[-1] == N


def test_a_warp_graph():
    wp = pytest.importorskip("warp")
    values = wp.ones(N, dtype=wp.int32, device="cuda")
    out = wp.zeros_like(values)
    with wp.ScopedCapture("cuda") as capture:
        array_scan(values, out)
    assert out.numpy()[-1] == 0
    wp.capture_launch(capture.graph)
    assert out.numpy()[-1] == N


def test_calls_do_not_wait_for_the_gpu(cupy, slow_fill):
    pipeline = cupy_pipeline(cupy)
    with cupy.cuda.Stream() as stream:
        pipeline.run()
        slow_fill(pipeline.source, 2)
        pipeline.run()
        assert not stream.done
        pipeline.check(2)


def test_torchs_stream_is_used_and_mixed_arrays_are_ordered(cupy, slow_fill):
    torch = pytest.importorskip("torch")
    tensor, array = torch.zeros(N, dtype=torch.int32, device="cuda"), cupy.zeros(N, np.int32)
    alias = cupy.ndarray(N, np.int32, cupy.from_dlpack(tensor).data)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        for value in (2, 3, 4, 5):
            with cupy.cuda.Stream.from_external(side):
                slow_fill(alias, value)
            if value % 2:
                assert array_sum(tensor) == N * value
            else:
                assert array_scan(tensor, array)[-1].item() == N * value


@pytest.mark.parametrize("own_streams", [True, False])
def test_threads_at_once(cupy, own_streams):
    def work(value):
        with cupy.cuda.Stream(non_blocking=True) if own_streams else cupy.cuda.Stream.null:
            pipeline = cupy_pipeline(cupy, N + value)
            pipeline.source.fill(value)
            for _ in range(20):
                pipeline.run()
                assert array_sum(pipeline.source) == pipeline.size * value
            pipeline.check(value)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(1, 7)))


def test_a_repeated_call_is_still_checked(cupy):
    memory = cupy.ones(48, np.int32)
    for _ in range(2):
        assert array_scan(memory[:16], memory[32:])[-1] == 16
        assert array_sum(memory[:16], memory[16:17], 1) == 1
    with pytest.raises(ValueError, match="overlaps"):
        array_scan(memory[:16], memory[12:28])
    with pytest.raises(ValueError, match="overlaps"):
        array_sum(memory[:16], memory[:1], 1)
    with pytest.raises(TypeError, match="value_count is True"):
        array_sum(memory[:16], memory[16:17], True)
    assert array_scan(memory[:16], memory[32:], False)[-1] == 15


def test_a_thread_whose_first_gpu_call_is_ours(cupy):
    values = cupy.ones(100, np.int32)
    array_scan(values, values)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(array_scan, values, values).result()
    assert values[-1] == 5050


def test_running_out_of_memory_leaves_the_library_usable(cupy):
    pipeline = cupy_pipeline(cupy)
    pipeline.source.fill(2)
    with pytest.raises(MemoryError):
        array_scan(cupy.broadcast_to(pipeline.total, (2**38,)))
    release_scratch()
    full = cupy.cuda.MemoryPool()
    full.set_limit(1)
    with cupy.cuda.using_allocator(full.malloc), pytest.raises(MemoryError):
        pipeline.run()
    assert not pipeline.scanned.any()
    pipeline.run()
    pipeline.check(2)
