import importlib.metadata
import math
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from primitives.jit import (
    CompileError,
    cache,
    cuda_type,
    get_module,
    modules,
    set_module_constant,
    traits_header,
)
from primitives.jit.compiler import compile_source
from primitives.jit.modules import full_options, kernel_source, target_for

pytest.importorskip("cuda.bindings.nvrtc", reason="needs cuda-bindings and NVRTC")

SOURCE = '#include "outer.h"\nextern "C" __global__ void put(int* out) { *out = VALUE; }'


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds SOURCE into an empty cache. `build.compiled` counts the compiler's runs."""
    monkeypatch.setenv("LOOKBACK_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "outer.h").write_text('#include "inner.h"\n')
    (tmp_path / "inner.h").write_text("#define VALUE 1\n")

    def counted(*arguments):
        run.compiled += 1
        return compile_source(*arguments)

    def run(*options, target="sm_90"):
        return cache.cached_image(SOURCE, [f"-I{tmp_path}", *options], target)

    run.compiled = 0
    monkeypatch.setattr(cache, "compile_source", counted)
    return run


def test_the_key_covers_includes_options_target_and_compiler(build, tmp_path, monkeypatch):
    entries = {build(), build(), build("-DX"), build(target="sm_80")}
    (tmp_path / "inner.h").write_text("#define VALUE 2\n")
    entries.add(build())
    monkeypatch.setattr(cache, "compiler_identity", lambda: "another")
    entries.add(build())
    assert len(entries) == build.compiled == 5


@pytest.mark.parametrize(
    ("source", "options"),
    [('#define FILE "inner.h"\n#include FILE', []), ("#include FILE", ["-DFILE=<inner.h>"])],
)
def test_the_key_covers_a_file_included_through_a_macro(build, tmp_path, source, options):
    before = cache.cached_image(source, [f"-I{tmp_path}", *options], "sm_90")
    (tmp_path / "inner.h").write_text("#define VALUE 2\n")
    assert cache.cached_image(source, [f"-I{tmp_path}", *options], "sm_90") != before


def test_a_users_file_in_the_working_directory_is_not_taken_for_ours(build, tmp_path, monkeypatch):
    source = kernel_source("sort_clear", {})
    ours = cache.cached_image(source, full_options(), "sm_90")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "core").mkdir()
    for name in ("sort_clear.cu", "core/types.cuh"):
        (tmp_path / name).write_text("#error the user's own")
    assert cache.cached_image(source, full_options(), "sm_90") == ours
    assert compile_source(source, full_options(), "sm_90").image == ours.read_bytes()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:100], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_rebuilt(build, damage):
    whole = build().read_bytes()
    build().write_bytes(damage(whole))
    assert build().read_bytes() == whole


def test_concurrent_writers_leave_one_whole_entry(build):
    with ThreadPoolExecutor(6) as pool:
        images = set(pool.map(lambda _: build().read_bytes(), range(6)))
    assert len(images) == len(list(build().parent.iterdir())) == 1


