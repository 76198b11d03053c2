"""lookback.toml: which way is better, how big a change must be, and which ones are accepted."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from reports.results.files import decode_text
from reports.results.suite import Case
from reports.text import plain

FILE_NAME = "lookback.toml"
FORMAT = 1
DEFAULT_THRESHOLD = 0.01

_MAX_BYTES = 2**20
_TIME = r"(n|u|µ|m|milli|micro|nano)?(s|secs?|seconds?)|min|minutes?|h|hr|hours?"
_RATE = re.compile(
    rf"(/|[ _-]per[ _-])\s*({_TIME})$|^(fps|qps|rps|tps|iops|[kmg]?hz|[kmgt]?i?bps|[kmgtp]?flops)$",
    re.IGNORECASE,
)
_COST = re.compile(
    rf"({_TIME}|[kmgt]?i?b|[a-z]*bytes?|cycles)((/|[ _-]per[ _-]).*)?", re.IGNORECASE
)
_FACTOR = re.compile(r"x|×|times|speed-?up", re.IGNORECASE)
# Where the unit does not settle the direction, the name may hint at it.
_GAIN_NAME = re.compile(r"speed_?up|real_?time_?factor|throughput|bandwidth", re.IGNORECASE)
_LOSS_NAME = re.compile(r"slow_?down|overhead", re.IGNORECASE)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Rule:
    match: re.Pattern[str]
    higher_is_better: bool | None
    threshold: float | None


@dataclass(frozen=True)
class Policy:
    """How to judge one case."""

    worse: int  # +1 if a rise is bad, -1 if a fall is
    threshold: float  # a fraction
    guessed: bool = False  # neither a rule nor the unit settles which way is worse


@dataclass(frozen=True)
class Acceptance:
    """A commit whose slowdown is wanted."""

    commit: str  # a hash, or the start of one
    bench: tuple[re.Pattern[str], ...]  # all cases, if empty
    why: str
    file: Path
    change: str = ""  # a digest of what the commit changed, by which a squash of it is known

    def covers(self, case: Case) -> bool:
        return not self.bench or any(map(case.matches, self.bench))


@dataclass(frozen=True)
class Settings:
    threshold: float = DEFAULT_THRESHOLD
    commit_url: str | None = None
    rules: tuple[Rule, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    build: tuple[str, ...] = ()  # shell commands that make a commit importable

    def policy(self, case: Case) -> Policy:
        """Later rules win."""
        least = case.series.least_threshold if case.series else 0
        (higher, guessed), threshold = _direction(case), max(self.threshold, least)
        for rule in self.rules:
            if case.matches(rule.match):
                if rule.higher_is_better is not None:
                    higher, guessed = rule.higher_is_better, False
                if rule.threshold is not None:
                    is_aimed = not replace(case, benchmark=case.main).names_itself(rule.match)
                    threshold = max(rule.threshold, 0 if is_aimed else least)
        return Policy(-1 if higher else 1, threshold, guessed)


def _direction(case: Case) -> tuple[bool, bool]:
    """Whether higher is better, and whether that is a guess."""
    if case.series and case.series.better:
        return case.series.better == "higher", False
    unit, name = case.unit.strip(), case.benchmark.rpartition(".")[2]
    if _RATE.search(unit) or _COST.fullmatch(unit):
        return bool(_RATE.search(unit)), False
    gain = _FACTOR.fullmatch(unit) or _GAIN_NAME.search(name)
    return bool(gain and not _LOSS_NAME.search(name)), True


def direction_note(case: Case, policy: Policy) -> str:
    """Which way was taken to be better and how to set it, if that was a guess."""
    if not policy.guessed:
        return ""
    taken, other = ("lower", "higher") if policy.worse > 0 else ("higher", "lower")
    unit = f"unit {case.unit}" if case.unit not in ("", "unit") else "no unit"
    return (
        f"{taken.capitalize()} was assumed to be better for {case.benchmark} ({unit}). To set it, "
        f'give it a [[benchmark]] rule in {FILE_NAME} with better = "{other}" or "{taken}".'
    )


def settings_file(start: Path) -> Path | None:
    """The nearest lookback.toml in `start` or above it."""
    start = start.absolute()
    files = (folder / FILE_NAME for folder in (start, *start.parents))
    return next((file for file in files if file.is_file()), None)


def find_settings(start: Path) -> Settings:
    file = settings_file(start)
    return read_settings(file) if file else Settings()


def read_settings(path: Path) -> Settings:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than the limit of 1 MiB")
        return _settings(tomllib.loads(decode_text(path.read_bytes())), path)
    except RecursionError:
        raise UserError(f"Cannot use {path}: its tables or lists are nested too deeply") from None
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot use {path}: {error}") from error


def _settings(table: Mapping[str, Any], path: Path) -> Settings:
    _known_keys(table, ("version", "threshold", "commit_url", "benchmark", "accepted", "run"))
    if isinstance(table.get("version"), str):
        raise ValueError(f"write version = {FORMAT}, without quotes")
    if table.get("version", FORMAT) != FORMAT:
        raise ValueError(f"version is {table['version']!r}, and this Lookback reads {FORMAT}")
    url = table.get("commit_url")
    if url is not None and not (isinstance(url, str) and re.match(r"https?://", url)):
        raise ValueError(f"commit_url must start with https:// or http://, not {url!r}")
    threshold = _threshold(table)
    return Settings(
        threshold=DEFAULT_THRESHOLD if threshold is None else threshold,
        commit_url=url,
        rules=tuple(map(_rule, _tables(table, "benchmark"))),
        accepted=tuple(_acceptance(one, path) for one in _tables(table, "accepted")),
        build=_build(table.get("run", {})),
    )


def _tables(table: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    found = table.get(key, [])
    if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
        raise ValueError(f"write each under its own [[{key}]], with double brackets")
    return found


def _acceptance(table: Mapping[str, Any], path: Path) -> Acceptance:
    _known_keys(table, ("commit", "bench", "why", "change"))
    commit, bench, why = table.get("commit"), table.get("bench", []), table.get("why")
    if not isinstance(commit, str) or not _COMMIT.fullmatch(commit.strip().lower()):
        raise ValueError(
            f"each [[accepted]] needs commit = 'HASH', of 7 digits or more, not {commit!r}"
        )
    if not isinstance(why, str) or not why.strip():
        raise ValueError(f"the [[accepted]] of {commit} needs why = 'REASON'")
    patterns = bench if isinstance(bench, list) else [bench]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise ValueError(f"bench must be a regular expression or a list of them, not {bench!r}")
    compiled = tuple(_pattern("bench", pattern) for pattern in patterns)
    return Acceptance(
        commit.strip().lower(), compiled, plain(why.strip()), path, str(table.get("change", ""))
    )


def _pattern(key: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"{key} = {text!r} is no regular expression: {error}") from error


def _rule(table: Mapping[str, Any]) -> Rule:
    _known_keys(table, ("match", "better", "threshold"))
    pattern, better = table.get("match"), table.get("better")
    if not isinstance(pattern, str):
        raise ValueError("each [[benchmark]] needs match = 'REGEX'")
    if better not in (None, "higher", "lower"):
        raise ValueError(f'better must be "higher" or "lower", not {better!r}')
    match = _pattern("match", pattern)
    return Rule(match, None if better is None else better == "higher", _threshold(table))


def _build(run: object) -> tuple[str, ...]:
    if not isinstance(run, dict):
        raise ValueError("write [run] as a table, with single brackets")
    _known_keys(run, ("build",))
    commands = run.get("build", [])
    if not isinstance(commands, list) or not all(isinstance(line, str) for line in commands):
        raise ValueError(f'build must be a list of commands, such as ["make"], not {commands!r}')
    return tuple(commands)


def _threshold(table: Mapping[str, Any]) -> float | None:
    value = table.get("threshold")
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"threshold must be a number of percent, 0 or more, not {value!r}")
    return value / 100


def _known_keys(table: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known:
            raise ValueError(f"unknown key {key!r}; the keys here are {', '.join(known)}")
