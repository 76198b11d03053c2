"""On Windows, as far as another system can stand in for it."""

import json
import os
import subprocess
import sys

from lookback.system.installation import HOME
from tests.lookback.importing.tools import A, B, google, row

# Libraries choose their code as they are imported, so they come first.
AS_WINDOWS = """
import contextlib, os, sys, types
import asv.results, asv.runner, asv.config, json5, pandas, rich.table, scipy.special, typer
locked = []
sys.modules["fcntl"] = None
sys.modules["msvcrt"] = types.SimpleNamespace(LK_NBLCK=2, locking=lambda *call: locked.append(call))
sys.platform = "win32"
del os.O_NOFOLLOW, os.mkfifo, os.fork
from lookback.cli.main import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        print("status", stop.code, "locks", bool(locked))
"""


def test_results_are_imported_and_checked_and_measuring_is_refused(project):
    for name, time in (("a.json", 1), ("b.json", 5)):
        project.write(name, json.dumps(google(*(row("k", time + n / 100) for n in range(9)))))
    commands = [f"import a.json --commit {A}", f"import b.json --commit {B}", f"check {A} {B}"]
    commands += ["run", "check HEAD HEAD --run", "bisect HEAD HEAD --bench k"]
    env = {**os.environ, "PYTHONPATH": f"{HOME}:{os.environ.get('PYTHONPATH', '')}"}
    script = [sys.executable, "-c", AS_WINDOWS, *commands]
    done = subprocess.run(script, env=env, capture_output=True, text=True)
    ends = [line for line in done.stdout.splitlines() if line.startswith("status")]
    assert ends == [f"status {status} locks True" for status in (0, 0, 1, 2, 2, 2)], done.stderr
    assert done.stderr.count("cannot measure on Windows") == 3
