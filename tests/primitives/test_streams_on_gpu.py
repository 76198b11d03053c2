"""Streams, graphs, threads and other libraries' allocators, on real hardware."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_scan,
    array_scan_temp_storage_size,
    array_sum,
    radix_sort_pairs,
    release_scratch,
    runlength_encode,
    scratch_bytes,
    segmented_sort_pairs,
)
from tests.primitives.test_runtime import is_freed

pytestmark = pytest.mark.gpu

N = 3_000_000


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


def test_a_torch_graph_keeps_a_result_that_its_caller_dropped(cupy):
    torch = pytest.importorskip("torch")
    ones, graph = torch.ones(N, dtype=torch.int32, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=(side := torch.cuda.Stream())):
        result = array_scan(ones)
    reference = weakref.ref(result)
    del result
    with torch.cuda.stream(side), cupy.cuda.Stream.from_external(side):
        later = [cupy.zeros(N, np.int32) for _ in range(4)]
        graph.replay()
        assert not any(array.any() for array in later)
    assert not is_freed(reference, 0.05)
    del graph
    assert is_freed(reference)


def test_one_graph_sorts_encodes_scans_and_sums_a_count_that_a_kernel_made(cupy):
    source, keys, firsts, lengths, starts = (cupy.zeros(2 * N, np.int32) for _ in range(5))
    count, runs, total = (cupy.zeros(1, np.int32) for _ in range(3))
    alive, cells = cupy.zeros(N, bool), cupy.random.default_rng(0).integers(0, 2**20, N, np.int32)
    source[:N] = cells
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        array_cast(source, keys)
        array_sum(alive, count, dtype=np.int32)
        radix_sort_pairs(keys, None, count)
        runlength_encode(keys, firsts, lengths, runs, count)
        array_scan(lengths, starts, False, count=runs)
        array_sum(lengths, total, runs)
        graph = stream.end_capture()
        for n in (N, 0, 1, 70_001):
            alive[:] = cupy.arange(N) < n
            graph.launch()
            _, sizes = np.unique(cells[:n].get(), return_counts=True)
            assert (runs.item(), total.item()) == (len(sizes), n)
            assert np.array_equal(starts[: len(sizes)].get(), sizes.cumsum() - sizes)


def test_a_scan_with_temp_storage_runs_in_a_conditional_graph_body(cupy):
    cu = pytest.importorskip("cuda.bindings.driver")

    def ok(result):
        assert result[0] == cu.CUresult.CUDA_SUCCESS, result[0]
        return result[-1]

    values, out = cupy.ones(N, np.int32), cupy.zeros(N, np.int32)
    storage = cupy.ones(array_scan_temp_storage_size(N, np.int32), np.uint8)
    graph, context = ok(cu.cuGraphCreate(0)), ok(cu.cuCtxGetCurrent())
    node = cu.CUgraphNodeParams()
    node.type = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
    node.conditional.handle = ok(cu.cuGraphConditionalHandleCreate(graph, context, 1, 1))
    node.conditional.type = cu.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_IF
    node.conditional.size, node.conditional.ctx = 1, context
    ok(cu.cuGraphAddNode(graph, None, None, 0, node))
    with cupy.cuda.Stream() as stream:
        body, mode = node.conditional.phGraph_out[0], cu.CUstreamCaptureMode(0)
        ok(cu.cuStreamBeginCaptureToGraph(stream.ptr, body, None, None, 0, mode))
        array_scan(values, out, temp_storage=storage)
        ok(cu.cuStreamEndCapture(stream.ptr))
        executable = ok(cu.cuGraphInstantiate(graph, 0))
        for value in (2, 3):
            values.fill(value)
            ok(cu.cuGraphLaunch(executable, stream.ptr))
            assert out[-1] == N * value


def test_a_jax_temporary_outlives_a_busy_stream(cupy, slow_fill, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    full, out = jax.jit(lambda value: jax.numpy.full(N, value)), cupy.zeros(N, np.int32)
    with cupy.cuda.Stream(non_blocking=True):
        for value in range(1, 6):
            slow_fill(out[:1], 0)
            array_scan(full(value), out)
            jax.block_until_ready([full(-1) for _ in range(4)])
            assert out[-1] == N * value


def test_a_result_made_on_torchs_stream_can_be_used_on_cupys(cupy, slow_fill):
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(1000, dtype=torch.int32, device="cuda")
    alias = cupy.from_dlpack(tensor)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        for value in range(1, 6):
            with cupy.cuda.Stream.from_external(side):
                slow_fill(alias, value)
            assert array_sum(array_scan(tensor)) == value * 500_500


def test_known_calls_on_tensors_follow_torchs_stream_and_any_size(cupy, slow_fill):
    torch = pytest.importorskip("torch")
    tensor, out = torch.zeros(2, 2000, dtype=torch.int32, device="cuda")
    alias = cupy.from_dlpack(tensor)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        for value, size in enumerate((1030, 1030, 1100, 1279), 1):
            with cupy.cuda.Stream.from_external(side):
                slow_fill(alias, value)
            array_scan(tensor[:size], out[:size])
            assert out[size - 1 : size + 1].tolist() == [size * value, 0]


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_known_calls_make_the_results_that_are_left_out(cupy, library):
    wrap = pytest.importorskip(library).from_dlpack
    ones, firsts, lengths = (wrap(cupy.ones(2000, np.int32)) for _ in range(3))
    sizes = (1030, 1030, 1100, 1279, 1024, 1024, 1, 1)
    scans = [array_scan(ones[:size]) for size in sizes]
    assert [scan.tolist() for scan in scans] == [list(range(1, size + 1)) for size in sizes]
    assert [array_sum(ones[:size]) for size in sizes] == list(sizes)
    assert [array_inner(ones[:size], ones[:size]) for size in sizes] == list(sizes)
    for _ in range(2):
        assert array_sum(ones.reshape(2, 1000), axis=1).tolist() == [[1000], [1000]]
        assert runlength_encode(ones, firsts, lengths) == 1


def test_a_known_call_still_refuses_to_wait_during_a_capture(cupy):
    ones = cupy.ones(1030, np.int32)
    with cupy.cuda.Stream() as stream:
        assert array_sum(ones) == array_sum(ones) == 1030
        stream.begin_capture()
        try:
            with pytest.raises(ValueError, match="being captured"):
                array_sum(ones)
        finally:
            stream.end_capture()


def test_a_known_call_on_tensors_tells_the_host_from_the_gpu(cupy):
    torch = pytest.importorskip("torch")
    values, out = torch.ones(1030, device="cuda"), torch.zeros(1030, device="cuda")
    assert array_scan(values, out)[-1] == array_scan(values, out)[-1] == 1030
    for pair in ((values.cpu(), out), (values, out.cpu())):
        with pytest.raises(ValueError, match="device|cuda"):
            array_scan(*pair)


@pytest.mark.parametrize("operands", [1, 2])
def test_a_known_call_on_tensors_heeds_autograd_and_negation(cupy, operands):
    torch = pytest.importorskip("torch")
    call = array_sum if operands == 1 else array_inner
    inputs, out = [torch.ones(1030, device="cuda")] * operands, torch.zeros(1, device="cuda")
    for _ in range(3):
        version = out._version
        assert call(*inputs, out).item() == 1030 and out._version > version
    with pytest.raises(TypeError, match="negated"):
        call(*map(torch._neg_view, inputs), out)
    with pytest.raises(ValueError, match="requires grad"):
        call(*inputs, out.requires_grad_())


def test_streams_that_are_destroyed_while_busy_share_no_scratch(cupy, slow_fill):
    pipelines = [cupy_pipeline(cupy, 100_000) for _ in range(20)]
    pipelines[0].run()
    cupy.cuda.Device().synchronize()
    for value, pipeline in enumerate(pipelines, 1):
        with cupy.cuda.Stream(non_blocking=True):
            slow_fill(pipeline.source, value)
            pipeline.run()
    cupy.cuda.Device().synchronize()
    for value, pipeline in enumerate(pipelines, 1):
        pipeline.check(value)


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
