"""Small result files, as each tool writes them, and what is stored of them."""

from pathlib import Path

from reports import load_results

A, B = "a" * 40, "0" * 39 + "b"
RESULTS = Path(".asv/results")


def stored(column="value", key=None):
    table = load_results(RESULTS)
    names = table["benchmark"].astype(str).str.removesuffix(".track_time")
    names = names + " " + table["params"].astype(str)
    keys = table[key] if key else names.str.strip()
    assert len(set(keys)) == len(table)
    return dict(zip(keys, table[column], strict=True))


def on_disk():
    return {path: path.read_bytes() for path in RESULTS.rglob("*") if path.is_file()}


def nvbench(*benchmarks, devices=("NVIDIA H100",), program="bin/bench"):
    version = {
        "json": {"major": 1, "minor": 0},
        "nvbench": {"string": "0.1.0", "git_sha": "f" * 40},
    }
    return {
        "meta": {"argv": [program, "--json", "out.json"], "version": version},
        "devices": [{"id": number, "name": name} for number, name in enumerate(devices)],
        "benchmarks": [{"name": name, "states": states} for name, states in benchmarks],
    }


def state(mean=None, device=0, skip=None, figures=None, **axes):
    types = {int: "int64", float: "float64", str: "string"}
    figures = {"nv/cold/time/gpu/mean": mean, **(figures or {})}
    summaries = [
        {"tag": tag, "data": [{"name": "value", "type": "float64", "value": str(value)}]}
        for tag, value in figures.items()
        if value is not None
    ]
    values = [{"name": k, "type": types[type(v)], "value": str(v)} for k, v in axes.items()]
    found = {"device": device, "axis_values": values or None, "summaries": summaries or None}
    return found | {"is_skipped": bool(skip)} | ({"skip_reason": skip} if skip else {})


def google(*rows, **context):
    caches = [{"type": "Data", "size": 32768}, {"type": "Unified", "size": 1 << 20}]
    usual = {"date": "2025-03-01T10:00:00+00:00", "executable": "./bench", "num_cpus": 8}
    return {"context": usual | {"caches": caches} | context, "benchmarks": list(rows)}


def row(name, time, aggregate=None, **more):
    kind = {"run_type": "aggregate", "aggregate_name": aggregate} if aggregate else {}
    return {
        "name": f"{name}_{aggregate}" if aggregate else name,
        "run_name": name,
        "run_type": "iteration",
        "iterations": 100,
        "real_time": time,
        "cpu_time": time,
        "time_unit": "us",
        **kind,
        **more,
    }


def pytest_benchmark(*cases, commit="unversioned", dirty=False):
    return {
        "machine_info": {"python_version": "3.12.4", "cpu": {"brand_raw": "Some  CPU"}},
        "commit_info": {"id": commit, "dirty": dirty, "time": "2025-03-01T10:00:00+01:00"},
        "benchmarks": list(cases),
        "version": "5.1.0",
    }


def case(name, median, params=None, **extra):
    stats = {"median": median, "mean": 3 * median, "q1": 0.9 * median, "q3": 1.2 * median}
    return {
        "fullname": f"tests/test_ops.py::{name}",
        "params": params,
        "extra_info": extra,
        "stats": stats | {"rounds": 100},
    }
