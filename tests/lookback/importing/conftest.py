import json

import pytest

from tests.lookback.importing.tools import A


@pytest.fixture
def bring(empty_project, tmp_path, command):
    """Imports files with these contents."""

    def run(*contents, commit=A, options=(), status=0):
        paths = [tmp_path / f"{number}.json" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if type(content) is bytes else json.dumps(content).encode())
        done = command("import", *paths, *options, *(["--commit", commit] if commit else []))
        assert done.status == status, done.err
        return done.out + done.err

    return run
