"""Debezium's events, from files that the tests write."""

import base64
import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from testbed import Model, Project, Record, assert_same_rows
from testbed.debezium.events import FIRST_SECOND, UNAVAILABLE, Change, Events, Table

ITEM = Table("item", {"id": "int32", "size": "int32"})
WIDER = Table("item", {"id": "int32", "size": "int32", "note": "string"})
OTHER = replace(ITEM, name="other")
HEAP = replace(ITEM, key=())
MODELS = {
    "sizes": Model("SELECT id, size FROM src.item", key=["id"], history=True),
    "total": Model("SELECT 1 AS one, sum(size) AS size FROM src.item", key=["one"], history=True),
}
both_ways = pytest.mark.parametrize("on", [True, False])


@pytest.fixture
def events(tmp_path: Path) -> Events:
    return Events(tmp_path / "events.jsonl")


@pytest.fixture
def project(tmp_path: Path, events: Events) -> Iterator[Project]:
    with Project(tmp_path / "project") as made:
        made.configure(events.url, models=MODELS)
        yield made


def items(project: Project) -> list[tuple[object, ...]]:
    project.catch_up()
    return project.rows("SELECT * FROM src.item ORDER BY ALL")


def totals(project: Project) -> list[int]:
    project.catch_up()
    return [size for (size,) in project.rows("SELECT size FROM total WHERE size NOTNULL ORDER BY version")]


def refusal(project: Project, *command: str) -> str:
    done = project.attempt(*(command or ("run", "--once")))
    assert done.returncode > 0, done.stderr
    return done.stdout + done.stderr


def digits(number: int) -> str:
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, signed=True)).decode()


def logical(name: str, kind: str, **parameters: str) -> Record:
    return {"type": kind, "name": name, "parameters": parameters}


def decimal(width: int, scale: int) -> Record:
    parameters = {"scale": str(scale), "connect.decimal.precision": str(width)}
    return logical("org.apache.kafka.connect.data.Decimal", "bytes", **parameters)


@both_ways
def test_a_snapshot_and_changes_with_and_without_schemas(on: bool, events: Events, project: Project) -> None:
    events.schemas = on
    events.snapshot(ITEM, (1, 1), (2, 2), (3, 4))
    events.commit(ITEM.update(1, 8), ITEM.delete(2))
    events.send('{"ts_ms":1700000000000}\n', "\n")
    assert items(project) == [(1, 8), (3, 4)]
    events.commit(ITEM.delete(3), ITEM.insert(4, 4))
    events.commit(ITEM.update(1, 16))
    assert totals(project) == [7, 12, 20]
    seconds = f"epoch(valid_from)::INT - {FIRST_SECOND}, epoch(valid_to)::INT - {FIRST_SECOND} AS ended"
    assert project.rows(f"SELECT id, size, {seconds} FROM sizes ORDER BY id, version") == [
        (1, 1, 1, 2),
        (1, 8, 2, 4),
        (1, 16, 4, None),
        (2, 2, 1, 2),
        (3, 4, 1, 3),
        (4, 4, 3, None),
    ]
    project.call("verify")


