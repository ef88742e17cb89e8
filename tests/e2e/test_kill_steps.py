"""A kill at each named step loses and repeats nothing."""

import itertools
import signal

import pytest

from testbed import Database, Model, Project

# Enough rows for deletes to be folded in later.
ITEM = """CREATE TABLE item (id int PRIMARY KEY, size int);
          INSERT INTO item SELECT n, 0 FROM generate_series(1, 25000) n"""
MODELS = {
    "doubled": "SELECT id, size * 2 AS size FROM src.item",
    "total": Model("SELECT 1 AS one, sum(size) AS size FROM doubled", key=["one"], history=True),
}
TOTALS = "SELECT version_id, size FROM total ORDER BY version"


def die_at(project: Project, step: str, nth: int) -> bool:
    """Returns false if `run --once` ended before it got there."""
    project.environment["HEADRACE_KILL_AT"] = f"{step}:{nth}"
    done = project.attempt("run", "--once")
    del project.environment["HEADRACE_KILL_AT"]
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0


@pytest.mark.parametrize(
    "step", ["snapshot taken", "copying", "table copied", "before swap", "before commit", "after commit"]
)
def test_a_kill_during_the_first_copy(step: str, source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    kills = sum(itertools.takewhile(bool, (die_at(project, step, nth) for nth in itertools.count(1))))
    assert kills > 0
    assert project.rows(TOTALS) == [(1, 0)]
    project.call("verify")


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        *itertools.product(["before commit", "after commit", "before acknowledging"], [1, 25000]),
        ("folding", 1),
    ],
)
def test_a_kill_while_following(step: str, rows: int, source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    project.catch_up()
    for size in (1, 2):
        source.execute(f"UPDATE item SET size = {size} WHERE id <= {rows}")
    assert die_at(project, step, 1)
    source.execute(f"UPDATE item SET size = 3 WHERE id <= {rows}")
    project.catch_up()
    assert project.rows(TOTALS) == [(size + 1, 2 * size * rows) for size in range(4)]
    project.call("verify")
