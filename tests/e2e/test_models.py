"""Models that follow the clock, fail on their rows, have clashing keys, or are edited."""

import json

import pytest

from testbed import Database, Model, Project, Server, wait_until
from testbed.project import connect_duckdb

ITEM = "CREATE TABLE item (id int PRIMARY KEY, code text, size int); INSERT INTO item VALUES (1, 'a', 1)"
SIZES = Model("SELECT id, size FROM src.item", key=["id"], history=True)


@pytest.mark.parametrize(
    "value", ["now()", "current_date", "random()", "uuid()", "age(TIMESTAMP '2020-01-01')"]
)
def test_a_model_that_changes_by_itself_is_never_incremental(
    value: str, source: Database, project: Project
) -> None:
    source.execute(ITEM)
    select = f"SELECT id, {value} AS v FROM src.item"
    project.configure(source, models={"m": Model(select, refresh="incremental")})
    refusal = project.attempt("check")
    assert refusal.returncode == 1
    assert "changes by itself" in refusal.stdout + refusal.stderr

    project.configure(source, models={"m": Model(select, key=["id"], history=True)})
    report = project.attempt("check")
    assert "recomputed every 60 s" in report.stdout
    assert "per epoch" in report.stdout + report.stderr


def test_a_model_that_reads_the_clock_moves_while_the_source_is_quiet(
    source: Database, project: Project
) -> None:
    source.execute("CREATE TABLE offer (id int PRIMARY KEY, ends timestamptz)")
    open_offers = "SELECT id FROM src.offer WHERE ends > now()"
    project.configure(source, models={"current": open_offers, "total": "SELECT count(*) FROM current"})
    with (project.folder / "headrace.toml").open("a") as settings:
        settings.write('[models.current]\nevery = "1s"\n')
    project.start()
    project.catch_up()
    source.execute("INSERT INTO offer VALUES (1, now() + interval '4 s'), (2, now() + interval '1 day')")
    project.catch_up()
    assert project.rows("FROM total") == [(2,)]
    wait_until(lambda: project.rows("FROM total") == [(1,)], "the offer to end")


def test_explain_names_the_tier_of_each_operator(source: Database, project: Project) -> None:
    source.execute(ITEM)
    models = {
        "sums": "SELECT code, sum(size) FROM src.item GROUP BY code",
        "middles": "SELECT code, median(size) FROM src.item GROUP BY code",
        "steps": "WITH RECURSIVE t(n) AS (SELECT size FROM src.item UNION SELECT n // 2 FROM t) FROM t",
    }
    project.configure(source, models=models)

    def tiers(name: str) -> set[str]:
        plan = json.loads(project.call("explain", name, "--format", "json"))["plan"]
        return {line["tier"] for line in plan if line["tier"]}

    assert tiers("sums") == {"delta"}
    assert "rerun" in tiers("middles")
    assert tiers("steps") == {"recompute"}


