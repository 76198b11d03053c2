from types import SimpleNamespace

import pytest

from reports.cli.main import main
from tests.reports.folders import Folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty results folder in its default place, with no repository around it."""
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path / ".asv" / "results")


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
