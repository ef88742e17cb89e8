"""The benchmark runs, and notices a wrong result. Nothing here judges a timing."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench.__main__ import OTHER_CASES
from bench.checks import WrongResultError
from bench.stage import stage_for
from bench.workloads.shop import STAR, shop
from testbed.paths import ROOT

pytestmark = pytest.mark.postgresql(17, feature="random(min, max), which the workloads use")


def bench(*arguments: str) -> str:
    done = subprocess.run(
        [sys.executable, "-m", "bench", *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_shop_is_measured_beside_the_subscription() -> None:
    printed = bench("--scale=0.001", "staging", "join", "star")
    for line in ("copy, subscription", "backlog, subscription", "backlog, star", "results are right"):
        assert line in printed


def test_a_warehouse_that_misses_a_change_fails_the_check() -> None:
    with stage_for(shop(orders=100)) as stage:
        project = stage.project("star", STAR)
        project.catch_up()
        stage.check(project)
        stage.source.execute("UPDATE orders SET amount = amount + 0.01 WHERE id = 50")
        with pytest.raises(WrongResultError, match=r"src\.orders"):
            stage.check(project)


@pytest.mark.slow
def test_a_prepared_backlog_can_be_applied_twice(tmp_path: Path) -> None:
    bench("--scale=0.001", "--prepare", str(tmp_path / "backlog"), "star")
    for _ in range(2):
        assert "results are right" in bench("--replay", str(tmp_path / "backlog"))


@pytest.mark.slow
@pytest.mark.parametrize("case", OTHER_CASES)
def test_each_case_runs_at_a_tiny_scale(case: str) -> None:
    assert len(bench("--scale=0.001", "--duration=1", "--no-subscription", case).splitlines()) > 4
