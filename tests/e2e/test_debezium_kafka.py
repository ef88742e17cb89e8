"""Real Debezium connectors feed Headrace through a real Kafka broker."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from testbed import Database, Model, Project, assert_same_rows
from testbed.debezium.kafka import Connector, Kafka
from testbed.debezium.mariadb import MariaDb

pytestmark = pytest.mark.slow

ACCOUNTS = "CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL)"
ENTRIES = "CREATE TABLE entry (id int PRIMARY KEY, amount int NOT NULL, note text)"
OPENING = "INSERT INTO account VALUES " + ", ".join(f"({n}, 0)" for n in range(12))
# Each transaction keeps the difference at zero, over two topics and their partitions.
BOOKS = """SELECT 1 AS one, sum(balance) AS balance, sum(balance) - sum(amount) AS difference FROM (
               SELECT balance, 0 AS amount FROM src.account UNION ALL SELECT 0, amount FROM src.entry)"""
MODELS = {"books": Model(BOOKS, key=["one"], history=True)}
HISTORY = "SELECT balance, difference FROM books WHERE balance > 0 ORDER BY version"

# The source's type and a value, then the staged type and the value as text.
POSTGRESQL_TYPES = [
    ("smallint", "-32768", "SMALLINT", "-32768"),
    ("bigint", "9223372036854775807", "BIGINT", "9223372036854775807"),
    ("real", "0.1", "FLOAT", "0.1"),
    ("float8", "'-Infinity'", "DOUBLE", "-inf"),
    ("numeric(12,2)", "-0.05", "DECIMAL(12,2)", "-0.05"),
    ("numeric", "1.125", "DECIMAL(18,3)", "1.125"),
    ("boolean", "true", "BOOLEAN", "true"),
    ("varchar(9)", "'é🌊'", "VARCHAR", "é🌊"),
    ("bytea", r"'\x00ff'", "BLOB", r"\x00\xFF"),
    ("date", "'1969-12-31'", "DATE", "1969-12-31"),
    ("time", "'23:59:59.000001'", "TIME", "23:59:59.000001"),
    ("timestamp", "'2024-02-29 01:02:03.000004'", "TIMESTAMP", "2024-02-29 01:02:03.000004"),
    ("timestamp(3)", "'1960-01-01 00:00:00.001'", "TIMESTAMP", "1960-01-01 00:00:00.001"),
    ("timestamp", "'-infinity'", "TIMESTAMP", "-infinity"),
    ("timestamptz", "'2024-01-01 00:30+01'", "TIMESTAMP WITH TIME ZONE", "2023-12-31 23:30:00+00"),
    ("timestamptz", "'infinity'", "TIMESTAMP WITH TIME ZONE", "infinity"),
    ("interval", "'1 second'", "BIGINT", "1000000"),
    ("uuid", f"'{'1' * 32}'", "UUID", "11111111-1111-1111-1111-111111111111"),
    ("jsonb", """'{"a": 1}'""", "JSON", '{"a": 1}'),
    ("int[]", "'{1,NULL}'", "JSON", "[1,null]"),
]
MARIADB_TYPES = [
    ("tinyint", "-128", "SMALLINT", "-128"),
    ("int unsigned", "4294967295", "BIGINT", "4294967295"),
    ("bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615", "DECIMAL(20,0)", "18446744073709551615"),
    ("double", "0.1", "DOUBLE", "0.1"),
    ("decimal(12,2)", "-0.05", "DECIMAL(12,2)", "-0.05"),
    ("bit(1)", "1", "BOOLEAN", "true"),
    ("varchar(9)", "'é🌊'", "VARCHAR", "é🌊"),
    ("blob", "x'00ff'", "BLOB", r"\x00\xFF"),
    ("enum('a', 'b')", "'b'", "VARCHAR", "b"),
    ("date", "'1969-12-31'", "DATE", "1969-12-31"),
    ("time(6)", "'23:59:59.000001'", "TIME", "23:59:59.000001"),
    ("datetime", "'9999-12-31 23:59:59'", "TIMESTAMP", "9999-12-31 23:59:59"),
    ("datetime(6)", "'2024-02-29 01:02:03.000004'", "TIMESTAMP", "2024-02-29 01:02:03.000004"),
    ("timestamp", "'2024-01-01 00:30:00'", "TIMESTAMP WITH TIME ZONE", "2024-01-01 00:30:00+00"),
    ("year", "2024", "INTEGER", "2024"),
]


@pytest.fixture(scope="module")
def kafka() -> Iterator[Kafka]:
    with Kafka() as started:
        yield started


@pytest.fixture
def mariadb() -> Iterator[MariaDb]:
    with MariaDb() as started:
        yield started


class Shop:
    """Changes that both databases understand, and the checks of their results."""

    def __init__(self, source: Database | MariaDb, types: list[tuple[str, str, str, str]]) -> None:
        self.source = source
        self.types = types
        self.bookings = 0
        columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(types))
        source.execute(f"{ACCOUNTS}; {ENTRIES}; {OPENING}; INSERT INTO entry VALUES (0, 0, NULL)")
        source.execute(f"CREATE TABLE sample (id int PRIMARY KEY, {columns})")
        self.add_sample(1)

    def add_sample(self, key: int) -> None:
        self.source.execute(f"INSERT INTO sample VALUES ({key}, {', '.join(case[1] for case in self.types)})")

    def book(self, count: int) -> None:
        script = ""
        for n in range(self.bookings + 1, self.bookings + count + 1):
            script += f"""BEGIN; INSERT INTO entry (id, amount, note) VALUES ({n}, 4, 'booking {n}.');
                          UPDATE account SET balance = balance + 1 WHERE id % 3 = {n % 3}; COMMIT;"""
        self.source.execute(script)
        self.bookings += count

    def wait_for(self, connector: Connector) -> None:
        connector.wait_for(f"booking {self.bookings}.", '"status":"END"')

    def check(self, project: Project) -> None:
        project.catch_up()
        for table, columns in (("account", "id, balance"), ("entry", "id, amount")):
            line = f"SELECT concat_ws(' ', {columns}) FROM "
            wanted = self.source.execute(line + table).splitlines()
            assert_same_rows(project.rows(f"{line}src.{table}"), [(text,) for text in wanted], table)
        assert project.rows(HISTORY) == [(4 * n, 0) for n in range(1, self.bookings + 1)]

    def check_samples(self, project: Project) -> None:
        """One row came with the snapshot, and one from the log."""
        each = "SELECT {0}, typeof(c{0}) AS type, c{0}::VARCHAR AS text FROM src.sample"
        found = project.rows(" UNION ALL ".join(map(each.format, range(len(self.types)))))
        assert_same_rows(found, [(n, *case[2:]) for n, case in enumerate(self.types)] * 2)


def follow_through_kills(
    shop: Shop, kafka: Kafka, prefix: str, settings: dict[str, str], project: Project, changes: str
) -> list[str]:
    """Returns all that the connectors sent."""
    project.configure(kafka.url(prefix), models=MODELS)
    with kafka.connector(prefix, settings) as first:
        first.wait_for('"snapshot":"last"')
        project.start()
        shop.check(project)
        shop.add_sample(2)
        shop.book(20)
        shop.wait_for(first)
        shop.check(project)
        shop.check_samples(project)
    with kafka.connector(prefix, settings, commits=False) as second:
        shop.book(20)
        shop.source.execute(f"{changes}; UPDATE account SET id = id + 300 WHERE id < 6")
        project.kill()
        project.start()
        shop.book(20)
        shop.wait_for(second)
        shop.check(project)
    project.kill()
    with kafka.connector(prefix, settings) as third:
        shop.source.execute("ALTER TABLE account ADD COLUMN owner text")
        project.start()
        shop.book(20)
        shop.wait_for(third)
        assert any("booking 30." in line for line in third.lines), "nothing was sent again"
        shop.check(project)
    assert project.rows("SELECT count(*), count(owner) FROM src.account") == [(12, 0)]
    project.call("resync", "src.account")
    shop.check(project)
    project.call("verify")
    assert "will not stay whole" not in project.log
    return first.lines + second.lines + third.lines


def follow_file(shop: Shop, lines: list[str], folder: Path) -> None:
    with Project(folder) as project:
        project.write("events.jsonl", "".join(line + "\n" for line in lines))
        project.configure("debezium:file:events.jsonl", models=MODELS)
        shop.check(project)
        shop.check_samples(project)


def test_postgresql(kafka: Kafka, source: Database, project: Project, tmp_path: Path) -> None:
    shop = Shop(source, POSTGRESQL_TYPES)
    source.execute(
        """CREATE TABLE page (id int PRIMARY KEY, size int, body text, data bytea, numbers int[], ids uuid[]);
           ALTER TABLE page ALTER body SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL,
                            ALTER numbers SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL;
           INSERT INTO page SELECT n, 0, repeat(n::text, 9000), repeat('x', 9000)::bytea,
                                   array_fill(n, '{900}'), array_fill(md5('')::uuid, '{300}')
           FROM generate_series(1, 6) n"""
    )
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "slot.name": source.name,
        "database.port": str(source.port),
        "database.dbname": source.name,
        "database.user": source.user,
    }
    changes = "UPDATE page SET size = 1; UPDATE page SET id = id + 10 WHERE id > 1"
    lines = follow_through_kills(shop, kafka, "pg", settings, project, changes)
    assert any("__debezium_unavailable_value" in line for line in lines)
    pages = project.rows(
        "SELECT id, size, body, octet_length(data), numbers::TEXT, ids::TEXT AS ids FROM src.page"
    )
    assert_same_rows(
        [(*row[:4], *map(json.loads, row[4:])) for row in pages],
        source.rows("SELECT id, size, body, length(data), numbers, ids FROM page"),
    )
    follow_file(shop, lines, tmp_path / "from_file")

    kafka.expire("pg.public.account")
    project.call("resync", "src.account")
    shop.check(project)
    assert "no longer has all of its changes" in project.call("verify")


def test_mariadb(kafka: Kafka, mariadb: MariaDb, tmp_path: Path) -> None:
    shop = Shop(mariadb, MARIADB_TYPES)
    settings = {
        "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
        "database.port": str(mariadb.port),
        "database.user": "root",
        "database.server.id": "2",
        "database.include.list": "shop",
        "bigint.unsigned.handling.mode": "precise",
    }
    with Project(tmp_path / "project") as project:
        lines = follow_through_kills(
            shop, kafka, "maria", settings, project, "DELETE FROM entry WHERE id = 0"
        )
    follow_file(shop, lines, tmp_path / "from_file")
