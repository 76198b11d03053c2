import itertools
import textwrap

import pytest

from benchmarks.harness.case.params import labels
from benchmarks.harness.process.events import Job, Plan


@pytest.fixture
def make_suite(tmp_path):
    """Write a suite whose class Sample has this body. Gives its folder and a plan of `params`."""

    def make(body, params=(), timeout=60, peers=False):
        suite = tmp_path / "sample_suite"
        suite.mkdir()
        body = textwrap.indent(f"params = {params!r}\n{textwrap.dedent(body)}", "    ")
        header = "import os, time\nfrom benchmarks import Benchmark\n\nclass Sample(Benchmark):\n"
        (suite / "__init__.py").write_text(header + body)
        cases = itertools.product(*labels(params))
        jobs = [Job(suite.name, "Sample", "time", case, timeout) for case in cases]
        return suite, Plan(jobs, quick=True, peers=peers)

    return make
