from primitives import array_scan
from tools.count_builds import builds


def test_a_kernel_counts_once_however_many_shapes_share_it():
    rows, taller, columns = (1000, 4096, 1), (2000, 4096, 1), (1000, 4096, 0)
    assert builds(array_scan, "float32", [rows, taller, rows]) == 1
    assert builds(array_scan, "float32", [rows, columns]) == 2
