import itertools
import textwrap

import pytest

from benchmarks.harness.params import labels


@pytest.fixture
def make_suite(tmp_path):
    """Write a suite whose class Sample has this body. Gives its folder and a plan of `params`."""

    def make(body, params=(), timeout=60, peers=False):
        suite = tmp_path / "sample_suite"
        suite.mkdir()
        body = textwrap.indent(f"params = {params!r}\n{textwrap.dedent(body)}", "    ")
        header = "import os, time\nfrom benchmarks import Benchmark\n\nclass Sample(Benchmark):\n"
        (suite / "__init__.py").write_text(header + body)
        job = {"module": suite.name, "class": "Sample", "method": "track_time", "timeout": timeout}
        jobs = [{**job, "params": case} for case in itertools.product(*labels(params))]
        return suite, {"jobs": jobs, "quick": True, "peers": peers}

    return make
