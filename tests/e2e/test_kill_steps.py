"""A kill at each named step loses and repeats nothing."""

import itertools
import re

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
ONCE = ("run", "--once")
COPY_STEPS = ["snapshot taken", "copying", "table copied"]
SWAP_STEPS = ["before swap", "before commit", "after commit"]


@pytest.mark.parametrize("step", COPY_STEPS + SWAP_STEPS)
def test_a_kill_during_the_first_copy(step: str, source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    kills = sum(itertools.takewhile(bool, (project.dies_at(step, nth, *ONCE) for nth in itertools.count(1))))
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
    assert project.dies_at(step, 1, *ONCE)
    source.execute(f"UPDATE item SET size = 3 WHERE id <= {rows}")
    project.catch_up()
    assert project.rows(TOTALS) == [(size + 1, 2 * size * rows) for size in range(4)]
    project.call("verify")


@pytest.mark.parametrize(
    ("relation", "step"),
    [
        *itertools.product(["src.item"], [*COPY_STEPS, *SWAP_STEPS, "before acknowledging"]),
        *itertools.product(["total"], SWAP_STEPS),
    ],
)
def test_a_kill_during_a_resync(relation: str, step: str, source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    project.catch_up()
    grow = "UPDATE item SET size = size + 1 WHERE id = 1;"
    counts = "SELECT (SELECT count(*) FROM src.item) AS items, (SELECT count(*) FROM doubled) AS doubles"
    for nth in itertools.count(1):
        source.execute(grow * 2)
        died = project.dies_at(step, nth, "resync", relation)
        assert project.rows(counts) == [(25000, 25000)]
        source.execute(grow)
        project.catch_up()
        assert project.rows(TOTALS) == [(size + 1, 2 * size) for size in range(3 * nth + 1)]
        if not died:
            break
    assert nth > 1
    project.call("verify")


@pytest.mark.parametrize("step", SWAP_STEPS)
def test_a_kill_while_an_edit_is_swapped_in(step: str, source: Database, project: Project) -> None:
    source.execute(ITEM + "; UPDATE item SET size = 1 WHERE id = 1")
    project.configure(source, models=MODELS)
    project.catch_up()
    both = "SELECT max(size) AS part, (SELECT size FROM total WHERE valid_to IS NULL) AS whole FROM doubled"
    for nth in itertools.count(1):
        factor = nth + 2
        project.write("models/doubled.sql", f"SELECT id, size * {factor} AS size FROM src.item")
        died = project.dies_at(step, nth, *ONCE)
        assert project.rows(both) in ([(factor - 1, factor - 1)], [(factor, factor)])
        project.catch_up()
        assert project.rows(TOTALS) == [(version, version + 1) for version in range(1, factor)]
        if not died:
            break
    assert nth > 1
    project.call("verify")


def test_an_interrupted_first_copy_keeps_its_finished_tables(source: Database, project: Project) -> None:
    source.execute("""CREATE TABLE first (id int PRIMARY KEY); INSERT INTO first VALUES (1);
                      CREATE TABLE second (id int PRIMARY KEY); INSERT INTO second VALUES (1)""")
    project.configure(source, models={"firsts": Model("FROM src.first", key=["id"], history=True)})
    # The commits record the tables, the position, and the copy that ends first.
    assert project.dies_at("after commit", 3, *ONCE)
    source.execute("INSERT INTO first VALUES (2); INSERT INTO second VALUES (2)")
    log = project.attempt(*ONCE).stderr
    assert re.findall(r"copied (src\.\w+)", log) in (["src.first"], ["src.second"])
    for relation in ("firsts", "src.second"):
        assert project.rows(f"SELECT id FROM {relation} ORDER BY id") == [(1,), (2,)]