TIME = "io.debezium.time."
VARIABLE = logical("io.debezium.data.VariableScaleDecimal", "struct")
ENCODINGS = [
    ("int64", 2**63 - 1, "BIGINT", "9223372036854775807"),
    ("double", "NaN", "DOUBLE", "nan"),
    ("float", 0.1, "FLOAT", "0.1"),
    ("boolean", True, "BOOLEAN", "true"),
    ("string", "00412\té", "VARCHAR", "00412\té"),
    ("bytes", "AP8=", "BLOB", r"\x00\xFF"),
    ("array", [1, None], "JSON", "[1,null]"),
    (decimal(10, 2), digits(-5), "DECIMAL(10,2)", "-0.05"),
    (decimal(10, 2), 12.5, "DECIMAL(10,2)", "12.50"),
    (decimal(10, 2), "1234", "DECIMAL(10,2)", "-26588.24"),
    (decimal(38, 1), digits(10**38 - 1), "DECIMAL(38,1)", "9" * 37 + ".9"),
    (decimal(65, 1), digits(10**64 + 1), "VARCHAR", "1" + "0" * 63 + ".1"),
    (VARIABLE, {"scale": 3, "value": digits(1500)}, "DECIMAL(18,3)", "1.500"),
    (logical(TIME + "Date", "int32"), -1, "DATE", "1969-12-31"),
    (logical(TIME + "Timestamp", "int64"), 1, "TIMESTAMP", "1970-01-01 00:00:00.001"),
    (logical(TIME + "MicroTimestamp", "int64"), -1, "TIMESTAMP", "1969-12-31 23:59:59.999999"),
    (logical(TIME + "MicroTimestamp", "int64"), 9223372036825200000, "TIMESTAMP", "infinity"),
    (logical(TIME + "NanoTimestamp", "int64"), 1000, "TIMESTAMP", "1970-01-01 00:00:00.000001"),
    (logical(TIME + "Time", "int32"), 3_600_001, "TIME", "01:00:00.001"),
    (logical(TIME + "MicroTime", "int64"), 86_400_000_000, "TIME", "24:00:00"),
    (
        logical(TIME + "ZonedTimestamp", "string"),
        "2024-01-01T00:30:00.5+01:00",
        "TIMESTAMP WITH TIME ZONE",
        "2023-12-31 23:30:00.5+00",
    ),
    (logical("io.debezium.data.Json", "string"), '{"a": 1}', "JSON", '{"a": 1}'),
]
DECLARED = [
    ("DECIMAL(10,2)", digits(1250), "12.50"),
    ("DECIMAL(10,2)", "12.50", "12.50"),
    ("DECIMAL(10,2)", 12.5, "12.50"),
    ("DATE", 19723, "2024-01-01"),
    ("TIMESTAMP", 1704067200001, "2024-01-01 00:00:00.001"),
    ("TIMESTAMP", 1704067200000001, "2024-01-01 00:00:00.000001"),
]


def described(project: Project, count: int) -> list[tuple[object, ...]]:
    project.catch_up()
    return project.rows(
        " UNION ALL ".join(f"SELECT {n}, typeof(c{n}) t, c{n}::VARCHAR v FROM src.item" for n in range(count))
    )


def test_values_are_decoded_as_their_schema_says(events: Events, project: Project) -> None:
    table = Table("item", {"id": "int32"} | {f"c{n}": case[0] for n, case in enumerate(ENCODINGS)})
    events.commit(table.insert(1, *(case[1] for case in ENCODINGS)))
    project.configure(events.url)
    assert_same_rows(described(project, len(ENCODINGS)), [(n, *case[2:]) for n, case in enumerate(ENCODINGS)])


def test_without_schemas_values_are_decoded_as_types_says(events: Events, project: Project) -> None:
    events.schemas = False
    table = Table("item", {"id": ""} | {f"c{n}": "" for n in range(len(DECLARED))})
    events.commit(table.insert(1, *(case[1] for case in DECLARED)))
    project.configure(events.url, settings={"types": {f"item.c{n}": c[0] for n, c in enumerate(DECLARED)}})
    assert_same_rows(described(project, len(DECLARED)), [(n, c[0], c[2]) for n, c in enumerate(DECLARED)])


@pytest.mark.parametrize(
    ("declared", "value"),
    [("DECIMAL(10,2)", "1234"), ("TIMESTAMP", 253402214400000), ("BIGINT", "many")],
)
def test_a_value_in_doubt_is_refused(declared: str, value: object, events: Events, project: Project) -> None:
    events.schemas = False
    events.commit(ITEM.insert(7, value))
    project.configure(events.url, settings={"types": {"item.size": declared}})
    assert f"staged as {declared}, which cannot hold the value in the row with id = 7" in refusal(project)
    project.configure(events.url, settings={"types": {"item.size": "VARCHAR"}})
    assert items(project) == [(7, str(value))]


@both_ways
def test_unavailable_values_are_kept_through_updates_and_key_changes(
    on: bool, events: Events, project: Project
) -> None:
    events.metadata = on
    events.snapshot(WIDER, (1, 1, "long"), (5, 0, "other"))
    events.commit(WIDER.update(1, 2, UNAVAILABLE))
    assert items(project) == [(1, 2, "long"), (5, 0, "other")]
    events.commit(WIDER.delete(1), WIDER.insert(2, 2, UNAVAILABLE))
    events.commit(WIDER.update(3, 2, UNAVAILABLE, was=[2]))
    assert items(project) == [(3, 2, "long"), (5, 0, "other")]
    assert totals(project) == [1, 2]
    project.call("verify")


