"""Following PostgreSQL: changes that its log does not show, gaps, and doing it no harm."""

import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from testbed import Database, Project, Server, assert_same_rows, wait_until
from testbed.paths import ROOT
from testbed.server import major_version

ITEM = """
    CREATE TYPE size AS ENUM ('s', 'm');
    CREATE TABLE item (id int PRIMARY KEY, code int NOT NULL, size size, note varchar(10));
    INSERT INTO item VALUES (1, 10, 's', 'a'), (2, 20, 'm', 'b');
"""
PARTITIONED = """
    CREATE TABLE item (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF item FOR VALUES FROM (0) TO (10);
    CREATE TABLE mid (note text, id int NOT NULL); ALTER TABLE mid REPLICA IDENTITY FULL;
    ALTER TABLE item ATTACH PARTITION mid FOR VALUES FROM (10) TO (20);
    INSERT INTO item VALUES (1, 'a'), (2, 'b'), (11, 'c');
"""
HIGH = "FOR VALUES FROM (20) TO (30);"
PUBLISHED = "SELECT tablename FROM pg_publication_tables ORDER BY 1"
SLOT = "FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"
ALTER_PUBLICATION = "SELECT format('ALTER PUBLICATION %I {}', pubname) FROM pg_publication \\gexec\n"


def assert_mirrored(source: Database, project: Project, table: str = "item") -> None:
    project.catch_up()
    staged, original = project.records(f"FROM src.{table}"), source.records(f"TABLE {table}")
    assert_same_rows([tuple(row.items()) for row in staged], [tuple(row.items()) for row in original])


def copies(source: Database, project: Project, change: str, live: bool) -> bool:
    """Makes the change, checks that the warehouse follows, and tells whether that took a new copy."""
    project.configure(source)
    project.environment["HEADRACE_LOG"] = "debug"
    project.catch_up()
    if live:
        project.start()
        project.catch_up()
    source.execute(change)
    log = "" if live else project.attempt("run", "--once").stderr
    assert_mirrored(source, project)
    source.execute("UPDATE item SET id = id + 2 WHERE id = 2")
    assert_mirrored(source, project)
    return "CREATE_REPLICATION_SLOT" in log + project.log


@pytest.mark.parametrize("live", [False, True], ids=["once", "live"])
@pytest.mark.parametrize(
    ("setup", "change"),
    [
        (ITEM, "ALTER TABLE item ADD extra int DEFAULT 4"),
        (ITEM, "ALTER TABLE item DROP note"),
        (ITEM, "ALTER TABLE item RENAME note TO remark"),
        (ITEM, "BEGIN; ALTER TABLE item DROP note; ALTER TABLE item ADD note varchar(10); COMMIT"),
        (ITEM, "ALTER TABLE item ALTER code TYPE int USING -code"),
        (ITEM, "ALTER TABLE item ALTER code TYPE text"),
        (ITEM, "ALTER TABLE item DROP CONSTRAINT item_pkey, ADD PRIMARY KEY (code)"),
        (
            ITEM,
            "TRUNCATE item; INSERT INTO item VALUES (2, 5); ALTER TABLE item ALTER code TYPE int USING -code",
        ),
        (ITEM, "CREATE UNIQUE INDEX k ON item (code); ALTER TABLE item REPLICA IDENTITY USING INDEX k"),
        (ITEM, "ALTER TABLE item REPLICA IDENTITY FULL"),
        (ITEM, "ALTER TYPE size RENAME VALUE 's' TO 'xs'"),
        (
            ITEM,
            "ALTER TYPE size ADD VALUE 'l'; UPDATE item SET size = 'l';"
            "ALTER TYPE size RENAME VALUE 'l' TO 'x'",
        ),
        (
            ITEM,
            "BEGIN; DROP TABLE item; CREATE TABLE item (id int PRIMARY KEY);"
            "INSERT INTO item VALUES (7); COMMIT",
        ),
        (ITEM, ALTER_PUBLICATION.format("DROP TABLE item") + "DELETE FROM item WHERE id = 1"),
        (ITEM, ALTER_PUBLICATION.format("SET (publish = ''insert'')") + "DELETE FROM item WHERE id = 1"),
        (PARTITIONED, "TRUNCATE low"),
        (PARTITIONED, "TRUNCATE item; INSERT INTO item VALUES (2), (12); TRUNCATE mid"),
        (PARTITIONED, "DROP TABLE mid"),
        (PARTITIONED, "ALTER TABLE item DETACH PARTITION mid"),
        (
            PARTITIONED,
            f"BEGIN; CREATE TABLE high (LIKE item); INSERT INTO high VALUES (21); "
            f"ALTER TABLE item ATTACH PARTITION high {HIGH} COMMIT",
        ),
        (
            PARTITIONED,
            f"CREATE TABLE high PARTITION OF item {HIGH} INSERT INTO item VALUES (21); DROP TABLE high",
        ),
        (
            PARTITIONED,
            "BEGIN; ALTER TABLE item DETACH PARTITION mid; DELETE FROM mid; "
            "ALTER TABLE item ATTACH PARTITION mid FOR VALUES FROM (10) TO (20); COMMIT",
        ),
    ],
    ids=lambda value: "" if value in (ITEM, PARTITIONED) else value,
)
def test_changes_that_the_log_does_not_show(
    source: Database, project: Project, setup: str, change: str, live: bool
) -> None:
    source.execute(setup)
    assert copies(source, project, change, live)


