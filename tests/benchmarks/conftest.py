import textwrap

import pytest


@pytest.fixture
def make_suite(tmp_path):
    """Write a suite whose one class has this body. Gives its folder and a plan of its cases."""

    def make(body, cases, timeout=60, peers=False):
        suite = tmp_path / "sample_suite"
        suite.mkdir()
        body = textwrap.indent(textwrap.dedent(body), "    ")
        header = "import os, time\nfrom benchmarks import Benchmark\n\nclass Sample(Benchmark):\n"
        (suite / "__init__.py").write_text(header + body)
        job = {"module": suite.name, "class": "Sample", "method": "track_time", "timeout": timeout}
        jobs = [{**job, "index": index} for index in range(cases)]
        return suite, {"jobs": jobs, "quick": True, "peers": peers}

    return make
