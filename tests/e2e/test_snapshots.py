"""capture = "snapshot" and SQLite, which are compared with staging."""

import os
import signal
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

import pytest

from testbed import Database, Model, Project, wait_until

ITEM = """CREATE TABLE item (id integer PRIMARY KEY, size integer, changed integer);
    INSERT INTO item VALUES (1, 1, 1), (2, 1, 2), (3, 1, 3);"""
SIZES = {"sizes": Model("SELECT id, size FROM src.item", key=["id"], history=True)}
VERSIONS = "SELECT id, size, valid_to IS NULL FROM sizes ORDER BY id, version"


@dataclass
class Polled:
    project: Project
    url: str
    kind: dict[str, object]
    execute: Callable[[str], object]

    def configure(self, models: dict[str, Model] | None = None, **settings: object) -> None:
        self.project.configure(self.url, models=models, settings=self.kind | settings)

    def apply(self, script: str) -> None:
        self.execute(script)
        self.project.catch_up()


@pytest.fixture
def sqlite(project: Project) -> Iterator[Polled]:
    with closing(sqlite3.connect(project.folder / "till.db", timeout=60)) as connection:
        yield Polled(project, "sqlite:till.db", {}, connection.executescript)


@pytest.fixture(params=["postgresql", "sqlite", "sqlite with a log"])
def polled(request: pytest.FixtureRequest, source: Database, sqlite: Polled) -> Polled:
    if request.param == "postgresql":
        return Polled(sqlite.project, source.url, {"capture": "snapshot"}, source.execute)
    if request.param == "sqlite with a log":
        sqlite.execute("PRAGMA journal_mode = WAL")
    return sqlite


@pytest.mark.parametrize("running", [False, True])
def test_differences_become_versions(running: bool, polled: Polled) -> None:
    project = polled.project
    polled.execute(ITEM + "CREATE TABLE tag (name text); INSERT INTO tag VALUES ('a'), ('a'), (NULL)")
    polled.configure(SIZES)
    if running:
        project.start()
    project.catch_up()
    polled.apply("""BEGIN; UPDATE item SET size = 2 WHERE id = 1; DELETE FROM item WHERE id = 2;
        UPDATE item SET changed = 9; INSERT INTO tag VALUES ('a');
        DELETE FROM tag WHERE name IS NULL; COMMIT""")
    polled.apply("ALTER TABLE item ADD COLUMN colour text DEFAULT 'red'")
    project.call("resync", "src.item")
    assert project.rows(VERSIONS) == [(1, 1, False), (1, 2, True), (2, 1, False), (3, 1, True)]
    assert project.rows("SELECT DISTINCT colour FROM src.item") == [("red",)]
    assert project.rows("FROM src.tag") == [("a",)] * 3
    project.call("verify")
    polled.apply("DELETE FROM item")
    assert project.rows("SELECT count(*), count(valid_to) FROM sizes") == [(4, 4)]


def test_it_looks_again_by_itself(polled: Polled) -> None:
    polled.configure(every="50ms")
    polled.execute(ITEM)
    polled.project.start()
    polled.apply("")
    polled.execute("DELETE FROM item WHERE id > 1")
    wait_until(lambda: polled.project.rows("SELECT id FROM src.item") == [(1,)], "the next look")


def test_a_marker_finds_updates_and_a_full_comparison_finds_deletes(polled: Polled) -> None:
    project = polled.project
    polled.configure(SIZES, marker={"item": "changed"})
    polled.apply(ITEM)
    polled.apply("""UPDATE item SET size = 2, changed = 3 WHERE id = 1; DELETE FROM item WHERE id = 2;
        INSERT INTO item VALUES (4, 1, 4)""")
    marked = [(1, 1, False), (1, 2, True), (2, 1, True), (3, 1, True), (4, 1, True)]
    assert project.rows(VERSIONS) == marked

    polled.configure(SIZES, marker={"item": "changed"}, full_every="1s", every="100ms")
    project.start()
    marked[2] = (2, 1, False)
    wait_until(lambda: project.rows(VERSIONS) == marked, "the full comparison")


def test_a_marker_needs_a_key_and_a_column(polled: Polled) -> None:
    polled.execute(ITEM + "CREATE TABLE tag (changed integer)")
    polled.configure(marker={"item": "change", "tag": "changed"})
    said = polled.project.attempt("check")
    assert said.returncode == 1
    assert '"change" is not among' in said.stderr and "no primary key" in said.stderr


