import os

import pytest
from hypothesis import HealthCheck, settings

from tests.primitives.backends import why_no_gpu

# Each example may build a kernel, so there are few. LOOKBACK_EXAMPLES=500 searches harder.
settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("LOOKBACK_EXAMPLES", 25)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(why_no_gpu())
