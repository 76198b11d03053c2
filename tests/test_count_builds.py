import pytest

from primitives import array_scan, array_sum
from tools.count_builds import COLUMN_ELEMENTS, EXTENTS, WIDTHS, builds, drawn_matrices


def test_a_kernel_counts_once_however_many_shapes_share_it():
    rows, taller, columns = (1000, 4096, 1), (2000, 4096, 1), (1000, 4096, 0)
    assert builds(array_scan, "float32", [rows, taller, rows]) == 1
    assert builds(array_scan, "float32", [rows, columns]) == 2


@pytest.mark.parametrize("seed", range(1, 6))
def test_scans_of_drawn_matrices_share_a_few_kernels(seed):
    uniform, _ = EXTENTS.values()
    assert builds(array_scan, "float32", drawn_matrices(uniform, seed)) <= 6


@pytest.mark.parametrize("seed", range(3))
def test_sums_of_matrices_of_any_shape_share_six_kernels(seed):
    calls = [call for extent in EXTENTS.values() for call in drawn_matrices(extent, seed)]
    assert builds(array_sum, "float32", calls) <= 6


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
def test_column_scans_of_all_widths_share_a_few_kernels(dtype):
    assert builds(array_scan, dtype, ((COLUMN_ELEMENTS // n, n, 0) for n in WIDTHS)) <= 24
