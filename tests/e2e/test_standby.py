"""capture = "standby", on a real primary and its standby."""

import signal
from collections.abc import Iterator
from dataclasses import dataclass, replace
from json import loads
from pathlib import Path

import pytest

from testbed import Database, Model, Project, Server, assert_same_rows, wait_until
from testbed.paths import ROOT

STANDBY = {"capture": "standby"}
PAUSE_STATE = "SELECT pg_get_wal_replay_pause_state()"
ITEM = """CREATE TABLE item (id int PRIMARY KEY, size int, note text);
    INSERT INTO item SELECT n, 0, md5(n::text) FROM generate_series(1, 2000) n;"""
LARGE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))"


@pytest.fixture(scope="module")
def servers() -> Iterator[tuple[Server, Server]]:
    settings = {"fsync": "off", "wal_level": "replica", "wal_keep_size": "1GB", "autovacuum": "off"}
    with Server(max_prepared_transactions="2", **settings) as primary, primary.standby() as standby:
        yield primary, standby


@dataclass
class Pair:
    servers: tuple[Server, Server]
    primary: Database
    standby: Database
    project: Project
    lists_blocks: bool

    def replay(self) -> None:
        self.servers[1].replay(self.servers[0])

    def write(self, script: str) -> None:
        self.primary.execute(script)
        self.replay()

    def refresh(self, script: str = "", table: str = "item") -> str:
        """Checks that staging then equals the source, and returns the log."""
        self.write(script)
        done = self.project.attempt("run", "--once")
        assert done.returncode == 0, done.stderr[-3000:]
        staged = self.project.rows(f"FROM src.{table}")
        assert_same_rows(self.primary.rows(f"SELECT * FROM {table}"), staged)
        return done.stderr

    def refresh_by_blocks(self, script: str = "", table: str = "item") -> None:
        assert ("compared in full" in self.refresh(script, table)) != self.lists_blocks


@pytest.fixture
def pair(servers: tuple[Server, Server], project: Project) -> Pair:
    primary = servers[0].create_database()
    lists_blocks = primary.number("SELECT current_setting('server_version_num')") >= 160000
    if lists_blocks:
        primary.execute("CREATE EXTENSION pg_walinspect")
    standby = replace(primary, port=servers[1].port)
    project.configure(standby, settings=STANDBY)
    project.environment["HEADRACE_LOG"] = "debug"
    return Pair(servers, primary, standby, project, lists_blocks)


def test_only_changed_blocks_are_read(pair: Pair) -> None:
    pair.refresh(ITEM)
    pair.refresh_by_blocks("UPDATE item SET size = 1 WHERE id % 500 = 0; DELETE FROM item WHERE id = 7")
    pair.refresh_by_blocks(
        f"UPDATE item SET note = {LARGE} WHERE id = 9; UPDATE item SET id = -1 WHERE id = 1"
    )
    pair.refresh_by_blocks(
        "UPDATE item SET size = 2 WHERE id = 9; DELETE FROM item WHERE id > 900; VACUUM item"
    )
    pair.refresh_by_blocks("INSERT INTO item VALUES (5000, 1, 'after the file was cut short')")
    pair.project.call("verify")
    assert pair.standby.execute(PAUSE_STATE) == "not paused"
    assert pair.primary.number("SELECT count(*) FROM pg_replication_slots") == 0


@pytest.mark.parametrize("before_first_copy", [False, True])
def test_transactions_that_span_cuts(before_first_copy: bool, pair: Pair) -> None:
    pair.write(ITEM)
    if not before_first_copy:
        pair.refresh()
    with pair.primary.session() as first, pair.primary.session() as second:
        first.execute(
            "BEGIN; UPDATE item SET size = 1 WHERE id = 1; SAVEPOINT s; DELETE FROM item WHERE id = 1500"
        )
        second.execute("BEGIN; DELETE FROM item WHERE id BETWEEN 700 AND 800")
        pair.refresh("BEGIN; UPDATE item SET size = 5 WHERE id = 1200; PREPARE TRANSACTION 'later'")
        first.execute("RELEASE s; UPDATE item SET size = 2 WHERE id = 300")
        pair.refresh_by_blocks("UPDATE item SET size = 3 WHERE id = 2")
        first.execute("COMMIT")
        second.execute("ROLLBACK")
    refresh = pair.refresh if before_first_copy else pair.refresh_by_blocks
    refresh()
    refresh("COMMIT PREPARED 'later'")