@pytest.mark.parametrize("live", [False, True], ids=["once", "live"])
@pytest.mark.parametrize(
    ("setup", "change"),
    [
        (ITEM, "VACUUM FULL item; TRUNCATE item; INSERT INTO item VALUES (2, 1)"),
        (
            ITEM,
            "ALTER TABLE item ALTER note TYPE varchar(20), ALTER code SET DEFAULT 1;"
            "CREATE INDEX ON item (code)",
        ),
        (ITEM, "ALTER TYPE size ADD VALUE 'l'; UPDATE item SET size = 'l'"),
        (
            PARTITIONED,
            "UPDATE item SET id = 12 WHERE id = 1; UPDATE item SET note = 'z'; DELETE FROM mid WHERE id = 11",
        ),
        (PARTITIONED, f"CREATE TABLE high PARTITION OF item {HIGH} INSERT INTO item VALUES (21)"),
        (PARTITIONED, f"CREATE TABLE high (LIKE item); ALTER TABLE item ATTACH PARTITION high {HIGH}"),
        (PARTITIONED, "TRUNCATE item; INSERT INTO item VALUES (2), (12)"),
    ],
    ids=lambda value: "" if value in (ITEM, PARTITIONED) else value,
)
def test_changes_that_need_no_copy(
    source: Database, project: Project, setup: str, change: str, live: bool
) -> None:
    source.execute(setup)
    assert not copies(source, project, change, live)


def test_a_stored_generated_column(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, ["item"])
    project.catch_up()
    source.execute("ALTER TABLE item ADD twice int GENERATED ALWAYS AS (code * 2) STORED")
    if major_version() < 18:
        assert "exclude_columns" in project.refusal("run", "--once")
        return
    assert_mirrored(source, project)
    source.execute("UPDATE item SET code = code + 1")
    assert_mirrored(source, project)


def test_a_change_that_is_logged_before_it_shows_in_the_catalog(project: Project) -> None:
    with Server(fsync="off", synchronous_standby_names="absent", synchronous_commit="local") as server:
        source = server.create_database()
        source.execute(PARTITIONED)
        project.configure(source)
        project.start()
        project.catch_up()
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        with ThreadPoolExecutor() as background:
            background.submit(source.execute, "SET synchronous_commit = on; TRUNCATE low")
            try:
                wait_until(lambda: source.number(f"SELECT count(*) {waiting}"), "the commit to be held")
                project.catch_up()
            finally:
                source.execute(f"SELECT pg_cancel_backend(pid) {waiting}")
        assert_mirrored(source, project)


def test_only_tables_that_stay_writable_are_published(source: Database, project: Project) -> None:
    source.execute("""
        CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
        CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
        CREATE TABLE muted (id int PRIMARY KEY); ALTER TABLE muted REPLICA IDENTITY NOTHING;
        CREATE TABLE unindexed (id int NOT NULL); CREATE UNIQUE INDEX k ON unindexed (id);
        ALTER TABLE unindexed REPLICA IDENTITY USING INDEX k; DROP INDEX k;
        CREATE TABLE parted (id int) PARTITION BY LIST (id); ALTER TABLE parted REPLICA IDENTITY FULL;
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
        CREATE TABLE unsendable (id int PRIMARY KEY, grants aclitem[]);
        CREATE TABLE "Parent" (id int PRIMARY KEY); CREATE TABLE twins (id int PRIMARY KEY, "ID" int);
        INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (2);""")
    left_out = [
        "heir",
        "deferred",
        "muted",
        "unindexed",
        "parted",
        "fleeting",
        "unsendable",
        "Parent",
        "twins",
    ]
    if major_version() >= 18:
        source.execute("""CREATE TABLE computed (id int, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL);
                          ALTER TABLE computed REPLICA IDENTITY FULL""")
        left_out.append("computed")
    project.configure(source)
    warnings = project.attempt("check").stderr
    assert sorted(re.findall(r"cannot follow src\.(\w+)", warnings)) == sorted(left_out)
    project.catch_up()
    assert source.rows(PUBLISHED) == [("parent",)]
    assert project.rows("FROM src.parent") == [(1,)]


