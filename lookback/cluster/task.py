"""The one function that Dask runs. It is sent by value, so it imports nothing of Lookback's."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

#: One for all runs, since the scheduler never forgets a topic.
TOPIC = "lookback"

_START_AGENT = (
    "import sys; sys.path.insert(0, sys.argv[1]); from lookback.cluster.agent import main; main()"
)


def run_job(job: str, *archives: bytes) -> None:
    """Run the agent from the archives, and pass on what it prints. The last event is "end"."""
    from distributed import get_worker

    worker, key = get_worker(), json.loads(job)["key"]
    with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
        for archive in archives:
            with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
                # The client may run any code here, so there is nothing to keep from its files.
                tar.extraction_filter = lambda member, _: member
                tar.extractall(folder)
        Path(folder, "input").write_text(job)
        home = Path(folder, "lookback")
        guard = [sys.executable, "-I", "-S", str(home / "lookback/system/guard.py"), folder]
        with (
            Path(folder, "log").open("w+", errors="replace") as log,
            subprocess.Popen(
                [*guard, sys.executable, "-P", "-c", _START_AGENT, str(home)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=_environment(worker),
                start_new_session=True,
                text=True,
            ) as agent,
        ):
            threading.Thread(target=_watch, args=(worker, key, agent), daemon=True).start()
            for line in agent.stdout or ():
                if line.endswith("\n"):
                    worker.log_event(TOPIC, [key, line])
            status = agent.wait()
            log.seek(0)
            end = {"event": "end", "status": status, "log": log.read()[-10_000:]}
    worker.log_event(TOPIC, [key, json.dumps(end)])


def _watch(worker: Any, key: str, agent: "subprocess.Popen[str]") -> None:
    """Dask cannot stop a running task. It only marks it when the client cancels it or is gone."""
    while agent.returncode is None:
        time.sleep(0.1)
        state = getattr(worker.state.tasks.get(key), "state", "cancelled")
        if state == "cancelled" or worker.status.name in ("closing", "closed", "failed"):
            assert agent.stdin is not None
            agent.stdin.close()
            return


def _environment(worker: Any) -> dict[str, str]:
    """Without the nanny's limits on threads and malloc, which would change what is timed."""
    import dask

    added = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    env = {k: v for k, v in os.environ.items() if k not in added or v != str(added[k])}
    for name in {"PYTHONPATH", "ASV_PYTHONPATH"} & set(env):  # the agent runs in another folder
        env[name] = os.pathsep.join(map(os.path.abspath, filter(None, env[name].split(os.pathsep))))
    for name in {"LOOKBACK_CACHE_DIR", "LOOKBACK_LOCK_DIR"} & set(env):
        env[name] = env[name] and os.path.abspath(os.path.expanduser(env[name]))
    return env
