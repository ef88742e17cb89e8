"""Files as people save them give the clean file's values, or a message that names the cause."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from testbed import Model, Project
from testbed.project import connect_duckdb

CLEAN = """id,code,name,price,day
1,00412,"Müller, Zoë",1234.50,2020-01-25
2,10500,"a ""big"" one",-0.75,2020-02-03
"""
VALUES = ["1|00412|Müller, Zoë|1234.50|2020-01-25", '2|10500|a "big" one|-0.75|2020-02-03']
TYPES = "BIGINT VARCHAR VARCHAR DECIMAL(18,2) DATE"
SPELLINGS = {
    "clean.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,\r\n\r\n",
    "titled.csv": "Prices, as of today\n\n" + CLEAN.replace("id,code", "ID, Code ").replace("\n2", "\n\n2"),
    "german.csv": """sep=;
id;code;name;price;day
1;00412;Müller, Zoë;1.234,50;25.01.2020
2;10500;"a ""big"" one";-0,75;03.02.2020
""",
    "american.tsv": """id\tcode\tname\tprice\tday\t
1\t00412\tMüller, Zoë\t1,234.50\t1/25/2020\t
 2\t10500\t"a ""big"" one"\t-.75 \t2/3/2020\t
""",
    "british.txt": """Export||||
id|code|name|price|day
1|00412|Müller, Zoë|1234.5|25-Jan-20
2|10500|"a ""big"" one"|-0.75|3 February 2020""",
    "lines.jsonl": """{"id": 1, "code": "00412", "name": "Müller, Zoë", "price": 1234.5, "day": "2020-01-25"}

{"day": "2020-02-03", "id": 2, "code": "10500", "name": "a \\"big\\" one", "price": -0.75}
""",
}


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    with Project(tmp_path / "project") as empty:
        yield empty


def load(project: Project, files: Mapping[str, str], **settings: object) -> None:
    for name, text in files.items():
        project.write(f"drops/{name}", text)
    project.configure("file:drops", settings={"settle": "0s"} | settings)


def staged(project: Project, *tables: str) -> list[tuple[str, list[str]]]:
    """Each table's types, and its rows as text."""
    project.catch_up()
    found = []
    with project.warehouse() as warehouse:
        for table in tables:
            rows = warehouse.sql(f"SELECT COLUMNS(*)::VARCHAR FROM src.{table}").fetchall()
            types = " ".join(map(str, warehouse.sql(f"FROM src.{table}").types))
            found.append((types, sorted("|".join(map(str, row)) for row in rows)))
    return found


def test_each_spelling_gives_the_same_table(project: Project) -> None:
    load(project, SPELLINGS)
    tables = [name.split(".")[0] for name in SPELLINGS]
    assert dict(zip(tables, staged(project, *tables), strict=True)) == dict.fromkeys(tables, (TYPES, VALUES))


def test_another_spelling_is_no_change(project: Project) -> None:
    load(project, {f"item/2020-01-0{day} {name}": SPELLINGS[name] for day, name in enumerate(SPELLINGS, 1)})
    history = {"items": Model("FROM src.item", key=["id"], history=True)}
    project.configure("file:drops", models=history, settings={"settle": "0s"})
    assert staged(project, "item") == [(TYPES, VALUES)]
    assert project.rows("SELECT count(*) FROM items") == [(2,)]


def test_every_value_counts_for_the_type(project: Project) -> None:
    load(
        project,
        {
            "late.csv": "a,b,c,d\n" + "1,1,2020-01-01,1\n" * 3000 + "007,1.25,2020-01-01 10:00,NA\n",
            "kinds.csv": "phone,long,real,flag,at,country,mangled\n"
            "+4930,12345678901234567890,1e-05,TRUE,2020-01-01T10:00:00+02:00,NA,1234567890123456789\n"
            "+4940,1,2.5,false,2020-01-01 10:00:00Z,NA,1.23457E+18\n",
            "digits.jsonl": '{"long": 12345678901234567890123, "nested": {"a": [1]}, "zip": "10500"}\n',
        },
    )
    late, kinds, digits = staged(project, "late", "kinds", "digits")
    assert late[0] == "VARCHAR DECIMAL(18,2) TIMESTAMP BIGINT"
    assert late[1] == ["007|1.25|2020-01-01 10:00:00|None"] + ["1|1.00|2020-01-01 00:00:00|1"] * 3000
    assert kinds == (
        "VARCHAR DECIMAL(38,0) DOUBLE BOOLEAN TIMESTAMP WITH TIME ZONE VARCHAR VARCHAR",
        [
            "+4930|12345678901234567890|1e-05|true|2020-01-01 08:00:00+00|NA|1234567890123456789",
            "+4940|1|2.5|false|2020-01-01 10:00:00+00|NA|1.23457E+18",
        ],
    )
    assert digits == ("DECIMAL(38,0) VARCHAR VARCHAR", ['12345678901234567890123|{"a":[1]}|10500'])


