import cupy
import pytest
import shop


@pytest.mark.parametrize("size", [2**10, 2**22])
def test_sum(lookback, size):
    x = cupy.ones(shop.STEPS * size, "float32")
    lookback(lambda: (x * 2).sum(), bytes=3 * x.nbytes)
