"""Cuts a failing scenario down to one model and few commits."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from stories.scenario import Scenario, Then


def models_named(text: str, scenario: Scenario) -> list[str]:
    words = set(re.findall(r"\w+", text))
    return [name for name in scenario.models if name in words]


def with_models(scenario: Scenario, names: Iterable[str]) -> Scenario:
    """Keeps those models and all that they read."""
    kept = set(names)
    for name, model in reversed(scenario.models.items()):
        if name in kept:
            kept.update(models_named(model.sql, scenario))
    return replace(scenario, models={name: model for name, model in scenario.models.items() if name in kept})


def with_steps(scenario: Scenario, steps: list[tuple[str, Then]]) -> Scenario:
    return replace(scenario, commits=[sql for sql, _ in steps], schedule=[then for _, then in steps])


def fewest[T](items: list[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """Drops ever shorter runs of items, from the end, for as long as the failure stays."""
    length = len(items)
    while length > 0:
        for start in reversed(range(0, len(items), length)):
            candidate = items[:start] + items[start + length :]
            if still_fails(candidate):
                items = candidate
        length //= 2
    return items


def shrink(scenario: Scenario, failure: str, fails: Callable[[Scenario], bool], seconds: float) -> Scenario:
    """Returns the smallest failing scenario that it finds in about `seconds`."""
    deadline = time.monotonic() + seconds

    def fails_in_time(candidate: Scenario) -> bool:
        return time.monotonic() < deadline and fails(candidate)

    complaints = re.sub(r"(?m)^\S+ info .*", "", failure)  # The log's progress lines name every model.
    suspects = [with_models(scenario, [name]) for name in models_named(complaints, scenario)]
    suspects.sort(key=lambda suspect: len(suspect.to_toml()))
    narrow = next(filter(fails_in_time, suspects), None) or with_models(
        scenario, fewest(list(scenario.models), lambda names: fails_in_time(with_models(scenario, names)))
    )
    steps = list(zip(narrow.commits, narrow.schedule, strict=True))
    return with_steps(narrow, fewest(steps, lambda kept: fails_in_time(with_steps(narrow, kept))))
