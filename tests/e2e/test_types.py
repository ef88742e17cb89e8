"""Each type arrives exactly, and alike by copy and by stream. What cannot be held stops its table."""

from dataclasses import replace

import pytest

from testbed import Database, Project, Server

OWN_TYPES = """
    CREATE TYPE mood AS ENUM ('calm', 'very, "odd"'); CREATE TYPE pair AS (n int, label text);
    CREATE DOMAIN price AS numeric(7,3); CREATE DOMAIN prices AS price[]; CREATE DOMAIN address AS inet;
"""

# A PostgreSQL type, its staged type, and values. A pair is a value and how DuckDB spells it.
TWINS: list[tuple[str, str, list[str | tuple[str, str]]]] = [
    ("boolean", "BOOLEAN", ["true", "false"]),
    ("smallint", "SMALLINT", ["-32768", "32767"]),
    ("integer", "INTEGER", ["-2147483648", "2147483647"]),
    ("bigint", "BIGINT", ["-9223372036854775808", "9007199254740993"]),
    ("oid", "UINTEGER", ["4294967295"]),
    ("real", "FLOAT", ["1.1", "NaN", "-Infinity", "1e-45"]),
    ("float8", "DOUBLE", ["0.1", "NaN", "Infinity", "-1.5e300", "5e-324"]),
    ("numeric(4,1)", "DECIMAL(4,1)", ["-999.9", "0"]),
    ("numeric(18,4)", "DECIMAL(18,4)", ["99999999999999.9999", "-0.0001"]),
    ("numeric(38,0)", "DECIMAL(38,0)", ["9" * 38, "-1" + "0" * 37]),
    ("numeric(65,30)", "DECIMAL(38,6)", ["12.25"]),
    ("numeric", "DECIMAL(38,12)", ["0.0000001", "-100000000000000000000"]),
    ("price", "DECIMAL(7,3)", ["1234.567"]),
    ("text", "VARCHAR", ["", '重庆 \\ "🙂"\n\t\'']),
    ("char(4)", "VARCHAR", [("ab", "ab  ")]),
    ("varchar(2)", "VARCHAR", ["é "]),
    ("name", "VARCHAR", ["pg_class"]),
    ("mood", "VARCHAR", ['very, "odd"']),
    ("bytea", "BLOB", [("\\x00ff5c", "\\x00\\xFF\\x5C"), ("\\x", "")]),
    ("uuid", "UUID", ["ffffffff-0000-4000-8000-0123456789ab", "00000000-0000-0000-0000-000000000001"]),
    ("date", "DATE", ["1969-12-31", ("4713-11-24 BC", "4713-11-24 (BC)"), "5874897-12-31", "-infinity"]),
    ("time", "TIME", ["00:00:00.000001", "24:00:00"]),
    ("timetz", "TIME WITH TIME ZONE", ["23:59:59.999999-05:30", "24:00:00+15:59"]),
    ("timestamp", "TIMESTAMP", ["1969-07-20 20:17:40.000001", "294000-01-01 00:00:00", "infinity"]),
    ("timestamp", "TIMESTAMP", [("0044-03-15 11:00 BC", "0044-03-15 (BC) 11:00:00"), "-infinity"]),
    ("timestamptz", "TIMESTAMP WITH TIME ZONE", ["2031-03-30 02:30:00+02", "infinity", "-infinity"]),
    ("interval", "INTERVAL", ["14 months -3 days 5 microseconds", "2000000000 hours", "-1 microsecond"]),
    ("json", "JSON", ['{"b": 1,  "a": 8111222333444555667, "b": "\\ud83d\\ude00"}', "null"]),
    ("jsonb", "JSON", [('{"b":1.10,"a":[]}', '{"a": [], "b": 1.10}')]),
    ("int[]", "INTEGER[]", [("{1,NULL}", "[1, NULL]"), ("{}", "[]")]),
    ("mood[]", "VARCHAR[]", [("{calm}", "[calm]")]),
    ("prices", "DECIMAL(7,3)[]", [("{1.5}", "[1.5]")]),
    ("numeric[]", "DECIMAL(38,12)[]", [("{1,0.00000001}", "[1, 0.00000001]")]),
    ("interval[]", "INTERVAL[]", [("{1 day,NULL}", "[1 day, NULL]")]),
    ("jsonb[]", "JSON[]", [("{1,true}", "[1, true]")]),
    ("uuid[]", "UUID[]", [("{%s}" % ("f0" * 16), "[%s]" % ("f0" * 16))]),
]

