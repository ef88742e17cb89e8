"""Exactly once and whole transactions, while `run`, its connections and the source fail."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from testbed import CommandError, Database, Model, Project, Row, Server, Session, assert_same_rows, wait_until

KILLS = 30
TABLES = ["pgbench_accounts", "pgbench_tellers", "pgbench_branches", "pgbench_history"]
MODELS = {
    "postings": """
        SELECT h.delta, a.aid, t.tid, b.bid FROM src.pgbench_history h JOIN src.pgbench_accounts a USING (aid)
        JOIN src.pgbench_tellers t USING (tid) JOIN src.pgbench_branches b ON b.bid = h.bid""",
    "funded": """
        SELECT aid, abalance, bbalance IS NOT NULL AS has_branch
        FROM src.pgbench_accounts JOIN src.pgbench_branches USING (bid) WHERE abalance <> 0""",
    "teller_totals": "SELECT tid, sum(delta) AS total FROM postings GROUP BY tid",
    "tellers": Model("SELECT tid, tbalance FROM src.pgbench_tellers", key=["tid"], history=True),
}
# Each pgbench transaction adds the same amount to all of these.
TOTALS = """
SELECT (SELECT sum(abalance) FROM src.pgbench_accounts) AS accounts,
       (SELECT sum(tbalance) FROM src.pgbench_tellers) AS tellers,
       (SELECT sum(bbalance) FROM src.pgbench_branches) AS branches,
       (SELECT coalesce(sum(delta), 0) FROM src.pgbench_history) AS history,
       (SELECT coalesce(sum(delta), 0) FROM postings) AS postings,
       (SELECT coalesce(sum(abalance), 0) FROM funded) AS funded,
       (SELECT coalesce(sum(total), 0) FROM teller_totals) AS teller_totals,
       (SELECT sum(tbalance) FROM tellers WHERE valid_to IS NULL) AS open_versions"""
LOAD = ("--no-vacuum", "--client=2", "--rate=150", "--time=900")


def set_up_bank(source: Database, project: Project, branches: int = 1) -> None:
    source.pgbench("--initialize", "--quiet", f"--scale={branches}")
    source.execute("ALTER TABLE pgbench_history ADD serial serial, REPLICA IDENTITY FULL")
    project.configure(source, TABLES, MODELS)


def balances(rows: list[Row]) -> bool:
    return len(rows) == 1 and rows[0][0] is not None and len(set(rows[0])) == 1


def assert_equals_source(source: Database, project: Project) -> None:
    project.catch_up()
    for table in TABLES:
        # Nearly all accounts are untouched, and `verify` covers those.
        touched = "WHERE abalance <> 0" if table == "pgbench_accounts" else ""
        select = f"SELECT * FROM {{}}{table} {touched}"
        assert_same_rows(project.rows(select.format("src.")), source.rows(select.format("")), table)
    for select in ["SELECT count(*) FROM {}pgbench_accounts", "SELECT sum(delta) FROM {}pgbench_history"]:
        assert project.rows(select.format("src.")) == source.rows(select.format(""))
    assert balances(project.rows(TOTALS))
    project.call("verify")


@contextmanager
def constant_reader(project: Project) -> Iterator[list[list[Row]]]:
    """Collects every answer. A query that a kill interrupts has none."""
    answers: list[list[Row]] = []
    finished = threading.Event()

    def read() -> None:
        while not finished.wait(0.05):
            with suppress(CommandError):
                answers.append(project.rows(TOTALS))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield answers
    finally:
        finished.set()
        reader.join()


def is_copying(source: Session) -> bool:
    return source.number("SELECT count(*) FROM pg_stat_progress_copy WHERE datname = current_database()") > 0


def kill_during_first_copy(source: Database, project: Project, delay: float) -> None:
    project.start()
    with source.session() as watcher:
        wait_until(lambda: is_copying(watcher), "the first copy to begin", pause=0.002)
    time.sleep(delay)
    assert project.kill() == -signal.SIGKILL, project.log
    shown = project.attempt("query", "--format", "csv", "SELECT count(*) FROM src.pgbench_accounts")
    assert shown.returncode == 1 or shown.stdout.split()[-1] == "300000", "a half-copied table is shown"


def test_totals_agree_in_every_read_while_run_is_killed_at_random(source: Database, project: Project) -> None:
    rng = random.Random()
    set_up_bank(source, project, branches=3)
    with source.background_pgbench(*LOAD) as load, constant_reader(project) as answers:
        for delay in (0, 0.005, 0.02):
            kill_during_first_copy(source, project, delay)
        for kill in range(KILLS):
            project.start()
            if kill % 3 == 2:  # The others die while copying, starting or catching up.
                project.catch_up()
                answers.append(project.rows(TOTALS))
            time.sleep(rng.uniform(0, 0.8))
            assert project.kill() == -signal.SIGKILL, project.log
        assert load.poll() is None, "the source's writes failed"
    source.cut_connections()

    assert [answer for answer in answers if not balances(answer)] == []
    assert len({answer[0] for answer in answers}) >= KILLS // 3, "the reads saw no progress"
    assert_equals_source(source, project)
    assert_one_version_per_posting(source, project)


def assert_one_version_per_posting(source: Database, project: Project) -> None:
    """Of the transactions that moved money since the copy, none is lost and none repeated."""
    steps = project.rows("""
        SELECT tid, tbalance - lag(tbalance) OVER (PARTITION BY tid ORDER BY version) AS step, version
        FROM tellers QUALIFY step IS NOT NULL""")
    assert steps
    assert_same_rows(steps, latest_postings(source, steps))


def latest_postings(source: Database, steps: list[Row]) -> list[Row]:
    """Each teller's last postings, numbered like versions.

    A transaction writes its posting while it holds its teller's row lock, so its serial number follows
    the order of that teller's commits.
    """
    counts = Counter(tid for tid, _, _ in steps)
    postings = source.rows("""
        SELECT tid, delta, row_number() OVER (PARTITION BY tid ORDER BY serial DESC)
        FROM pgbench_history WHERE delta <> 0""")
    return [(tid, delta, counts[tid] + 2 - age) for tid, delta, age in postings if age <= counts[tid]]


def crash_and_recover(server: Server) -> None:
    server.crash()
    server.start()


def cut_connections(server: Server) -> None:
    assert server.admin.cut_connections() > 0


@pytest.mark.parametrize("disturb", [Server.restart, crash_and_recover, cut_connections])
def test_run_goes_on_when_the_source_drops_it(
    own_server: Server, project: Project, disturb: Callable[[Server], None]
) -> None:
    source = own_server.admin
    set_up_bank(source, project)
    project.start()
    for _ in range(3):
        project.catch_up()
        before = source.number("SELECT count(*) FROM pgbench_history")
        with source.background_pgbench(*LOAD):
            more = f"SELECT (count(*) > {before} + 20)::int FROM pgbench_history"
            wait_until(partial(source.number, more), "pgbench to write")
            disturb(own_server)
        source.pgbench("--no-vacuum", "--transactions=20")

    assert_equals_source(source, project)
    assert_one_version_per_posting(source, project)
    assert project.rows("FROM _headrace.gaps") == []
    assert project.stop() == 0, project.log


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_any_duckdb_client_finds_the_relations(
    source: Database, project: Project, how: signal.Signals
) -> None:
    set_up_bank(source, project)
    project.start()
    project.catch_up()
    source.pgbench("--no-vacuum", "--transactions=200")
    source.execute(
        "DELETE FROM pgbench_accounts WHERE aid % 10 = 0 AND aid NOT IN (SELECT aid FROM pgbench_history)"
    )
    project.catch_up()
    assert project.stop(how) == (-how if how == signal.SIGKILL else 0), project.log

    with project.warehouse() as client:
        assert balances(client.sql(TOTALS).fetchall())
        for table in TABLES:
            assert_same_rows(client.sql(f"FROM src.{table}").fetchall(), source.rows(f"TABLE {table}"), table)
        assert client.sql("FROM postings").columns == ["delta", "aid", "tid", "bid"]
        first = client.sql("SELECT tbalance FROM tellers t WHERE as_of(t, TIMESTAMPTZ '2000-01-01')")
        assert first.fetchall() == [(0,)] * 10