def test_a_table_that_loses_its_key_is_unpublished_at_once(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, ["item"])
    project.start()
    project.catch_up()
    source.execute("ALTER TABLE item DROP CONSTRAINT item_pkey")
    wait_until(lambda: not source.rows(PUBLISHED), "the table to leave the publication")
    source.execute("UPDATE item SET id = 2; ALTER TABLE item REPLICA IDENTITY FULL")
    project.stop()
    assert_mirrored(source, project)


def test_tables_and_columns_are_chosen_by_pattern(source: Database, project: Project) -> None:
    source.execute("""
        CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."a'b""c" (id int PRIMARY KEY, token text);
        CREATE TABLE log_1 (id int PRIMARY KEY, token text); CREATE TABLE log_old (id int PRIMARY KEY);
        CREATE TABLE other (id int PRIMARY KEY); INSERT INTO log_1 VALUES (1, 'top secret');""")
    settings = 'tables = ["log_*", "Sales.*"]\nexclude_tables = ["*_old"]\nexclude_columns = ["*.token"]'
    project.write("headrace.toml", f'[sources.src]\nurl = "{source.url}"\n{settings}\n')
    project.catch_up()
    source.execute("""INSERT INTO "Sales"."a'b""c" VALUES (2, 'top secret')""")
    project.catch_up()
    assert source.rows(PUBLISHED) == [("a'b\"c",), ("log_1",)]
    assert project.rows("""FROM src.log_1 UNION ALL FROM src_Sales."a'b""c" ORDER BY 1""") == [(1,), (2,)]


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_an_excluded_column_never_reaches_the_disk(source: Database, project: Project, identity: str) -> None:
    source.execute(f"""CREATE TABLE item (id int PRIMARY KEY, note text, token text);
                       ALTER TABLE item REPLICA IDENTITY {identity}""")
    # DuckDB stores texts of this length uncompressed.
    insert = "INSERT INTO item VALUES ({0}, repeat('shown {0}', 1000), repeat('top secret', 1000))"
    source.execute(insert.format(1))
    project.write("headrace.toml", f'[sources.src]\nurl = "{source.url}"\nexclude_columns = ["item.token"]')
    project.environment["HEADRACE_LOG"] = "debug"
    project.start()
    project.catch_up()
    source.execute(insert.format(2) + "; UPDATE item SET id = -id")
    project.catch_up()
    project.kill()
    assert project.files_with("shown 1") and project.files_with("shown 2")
    assert project.files_with("top secret") == []


def test_a_role_with_only_replication_and_select(source: Database, project: Project) -> None:
    role = f"reader_{source.name}"
    source.execute(f"""{ITEM} CREATE ROLE {role} LOGIN REPLICATION; GRANT SELECT ON item TO {role};
        ALTER ROLE {role} SET default_transaction_read_only = on;
        ALTER ROLE {role} SET statement_timeout = '1s';
        ALTER TABLE item ENABLE ROW LEVEL SECURITY""")
    project.configure(replace(source, user=role), ["item"])
    assert "row-level security" in project.attempt("check").stderr
    source.execute("ALTER TABLE item DISABLE ROW LEVEL SECURITY")
    fix = re.search(r"CREATE PUBLICATION .*", project.attempt("check").stderr)
    assert fix
    source.execute(fix[0])
    assert_mirrored(source, project)
    source.execute("ALTER TABLE item ADD extra int DEFAULT 1; DELETE FROM item WHERE id = 1")
    assert_mirrored(source, project)


def test_wait_covers_asynchronous_commits(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source)
    project.start()
    with source.session() as session:
        session.execute("SET synchronous_commit = off")
        for code in range(10):
            session.execute(f"UPDATE item SET code = {code}")
            project.catch_up()
            assert project.rows("SELECT DISTINCT code FROM src.item") == [(code,)]