@pytest.mark.parametrize("step", ["before commit", "after commit"])
def test_a_kill_loses_and_repeats_nothing(step: str, sqlite: Polled) -> None:
    project = sqlite.project
    sqlite.configure(SIZES)
    sqlite.apply(ITEM)
    sqlite.execute("UPDATE item SET size = 2 WHERE id = 1")
    project.environment["HEADRACE_KILL_AT"] = f"{step}:1"
    assert project.attempt("run", "--once").returncode == -signal.SIGKILL
    del project.environment["HEADRACE_KILL_AT"]
    project.catch_up()
    assert project.rows(VERSIONS) == [(1, 1, False), (1, 2, True), (2, 1, True), (3, 1, True)]


def test_a_snapshot_takes_views_and_generated_columns_and_leaves_nothing(
    source: Database, project: Project
) -> None:
    source.execute("""CREATE UNLOGGED TABLE item (size numeric,
            twice numeric GENERATED ALWAYS AS (2 * size) STORED);
        CREATE VIEW total AS SELECT sum(twice) AS twice FROM item; INSERT INTO item VALUES (1)""")
    project.configure(source, ["item", "total"], settings={"capture": "snapshot"})
    project.catch_up()
    source.execute("INSERT INTO item VALUES (0.000000000000000000000005)")
    project.catch_up()
    assert project.rows("FROM src.total") == [(Decimal("2.00000000000000000000001"),)]
    assert source.number("SELECT count(*) FROM pg_publication") == 0


def test_an_unchanged_sqlite_file_is_not_read(sqlite: Polled) -> None:
    sqlite.configure()
    sqlite.execute(ITEM)
    path = sqlite.project.folder / "till.db"
    os.utime(path, (1e9, 1e9))
    sqlite.project.start()
    sqlite.project.catch_up()
    sqlite.execute("BEGIN EXCLUSIVE")  # Any reader would now be turned away.
    sqlite.project.call("wait", "--timeout", "60s")
    assert "locked" not in sqlite.project.log


def test_sqlite_values_arrive_exactly_or_stop_their_table(sqlite: Polled) -> None:
    project = sqlite.project
    sqlite.configure()
    sqlite.apply("""CREATE TABLE "odd ""t" (id INTEGER PRIMARY KEY, price NUMERIC(10,2),
            code VARCHAR(5), day DATE, at DATETIME, ok BOOLEAN, ratio REAL, data BLOB, anything);
        INSERT INTO "odd ""t" VALUES (9223372036854775807, 0.1 + 0.2, '00412', '2027-01-05',
            '2027-01-05 10:00:00.25', 1, 0.1, x'00ff', 1.5);
        CREATE TABLE other (id INTEGER PRIMARY KEY, price NUMERIC(10,2))""")
    assert project.rows('SELECT COLUMNS(*)::VARCHAR FROM src."odd ""t"') == [
        ("9223372036854775807", "0.30", "00412", "2027-01-05", "2027-01-05 10:00:00.25",
         "true", "0.1", r"\x00\xFF", "1.5")]  # fmt: skip

    for value in ("1.005", "'n/a'"):
        sqlite.execute(f"REPLACE INTO other VALUES (7, {value})")
        said = project.attempt("run", "--once")
        assert said.returncode == 1 and "id = 7" in said.stderr and '"other.price" = "VARCHAR"' in said.stderr
    sqlite.configure(types={"other.price": "VARCHAR"})
    project.catch_up()
    assert project.rows("FROM src.other") == [(7, "n/a")]


def test_init_starts_from_a_sqlite_file_and_a_wrong_path_is_named(sqlite: Polled) -> None:
    project = sqlite.project
    sqlite.execute(ITEM)
    assert "nowhere.db" in project.attempt("init", "sqlite:nowhere.db").stderr
    assert not (project.folder / "nowhere.db").exists()
    project.call("init", "sqlite:till.db")
    project.catch_up()
    assert project.rows("SELECT count(*) FROM till.item") == [(3,)]


def test_changing_the_capture_leaves_no_slot_and_keeps_history(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=SIZES)
    project.catch_up()
    project.configure(source, models=SIZES, settings={"capture": "snapshot"})
    assert "headrace detach src" in project.refusal("run", "--once")
    project.configure(source, models=SIZES)
    project.call("detach", "src")
    for size, capture in ((2, "snapshot"), (3, "log")):
        source.execute(f"UPDATE item SET size = {size} WHERE id = 1")
        project.configure(source, models=SIZES, settings={"capture": capture})
        project.catch_up()
    assert project.rows("SELECT size FROM sizes WHERE id = 1 ORDER BY version") == [(1,), (2,), (3,)]