def test_truncation_rewrites_and_new_columns_make_no_false_version(pair: Pair) -> None:
    model = Model("SELECT id, size FROM src.item", key=["id"], history=True)
    pair.project.configure(pair.standby, models={"sizes": model}, settings=STANDBY)
    pair.refresh(ITEM + "DELETE FROM item WHERE id % 2 = 0")
    pair.refresh("VACUUM FULL item")
    pair.refresh("ALTER TABLE item ADD COLUMN colour text DEFAULT 'red'")
    pair.refresh("ALTER TABLE item ALTER note TYPE text USING upper(note)")
    assert pair.project.rows("SELECT count(*), count(valid_to) FROM sizes") == [(1000, 0)]
    pair.refresh("TRUNCATE item; INSERT INTO item VALUES (1, 0), (3, 9)")
    assert pair.project.rows("SELECT count(*), count(valid_to) FROM sizes") == [(1001, 999)]


def test_partitions_without_a_key(pair: Pair) -> None:
    pair.refresh("""CREATE TABLE item (kind int, size int) PARTITION BY LIST (kind);
        CREATE TABLE one PARTITION OF item FOR VALUES IN (1);
        CREATE TABLE two PARTITION OF item FOR VALUES IN (2);
        INSERT INTO item SELECT 1 + n % 2, n % 3 FROM generate_series(1, 2000) n""")
    pair.refresh_by_blocks(
        "DELETE FROM one WHERE ctid = '(0,1)'; UPDATE item SET kind = 1 WHERE ctid = '(1,1)'"
    )
    pair.refresh("""CREATE TABLE three AS SELECT 3 AS kind, 0 AS size;
        ALTER TABLE item ATTACH PARTITION three FOR VALUES IN (3); TRUNCATE one""")
    pair.refresh("ALTER TABLE item DETACH PARTITION two")
    assert [column["column_name"] for column in pair.project.records("DESCRIBE src.item")] == ["kind", "size"]


@pytest.mark.slow
def test_every_cut_under_pgbench_is_consistent_through_kills(pair: Pair) -> None:
    pair.primary.pgbench("--initialize", "--quiet")
    pair.replay()
    balance = """SELECT (SELECT sum(abalance) FROM src.pgbench_accounts) AS accounts,
        (SELECT sum(bbalance) FROM src.pgbench_branches) AS branches,
        (SELECT coalesce(sum(delta), 0) FROM src.pgbench_history) AS history"""
    project = pair.project
    del project.environment["HEADRACE_LOG"]
    project.configure(pair.standby, models={"balance": balance}, settings=STANDBY | {"every": "50ms"})
    project.catch_up()
    totals = set()
    with pair.primary.background_pgbench("--no-vacuum", "--client=4", "--rate=200", "--time=1000"):
        while len(totals) < 6:
            project.start()
            for _ in range(2):
                project.catch_up()
                [cut] = project.rows("FROM balance")
                assert len(set(cut)) == 1
                totals.add(cut[0])
            project.call("verify")
            project.kill()
    pair.primary.cut_connections()
    project.catch_up()  # The kill may have left the replay paused.
    pair.refresh(table="pgbench_history")
    project.call("verify")


def test_a_pause_left_by_a_kill_ends_at_the_next_start(pair: Pair) -> None:
    pair.refresh(ITEM)
    pair.project.environment["HEADRACE_KILL_AT"] = "replay paused:1"
    assert pair.project.attempt("run", "--once").returncode == -signal.SIGKILL
    assert pair.standby.execute(PAUSE_STATE) == "paused"
    del pair.project.environment["HEADRACE_KILL_AT"]
    pair.project.catch_up()
    assert pair.standby.execute(PAUSE_STATE) == "not paused"


