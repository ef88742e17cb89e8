"""Incremental equals recomputed, and history is a function of the log, for generated projects."""

import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired

import pytest

from stories.play import play
from stories.random_scenario import random_scenario
from stories.scenario import Scenario, read_scenarios
from stories.shrink import shrink
from testbed import CommandError, Server
from testbed.paths import ROOT


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "seed" in metafunc.fixturenames:
        first, _, last = metafunc.config.getoption("seeds").partition("-")
        metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def failure_of(scenario: Scenario, server: Server) -> str:
    source = server.create_database()
    try:
        with tempfile.TemporaryDirectory() as folder:
            play(scenario, source, Path(folder), with_twin=True)
    except (AssertionError, CommandError, TimeoutExpired) as failure:
        return str(failure) or repr(failure)
    finally:
        server.drop_database(source)
    return ""


def test_models_equal_their_recomputation(seed: int, server: Server, pytestconfig: pytest.Config) -> None:
    scenario = random_scenario(seed)
    failure = failure_of(scenario, server)
    if not failure:
        return

    failures = [failure]

    def fails(candidate: Scenario) -> bool:
        if found := failure_of(candidate, server):
            failures.append(found)
        return bool(found)

    smallest = shrink(scenario, failure, fails, pytestconfig.getoption("shrink_seconds"))
    path = Path(f"build/failures/seed-{seed}.toml")
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text(smallest.to_toml(), encoding="utf-8")
    pytest.fail(
        f"{failures[-1][-3000:]}\n\n{textwrap.indent(smallest.to_toml()[-4000:], '    ')}\n"
        f"Replay this:      ./dev test tests/e2e/test_scenarios.py --scenarios {path}\n"
        f"Replay the seed:  ./dev test tests/e2e/test_random_stories.py --seeds {seed}",
        pytrace=False,
    )


def test_a_failure_shrinks_to_its_cause_and_can_be_read_back(tmp_path: Path) -> None:
    scenario = random_scenario(1)
    needed = [scenario.commits[3], scenario.commits[17]]

    def fails(candidate: Scenario) -> bool:
        return "m0" in candidate.models and all(commit in candidate.commits for commit in needed)

    smallest = shrink(scenario, "a crash that names no model", fails, seconds=60)
    assert (list(smallest.models), smallest.commits) == (["m0"], needed)

    (tmp_path / "saved.toml").write_text(smallest.to_toml(), encoding="utf-8")
    (saved,) = read_scenarios(tmp_path / "saved.toml")
    assert replace(saved, setup=saved.setup.strip()).to_toml() == smallest.to_toml()
