"""backup and restore."""

import signal
from pathlib import Path

import pytest

from testbed import Database, Model, Project, Row, Server, wait_until
from testbed.project import connect_duckdb

ITEM = "CREATE TABLE item (id int PRIMARY KEY, size int); INSERT INTO item VALUES (1, 0), (2, 0)"
MODELS = {
    "sizes": Model("FROM src.item", key=["id"], history=True),
    "total": "SELECT sum(size) FROM src.item",
}
GROW = "UPDATE item SET size = size + 1 WHERE id = 1;"
SIZES = "SELECT size FROM sizes WHERE id = 1 ORDER BY version"
GAPS = "SELECT relation FROM _headrace.gaps ORDER BY 1"


@pytest.fixture(autouse=True)
def copied(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models=MODELS)
    project.catch_up()
    grow(source, project)


@pytest.fixture
def backup(tmp_path: Path) -> Path:
    """Where one can go."""
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "it's monday.duckdb"


def grow(source: Database, project: Project, times: int = 1) -> None:
    source.execute(GROW * times)
    project.catch_up()


def rows_in(file: Path, select: str) -> list[Row]:
    with connect_duckdb(file, read_only=True) as client:
        return client.sql(select).fetchall()


def sizes(*numbers: int) -> list[Row]:
    return [(number,) for number in numbers]


def kept_warehouses(project: Project) -> list[Path]:
    return sorted(project.folder.glob("*.replaced-*"))


def test_a_backup_under_writes_holds_one_commit(source: Database, project: Project, backup: Path) -> None:
    project.write("move.sql", f"BEGIN; {GROW}\nUPDATE item SET size = size - 1 WHERE id = 2; COMMIT;")
    project.start()
    files = [backup.with_name(f"copy{number}.duckdb") for number in range(5)]
    with source.background_pgbench("-n", "--rate=200", "--time=900", f"--file={project.folder / 'move.sql'}"):
        for file in files:
            project.catch_up()
            project.call("backup", str(file))
    assert sorted(backup.parent.iterdir()) == files
    for file in files:
        (_, gained), (_, lost) = rows_in(file, "FROM src.item ORDER BY id")
        assert rows_in(file, "FROM total") == [(gained + lost,)] == [(1,)]
        assert rows_in(file, SIZES) == sizes(*range(gained + 1))
        assert rows_in(file, "SELECT size FROM sizes s WHERE as_of(s, TIMESTAMPTZ '2000-01-01')") == sizes(
            0, 0
        )
    assert project.stop() == 0, project.log


def test_a_lost_warehouse_goes_on_from_the_position_in_its_backup(
    source: Database, project: Project, backup: Path
) -> None:
    project.call("backup", str(backup))
    project.warehouse_path.unlink()
    source.execute(GROW * 2)
    assert "restored src as of" in project.call("restore", str(backup))
    project.catch_up()
    assert project.rows(SIZES) == sizes(0, 1, 2, 3)
    assert project.rows(GAPS) == []
    project.call("verify")


@pytest.mark.parametrize("running", [False, True])
def test_an_older_backup_records_the_gap_and_the_old_warehouse_is_kept(
    running: bool, source: Database, project: Project, backup: Path
) -> None:
    if running:
        project.start()
    project.call("backup", str(backup))
    original = backup.read_bytes()
    grow(source, project, 2)
    assert "warehouse.duckdb.replaced-1" in project.call("restore", str(backup))
    project.catch_up()
    assert project.rows(SIZES) == sizes(0, 1, 3)
    assert project.rows(GAPS) == [("sizes",), ("src.item",)]
    assert backup.read_bytes() == original

    (kept,) = kept_warehouses(project)
    project.call("restore", str(kept))
    project.catch_up()
    grow(source, project)
    assert project.rows(SIZES) == sizes(0, 1, 2, 3, 4)
    assert len(kept_warehouses(project)) == 2
    project.call("verify")


def test_a_damaged_warehouse_is_replaced_and_kept(project: Project, backup: Path) -> None:
    project.call("backup", str(backup))
    project.warehouse_path.write_text("rubble" * 5000)
    project.call("restore", str(backup))
    assert project.rows(SIZES) == sizes(0, 1)
    assert [file.read_text() for file in kept_warehouses(project)] == ["rubble" * 5000]


def test_the_commits_of_a_killed_run_are_kept_with_its_warehouse(
    source: Database, project: Project, backup: Path
) -> None:
    project.call("backup", str(backup))
    project.start()
    grow(source, project)
    project.kill()
    project.call("restore", str(backup))
    assert project.rows(SIZES) == sizes(0, 1)
    assert [rows_in(file, SIZES) for file in kept_warehouses(project)] == [sizes(0, 1, 2)]


