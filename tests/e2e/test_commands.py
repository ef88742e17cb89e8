"""Each command as a user meets it: its output, its exit status, and how it gets along with `run`."""

import csv
import io
import json
import os
import pty
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from threading import Event

import pytest

from testbed import Database, Project, wait_until
from testbed.project import connect_duckdb

COMMANDS = ["init", "check", "run", "query", "wait", "status", "verify", "explain", "resync", "detach"]
COMMANDS += ["backup", "restore", "erase"]
TABLES = """
    CREATE TABLE orders (id int PRIMARY KEY, note text, amount numeric(10, 2));
    INSERT INTO orders VALUES (1, 'pen', 2.50), (2, '', 40), (3, NULL, -1);
"""
MODELS = {"large": "SELECT id, amount FROM src.orders WHERE amount > 10"}
COUNT = "SELECT count(*) AS n FROM src.orders"
ENDLESS = "SELECT i FROM range(1000000000000) r(i)"


@pytest.fixture
def shop(source: Database, project: Project) -> Project:
    source.execute(TABLES)
    project.configure(source, ["orders"], MODELS)
    return project


@pytest.fixture(params=["running", "stopped"])
def loaded(shop: Project, request: pytest.FixtureRequest) -> Project:
    if request.param == "running":
        shop.start()
    shop.catch_up()
    return shop


def spawn(project: Project, *arguments: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        project.command(*arguments),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=project.environment,
    )


def count(project: Project) -> object:
    return json.loads(project.call("query", "--format", "json", COUNT))[0]["n"]


def test_help_lists_every_command_and_each_has_examples(project: Project) -> None:
    overview = project.call("--help")
    for command in COMMANDS:
        assert f"  {command} " in overview
        assert f"headrace {command}" in project.call(command, "--help").split("EXAMPLES:")[1]
    assert project.call("--version").startswith("headrace 0.")


def test_init_writes_a_project_that_runs(source: Database, project: Project) -> None:
    source.execute("""
        CREATE TABLE "Odd ""${name}" (id int PRIMARY KEY, "select" text);
        INSERT INTO "Odd ""${name}" VALUES (1, 'a');
        CREATE SCHEMA billing;
        CREATE TABLE billing.invoice (id int PRIMARY KEY);
        CREATE TABLE keyless (line text);
    """)
    project.write(".gitignore", "mine\n")
    project.call("init", source.url)
    settings = (project.folder / "headrace.toml").read_text()
    assert '"billing.invoice"' in settings
    assert any(line.startswith("#") and "REPLICA IDENTITY FULL" in line for line in settings.splitlines())
    assert (project.folder / ".gitignore").read_text() == "mine\n"

    project.call("check")
    project.catch_up()
    assert project.records(f'FROM {source.name}."Odd ""${{name}}"') == [{"id": 1, "select": "a"}]
    assert "example" in project.call("verify")

    again = project.attempt("init", source.url)
    assert again.returncode == 1 and "exists already" in again.stderr
    assert (project.folder / "headrace.toml").read_text() == settings


def test_query_formats(loaded: Project) -> None:
    select = "FROM src.orders ORDER BY id;"
    assert loaded.call("query", select).splitlines() == [
        "id  note  amount",
        "--  ----  ------",
        " 1  pen     2.50",
        " 2         40.00",
        " 3  NULL   -1.00",
    ]
    assert loaded.call("query", "--format", "csv", select).splitlines()[1:] == [
        "1,pen,2.50",
        '2,"",40.00',
        "3,,-1.00",
    ]
    assert loaded.records(select)[2] == {"id": 3, "note": None, "amount": Decimal("-1.00")}
    assert loaded.call("query", "--format", "csv", "SELECT '=1' AS a").split() == ["a", "'=1"]
    assert loaded.call("query", "--format", "csv", "--verbatim", "SELECT '=1' AS a").split() == ["a", "=1"]