def test_a_key_change_that_arrives_in_halves(events: Events, project: Project) -> None:
    events.metadata = False
    events.snapshot(WIDER, (1, 1, "long"))
    *delete, create = events.transaction(WIDER.delete(1), WIDER.insert(2, 1, UNAVAILABLE))
    events.send(*delete)
    assert items(project) == []
    events.send(create)
    assert items(project) == [(2, 1, "long")]


def test_a_new_row_takes_no_value_from_an_unrelated_delete(events: Events, project: Project) -> None:
    events.snapshot(WIDER, (1, 1, "long"))
    events.commit(WIDER.delete(1))
    events.commit(WIDER.insert(2, 1, UNAVAILABLE))
    assert "a new row lacks a large value" in refusal(project)


@pytest.mark.parametrize("table", [ITEM, HEAP], ids=["keyed", "keyless"])
def test_redelivery_from_any_line_repeats_and_loses_nothing(
    table: Table, events: Events, project: Project
) -> None:
    events.snapshot(table, (1, 0), (2, 0))
    project.start()
    wanted = [0]
    for stopped, resumed in itertools.combinations(range(7, -1, -1), 2):
        size = wanted[-1]
        lines = events.transaction(table.update(1, size + 1, was=(1, size)))
        lines += events.transaction(*(table.update(1, size + n + 1, was=(1, size + n)) for n in (1, 2)))
        events.send(*lines[:stopped], *lines[resumed:])
        wanted += [size + 1, size + 3]
    assert totals(project) == wanted
    project.call("verify")


def test_redelivery_between_runs_leaves_an_unfinished_transaction_unseen(
    events: Events, project: Project
) -> None:
    first = events.commit(ITEM.insert(1, 1)) + events.commit(ITEM.update(1, 2))
    second = events.transaction(ITEM.update(1, 3), ITEM.update(1, 4))
    events.send(*second[:2])
    assert totals(project) == [1, 2]
    for again in (first[:3], first[3:]):
        events.send(*again)
        assert totals(project) == [1, 2]
    events.send(*second)
    assert totals(project) == [1, 2, 4]


def test_redelivery_without_metadata_makes_no_versions(events: Events, project: Project) -> None:
    events.metadata = False
    lines = [line for size in (1, 2, 3) for line in events.commit(ITEM.update(1, size))]
    assert totals(project) == [1, 2, 3]
    events.send(*lines)
    events.commit(ITEM.update(1, 1))
    assert totals(project) == [1, 2, 3, 1]


def test_a_transaction_is_seen_whole_or_not_at_all(events: Events, project: Project) -> None:
    events.commit(ITEM.insert(1, 10), OTHER.insert(1, 0))
    both = "SELECT id, item.size AS here, other.size AS there FROM src.item JOIN src.other USING (id)"
    project.configure(events.url, models={"pair": Model(both, key=["id"], history=True)})
    project.start()
    for line in events.transaction(ITEM.update(1, 7), OTHER.update(1, 3)):
        project.catch_up()
        assert project.rows(both) == [(1, 10, 0)]
        events.send(line)
    project.catch_up()
    assert project.rows("SELECT here, there FROM pair ORDER BY version") == [(10, 0), (7, 3)]


@both_ways
def test_check_says_what_the_events_lack(on: bool, events: Events, project: Project) -> None:
    events.metadata = events.schemas = on
    events.commit(ITEM.insert(1, 1))
    done = project.attempt("check")
    assert done.returncode == 0, done.stderr
    assert ("will not stay whole" in done.stdout + done.stderr) != on
    assert ("its events have no schemas" in done.stdout + done.stderr) != on
    project.catch_up()
    project.configure(events.url, ["item"], MODELS)
    done = project.attempt("check")
    assert ("will not stay whole" in done.stdout + done.stderr) != on