AS_TEXT = {
    "inet": "10.0.0.1",
    "address": "2001:db8::1/64",
    "cidr": "10.1.0.0/16",
    "macaddr8": "08:00:2b:01:02:03:04:05",
    "money": "-1234.56",
    "bit(3)": "101",
    "varbit": "",
    '"char"': "x",
    "point": "(0.1,1e300)",
    "polygon": "((0,0),(1,1),(2,0))",
    "tstzrange": "[2030-01-01 10:00+02,infinity)",
    "int4multirange": "{[1,3),[7,9)}",
    "tsvector": "fat:2A cat:3",
    "tsquery": "fat & !cat",
    "jsonpath": "$.a[*] ? (@ > 1)",
    "pg_lsn": "16/B374D848",
    "tid": "(1,2)",
    "int2vector": "1 2",
    "macaddr": "08:00:2b:01:02:03",
    "line": "{1,-1,0.5}",
    "lseg": "[(0,0),(1,1)]",
    "box": "((0,0),(1,1))",
    "path": "[(0,0),(1,1)]",
    "circle": "<(1,2),0.1>",
    "int4range": "empty",
    "int8range": "(,9007199254740993]",
    "numrange": "[0.10,1e40)",
    "tsrange": "[2030-01-01,)",
    "daterange": "[2030-01-01,2030-02-01]",
    "int8multirange": "{}",
    "nummultirange": "{[1.5,2]}",
    "tsmultirange": "{[2030-01-01,)}",
    "tstzmultirange": "{[2030-01-01,)}",
    "datemultirange": "{[2030-01-01,)}",
    "xml": "<a>é</a>",
    "xid": "4294967295",
    "xid8": "18446744073709551615",
    "cid": "7",
    "oidvector": "1 2",
    "refcursor": "portal",
    "pg_snapshot": "10:20:14,15",
    "txid_snapshot": "10:20:",
    "regclass": "pg_class",
    "regcollation": '"C"',
    "regconfig": "english",
    "regdictionary": "simple",
    "regnamespace": "public",
    "regoper": "||/",
    "regoperator": "+(int,int)",
    "regproc": "now",
    "regprocedure": "abs(int)",
    "regrole": "postgres",
    "regtype": "int",
    "timetz[]": "{10:00+02}",
    "aclitem": "postgres=r/postgres",
    "pair": "(,)",
    "pair[]": '{"(1,a b)",NULL}',
    "inet[]": "[0:1]={::1,NULL}",
}


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def follow(project: Project, source: Database, settings: str = "") -> None:
    project.write("headrace.toml", f'[sources.src]\nurl = "{source.url}"\n{settings}\n')


def copy_then_stream(source: Database, project: Project, columns: list[tuple[str, list[str]]]) -> None:
    """Fills column cN of `sample` with each list, by copy for positive ids and by stream for negative."""
    definitions = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(columns))
    source.execute(f"{OWN_TYPES} CREATE TABLE sample (id int PRIMARY KEY, {definitions})")
    for row in range(1 + max(len(values) for _, values in columns)):
        cells = [quoted(values[row]) if row < len(values) else "NULL" for _, values in columns]
        source.execute(f"INSERT INTO sample VALUES ({row + 1}, {', '.join(cells)})")
    follow(project, source)
    project.catch_up()
    source.execute(
        f"INSERT INTO sample SELECT -id, {', '.join(f'c{n}' for n in range(len(columns)))} FROM sample"
    )
    assert "copied again" not in project.attempt("run", "--once").stderr


def test_the_samples_cover_every_built_in_type(source: Database) -> None:
    sampled = ", ".join(quoted(kind) for kind in [*(kind for kind, _, _ in TWINS), *AS_TEXT])
    source.execute(OWN_TYPES)
    missing = source.rows(f"""
        SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace
        AND typtype IN ('b', 'r', 'm') AND typarray <> 0 AND oid <> ALL (ARRAY[{sampled}]::regtype[])""")
    assert missing == [("gtsvector",)]  # Only an index can hold one.


def test_types_with_a_twin(source: Database, project: Project) -> None:
    pairs = [[(v, v) if isinstance(v, str) else v for v in values] for _, _, values in TWINS]
    copy_then_stream(
        source, project, [(TWINS[n][0], [v for v, _ in values]) for n, values in enumerate(pairs)]
    )
    with project.warehouse() as warehouse:
        types = dict(warehouse.sql("SELECT column_name, column_type FROM (DESCRIBE src.sample)").fetchall())
        for n, (kind, staged, _) in enumerate(TWINS):
            assert types[f"c{n}"] == staged, kind
            for row, spelled in enumerate([*(v for _, v in pairs[n]), None], start=1):
                want = warehouse.execute(f"SELECT $1::VARCHAR::{staged}::VARCHAR", [spelled]).fetchall()
                got = warehouse.sql(f"SELECT c{n}::VARCHAR FROM src.sample WHERE abs(id) = {row}").fetchall()
                assert got == want * 2, kind


