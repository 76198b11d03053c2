"""What one case leaves behind is undone, or else a new process is asked for."""

import os
import sys

import pytest

from benchmarks.harness.case.leaks import Baseline


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("torch._dynamo")
    return sys.modules["torch"]


def test_the_environment_and_the_folder_are_restored(tmp_path):
    baseline, folder = Baseline(), os.getcwd()
    os.environ["LEFT_BEHIND"] = "1"
    os.chdir(tmp_path)
    assert baseline.restore() and "LEFT_BEHIND" not in os.environ and os.getcwd() == folder


@pytest.mark.parametrize(
    "change",
    [
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cudnn.allow_tf32 = False; torch.backends.cudnn.benchmark = True",
        "torch.set_grad_enabled(False); torch.set_default_dtype(torch.float64)",
        "torch.backends.cuda.enable_flash_sdp(False); torch._dynamo.config.disable = True",
    ],
)
def test_the_settings_of_pytorch_are_restored(torch, change):
    def state():
        cuda, cudnn = torch.backends.cuda, torch.backends.cudnn
        matmul = torch.get_float32_matmul_precision(), cuda.matmul.allow_tf32, cudnn.allow_tf32
        others = cudnn.benchmark, cuda.flash_sdp_enabled(), torch._dynamo.config.disable
        return matmul, others, torch.is_grad_enabled(), torch.get_default_dtype()

    before, baseline = state(), Baseline()
    exec(change)
    assert baseline.restore() and state() == before


def test_what_cannot_be_undone_asks_for_a_new_process(torch, monkeypatch):
    baseline = Baseline()
    with torch.inference_mode():
        assert not baseline.restore()
    with torch.device("meta"):
        assert not baseline.restore()
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "torch._dynamo.config")
        before_import = Baseline()
    assert baseline.restore() and not before_import.restore()


def test_the_ninth_size_is_compiled_like_the_first(torch):
    baseline, compiled = Baseline(), []

    def backend(graph, inputs):
        compiled.append(len(inputs[0]))
        return graph

    for size in range(2, 12):
        torch.compile(lambda x: x + 1, backend=backend, dynamic=False)(torch.ones(size))
        baseline.restore()
    assert compiled == list(range(2, 12))
