"""Adding a table, resync, verify --repair and detach."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed import Database, Model, Project, wait_until
from testbed.project import connect_duckdb

ITEM = "CREATE TABLE item (id int PRIMARY KEY, size int); INSERT INTO item VALUES (1, 1), (2, 1)"
MODELS = {
    "sizes": Model("FROM src.item", key=["id"], history=True),
    "total": "SELECT sum(size) FROM src.item",
}
VERSIONS = "SELECT version_id, id, size FROM sizes ORDER BY version_id"
OURS = """SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()),
                 (SELECT count(*) FROM pg_publication)"""
# A snapshot waits for the transactions that are open.
HOLD_UP_SNAPSHOTS = "BEGIN; SELECT pg_current_xact_id()"
SNAPSHOTS = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
               AND backend_type = 'walsender' AND wait_event = 'transactionid'"""


@pytest.fixture(autouse=True)
def copied(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    project.catch_up()


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("relation", ["src.item", "sizes"])
def test_resync_makes_no_false_version_and_loses_none(
    relation: str, running: bool, source: Database, project: Project
) -> None:
    if running:
        project.start()
    source.execute("UPDATE item SET size = 2 WHERE id = 1; UPDATE item SET size = 3 WHERE id = 1")
    project.call("resync", relation)
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1), (3, 1, 2), (4, 1, 3)]
    project.call("verify")


def test_a_new_table_is_copied_alone_while_the_rest_stay_fresh(source: Database, project: Project) -> None:
    source.execute("CREATE TABLE extra (id int PRIMARY KEY); INSERT INTO extra VALUES (1)")
    with source.session() as writer:
        writer.execute(HOLD_UP_SNAPSHOTS)
        project.start()
        wait_until(lambda: source.number(SNAPSHOTS), "the copy to begin")
        source.execute("UPDATE item SET size = 5 WHERE id = 1; INSERT INTO extra VALUES (2)")
        wait_until(lambda: project.rows("FROM total") == [(6,)], "the update")
        assert "src.extra is not ready" in project.refusal("query", "FROM src.extra")
    project.catch_up()
    assert project.rows("FROM src.extra ORDER BY id") == [(1,), (2,)]
    assert re.findall(r"copied (src\.\w+)", project.log) == ["src.extra"]
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1), (3, 1, 5)]


def test_resync_shows_the_old_rows_until_the_new_are_in(source: Database, project: Project) -> None:
    project.start()
    project.catch_up()
    with ThreadPoolExecutor() as background, source.session() as writer:
        writer.execute(HOLD_UP_SNAPSHOTS)
        resync = background.submit(project.call, "resync", "src.item")
        wait_until(lambda: source.number(SNAPSHOTS), "the copy to begin")
        source.execute("UPDATE item SET size = 5 WHERE id = 1")
        assert project.rows("FROM src.item ORDER BY id") == [(1, 1), (2, 1)]
        assert project.rows("FROM total") == [(2,)]
    resync.result()
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1), (3, 1, 5)]


def test_a_new_copy_lands_as_a_difference(source: Database, project: Project) -> None:
    source.execute("ALTER TABLE item ALTER size TYPE int USING size * id")
    project.catch_up()
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1), (3, 2, 2)]
    assert project.rows("SELECT relation FROM _headrace.gaps ORDER BY 1") == [("sizes",), ("src.item",)]


@pytest.mark.parametrize("view", ["item", "total"])
def test_repair_mends_what_differs(view: str, project: Project) -> None:
    with connect_duckdb(project.warehouse_path) as connection:
        stored = r"SELECT regexp_extract(sql, 'rows_\d+') FROM duckdb_views() WHERE view_name = ?"
        ((table,),) = connection.execute(stored, [view]).fetchall()
        connection.execute(f"DELETE FROM _headrace.{table}")
    assert project.attempt("verify").returncode == 1
    project.call("verify", "--repair")
    assert project.rows("FROM total") == [(2,)]
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1)]


def test_detach_removes_only_ours_and_a_later_run_goes_on(source: Database, project: Project) -> None:
    source.execute("CREATE PUBLICATION theirs FOR TABLE item")
    project.call("detach", "src")
    assert source.execute(OURS) == "0|1"
    assert "source src is detached" in project.attempt("query", "FROM total").stderr

    source.execute("UPDATE item SET size = 5 WHERE id = 2")
    project.catch_up()
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1), (3, 2, 5)]
    assert ("sizes",) in project.rows("SELECT relation FROM _headrace.gaps")


def test_detach_works_with_the_warehouse_lost(source: Database, project: Project) -> None:
    project.warehouse_path.unlink()
    project.call("detach", "src")
    assert source.execute(OURS) == "0|0"
    assert not project.warehouse_path.exists()


def test_a_source_leaves_the_project_only_once_detached(source: Database, project: Project) -> None:
    project.configure(source, models={"sizes": MODELS["sizes"]})
    settings = (project.folder / "headrace.toml").read_text()
    renamed = settings.replace("sources.src", "sources.other")
    project.write("headrace.toml", renamed)
    assert "headrace detach src" in project.attempt("run", "--once").stderr

    project.write("headrace.toml", settings)
    project.call("detach", "src")
    project.write("headrace.toml", renamed)
    assert "source src is detached" in project.attempt("run", "--once").stderr
    assert project.attempt("verify").returncode == 1

    project.write("models/sizes.sql", "FROM other.item")
    project.catch_up()
    assert project.rows(VERSIONS) == [(1, 1, 1), (2, 2, 1)]
    assert "src.item" not in project.call("status")