def test_a_backup_restored_elsewhere_leaves_the_slot_to_the_original(
    source: Database, project: Project, backup: Path, tmp_path: Path
) -> None:
    project.call("backup", str(backup))
    source.execute(GROW * 2)
    with Project(tmp_path / "staging") as staging:
        staging.copy_from(project.folder)
        staging.call("restore", str(backup))
        staging.catch_up()
        assert staging.rows(SIZES) == sizes(0, 1, 3)
    project.catch_up()
    assert project.rows(SIZES) == sizes(0, 1, 2, 3)


def test_a_successor_notices_what_the_original_took_from_their_slot(
    server: Server, source: Database, project: Project, backup: Path, tmp_path: Path
) -> None:
    project.start()
    project.catch_up()
    project.call("backup", str(backup))
    with connect_duckdb(backup) as client:  # As if the original were on another machine.
        client.execute("UPDATE _headrace.catalog SET record = replace(record, 'warehouse.duckdb', 'far')")
    wait_until(
        lambda: source.rows("SELECT pid FROM pg_stat_replication WHERE state = 'streaming'"), "the stream"
    )
    with Project(tmp_path / "successor") as successor:
        successor.copy_from(project.folder)
        successor.call("restore", str(backup))
        refusals = server.log.count("is active for PID")
        successor.start()
        wait_until(lambda: server.log.count("is active for PID") > refusals, "both to want the slot")
        grow(source, project, 2)
        assert project.stop() == 0, project.log
        successor.catch_up()
        assert successor.rows(SIZES) == sizes(0, 1, 3)


def test_a_history_that_the_project_lacks_is_not_restored_beside_run(
    source: Database, project: Project, backup: Path
) -> None:
    project.call("backup", str(backup))
    project.configure(source)
    project.call("run", "--once", "--drop-history", "sizes")
    project.start()
    project.catch_up()
    assert "the history of sizes would be lost" in project.refusal("restore", str(backup))
    assert project.stop() == 0, project.log
    project.call("restore", str(backup))
    assert project.rows(SIZES) == sizes(0, 1)


@pytest.mark.parametrize("running", [False, True])
def test_mistakes_change_nothing(running: bool, project: Project, backup: Path) -> None:
    if running:
        project.start()
    project.catch_up()
    project.call("backup", str(backup))
    foreign, cut, later = (backup.with_name(f"{name}.duckdb") for name in ("foreign", "cut", "later"))
    connect_duckdb(foreign).close()
    cut.write_bytes(backup.read_bytes()[: backup.stat().st_size // 2])
    later.write_bytes(backup.read_bytes())
    with connect_duckdb(later) as client:
        client.execute("UPDATE _headrace.catalog SET record = '99' WHERE kind = 'format'")
    for command, file, phrase in [
        ("backup", backup, "exists already"),
        ("backup", project.warehouse_path, "exists already"),
        ("backup", backup.parent / "absent" / "file", "folder does not exist"),
        ("restore", backup.with_name("absent"), "no such file"),
        ("restore", project.warehouse_path, "the warehouse itself"),
        ("restore", project.folder / "headrace.toml", "not a valid DuckDB"),
        ("restore", foreign, "no Headrace warehouse"),
        ("restore", cut, "cannot restore"),
        ("restore", later, "format version 99"),
    ]:
        assert phrase in project.refusal(command, str(file))
    assert project.rows(SIZES) == sizes(0, 1)
    assert kept_warehouses(project) == []
    assert "closing the warehouse" not in project.log


@pytest.mark.parametrize("step", ["writing a copy", "backup written"])
def test_a_killed_backup_leaves_nothing_under_its_name(step: str, project: Project, backup: Path) -> None:
    assert project.dies_at(step, 1, "backup", str(backup))
    assert not backup.exists()
    project.catch_up()
    assert not list(project.folder.glob(".headrace/spill*/*"))
    project.call("backup", str(backup))
    assert rows_in(backup, SIZES) == sizes(0, 1)


@pytest.mark.parametrize("step", ["writing a copy", "backup written"])
def test_a_backup_outlives_the_run_that_was_writing_it(
    step: str, source: Database, project: Project, backup: Path
) -> None:
    project.environment["HEADRACE_KILL_AT"] = f"{step}:1"
    project.start()
    del project.environment["HEADRACE_KILL_AT"]
    grow(source, project)
    project.call("backup", str(backup))
    assert project.stop() == -signal.SIGKILL
    assert list(backup.parent.iterdir()) == [backup]
    assert rows_in(backup, SIZES) == sizes(0, 1, 2)


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("step", ["writing a copy", "before replacing", "after replacing"])
def test_a_killed_restore_loses_no_version(
    step: str, running: bool, source: Database, project: Project, backup: Path
) -> None:
    project.call("backup", str(backup))
    if running:
        project.start()
    grow(source, project, 2)
    assert project.dies_at(step, 1, "restore", str(backup))
    project.catch_up()
    project.call("verify")
    if running:
        assert project.stop() == 0, project.log
    histories = [rows_in(file, SIZES) for file in [project.warehouse_path, *kept_warehouses(project)]]
    whole = sizes(0, 1, 2, 3)
    assert histories == ([sizes(0, 1, 3), whole] if step == "after replacing" else [whole])
