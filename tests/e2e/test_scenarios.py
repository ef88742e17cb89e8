"""Plays every story in tests/scenarios: in each mode, or by its own schedule if it has one."""

from dataclasses import replace
from pathlib import Path

import pytest

from stories.play import play
from stories.scenario import MODES, Scenario, read_scenarios
from testbed import Database
from testbed.paths import ROOT


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    cases = {}
    for path in metafunc.config.getoption("scenarios") or sorted(ROOT.glob("tests/scenarios/*.toml")):
        for scenario in read_scenarios(path):
            name = f"{path.stem}-{scenario.name.replace(' ', '_')}"
            has_history = any(model.history for model in scenario.models.values())
            if scenario.schedule or not scenario.commits:
                cases[name] = (scenario, True)
                continue
            for mode, then in MODES.items():
                path_taken = "indexed" if mode == "live" else ""
                scheduled = replace(scenario, schedule=[then] * len(scenario.commits), path=path_taken)
                cases[f"{name}-{mode}"] = (scheduled, has_history and mode == "stepwise")
    metafunc.parametrize(("scenario", "with_twin"), cases.values(), ids=list(cases))


def test_scenario(scenario: Scenario, with_twin: bool, source: Database, tmp_path: Path) -> None:
    play(scenario, source, tmp_path, with_twin=with_twin)
