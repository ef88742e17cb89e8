"""The source's log under strain: a huge transaction, a slow warehouse, and log that piles up."""

from collections.abc import Iterator

import pytest

from testbed import Database, Project, Server, wait_until

SENDER = "SELECT pid FROM pg_stat_replication WHERE state = 'streaming'"
TOTALS = "SELECT count(*) AS n, sum(length(note)) AS size FROM "


@pytest.fixture
def impatient() -> Iterator[Server]:
    """Drops a silent reader soon. With no slot to spare, all is read from the stream."""
    with Server(fsync="off", wal_sender_timeout="4s", max_replication_slots="1") as server:
        server.admin.execute("CREATE TABLE item (id int PRIMARY KEY, note text)")
        yield server


def insert_megabytes(first: int, last: int) -> str:
    return f"INSERT INTO item SELECT n, repeat('x', 1000) FROM generate_series({first}001, {last + 1}000) n;"


def start_streaming(source: Database, project: Project) -> None:
    project.start()
    project.catch_up()
    wait_until(lambda: source.execute(SENDER), "the stream")


@pytest.mark.slow
def test_a_transaction_larger_than_memory(impatient: Server, project: Project) -> None:
    source = impatient.admin
    project.configure(source, models={"totals": TOTALS + "src.item"}, memory="400MB")
    start_streaming(source, project)
    source.execute(insert_megabytes(1, 450))
    project.catch_up()
    assert project.rows("FROM totals") == [(450_000, 450_000_000)]
    assert "replication timeout" not in impatient.log


def test_a_slow_model_keeps_the_connection_alive(impatient: Server, project: Project) -> None:
    source = impatient.admin
    slow = "SELECT sleep_ms(pause) IS NULL AS slept FROM src.nap"
    source.execute("CREATE TABLE nap (pause bigint PRIMARY KEY)")
    project.configure(source, models={"slow": slow}, memory="400MB")
    start_streaming(source, project)
    # More follows than the reader may hold, so it stops reading while the model sleeps.
    source.execute("INSERT INTO nap VALUES (8000);" + "".join(insert_megabytes(n, n) for n in range(1, 41)))
    wait_until(lambda: project.rows("FROM slow"), "the model", pause=0.2)
    source.execute("DELETE FROM nap")
    project.catch_up()
    assert project.rows(TOTALS + "src.item") == source.rows(TOTALS + "item")
    assert "replication timeout" not in impatient.log


def test_status_shows_retained_log_and_warns_before_the_slot_is_lost(project: Project) -> None:
    with Server(fsync="off", max_slot_wal_keep_size="64MB") as server:
        source = server.admin
        source.execute("CREATE TABLE item (id int PRIMARY KEY)")
        project.configure(source)
        project.catch_up()
        assert not project.status("src")["problem"]
        for segment in range(5):
            source.execute(f"INSERT INTO item VALUES ({segment}); SELECT pg_switch_wal()")
        status = project.status("src")
        assert status["retained_bytes"] > 64 << 20
        assert "close to max_slot_wal_keep_size" in status["problem"]
        source.execute("CHECKPOINT")
        assert "invalidated the slot" in project.status("src")["problem"]


@pytest.mark.slow
def test_millions_of_ended_rows_and_old_changes_are_deleted_in_slices(
    source: Database, project: Project
) -> None:
    source.execute("""CREATE TABLE item (id int, size int);
        INSERT INTO item SELECT n, 0 FROM generate_series(1, 2200000) n;
        ALTER TABLE item ADD PRIMARY KEY (id)""")
    project.configure(source, keep="0s")
    project.catch_up()
    source.execute("DELETE FROM item WHERE id > 100")
    project.catch_up()
    assert project.rows("SELECT count(*), max(id) FROM src.item") == [(100, 100)]
    stored = "SELECT (SELECT count(*) FROM _headrace.rows_1) AS a, count(*) FROM _headrace.past_1"
    assert project.rows(stored) == [(100, 0)]