@pytest.mark.parametrize(("schemas", "running"), [(True, True), (True, False), (False, True)])
def test_history_loses_no_version_across_schema_changes(
    schemas: bool, running: bool, events: Events, project: Project
) -> None:
    events.schemas = schemas
    events.snapshot(ITEM, (1, 1), (2, 0))
    if running:
        project.start()
    assert totals(project) == [1]
    events.commit(ITEM.update(1, 2))
    events.commit(WIDER.update(1, 3, None))
    events.commit(WIDER.update(1, 4, 5 if not schemas else "5"))
    assert totals(project) == [1, 2, 3, 4]
    retyped = Table("item", {"id": "int32", "size": "int64", "note": "string"})
    events.commit(WIDER.update(1, 5, None))
    events.commit(retyped.update(1, 2**40, "six"))
    events.commit(retyped.update(1, 7, "seven"))
    assert totals(project) == [1, 2, 3, 4, 5, 2**40, 7]
    assert items(project) == [(1, 7, "seven"), (2, 0, None)]
    ages = project.rows(f"SELECT epoch(valid_from)::INT - {FIRST_SECOND} FROM sizes WHERE id = 1 ORDER BY 1")
    assert ages == [(second,) for second in range(1, 8)]
    project.call("verify")


def test_a_schema_change_tears_no_transaction(events: Events, project: Project) -> None:
    events.commit(ITEM.insert(1, 10), OTHER.insert(1, 0))
    both = "SELECT id, item.size AS here, other.size AS there FROM src.item JOIN src.other USING (id)"
    project.configure(events.url, models={"pair": Model(both, key=["id"], history=True)})
    project.catch_up()
    events.commit(ITEM.update(1, 9), OTHER.update(1, 1))
    events.commit(OTHER.update(1, 2), WIDER.update(1, 8, "new"))
    events.commit(WIDER.update(1, 7, "new"), OTHER.update(1, 3))
    project.catch_up()
    assert project.rows("SELECT here, there FROM pair ORDER BY version") == [(10 - n, n) for n in range(4)]


def test_a_dropped_column_goes(events: Events, project: Project) -> None:
    events.snapshot(WIDER, (1, 1, "a"), (2, 2, "b"))
    project.catch_up()
    events.commit(ITEM.update(1, 4))
    assert items(project) == [(1, 4), (2, 2)]


def test_a_table_that_comes_later_is_read_from_its_start(events: Events, project: Project) -> None:
    events.commit(ITEM.insert(1, 1), OTHER.insert(1, 5))
    project.configure(events.url, ["item"], MODELS)
    project.catch_up()
    events.commit(ITEM.update(1, 2), OTHER.insert(2, 6))
    project.configure(events.url, models=MODELS)
    assert totals(project) == [1, 2]
    assert project.rows("SELECT * FROM src.other ORDER BY id") == [(1, 5), (2, 6)]


def test_truncation(events: Events, project: Project) -> None:
    events.snapshot(ITEM, (1, 1), (2, 2))
    project.catch_up()
    events.commit(ITEM.insert(3, 4))
    events.commit(ITEM.insert(4, 8), ITEM.truncate(), ITEM.insert(1, 16))
    assert totals(project) == [3, 7, 16]
    assert items(project) == [(1, 16)]
    project.call("verify")


def test_a_keyless_table_keeps_duplicates_until_a_new_snapshot(events: Events, project: Project) -> None:
    project.configure(events.url)
    events.snapshot(HEAP, (1, 1), (1, 1), (1, 1))
    events.commit(HEAP.delete(1, 1), HEAP.update(1, 2, was=(1, 1)), HEAP.insert(1, 2))
    assert items(project) == [(1, 1), (1, 2), (1, 2)]
    events.snapshot(HEAP, (1, 2))
    assert items(project) == [(1, 2)]
    project.call("verify")


@pytest.mark.parametrize("change", [ITEM.update(2, 3), ITEM.delete(2)], ids=["update", "delete"])
def test_events_without_keys_need_the_setting(change: Change, events: Events, project: Project) -> None:
    events.keys = False
    events.snapshot(ITEM, (1, 1), (2, 2))
    events.commit(change)
    assert "keys" in refusal(project)
    project.configure(events.url, models=MODELS, settings={"keys": {"item": ["id"]}})
    assert items(project) == ([(1, 1), (2, 3)] if change.after else [(1, 1)])


def test_a_line_may_hold_key_and_value_in_one_object(events: Events, project: Project) -> None:
    events.metadata = False
    for line in events.transaction(ITEM.insert(1, 1), ITEM.insert(2, 2), ITEM.delete(1)):
        events.send(
            json.dumps(dict(zip(["key", "value"], map(json.loads, line.split("\t")), strict=True))) + "\n"
        )
    assert items(project) == [(2, 2)]