def test_a_pause_of_another_is_left_alone_and_shown(pair: Pair) -> None:
    pair.write(ITEM)
    pair.project.start()
    pair.project.catch_up()
    pair.standby.execute("SELECT pg_wal_replay_pause()")
    try:
        wait_until(lambda: pair.standby.execute(PAUSE_STATE) == "paused", "the pause")
        pair.primary.execute("DELETE FROM item")

        def lagging() -> dict[str, str] | None:
            source = loads(pair.project.call("status", "--format", "json"))[0]
            return source if source["apply_lag_bytes"] else None

        source = wait_until(lagging, "apply lag")
        assert source and source["transport_lag_bytes"] is not None and "someone else" in source["problem"]
        assert pair.project.attempt("wait", "--timeout", "1s").returncode == 1
        pair.project.stop()
        assert pair.standby.execute(PAUSE_STATE) == "paused"
    finally:
        pair.standby.execute("SELECT pg_wal_replay_resume()")
    pair.refresh()


def test_a_locked_table_does_not_keep_the_replay_paused(pair: Pair) -> None:
    pair.refresh(ITEM)
    with pair.primary.session() as session:
        pair.primary.execute("UPDATE item SET size = 1 WHERE id = 1")
        session.execute("BEGIN; LOCK item")
        pair.write("SELECT txid_current(); CREATE TABLE flushed ()")
        pair.project.configure(pair.standby, ["item"], settings=STANDBY)
        pair.project.start()
        wait_until(lambda: "another session has locked it" in pair.project.log, "the refresh to give up")
        session.execute("DELETE FROM item WHERE id > 1; COMMIT")
    pair.replay()
    pair.project.catch_up()
    assert pair.project.rows("SELECT id, size FROM src.item") == [(1, 1)]


def test_without_block_information_it_compares_in_full_and_says_so(pair: Pair) -> None:
    pair.refresh(ITEM + "DROP EXTENSION IF EXISTS pg_walinspect")
    assert "compared in full at each refresh" in pair.project.attempt("check").stderr
    assert "compared in full at each refresh" in pair.project.call("status")
    pair.refresh("DELETE FROM item WHERE id = 5")


def test_when_the_log_is_gone_it_compares_in_full_and_says_so(project: Project) -> None:
    with (
        Server(fsync="off", wal_level="replica", wal_keep_size="1GB") as server,
        server.standby(wal_keep_size="0") as standby,
    ):
        if server.admin.number("SELECT current_setting('server_version_num')") < 160000:
            pytest.skip("blocks can be listed from PostgreSQL 16 on")
        pair = Pair((server, standby), server.admin, standby.admin, project, lists_blocks=True)
        project.configure(standby.admin, settings=STANDBY)
        pair.refresh(ITEM + "CREATE EXTENSION pg_walinspect")
        for size in range(3):
            pair.write(f"UPDATE item SET size = {size} WHERE id = 1; SELECT pg_switch_wal(); CHECKPOINT")
            standby.admin.execute("CHECKPOINT")
        assert "raise wal_keep_size" in pair.refresh()


def test_check_names_what_a_plain_role_lacks_and_its_fixes_work(pair: Pair) -> None:
    role = f"reader_{pair.primary.name}"
    pair.write(f"""CREATE ROLE {role} LOGIN; CREATE TABLE item (id int) PARTITION BY RANGE (id);
        CREATE TABLE rest PARTITION OF item DEFAULT; INSERT INTO item VALUES (1)""")
    pair.project.configure(replace(pair.standby, user=role), ["item"], settings=STANDBY)
    report = loads(pair.project.attempt("check", "--format", "json").stdout)
    fixes = [row["fix"] for row in report if row["fix"].startswith("GRANT")]
    assert len(fixes) == 2 + pair.lists_blocks
    pair.refresh("\n".join(fixes))
    pair.refresh_by_blocks("INSERT INTO item VALUES (2)")

    pair.project.configure(pair.primary, settings=STANDBY)
    assert "not a standby" in pair.project.attempt("check").stderr


def test_the_subscriptions_example_runs_from_a_standby(pair: Pair) -> None:
    example, project = ROOT / "examples/subscriptions", pair.project
    project.copy_from(example)
    settings = (example / "headrace.toml").read_text()
    assert '# capture = "standby"' in settings
    project.write("headrace.toml", settings.replace("# capture", "capture"))
    project.environment["CRM_URL"] = pair.standby.url
    for script in ("source.sql", "changes.sql"):
        pair.write((example / script).read_text())
        project.catch_up()
    versions = project.rows(
        "SELECT asset_id, version, valid_to IS NULL FROM customer_subscription ORDER BY ALL"
    )
    assert versions == [(1, 1, False), (1, 2, True), (2, 1, False), (3, 1, False), (3, 2, True)]
    project.call("verify")