def test_query_reads_stdin(loaded: Project) -> None:
    command = loaded.command("query", "--format", "csv", "-")
    sql = f"\ufeff-- A report.\r\n{COUNT};\r\n"
    assert subprocess.check_output(command, input=sql.encode(), env=loaded.environment) == b"n\r\n3\r\n"


def test_a_closed_pipe_ends_a_query_quietly(loaded: Project) -> None:
    with spawn(loaded, "query", "--format", "csv", ENDLESS) as query:
        assert query.stdout and query.stderr
        assert query.stdout.readline() == "i\n"
        query.stdout.close()
        assert (query.wait(60), query.stderr.read()) == (0, "")


def test_reports_in_every_format(loaded: Project) -> None:
    def report(*arguments: str) -> list[dict[str, object]]:
        records: list[dict[str, object]] = json.loads(loaded.call(*arguments, "--format", "json"))
        rows = list(csv.DictReader(io.StringIO(loaded.call(*arguments, "--format", "csv"))))
        assert [list(row) for row in rows] == [list(record) for record in records]
        assert "large" in loaded.call(*arguments)
        return records

    assert {(row["name"], row["state"], row["rows"]) for row in report("status")} == {
        ("src", "following" if loaded.process else "not running", None),
        ("src.orders", "ready", 3),
        ("large", "ready", 1),
    }
    assert {(row["relation"], row["result"]) for row in report("verify")} == {
        ("src.orders", "ok"),
        ("large", "ok"),
    }
    assert ("large", "incremental") in {(row["name"], row["strategy"]) for row in report("check")}
    assert [row["relation"] for row in report("verify", "large")] == ["large"]

    plan = json.loads(loaded.call("explain", "large", "--format", "json"))
    assert (plan["strategy"], plan["reads"]) == ("incremental", ["src.orders"])
    assert "incremental" in loaded.call("explain", "large")
    assert loaded.call("explain", "large", "--format", "csv").startswith("model,strategy,")


def test_verify_names_the_key_that_differs(shop: Project) -> None:
    shop.catch_up()
    with connect_duckdb(shop.warehouse_path) as warehouse:
        text_columns = warehouse.execute(
            "SELECT schema_name, table_name, column_name FROM duckdb_columns() "
            "SEMI JOIN duckdb_tables() USING (table_oid) WHERE data_type = 'VARCHAR'"
        ).fetchall()
        for schema, table, column in text_columns:
            warehouse.execute(f"""UPDATE {schema}.{table} SET "{column}" = 'ink' WHERE "{column}" = 'pen'""")
    done = shop.attempt("verify", "src.orders", "--format", "json")
    (row,) = json.loads(done.stdout)
    assert (done.returncode, row["result"], row["missing"], row["unexpected"]) == (1, "differs", 1, 1)
    (key,) = row["differing_keys"]
    assert "1" in key
    assert f"src.orders differs at:\n  {key}\n" in shop.attempt("verify").stdout


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_run_is_alone_and_stops_cleanly(shop: Project, how: signal.Signals) -> None:
    shop.start()
    shop.catch_up()
    second = shop.attempt("run")
    assert second.returncode == 1 and "already running" in second.stderr
    assert stat.S_IMODE((shop.folder / ".headrace").stat().st_mode) == 0o700
    assert shop.stop(how) == 0
    assert count(shop) == 3


def test_commands_work_in_a_deep_folder_and_after_a_kill(source: Database, tmp_path: Path) -> None:
    source.execute(TABLES)
    with Project(tmp_path / ("deep" * 40)) as project:
        project.configure(source)
        for _ in range(2):
            project.start()
            project.catch_up()
            project.kill()
            assert count(project) == 3


def test_run_waits_for_another_client_and_wait_for_run(shop: Project) -> None:
    shop.catch_up()
    with shop.warehouse():
        shop.start()
        wait_until(lambda: "waiting" in shop.log, "run to say that it waits")
        timed_out = shop.attempt("wait", "--timeout", "0.2")
        assert timed_out.returncode == 1 and "timed out" in timed_out.stderr
        assert count(shop) == 3
        waiting = spawn(shop, "wait")
    waiting.communicate(timeout=60)
    assert waiting.returncode == 0


