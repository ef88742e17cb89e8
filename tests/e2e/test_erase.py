"""erase removes one key's past, and nothing else."""

import itertools
import json
from pathlib import Path

import pytest

from stories.random_scenario import random_scenario
from testbed import Database, Model, Project, Row

SECRET = "Hildegard"
# DuckDB stores texts of this length uncompressed, so a search of the file finds them.
NAME = f"repeat('{SECRET}', 1000)"
SHOP = f"""
    CREATE TABLE customer (id int PRIMARY KEY, name text, city text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, placed timestamptz DEFAULT now());
    INSERT INTO customer VALUES (1, {NAME}, 'Bingen'), (2, 'Bob', 'Oslo');
    INSERT INTO orders VALUES (1, 2), (2, 1);"""
MODELS: dict[str, Model | str] = {
    "people": Model("FROM src.customer", key=["id"], history=True),
    "longest": "SELECT city, max(name) AS name FROM src.customer GROUP BY city",
    "sales": """SELECT o.id, p.name FROM src.orders o
                LEFT JOIN people p ON p.id = customer_id AND as_of(p, placed)""",
    "parcels": Model(
        "SELECT o.id, customer_id, name, city FROM src.orders o JOIN src.customer c ON c.id = customer_id",
        key=["id"],
        history=True,
    ),
    "heads": Model("SELECT 1 AS one, count(*) AS n FROM src.customer", key=["one"], history=True),
}
ERASE = ("erase", "src.customer", "id=1", "--yes")
DELETE = "DELETE FROM customer WHERE id = 1"


def set_up(source: Database, project: Project, models: dict[str, Model | str] = MODELS) -> None:
    source.execute(SHOP)
    project.configure(source, models=models)
    project.catch_up()
    source.execute("UPDATE customer SET city = 'Rome'; UPDATE customer SET city = 'Lima'")
    project.catch_up()


def report(project: Project, *arguments: str) -> dict[tuple[str, str], int | None]:
    """The number of rows for each result and place."""
    done = project.attempt(*arguments, "--format", "json")
    assert done.returncode == (0 if "--yes" in arguments else 1), done.stderr
    return {(line["result"], line["place"]): line["rows"] for line in json.loads(done.stdout)}


def others(project: Project) -> list[list[Row]]:
    """All versions that are not the first customer's."""
    selects = ["FROM people WHERE id <> 1", "FROM parcels WHERE customer_id <> 1"]
    return [project.rows(f"{select} ORDER BY version_id") for select in selects]


@pytest.mark.parametrize("running", [False, True])
def test_no_byte_of_the_row_is_left(running: bool, source: Database, project: Project) -> None:
    set_up(source, project)
    # With this many rows, a deleted one is only marked at first.
    source.execute("INSERT INTO customer SELECT n, 'other', 'Oslo' FROM generate_series(3, 21000) n")
    if running:
        project.environment["HEADRACE_PATH"] = "indexed"
        project.start()
    project.catch_up()
    before = others(project)
    assert project.files_with(SECRET)

    source.execute(DELETE)
    lines = report(project, *ERASE)
    assert lines["erased", "people"] == lines["erased", "parcels"] == 3
    assert lines["erased", "src.customer"]
    assert {("rebuilt", "sales"), ("not reached", "heads"), ("not reached", "backups")} <= lines.keys()
    assert project.files_with(SECRET) == []
    assert others(project) == before
    assert project.rows("FROM sales ORDER BY id") == [(1, "Bob"), (2, None)]

    ((last_id,),) = project.rows("SELECT max(version_id) FROM people")
    source.execute(
        "INSERT INTO customer VALUES (1, 'Ann', 'Bern'); UPDATE customer SET city = '' WHERE id = 1"
    )
    project.catch_up()
    versions = project.rows("SELECT version_id, version, name FROM people WHERE id = 1 ORDER BY version")
    assert versions == [(last_id + 1, 1, "Ann"), (last_id + 2, 2, "Ann")]
    assert project.rows("FROM _headrace.gaps") == []
    project.call("verify")


def test_an_overwritten_row_keeps_only_its_present(source: Database, project: Project) -> None:
    set_up(source, project)
    source.execute("UPDATE customer SET name = 'nobody' WHERE id = 1")
    project.catch_up()
    current = project.rows("SELECT version_id, 1 AS version FROM people WHERE id = 1 AND valid_to IS NULL")
    project.call(*ERASE, "--keep-current")
    assert project.files_with(SECRET) == []
    assert project.rows("SELECT version_id, version FROM people WHERE id = 1") == current
    assert project.rows("FROM sales ORDER BY id") == [(1, "Bob"), (2, "nobody")]
    project.call("verify")


def test_archives_and_the_histories_of_histories_are_reached(source: Database, project: Project) -> None:
    audit = Model("SELECT id, version_id AS v, name FROM people", key=["v"], history=True)
    set_up(source, project, {"people": MODELS["people"], "audit": audit})
    project.write("models/people.sql", "SELECT id, name FROM src.customer")
    project.catch_up()
    source.execute(DELETE)
    lines = report(project, *ERASE)
    assert lines["erased", "_headrace_archive.people_1"] == lines["erased", "audit"] == 3
    assert project.files_with(SECRET) == []
    for relation in ("people", "audit", "_headrace_archive.people_1"):
        assert project.rows(f"SELECT id FROM {relation}") == [(2,)] * 3
    project.call("verify")