SHOP = r"""CREATE TYPE mood AS ENUM ('calm', 'keen');
    CREATE TABLE customer (id int PRIMARY KEY, name char(6), mood mood, tags text[], secret text, more jsonb);
    CREATE TABLE item (id int PRIMARY KEY, customer_id int, price numeric(8, 2), size smallint,
        weight float8, rate numeric);
    INSERT INTO customer VALUES (1, 'Ada', 'calm', '{a}', 'hidden one', '{"a": 1}'),
        (2, 'a\d', NULL, NULL, 'hidden two', NULL);
    INSERT INTO item SELECT n, n % 3, n / 4.0, n % 7, n / 3.0, 1.5 FROM generate_series(1, 60) n;"""
UNSTAGED_MODELS = {
    "totals": """SELECT c.name, c.mood, count(*) AS items, sum(i.price * i.size) AS total,
            sum(size) AS sizes, max(price) AS top
        FROM src.item i LEFT JOIN src.customer c ON c.id = i.customer_id WHERE i.size <> 3 GROUP BY ALL""",
    "mixed": "SELECT id, id / 2 AS half, weight, rate FROM src.item WHERE size > 4 AND sqrt(weight) > 2",
    "named": r"""SELECT id, name || '!' AS loud, tags, more FROM src.customer
        WHERE name LIKE '_\d%' OR name < 'a' """,
    "ranked": "SELECT id FROM src.item QUALIFY row_number() OVER (ORDER BY price DESC) <= 3",
    "lonely": """SELECT count(*) AS items, avg(size) AS size FROM src.item
        WHERE customer_id NOT IN (SELECT id FROM src.customer)""",
}


def test_without_staging_the_standby_evaluates_models_to_the_same_result(pair: Pair, tmp_path: Path) -> None:
    project = pair.project
    models = UNSTAGED_MODELS | {
        "kept": Model("FROM totals WHERE name IS NOT NULL", key=["name"], history=True)
    }
    project.configure(pair.standby, models=models, settings=STANDBY)
    staged = Project(tmp_path / "staged")
    staged.copy_from(project.folder)
    settings = (project.folder / "headrace.toml").read_text()
    project.write("headrace.toml", settings.replace("capture =", "stage = false\ncapture ="))
    for script in (
        SHOP,
        "DELETE FROM item WHERE id > 50; UPDATE customer SET mood = 'keen'",
        "ALTER TABLE item ALTER size TYPE numeric(4, 1); UPDATE item SET size = 4.5 WHERE id < 30",
        "UPDATE item SET rate = 0.0000000000000000000000001",
    ):
        pair.write(script)
        project.catch_up()
        staged.catch_up()
        for select in [
            *(f"FROM {name}" for name in UNSTAGED_MODELS),
            "SELECT name, version, total FROM kept",
        ]:
            assert_same_rows(staged.rows(select), project.rows(select))
    project.call("verify")
    assert "GROUP BY" in project.call("explain", "--format", "json", "totals")
    assert project.attempt("query", "FROM src.item").returncode == 1
    assert not any(b"hidden" in path.read_bytes() for path in project.folder.glob("warehouse*"))


def test_a_model_over_two_sources_pulls_just_its_rows_and_columns(pair: Pair, source: Database) -> None:
    project = pair.project
    pair.write(SHOP)
    source.execute("CREATE TABLE target (size int PRIMARY KEY, goal int); INSERT INTO target VALUES (6, 10)")
    project.configure(
        source,
        models={"met": "SELECT i.id, goal FROM far.item i JOIN src.target USING (size) WHERE i.id < 20"},
    )
    settings = (project.folder / "headrace.toml").read_text()
    project.write(
        "headrace.toml",
        f'{settings}[sources.far]\nurl = "{pair.standby.url}"\ncapture = "standby"\nstage = false',
    )
    project.start()
    project.catch_up()
    pair.write("UPDATE item SET size = 6 WHERE id = 1")
    project.catch_up()
    assert project.rows("FROM met ORDER BY id") == [(1, 10), (6, 10), (13, 10)]
    [pull] = [row for row in loads(project.call("status", "--format", "json")) if "_pull_" in row["name"]]
    assert pull["rows"] == 19
    assert len(project.records(f"DESCRIBE {pull['name']}")) == 2
