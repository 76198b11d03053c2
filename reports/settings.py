"""lookback.toml: which way is better for each benchmark, and how big a change must be."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reports.errors import UserError
from reports.results.files import decode_text
from reports.results.suite import Case

FILE_NAME = "lookback.toml"
FORMAT = 1
DEFAULT_THRESHOLD = 0.01

_MAX_BYTES = 2**20
_TIME = r"(n|u|µ|m|milli|micro|nano)?(s|secs?|seconds?)|min|minutes?|h|hr|hours?"
_RATE = re.compile(
    rf"(/|[ _-]per[ _-])\s*({_TIME})$|^(fps|qps|rps|tps|iops|[kmg]?hz|[kmgt]?i?bps|[kmgtp]?flops)$",
    re.IGNORECASE,
)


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


@dataclass(frozen=True)
class Settings:
    threshold: float = DEFAULT_THRESHOLD
    commit_url: str | None = None
    rules: tuple[Rule, ...] = ()

    def policy(self, case: Case) -> Policy:
        """Later rules win."""
        higher, threshold = bool(_RATE.search(case.unit.strip())), self.threshold
        for rule in self.rules:
            if case.matches(rule.match):
                higher = higher if rule.higher_is_better is None else rule.higher_is_better
                threshold = threshold if rule.threshold is None else rule.threshold
        return Policy(-1 if higher else 1, threshold)


def find_settings(start: Path) -> Settings:
    """Read the nearest lookback.toml in `start` or above it."""
    start = start.absolute()
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).is_file():
            return read_settings(folder / FILE_NAME)
    return Settings()


def read_settings(path: Path) -> Settings:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is larger than the limit of 1 MiB")
        return _settings(tomllib.loads(decode_text(path.read_bytes())))
    except (OSError, RecursionError, ValueError) as error:
        raise UserError(f"Cannot use {path}: {error}") from error


def _settings(table: Mapping[str, Any]) -> Settings:
    _known_keys(table, ("version", "threshold", "commit_url", "benchmark"))
    if isinstance(table.get("version"), str):
        raise ValueError(f"write version = {FORMAT}, without quotes")
    if table.get("version", FORMAT) != FORMAT:
        raise ValueError(f"version is {table['version']!r}, and this Lookback reads {FORMAT}")
    url = table.get("commit_url")
    if url is not None and not (isinstance(url, str) and re.match(r"https?://", url)):
        raise ValueError(f"commit_url must start with https:// or http://, not {url!r}")
    rules = table.get("benchmark", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise ValueError("write each rule under its own [[benchmark]], with double brackets")
    threshold = _threshold(table)
    return Settings(
        DEFAULT_THRESHOLD if threshold is None else threshold, url, tuple(map(_rule, rules))
    )


def _rule(table: Mapping[str, Any]) -> Rule:
    _known_keys(table, ("match", "better", "threshold"))
    pattern, better = table.get("match"), table.get("better")
    if not isinstance(pattern, str):
        raise ValueError("each [[benchmark]] needs match = 'REGEX'")
    if better not in (None, "higher", "lower"):
        raise ValueError(f'better must be "higher" or "lower", not {better!r}')
    try:
        match = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"match = {pattern!r} is no regular expression: {error}") from error
    return Rule(match, None if better is None else better == "higher", _threshold(table))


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
