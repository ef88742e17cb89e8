from pathlib import Path

import pytest

from bench.workloads import tpch
from stories.play import play
from stories.scenario import Scenario, Then
from testbed import Database
from testbed.reference import Reference

pytestmark = pytest.mark.postgresql(17, feature="random(min, max), which the workloads use")

WORKLOAD = tpch.tpch(orders=2000)
SETUP = f"{WORKLOAD.schema}; SELECT setseed(0.25); {WORKLOAD.load}"
STEPS = {
    "SELECT setseed(0.1); CALL churn(0.001)": Then.ONCE,
    "SELECT setseed(0.2); CALL churn(0.05)": Then.HOLD,
    "UPDATE lineitem SET l_quantity = 51 - l_quantity, l_discount = 0.04 WHERE l_partkey % 9 = 0": Then.HOLD,
    "UPDATE nation SET n_regionkey = 3, n_name = 'Nation 7' WHERE n_nationkey = 2": Then.ONCE,
    "DELETE FROM supplier WHERE s_suppkey % 6 = 0; DELETE FROM orders WHERE o_custkey % 10 = 1": Then.HOLD,
    "SELECT setseed(0.3); CALL churn(0.3)": Then.ONCE,
}


def test_the_22_shapes_stay_right_under_random_changes(source: Database, tmp_path: Path) -> None:
    play(
        Scenario("tpch", SETUP, tpch.MODELS, list(STEPS), list(STEPS.values())),
        source,
        tmp_path,
        optimize=True,
    )


def test_each_shape_finds_rows_and_feels_the_changes(source: Database) -> None:
    """Or the test above would compare nothing with nothing."""
    answers = []
    with source.session() as session:
        for script in (SETUP, ";".join(STEPS)):
            session.execute(script)
            with Reference(session) as reference:
                reference.copy_source()
                answers.append(
                    {name: set(reference.duckdb.sql(m.sql).fetchall()) for name, m in tpch.MODELS.items()}
                )
    before, after = answers
    assert len(before) == 22
    assert [name for name in before if before[name] <= {(None,)} or before[name] == after[name]] == []