def test_other_types_arrive_as_their_text_whatever_the_role_prefers(
    source: Database, project: Project
) -> None:
    copy_then_stream(source, project, [(kind, [value]) for kind, value in AS_TEXT.items()])
    want = [source.execute(f"SELECT c{n} FROM sample WHERE id = 1") for n in range(len(AS_TEXT))]
    source.execute(f"""
        ALTER DATABASE {source.name} SET DateStyle = 'German';
        ALTER DATABASE {source.name} SET TimeZone = 'Asia/Tokyo';
        ALTER DATABASE {source.name} SET extra_float_digits = -15;
        UPDATE sample SET id = id * 10 WHERE id < 0""")
    project.catch_up()
    assert project.rows("SELECT * FROM src.sample ORDER BY id") == [
        (-20, *[None] * len(want)),
        (-10, *want),
        (1, *want),
        (2, *[None] * len(want)),
    ]


@pytest.mark.parametrize("by_copy", [True, False])
@pytest.mark.parametrize(
    ("kind", "value", "why"),
    [
        ("numeric(8,2)", "NaN", "is NaN"),
        ("numeric", "1" + "0" * 45 + ".5", "46 digits before the point"),
        ("int[]", "{{1},{2}}", "more than one dimension"),
        ("int[]", "[0:0]={1}", "first index"),
        ("timestamp", "294276-01-01 00:00:00", "last date"),
        ("json", '"\\ud800"', "surrogate"),
    ],
)
def test_a_value_that_cannot_be_held_stops_its_table_until_it_is_staged_as_text(
    source: Database, project: Project, kind: str, value: str, why: str, by_copy: bool
) -> None:
    source.execute(
        f"CREATE TABLE odd (id int PRIMARY KEY, reading {kind}); CREATE TABLE plain (id int PRIMARY KEY)"
    )
    follow(project, source)
    if not by_copy:
        project.catch_up()
    source.commit(f"INSERT INTO odd VALUES (41, {quoted(value)}); INSERT INTO plain VALUES (1)")
    stopped = project.attempt("run", "--once")
    assert stopped.returncode == 1
    for phrase in ['"reading"', "id = 41", why, 'types = { "odd.reading" = "VARCHAR" }']:
        assert phrase in stopped.stderr
    assert project.rows("FROM src.plain") == [(1,)]

    follow(project, source, 'types = { "odd.reading" = "VARCHAR" }')
    project.catch_up()
    source.execute("INSERT INTO odd SELECT 42, reading FROM odd")
    project.catch_up()
    assert project.rows("FROM src.odd ORDER BY id") == [(41, value), (42, value)]


def test_a_numeric_without_a_scale_is_widened(source: Database, project: Project) -> None:
    source.execute("CREATE TABLE rate (id int PRIMARY KEY, value numeric); INSERT INTO rate VALUES (1, 7)")
    follow(project, source)
    project.write("models/highest.sql", "SELECT id % 2 AS odd, max(value) AS value FROM src.rate GROUP BY 1")
    for change in [
        "SELECT",
        "INSERT INTO rate VALUES (2, 1.0 / 3)",
        "UPDATE rate SET value = 1e30 WHERE id = 2",
    ]:
        source.execute(change)
        project.catch_up()
        assert project.rows("FROM src.rate ORDER BY id") == source.rows("TABLE rate ORDER BY id")
        assert project.rows("FROM highest ORDER BY 1") == source.rows(
            "SELECT id % 2, value FROM rate ORDER BY 1"
        )


def test_numerics_as_the_settings_ask(source: Database, project: Project) -> None:
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, a numeric, b numeric); INSERT INTO t VALUES (1, 1e45, 1.5)"
    )
    follow(project, source, 'types = { "t.a" = "double", "t.b" = "DECIMAL(5, 2)" }')
    project.catch_up()
    source.execute("INSERT INTO t VALUES (2, 'NaN', -3)")
    project.catch_up()
    assert project.rows("SELECT a::VARCHAR AS a, b::VARCHAR AS b FROM src.t ORDER BY id") == [
        ("1e+45", "1.50"),
        ("nan", "-3.00"),
    ]
    source.execute("INSERT INTO t VALUES (3, 0, 0.125)")
    assert "id = 3 has 0 digits before the point and 3 after" in project.attempt("run", "--once").stderr
    follow(project, source, 'types = { "t.id" = "DOUBLE" }\ntables = ["t"]')
    assert '`types` asks for column "id" as DOUBLE' in project.attempt("check").stderr


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_databases_in_other_encodings(server: Server, project: Project, encoding: str) -> None:
    server.admin.execute(f"CREATE DATABASE in_{encoding} ENCODING {encoding} TEMPLATE template0")
    source = replace(server.admin, name=f"in_{encoding.lower()}")
    utf8 = "SET client_encoding = UTF8;"
    source.execute(f"""{utf8} CREATE TABLE "café" ("clé" text PRIMARY KEY, words tsvector);
                       INSERT INTO "café" VALUES ('é', 'ü')""")
    follow(project, source)
    project.catch_up()
    source.execute(f"""{utf8} INSERT INTO "café" VALUES ('ß', 'ñ')""")
    project.catch_up()
    assert project.rows('SELECT "clé", words FROM src."café" ORDER BY 1') == [("ß", "'ñ'"), ("é", "'ü'")]
    server.drop_database(source)