def test_a_form_that_duckdb_gets_wrong_is_refused(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(
        source, models={"m": "SELECT list_reduce(range(size), lambda s, x: s + id) FROM src.item"}
    )
    assert "list_transform" in project.attempt("run", "--once").stderr


def test_clashing_keys_are_named_and_heal(source: Database, project: Project) -> None:
    source.execute(ITEM)
    by_code = Model("SELECT code, size FROM src.item", key=["code"], history=True)
    project.configure(source, models={"by_code": by_code})
    project.catch_up()
    source.execute("INSERT INTO item VALUES (2, 'a', 2), (3, NULL, 3), (4, 'b', 4)")
    project.catch_up()
    open_versions = "SELECT code, size, version FROM by_code WHERE valid_to IS NULL ORDER BY code"
    assert project.rows(open_versions) == [("b", 4, 1)]
    assert "(NULL), (a)" in project.status("by_code")["problem"]

    source.execute("DELETE FROM item WHERE id IN (1, 3)")
    project.catch_up()
    assert project.rows(open_versions) == [("a", 2, 2), ("b", 4, 1)]
    assert not project.status("by_code")["problem"]


def test_a_failing_model_stops_alone_and_catches_up_with_every_version(
    source: Database, project: Project
) -> None:
    source.execute(f"{ITEM}; UPDATE item SET code = '1'")
    numbers = Model("SELECT id, code::int AS number FROM src.item", key=["id"], history=True)
    models = {"numbers": numbers, "total": "SELECT count(*) FROM numbers", "sizes": SIZES}
    project.configure(source, models=models)
    project.catch_up()

    source.execute("UPDATE item SET code = '2'; UPDATE item SET code = 'x', size = 7")
    assert "model numbers is stopped" in project.attempt("run", "--once").stderr
    assert [project.status(name)["state"] for name in models] == ["stopped", "stale", "ready"]
    assert "total is stale" in project.attempt("query", "FROM total").stderr
    assert project.rows("SELECT size FROM sizes WHERE valid_to IS NULL") == [(7,)]

    source.execute("UPDATE item SET code = '3'; UPDATE item SET code = '4'")
    project.catch_up()
    assert project.rows("SELECT number FROM numbers ORDER BY version") == [(1,), (2,), (3,), (4,)]
    assert project.rows("FROM total") == [(4,)]
    project.call("verify")


@pytest.mark.parametrize("running", [False, True])
def test_a_stopped_table_stops_only_its_readers_until_it_is_mended(
    running: bool, source: Database, project: Project
) -> None:
    source.execute(f"""{ITEM}; CREATE TABLE gauge (id int PRIMARY KEY, level numeric(4, 1));
                       INSERT INTO gauge VALUES (1, 1)""")
    levels = Model("FROM src.gauge", key=["id"], history=True)
    project.configure(
        source, models={"levels": levels, "total": "SELECT count(*) FROM levels", "sizes": SIZES}
    )
    if running:
        project.start()
    project.catch_up()

    source.commit("UPDATE gauge SET level = 'NaN'; UPDATE item SET size = 7")
    assert "is NaN" in project.refusal(*(["wait"] if running else ["run", "--once"]))
    states = {"src.gauge": "stopped", "levels": "stale", "total": "stale", "sizes": "ready"}
    for name, state in states.items():
        assert project.status(name)["state"] == state
        answer = project.attempt("query", f"FROM {name}")
        assert answer.returncode == 0
        assert (f"{name} is stale" in answer.stderr) == (state != "ready")
    assert project.rows("SELECT size FROM sizes ORDER BY version") == [(1,), (7,)]

    source.execute("UPDATE gauge SET level = 2")
    project.catch_up()
    assert project.rows("SELECT level FROM levels ORDER BY version") == [(1,), (2,)]
    assert {project.status(name)["state"] for name in states} == {"ready"}


def test_a_history_over_two_sources(own_server: Server, source: Database, project: Project) -> None:
    other = own_server.admin
    source.execute(ITEM)
    other.execute("CREATE TABLE price (id int PRIMARY KEY, cents int); INSERT INTO price VALUES (1, 10)")
    worth = "SELECT id, size * cents AS worth FROM src.item JOIN other.price USING (id)"
    project.configure(source, models={"worth": Model(worth, key=["id"], history=True, refresh="incremental")})
    with (project.folder / "headrace.toml").open("a") as settings:
        settings.write(f'[sources.other]\nurl = "{other.url}"\n')
    project.catch_up()
    other.execute("UPDATE price SET cents = 20")
    project.catch_up()
    source.execute("UPDATE item SET size = 2; UPDATE item SET size = 3")
    project.catch_up()
    assert project.rows("SELECT worth FROM worth ORDER BY version") == [(10,), (20,), (40,), (60,)]
    assert project.rows("FROM worth WHERE valid_to <= valid_from") == []
    project.call("verify")


def test_a_history_keeps_its_versions_through_edits(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models={"sizes": SIZES})
    project.catch_up()
    source.execute("UPDATE item SET size = 2")
    project.catch_up()
    versions = "SELECT version_id, size FROM sizes ORDER BY version"

    wider = Model("SELECT id, size, code FROM src.item", key=["id"], history=True)
    project.configure(source, models={"sizes": wider})
    project.catch_up()
    assert project.rows(versions) == [(1, 1), (2, 2), (3, 2)]

    project.configure(source, models={"sizes": Model("SELECT id, typo FROM src.item", ["id"], history=True)})
    source.execute("UPDATE item SET size = 3")
    assert "runs as it was before the edit" in project.attempt("run", "--once").stderr
    assert project.rows(versions) == [(1, 1), (2, 2), (3, 2), (4, 3)]

    project.configure(source, models={"sizes": SIZES})
    project.catch_up()
    assert project.rows(versions) == [(1, 1), (2, 2), (3, 2), (4, 3)]
    assert project.rows("SELECT max(code) FROM _headrace_archive.sizes_1") == [("a",)]


def test_removing_a_history_needs_a_confirmation(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source, models={"sizes": SIZES})
    project.catch_up()
    project.configure(source)
    assert "--drop-history sizes" in project.attempt("run", "--once").stderr
    assert project.rows("SELECT size FROM sizes") == [(1,)]
    project.call("run", "--once", "--drop-history", "sizes")
    assert "sizes does not exist" in project.attempt("query", "FROM sizes").stderr


def test_a_warehouse_of_a_later_format_is_refused(source: Database, project: Project) -> None:
    source.execute(ITEM)
    project.configure(source)
    project.catch_up()
    with connect_duckdb(project.warehouse_path) as connection:
        connection.execute("UPDATE _headrace.catalog SET record = '99' WHERE kind = 'format'")
    assert "format version 99" in project.attempt("run", "--once").stderr


def test_a_join_sees_just_the_rows_within_a_limit(source: Database, project: Project) -> None:
    source.execute("""CREATE TABLE item (id float8 PRIMARY KEY);
        INSERT INTO item SELECT generate_series(0, 99);
        CREATE TABLE pick (id float8 PRIMARY KEY); INSERT INTO pick VALUES (50), (60), (70)""")
    select = "SELECT count(*) AS n FROM (FROM src.item ORDER BY id LIMIT 20) JOIN src.pick USING (id)"
    project.configure(source, models={"picked": Model(select, refresh="recompute")})
    project.catch_up()
    assert project.rows(select) == project.rows("FROM picked") == [(0,)]