def test_a_later_drop_is_never_rounded_to_fit(project: Project) -> None:
    pairs = {"whole": ("1", "1.5"), "cents": ("1.25", "1.255"), "day": ("2020-01-01", "2020-01-01 10:00:00")}
    load(project, {f"{name}.csv": f"a\n{first}\n" for name, (first, _) in pairs.items()})
    project.catch_up()
    load(project, {f"{name}.csv": f"a\n{second}\n" for name, (_, second) in pairs.items()})
    assert [rows for _, rows in staged(project, *pairs)] == [[second] for _, second in pairs.values()]


def test_parquet_keeps_its_types(project: Project) -> None:
    load(project, {"item/2020-01-02.jsonl": '{"id": 3000000000, "code": "7", "at": "2020-01-01 10:00"}\n'})
    with connect_duckdb() as duckdb:
        select = "SELECT 1 AS id, '10500' AS code, TIMESTAMPTZ '2020-01-01' AS at, [1.5::DOUBLE] AS list"
        duckdb.sql(select).to_parquet(str(project.folder / "drops/item/2020-01-01.parquet"))
    types = "BIGINT VARCHAR TIMESTAMP WITH TIME ZONE DOUBLE[]"
    assert staged(project, "item") == [(types, ["3000000000|7|2020-01-01 10:00:00+00|None"])]


def test_what_is_in_doubt_is_refused_with_its_cause(project: Project) -> None:
    causes = {
        "a,b\n1,01/02/2020\n": '"01/02/2020" in column "b" can be read in two ways',
        "a;b\nx;1.234\n": '"1.234" in column "b" can be read in two ways',
        "a,b\n1,x\n2,y\n3,z,z\n": "line 4 has more cells than the header",
        "a,b\n1,x\n2,y\n3": "line 4 has fewer cells than the header",
        'a,b\n1,x\n2,"y\n3,z\n': "quote",
        "a,b\r\n1,x\n2,y\r\n": "its lines end in different ways",
        "a,A\n1,2\n": 'it has two columns named "A"',
        "1,2\n3,4\n": "it has no header",
        "a,b\nx,1\ny,2\nTotal,3\n": "its last row looks like a total",
    }
    load(project, {f"t{place}.csv": text for place, text in enumerate(causes)})
    (project.folder / f"drops/t{len(causes)}.csv").write_bytes(CLEAN.encode("latin-1"))
    project.write("drops/cases.jsonl", '{"id": 1}\n{"ID": 2}\n')
    done = project.attempt("run", "--once")
    assert done.returncode == 1
    assert "cases.jsonl: it has an empty key, or keys that differ only in case" in done.stderr
    for place, cause in enumerate([*causes.values(), "it is not in the source's encoding"]):
        assert cause in done.stderr.split(f"cannot apply t{place}.csv: ")[1].splitlines()[0]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_settings_end_the_doubt(encoding: str, project: Project) -> None:
    load(
        project,
        {"item.csv": ""},
        encoding=encoding,
        decimal=",",
        dates="day first",
        types={"item.zip": "VARCHAR"},
    )
    (project.folder / "drops/item.csv").write_bytes(
        "name;size;day;zip\nZoë;1.234;01/02/2020;10500\n".encode(encoding)
    )
    assert staged(project, "item") == [("VARCHAR BIGINT DATE VARCHAR", ["Zoë|1234|2020-02-01|10500"])]