@pytest.mark.parametrize("spare_slot", [True, False])
def test_a_backlog_is_read_in_batches_if_a_slot_is_spare(project: Project, spare_slot: bool) -> None:
    with Server(fsync="off", max_replication_slots="2" if spare_slot else "1") as server:
        source = server.create_database()
        source.execute("CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (0, 0)")
        project.configure(source)
        project.catch_up()
        source.execute(
            "INSERT INTO item SELECT g, g FROM generate_series(1, 30000) g;"
            + "UPDATE item SET n = n + 1;" * 3
        )
        end = source.execute("SELECT pg_current_wal_lsn()")
        project.environment["HEADRACE_LOG"] = "debug"
        assert ("reading batches" in project.attempt("run", "--once").stderr) == spare_slot
        totals = "SELECT count(*) AS rows, sum(n) AS total FROM "
        assert project.rows(totals + "src.item") == source.rows(totals + "item")
        assert source.execute(f"SELECT confirmed_flush_lsn >= '{end}' {SLOT}") == "t"


@pytest.mark.parametrize("temp_file_limit", ["-1", "0"], ids=["room", "no room"])
def test_a_run_that_falls_far_behind_catches_up_and_streams_again(
    source: Database, project: Project, temp_file_limit: str
) -> None:
    # The notes take little log, but more than the server keeps in memory for a batch.
    source.execute(f"""CREATE TABLE item (id int PRIMARY KEY, n int, note text);
        CREATE TABLE noise (note text); ALTER TABLE noise ALTER note SET STORAGE EXTERNAL;
        ALTER DATABASE {source.name} SET temp_file_limit = {temp_file_limit}""")
    project.configure(source, ["item"])
    project.environment["HEADRACE_LOG"] = "debug"
    project.start()
    project.catch_up()
    source.execute("INSERT INTO item VALUES (0, 0, '')")
    project.catch_up()
    assert project.process
    project.process.send_signal(signal.SIGSTOP)
    source.execute("""DO $$ BEGIN FOR id IN 1..200 LOOP
        INSERT INTO item VALUES (id, id, repeat('x', 1000000)); COMMIT; END LOOP; END $$;
        INSERT INTO noise SELECT repeat('x', 1000000) FROM generate_series(1, 60)""")
    project.process.send_signal(signal.SIGCONT)
    project.catch_up()
    source.execute("DELETE FROM item WHERE id = 1")
    project.catch_up()
    assert re.findall(r"reading (batches|the stream) from", project.log) == [
        "the stream",
        "batches",
        "the stream",
    ]
    assert ("which is slower" in project.log) == (temp_file_limit == "0")
    totals = "SELECT sum(n) AS n, sum(length(note)) AS size FROM "
    assert project.rows(totals + "src.item") == source.rows(totals + "item")