def test_an_unwritable_cache_warns_and_still_works(build, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.warns(RuntimeWarning, match="LOOKBACK_CACHE_DIR"):
        assert build().read_bytes().startswith(b"\x7fELF")


def test_an_error_shows_file_line_and_message(build, tmp_path):
    (tmp_path / "inner.h").write_text("\nint broken = nowhere;\n")
    with pytest.raises(CompileError, match=r'inner\.h\(2\): error: identifier "nowhere"'):
        build()


def test_a_gpu_newer_than_the_compiler_gets_ptx():
    assert target_for(90) == "sm_90"
    assert target_for(990).startswith("compute_")


def test_the_compiler_reads_back_each_kind_of_trait():
    traits = {
        "twice_macro": "* 2",
        "yes": True,
        "least": -(2**63),
        "most": 2**64 - 1,
        "tenth": (0.1, np.float32),
        "low": (-math.inf, np.float64),
        "odd": (math.nan, np.float32),
        "byte": (200, np.uint8),
        "Key": np.dtype("int16"),
        "table": np.arange(2000).reshape(2, 1000),
        "shape_x": (3, 11),
    }
    before = dict(traits)
    header = traits_header(traits, True, size_of_shape=True, log2_size=True, integral_max=True)
    claims = (
        "3 twice_macro == 6 && yes && least < 0 && least + 1 == -9223372036854775807LL",
        "most == ~0ULL && tenth == 0.1f && low < -1e308 && odd != odd && sizeof byte == 1",
        "sizeof(Key) == 2 && sizeof(Key_macro) == 2 && Key_Max == 32767",
        "table[1][999] == 1999 && shape_x[1] == 11 && size_x == 33 && log2_size_x == 6",
    )
    source = header + "".join(f'static_assert({claim}, "");\n' for claim in claims)
    assert compile_source(source, ["-std=c++17"], "compute_75").image
    assert traits == before
    assert traits_header({"n": 4}) == ["constexpr int n = 4;"]


@pytest.mark.parametrize(
    "traits",
    [
        {"2x": 1},
        {"x": 1.5},
        {"x": "text"},
        {"x": [0.5]},
        {"x": [[1], [2, 3]]},
        {"x": (300, np.uint8)},
    ],
    ids=str,
)
def test_bad_traits_are_refused(traits):
    with pytest.raises(ValueError, match="trait"):
        traits_header(traits)


def test_cuda_type():
    assert [cuda_type(d) for d in ("u8", np.float16, bool)] == [
        "unsigned long long",
        "__half",
        "bool",
    ]
    with pytest.raises(TypeError, match="complex"):
        cuda_type(np.complex64)


@pytest.fixture
def without_a_gpu(monkeypatch):
    """`get_module` then compiles for sm_90, and gives the path of the result."""
    cuda = SimpleNamespace(Device=lambda: SimpleNamespace(compute_capability="90"))
    cupy = SimpleNamespace(cuda=cuda, RawModule=lambda path: path)
    monkeypatch.setattr(modules, "require_cupy", lambda: cupy)


def test_the_toolkits_headers_are_found(without_a_gpu):
    if not any(importlib.metadata.distributions(name="nvidia-cuda-crt")):
        pytest.skip("needs the toolkit's headers from the test extra")
    source = """#include <cooperative_groups.h>
    #include <cuda/std/limits>
    #include <mma.h>
    extern "C" __global__ void fill(float* out) {
      using namespace nvcuda::wmma;
      fragment<accumulator, 16, 16, 16, float> sums;
      fill_fragment(sums, cuda::std::numeric_limits<float>::max());
      cooperative_groups::this_thread_block().sync();
      store_matrix_sync(out, sums, 16, mem_row_major);
    }"""
    assert get_module(source).endswith(".cubin")


@pytest.mark.parametrize("header", ["cooperative_groups.h", "mma.h", "cuda/std/limits", "mine.h"])
def test_a_missing_header_of_the_toolkit_says_what_to_install(without_a_gpu, monkeypatch, header):
    monkeypatch.setattr(modules, "_toolkit_headers", list)
    with pytest.raises(CompileError, match=f'open source file "{header}"') as caught:
        get_module(f"#include <{header}>")
    assert ("pip install" in str(caught.value)) == (header != "mine.h")


@pytest.mark.gpu
def test_a_users_module_with_constants(cupy):
    source = "#include <cuda_fp16.h>\n" + traits_header({"half_one": (1.5, np.float16)}, join=True)
    module = get_module(
        source
        + """__constant__ float scale[2];
        extern "C" __global__ void put(float* out) { *out = scale[1] * __half2float(half_one); }"""
    )
    set_module_constant(module, "scale", [0, 4], np.float32)
    out = cupy.zeros(1, np.float32)
    module.get_function("put")((1,), (1,), (out,))
    assert out[0] == 6
    with pytest.raises(ValueError, match="no such variable"):
        set_module_constant(module, "missing", 1, np.int32)
    with pytest.raises(ValueError, match="holds only 8"):
        set_module_constant(module, "scale", [1, 2, 3], np.float32)