def test_a_half_written_line_waits(events: Events, project: Project) -> None:
    events.metadata = False
    events.commit(ITEM.insert(1, 1))
    project.start()
    (line,) = events.transaction(ITEM.update(1, 2))
    for part, size in ((line[:8], 1), (line[8:-2], 1), (line[-2:-1], 2), (line[-1:], 2)):
        events.send(part)
        assert items(project) == [(1, size)]
    events.commit(ITEM.update(1, 3))
    assert totals(project) == [1, 2, 3]


def test_a_file_replaced_by_a_longer_copy_is_read_on(events: Events, project: Project) -> None:
    lines = events.commit(ITEM.insert(1, 1))
    project.start()
    project.catch_up()
    copy = events.path.with_suffix(".new")
    copy.write_text("".join(lines + events.transaction(ITEM.update(1, 2))))
    copy.replace(events.path)
    assert totals(project) == [1, 2]


def test_another_file_needs_a_snapshot(events: Events, project: Project) -> None:
    events.snapshot(ITEM, (1, 1), (2, 2))
    project.catch_up()
    events.path.unlink()
    events.commit(*(ITEM.update(1, size) for size in range(9)))
    assert "have Debezium take a new snapshot" in refusal(project)
    assert project.rows("SELECT sum(size) FROM src.item") == [(3,)]
    events.snapshot(ITEM, (1, 8), (3, 16))
    assert items(project) == [(1, 8), (3, 16)]
    events.commit(ITEM.delete(3))
    assert totals(project) == [3, 24, 8]
    project.call("verify")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"op": hunter2', "it is not JSON"),
        ('{"id": 1, "size": "hunter2"}', "ExtractNewRecordState"),
        ('["hunter2"]', "not a Debezium change event"),
        ('{"op": "c", "source": {"table": "item"}, "after": "hunter2"}', "no row in `after`"),
    ],
)
def test_bad_input_is_named_and_never_passed(
    line: str, message: str, events: Events, project: Project
) -> None:
    events.commit(ITEM.insert(1, 1))
    project.catch_up()
    good = events.path.read_text()
    events.send(line + "\n")
    later = events.commit(ITEM.update(1, 2))
    said = refusal(project)
    assert message in said
    assert f"offset {len(good)}" in said
    assert "hunter2" not in said
    events.path.write_text(good + "".join(later))
    assert totals(project) == [1, 2]


@pytest.mark.parametrize(
    ("url", "kafka", "message"),
    [
        ("debezium:file:missing.jsonl", {}, "it is missing"),
        ("debezium:kafka://127.0.0.1:1", {}, "debezium:kafka://HOST:PORT/PREFIX"),
        ("debezium:kafka://127.0.0.1:1/shop", {"security.protocol": "hunter2"}, "cannot have that value"),
    ],
)
def test_bad_settings(url: str, kafka: Record, message: str, project: Project) -> None:
    project.configure(url, settings={"kafka": kafka})
    said = refusal(project, "check")
    assert message in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "step", ["snapshot taken", "table copied", "before swap", "before commit", "after commit"]
)
def test_kills_lose_and_repeat_nothing(step: str, events: Events, project: Project) -> None:
    def kills() -> int:
        deaths = (project.dies_at(step, nth, "run", "--once") for nth in itertools.count(1))
        return sum(itertools.takewhile(bool, deaths))

    events.snapshot(HEAP, (1, 1), (2, 2))
    events.commit(HEAP.insert(3, 4))
    project.configure(events.url, models={"total": MODELS["total"]})
    assert kills() > 0
    events.commit(HEAP.insert(4, 8))
    events.commit(replace(WIDER, key=()).insert(5, 16, "new"))
    assert kills() > 0
    assert totals(project) == [3, 7, 15, 31]


def test_verify_finds_a_difference_and_resync_mends_it(events: Events, project: Project) -> None:
    events.snapshot(ITEM, (1, 1), (2, 2))
    events.commit(ITEM.update(2, 4))
    project.catch_up()
    events.path.write_text(events.path.read_text().replace('"size":4', '"size":8'))
    assert "src.item" in refusal(project, "verify")
    events.commit(ITEM.update(1, 16))
    project.call("resync", "src.item")
    assert items(project) == [(1, 16), (2, 8)]
    project.call("verify")


def test_resync_loses_no_version(events: Events, project: Project) -> None:
    events.snapshot(ITEM, (1, 1))
    project.catch_up()
    for size in (2, 3):
        events.commit(ITEM.update(1, size))
    project.call("resync", "src.item")
    assert totals(project) == [1, 2, 3]