def test_tls_and_scram(own_server: Server, project: Project) -> None:
    key, certificate = own_server.data / "server.key", own_server.data / "server.crt"
    request = ["req", "-x509", "-noenc", "-subj", "/CN=127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([ROOT / "build/env/bin/openssl", *request], check=True, capture_output=True)
    source = own_server.create_database()
    source.execute(
        f"{ITEM} ALTER TABLE item ADD body text; CREATE ROLE secure LOGIN SUPERUSER PASSWORD 'p@ss'"
    )
    rules = "hostssl all secure 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n"
    (own_server.data / "pg_hba.conf").write_text(rules)
    own_server.settings["ssl"] = "on"
    own_server.restart()
    url = source.url.replace("postgres@", "secure:p%40ss@")
    project.configure(f"{url}?sslmode=verify-full&sslrootcert={certificate}&channel_binding=require")
    project.start()
    for size in (8_000, 16_300, 16_400, 1_000_000):
        source.execute(f"UPDATE item SET body = repeat('x', {size})")
        assert_mirrored(source, project)


def test_a_large_table_is_copied_in_ranges_and_the_copy_gives_way(source: Database, project: Project) -> None:
    source.execute("""CREATE TABLE item (id int PRIMARY KEY, note text);
        INSERT INTO item SELECT g, repeat('x', 100) FROM generate_series(1, 200000) g""")
    # Printing a polygon takes the server long enough for the copy to be caught at it.
    source.execute("ALTER TABLE item ADD shape polygon DEFAULT polygon(20, circle '((0,0),1)')")
    project.write("headrace.toml", f'[sources.src]\nurl = "{source.url}"\n')
    copying = "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY %ctid%'"
    with source.session() as session:
        project.start()
        wait_until(lambda: session.number(f"SELECT count(*) {copying}"), "the copy", pause=0.002)
        session.execute("ALTER TABLE item DROP shape")
    project.catch_up()
    assert "gave way" in project.log
    assert project.rows("SELECT count(*) AS n, count(DISTINCT id) AS ids FROM src.item") == [(200000, 200000)]


def test_an_idle_run_stays_connected_frees_the_log_and_lets_the_server_stop(project: Project) -> None:
    with Server(fsync="off", wal_sender_timeout="4s") as server:
        source, other = server.create_database(), server.create_database()
        source.execute(ITEM)
        project.configure(source)
        project.start()
        project.catch_up()
        streaming = "SELECT pid FROM pg_stat_replication WHERE state = 'streaming'"
        wait_until(lambda: source.execute(streaming), "the stream")  # A first backlog may come in batches.
        sender = source.execute(streaming)
        end = other.execute(
            "CREATE TABLE noise AS SELECT 1; SELECT FROM pg_sleep(5); SELECT pg_current_wal_lsn()"
        )
        wait_until(
            lambda: source.execute(f"SELECT confirmed_flush_lsn >= '{end}' {SLOT}") == "t", "the slot to move"
        )
        assert source.execute(f"SELECT active_pid {SLOT}") == sender
        other.execute("DROP TABLE noise")
        server.restart()
        assert "replication timeout" not in server.log
        source.execute("DELETE FROM item WHERE id = 1")
        assert_mirrored(source, project)


@pytest.mark.parametrize(
    "damage",
    [
        f"SELECT pg_drop_replication_slot(slot_name) {SLOT}",
        f"SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) {SLOT}",
        "SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication \\gexec\nUPDATE item SET code = 0",
        "ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf();"
        + "UPDATE item SET code = code + 1; SELECT pg_switch_wal(); CHECKPOINT;" * 3,
    ],
    ids=["dropped", "advanced", "unpublished", "invalidated"],
)
def test_a_gap_in_the_log_is_mended_by_a_copy(own_server: Server, project: Project, damage: str) -> None:
    source = own_server.create_database()
    source.execute(ITEM)
    project.configure(source)
    project.catch_up()
    source.execute(f"DELETE FROM item WHERE id = 1; {damage}")
    assert_mirrored(source, project)
    assert project.rows("SELECT relation FROM _headrace.gaps") == [("src.item",)]


def test_a_restored_source_on_a_new_timeline_is_a_gap(own_server: Server, project: Project) -> None:
    source = own_server.create_database()
    source.execute(ITEM)
    project.configure(source)
    project.catch_up()
    own_server.stop()
    with Server(copy_of=own_server.data, fsync="off") as restored:
        restored.crash()
        own_server.start()
        source.execute("DELETE FROM item WHERE id = 1; SELECT pg_switch_wal()")
        project.catch_up()
        (restored.data / "standby.signal").touch()
        restored.start()
        twin = replace(source, port=restored.port)
        twin.execute(
            "SELECT pg_promote();" + "UPDATE item SET code = 3 WHERE id = 2; SELECT pg_switch_wal();" * 3
        )
        project.configure(twin)
        assert "timeline 2" in project.attempt("run", "--once").stderr
        assert_mirrored(twin, project)


@pytest.mark.postgresql(17, feature="failover slots")
def test_a_promoted_standby_goes_on_from_its_failover_slot(own_server: Server, project: Project) -> None:
    source = own_server.create_database()
    source.execute(f"{ITEM} SELECT pg_create_physical_replication_slot('standby')")
    upstream = {"primary_conninfo": source.url, "primary_slot_name": "standby", "hot_standby_feedback": "on"}
    with own_server.standby(**upstream) as standby:
        twin = replace(source, port=standby.port)

        project.configure(
            f"postgresql://postgres@127.0.0.1:{source.port},127.0.0.1:{twin.port}/{source.name}"
        )
        project.catch_up()

        # The standby takes a copy of the slot only while that needs nothing older than the last transaction.
        def slot_is_copied() -> int:
            source.execute("CHECKPOINT")
            project.catch_up()
            standby.replay(own_server)
            twin.execute("SELECT pg_sync_replication_slots()")
            return twin.number("SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary")

        source.execute("UPDATE item SET code = 2")
        wait_until(slot_is_copied, "the slot's copy")
        source.execute("DELETE FROM item WHERE id = 1")
        standby.replay(own_server)
        own_server.crash()
        twin.execute("SELECT pg_promote(); UPDATE item SET code = 3")
        assert "copied again" not in project.attempt("run", "--once").stderr
        assert_mirrored(twin, project)


def test_a_host_that_does_not_answer_is_passed_over(source: Database, project: Project) -> None:
    source.execute(ITEM)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        project.configure(f"postgresql://postgres@{host}/{source.name}?connect_timeout=1")
        assert "no answer in time" in project.attempt("check").stderr
        project.configure(source.url.replace("@", f"@{host},") + "?connect_timeout=3")
        project.call("check")