def test_an_interrupted_run_once_fails(shop: Project) -> None:
    shop.catch_up()
    with shop.warehouse(), spawn(shop, "run", "--once") as run:
        assert run.stderr and "waiting" in run.stderr.readline()
        run.terminate()
        assert run.wait(60) == 1 and "interrupted" in run.stderr.read()


def test_a_client_that_writes_the_file_is_reported(shop: Project) -> None:
    shop.catch_up()
    with connect_duckdb(shop.warehouse_path):
        done = shop.attempt("query", COUNT)
    assert done.returncode == 1 and "warehouse.duckdb" in done.stderr


def test_wait_allows_for_a_late_run_and_says_if_none_comes(shop: Project) -> None:
    done = shop.attempt("wait")
    assert done.returncode == 1 and "`headrace run` is not running" in done.stderr
    with spawn(shop, "wait") as waiting:
        assert waiting.stderr and "waiting" in waiting.stderr.readline()
        shop.start()
        assert waiting.wait(60) == 0
    assert count(shop) == 3


def test_commands_never_fail_while_run_starts_and_stops(shop: Project) -> None:
    shop.catch_up()
    enough = Event()

    def repeat(*arguments: str) -> int:
        calls = 0
        while not enough.is_set():
            shop.call(*arguments)
            calls += 1
        return calls

    with ThreadPoolExecutor() as pool:
        loops = [
            pool.submit(repeat, *words)
            for words in (["query", COUNT], ["status"], ["explain", "large"], ["verify"])
        ]
        try:
            for _ in range(6):
                shop.start()
                shop.catch_up()
                assert shop.stop() == 0
                shop.catch_up()
        finally:
            enough.set()
        assert all(loop.result() > 0 for loop in loops)


def test_a_killed_query_is_cancelled_in_run(shop: Project) -> None:
    shop.start()
    shop.catch_up()
    assert shop.process
    counters = Path(f"/proc/{shop.process.pid}/stat")

    def busy() -> bool:
        before = int(counters.read_text().split()[13])
        Event().wait(0.3)
        return int(counters.read_text().split()[13]) - before > 3

    with spawn(shop, "query", f"SELECT sum(hash(i)) FROM ({ENDLESS})") as query:
        wait_until(busy, "the query to run")
        query.kill()
    wait_until(lambda: not busy(), "the query to be cancelled")


def test_commands_beside_run_need_no_variables(source: Database, shop: Project) -> None:
    shop.configure("${SHOP_URL}", ["orders"], MODELS)
    shop.environment["SHOP_URL"] = source.url
    shop.start()
    del shop.environment["SHOP_URL"]
    for arguments in (["wait"], ["status"], ["verify"], ["explain", "large"]):
        shop.call(*arguments)
    assert shop.stop() == 0
    assert count(shop) == 3


def test_a_copy_shows_a_bar_only_on_a_terminal(source: Database, shop: Project) -> None:
    source.execute("INSERT INTO orders SELECT i, 'x', 1 FROM generate_series(4, 50000) i")
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(shop.command("run", "--once"), stderr=terminal, env=shop.environment) as run:
        os.close(terminal)
        with os.fdopen(screen, "rb", 0) as reader, suppress(OSError):  # Raised when run has ended.
            while chunk := reader.read(4096):
                shown += chunk
    assert run.returncode == 0 and b"% " in shown and b"rows  src.orders\r" in shown

    source.execute("CREATE TABLE more AS TABLE orders; ALTER TABLE more ADD PRIMARY KEY (id)")
    with Project(shop.folder / "second") as second:
        second.configure(source, ["more"])
        log = second.attempt("run", "--once").stderr
    assert "src.more: 50000 rows" in log and "\x1b" not in log