@pytest.mark.parametrize(
    "select",
    [
        "SELECT id + 1 AS id, city FROM src.customer",
        "SELECT id, city FROM src.customer UNION ALL SELECT id - 1, 'order' FROM src.orders WHERE id = 1",
        "SELECT o.id, city FROM src.orders o JOIN src.customer c ON c.id = customer_id",
        "WITH RECURSIVE c AS (SELECT id, city FROM src.customer UNION FROM c) FROM c",
    ],
)
def test_versions_that_do_not_show_the_key_are_reported_and_left(
    select: str, source: Database, project: Project
) -> None:
    set_up(source, project, {"unclear": Model(select, key=["id"], history=True)})
    source.execute(DELETE)
    project.catch_up()
    before = project.rows("FROM unclear ORDER BY version_id")
    assert ("not reached", "unclear") in report(project, *ERASE)
    assert project.rows("FROM unclear ORDER BY version_id") == before

    ((key,),) = project.rows("SELECT id FROM unclear WHERE city = 'Bingen'")
    lines = report(project, "erase", "unclear", f"id={key}", "--yes")
    assert lines["erased", "unclear"] == sum(row[0] == key for row in before)
    assert ("not reached", "inputs of unclear") in lines
    assert project.rows("FROM unclear ORDER BY version_id") == [row for row in before if row[0] != key]


@pytest.mark.slow
def test_random_models_stay_right_through_erasures(source: Database, project: Project) -> None:
    story = random_scenario(1, models=15)
    source.execute(story.setup)
    project.configure(source, models=story.models)
    project.catch_up()
    for commits in itertools.batched(story.commits, 12, strict=True):
        for commit in commits:
            source.commit(commit)
        project.catch_up()
        closed = "FROM m0 WHERE valid_to IS NOT NULL"
        (key,) = project.rows(f"SELECT min(id) {closed}")[0]
        spared = project.rows(f"{closed} AND id <> {key} ORDER BY version_id")
        project.call("erase", "src.t0", f"id={key}", "--keep-current", "--yes")
        assert project.rows(f"{closed} ORDER BY version_id") == spared
        project.call("verify")


def test_a_key_of_several_columns_is_only_text(source: Database, project: Project) -> None:
    source.execute("""CREATE TABLE member (club text, number int, PRIMARY KEY (club, number));
                      INSERT INTO member VALUES ('a=b'' OR ''1', 1), ('a=b'' OR ''1', 2), ('c', 1)""")
    project.configure(source, models={"members": Model("FROM src.member", ["club", "number"], history=True)})
    project.catch_up()
    source.execute("DELETE FROM member")
    project.call("erase", "src.member", "number=1", "club=a=b' OR '1", "--yes")
    assert project.rows("SELECT club, number FROM members ORDER BY 1") == [("a=b' OR '1", 2), ("c", 1)]


def test_a_warehouse_that_a_restore_kept_is_named(source: Database, project: Project, tmp_path: Path) -> None:
    set_up(source, project)
    project.call("backup", str(tmp_path / "backup"))
    project.call("restore", str(tmp_path / "backup"))
    source.execute(DELETE)
    assert ("not reached", "warehouse.duckdb.replaced-1") in report(project, *ERASE)
    assert project.files_with(SECRET) == ["warehouse.duckdb.replaced-1"]


@pytest.mark.parametrize("running", [False, True])
def test_mistakes_and_previews_erase_nothing(running: bool, source: Database, project: Project) -> None:
    set_up(source, project)
    if running:
        project.start()
    source.execute(DELETE)
    project.catch_up()
    before = project.rows("FROM people ORDER BY version_id")
    preview = report(project, *ERASE[:-1])
    assert preview["to erase", "people"] == 3
    assert ("to rebuild", "sales") in preview
    for arguments, phrase in [
        (["src.customer", "id=2"], "still exists"),
        (["src.customer", "id=0.6"], "not a plain INTEGER"),
        (["src.customer", "id=1 OR true"], "not a plain INTEGER"),
        (["src.customer", "id=1", "id=2"], "named twice"),
        (["src.customer", "city=Rome"], "not its key"),
        (["src.customer", "ident=1"], "no column"),
        (["src.nothing", "id=1"], "no relation"),
        (["sales", "id=1"], "keeps no history"),
    ]:
        assert phrase in project.refusal("erase", *arguments, "--yes")
    assert project.attempt("erase", "src.customer", "--yes").returncode == 2

    source.execute("INSERT INTO orders VALUES (3, 2); ALTER TABLE orders RENAME placed TO sent")
    assert "sales is not current" in project.refusal(*ERASE)
    assert project.rows("FROM people ORDER BY version_id") == before
    assert "closing the warehouse" not in project.log


@pytest.mark.parametrize(
    "step",
    ["before commit", "after commit", "erasing", "writing a copy", "before replacing", "after replacing"],
)
def test_a_killed_erase_spoils_nothing_and_can_be_repeated(
    step: str, source: Database, project: Project
) -> None:
    set_up(source, project)
    project.start()
    source.execute(DELETE)
    project.catch_up()
    before = others(project)
    for nth in itertools.count(1):
        died = project.dies_at(step, nth, *ERASE)
        project.call("verify")
        assert others(project) == before
        if not died:
            break
    assert nth > 1
    assert project.stop() == 0, project.log
    assert project.files_with(SECRET) == []
