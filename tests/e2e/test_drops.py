"""A `file:` source: which drops are applied, when, and what history they leave."""

import gzip
import itertools
import os
import signal
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from testbed import Model, Project, wait_until
from testbed.project import connect_duckdb

SIZES = {"sizes": Model("SELECT id, size FROM src.item", key=["id"], history=True)}
ITEMS = "SELECT * FROM src.item ORDER BY ALL"
DELTAS = {"operation": {"item": "op"}}
TIMED = {"time": {"item": "at"}}


class Drops(Project):
    def follow(self, models: dict[str, Model] = SIZES, **settings: object) -> None:
        defaults = {"settle": "0s", "keys": {"item": ["id"]}}
        self.configure("file:drops", models=models, settings=defaults | settings)

    def path(self, name: int | str, table: str = "item") -> Path:
        """A number is a day of January 2020."""
        folder = self.folder / "drops" / table
        folder.mkdir(parents=True, exist_ok=True)
        return folder / (name if isinstance(name, str) else f"2020-01-{name:02}.csv")

    def drop(self, name: int | str, lines: str, table: str = "item") -> Path:
        """`lines` are set apart by spaces. The file appears whole."""
        self.write("arriving", "".join(f"{line}\n" for line in lines.split()))
        return (self.folder / "arriving").replace(self.path(name, table))

    def refusal(self) -> str:
        """Why catching up fails."""
        done = self.attempt("wait") if self.process else self.attempt("run", "--once")
        assert done.returncode == 1, done.stderr
        return done.stderr

    def versions(self, model: str = "sizes") -> str:
        """Each as ID:SIZE@FROM-TO, in days of January 2020 that are exact to the microsecond."""
        days = "printf('%.15g', 1 + epoch({} - TIMESTAMPTZ '2020-01-01') / 86400)".format
        select = f"SELECT concat(id, ':', size, '@', {days('valid_from')}, '-', {days('valid_to')})"
        return " ".join(str(row[0]) for row in self.rows(f"{select} FROM {model} ORDER BY id, version"))


@pytest.fixture
def drops(tmp_path: Path) -> Iterator[Drops]:
    with Drops(tmp_path / "project") as project:
        project.follow()
        yield project


def numbered(ids: range, size: int = 1) -> str:
    return "id,size " + " ".join(f"{each},{size}" for each in ids)


def test_snapshots_of_each_format_are_applied_in_time_order(drops: Drops) -> None:
    drops.drop("z_2020-01-01T000000Z.csv", "id,size 1,10 2,20")
    drops.drop("y-20200102.jsonl", '{"id":1,"size":11} {"size":20,"id":2}')
    with connect_duckdb() as duckdb:
        duckdb.sql("SELECT 1 AS id, 12 AS size").to_parquet(str(drops.path("x 2020-01-03T0200+0200.parquet")))
    os.utime(drops.drop("a.csv", "id,size 1,13 3,30"), (0, datetime(2020, 1, 4, 12, tzinfo=UTC).timestamp()))
    drops.path("2020-01-05.csv.gz").write_bytes(gzip.compress(b"id,size\n1,13\n3,31\n"))
    drops.drop("2099-01-01.csv", "id,size 1,99")
    for ignored in (".2020-01-06.csv", "2020-01-06.csv.part", "_SUCCESS", "README.txt"):
        drops.drop(ignored, "id,size 1,99")
    drops.catch_up()
    assert drops.versions() == "1:10@1-2 1:11@2-3 1:12@3-4.5 1:13@4.5- 2:20@1-3 3:30@4.5-5 3:31@5-"
    drops.call("verify")


def test_tables_advance_together_and_need_no_key(drops: Drops) -> None:
    joined = "SELECT id, sum(size * factor) AS size FROM src.item, src.rate GROUP BY id"
    drops.follow({"sizes": Model(joined, key=["id"], history=True)})
    drops.drop(1, "id,size 1,1")
    drops.drop(1, "factor 1", "rate")
    drops.drop(2, "factor 1 1", "rate")
    drops.drop(3, "id,size 1,10")
    drops.drop(4, "id,size 1,100")
    drops.drop(4, "factor 1 1 1", "rate")
    drops.catch_up()
    assert drops.versions() == "1:1@1-2 1:2@2-3 1:20@3-4 1:300@4-"
    drops.drop(5, "id,size,colour 1,1000,red")
    drops.drop(5, "factor 5", "rate")
    drops.catch_up()
    assert drops.versions() == "1:1@1-2 1:2@2-3 1:20@3-4 1:300@4-5 1:5000@5-"


def test_deltas_follow_a_snapshot(drops: Drops) -> None:
    drops.follow(**DELTAS)
    drops.drop(1, "id,size 1,10 2,20")
    drops.drop(3, "op,id,size U,1,5 update,1,11 I,3,30 D,9,")
    drops.drop(4, "OP,id delete,2")
    drops.start()
    drops.catch_up()
    assert drops.versions() == "1:10@1-3 1:11@3- 2:20@1-4 3:30@3-"
    drops.call("verify")
    for name, lines, cause in [
        (2, "op,id,size U,1,0", "a delta older than a drop that has been applied"),
        (5, "op,id,size U,1,0 X,3,0", "row 2 of its data has an unknown operation"),
        (5, "op,id U,1", 'it lacks the column "size"'),
    ]:
        wrong = drops.drop(name, lines)
        assert cause in drops.refusal()
        wrong.unlink()
    drops.catch_up()
    assert drops.rows(ITEMS) == [(1, 11), (3, 30)]


def test_timed_deltas_take_their_rows_times_and_late_rows_change_nothing(drops: Drops) -> None:
    drops.follow(**DELTAS, **TIMED)
    drops.drop("a.csv", "op,id,size,at U,1,12,2020-01-05 I,1,10,2020-01-01 I,2,20,2020-01-02")
    first = drops.drop("b.csv", "op,id,size,at U,1,11,2020-01-03T12:00:00 D,2,,2020-01-04")
    drops.start()
    drops.catch_up()
    history = "1:10@1-3.5 1:11@3.5-5 1:12@5- 2:20@2-4"
    assert drops.versions() == history
    drops.drop("c.csv", "op,id,size,at U,1,0,2020-01-04 U,2,0,2020-01-03")
    drops.call("verify")
    assert drops.versions() == history

    first.unlink()
    late = drops.drop("d.csv", "op,id,size,at U,2,0,2020-01-03")
    assert "might bring a deleted row back" in drops.refusal()
    late.unlink()
    drops.drop("e.csv", "op,id,size,at I,2,21,2020-01-06")
    drops.catch_up()
    assert drops.versions() == history + " 2:21@6-"


def test_a_history_that_grows_is_merged_with_other_tables_drops(drops: Drops) -> None:
    joined = "SELECT id, size * factor AS size FROM src.item, src.rate"
    drops.follow({"sizes": Model(joined, key=["id"], history=True)}, **TIMED)
    rows = "id,at,size 1,2020-01-01,1 1,2020-01-03,2 1,2020-01-04,3 1,2020-01-05,4"
    drops.drop("all.csv", rows)
    drops.drop("future.csv", "id,at,size 1,2099-01-01,9")
    for day, factor in [(1, 1), (2, 10), (4, 100)]:
        drops.drop(day, f"factor {factor}", "rate")
    drops.catch_up()
    drops.drop("all.csv", rows + " 1,2020-01-07,5")
    drops.catch_up()
    assert drops.versions() == "1:1@1-2 1:10@2-3 1:20@3-4 1:300@4-5 1:400@5-7 1:500@7-"


def test_rows_and_drops_wait_for_their_time(drops: Drops) -> None:
    drops.follow(**TIMED)
    drops.drop("a.csv", "id,size,at 1,10,2020-01-01T00:00:00")
    drops.drop(1, "factor 1", "rate")
    drops.start()
    drops.catch_up()
    due = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    drops.drop("b.csv", f"id,size,at 1,11,{due:%FT%T} 1,12,2099-01-01T00:00:00")
    drops.drop("c.csv", "id,size,at,colour 2,20,2020-01-02T00:00:00,red")
    drops.drop(f"{due:%FT%H%M%S}Z.csv", "factor 2", "rate")
    drops.catch_up()
    both = "SELECT size, factor FROM src.item, src.rate WHERE id = 1"
    wait_until(lambda: drops.rows(both) == [(11, 2)], "their time", pause=0.2)
    assert datetime.now(UTC) >= due
    assert drops.rows(f"SELECT valid_from >= '{due}' FROM sizes WHERE size IN (11, 12)") == [(True,)]
    drops.call("verify")


def test_a_file_is_read_only_once_it_is_whole(drops: Drops) -> None:
    drops.drop(1, "id,size 1,10 2,20")
    drops.start()
    with drops.path(2).open("w") as writing:
        print("id,size\n1,11\n2,2", end="", file=writing, flush=True)
        drops.drop(3, "id,size 1,12 2,21")
        drops.catch_up()
        assert drops.rows(ITEMS) == [(1, 10), (2, 20)]
        print("1", file=writing)
    drops.catch_up()
    assert drops.versions() == "1:10@1-2 1:11@2-3 1:12@3- 2:20@1-2 2:21@2-"
    drops.path("2020-01-04.parquet").write_bytes(b"PAR1" + bytes(100))
    assert "replace it by a whole file" in drops.refusal()


def test_a_new_file_has_to_settle(drops: Drops) -> None:
    drops.follow(settle="1.5s")
    written = drops.drop(1, "id,size 1,10").stat().st_mtime
    drops.catch_up()
    assert datetime.now(UTC).timestamp() >= written + 1.5
    assert drops.rows(ITEMS) == [(1, 10)]


def test_a_drop_that_deletes_most_is_held_until_confirmed(drops: Drops) -> None:
    drops.follow(**DELTAS)
    drops.drop(1, numbered(range(100)))
    drops.drop(1, "factor 1", "rate")
    drops.start()
    drops.catch_up()
    for wrong in [
        "id,size",
        numbered(range(100, 200)),
        "op,id " + " ".join(f"D,{each}" for each in range(60)),
        "id,size,colour 1,1,red",
    ]:
        drops.drop(2, wrong)
        assert "it would delete most of the 100 rows of src.item" in drops.refusal()
    drops.drop(2, numbered(range(10)))
    drops.drop(3, numbered(range(10), 2))
    drops.drop(2, "factor 2", "rate")
    assert "2020-01-02.csv.confirmed" in drops.refusal()
    assert drops.records("SELECT * FROM src.item, src.rate WHERE id = 99") == [
        {"id": 99, "size": 1, "factor": 2}
    ]
    drops.path("2020-01-02.csv.confirmed").touch()
    drops.catch_up()
    assert drops.rows("SELECT size, count(*) FROM src.item GROUP BY size") == [(2, 10)]


def test_a_file_that_is_overwritten_needs_its_own_confirmation(drops: Drops) -> None:
    drops.path("now.csv.confirmed").touch()
    drops.drop("now.csv", numbered(range(20)))
    drops.catch_up()
    drops.drop("now.csv", numbered(range(2)))
    assert "it is held" in drops.refusal()
    # As when a backup is put back.
    os.utime(drops.drop("now.csv", numbered(range(15))), (0, 1e9))
    drops.catch_up()
    assert drops.rows("SELECT count(*) FROM src.item") == [(15,)]


def test_late_corrected_and_touched_drops(drops: Drops) -> None:
    drops.follow(**DELTAS)
    drops.drop(1, "id,size 1,10")
    delta = drops.drop(3, "op,id,size U,1,11")
    drops.drop(4, "op,id,size I,2,20")
    drops.start()
    drops.catch_up()
    drops.drop(2, "id,size 1,0")
    os.utime(delta, (0, 1e9))
    drops.catch_up()
    assert "2020-01-02.csv is passed over" in drops.log
    assert drops.versions() == "1:10@1-3 1:11@3- 2:20@4-"

    drops.drop(4, "op,id,size I,2,21")
    drops.catch_up()
    assert drops.rows("SELECT size FROM sizes WHERE id = 2 ORDER BY version") == [(20,), (21,)]
    drops.drop(3, "op,id,size U,1,12")
    assert "a delta older than" in drops.refusal()


@pytest.mark.parametrize("archived", [False, True])
def test_history_is_exact_while_columns_change(archived: bool, drops: Drops) -> None:
    drops.follow(**DELTAS)
    steps = [
        "id,size,note,old 1,10,,x 2,20,,y",
        "op,id,size,note,old,colour U,1,11,,x,red",
        "op,id,size,note,old,colour U,2,20.5,7,y,blue",
        "id,size,note,colour 1,12,8,red 2,20.5,7,blue",
    ]
    for day, lines in enumerate(steps, 1):
        path = drops.drop(day, lines)
        if day == 1:
            drops.start()
        drops.catch_up()
        if day == 3:
            assert drops.rows(ITEMS) == [(1, 11, None, "x", "red"), (2, Decimal("20.5"), 7, "y", "blue")]
            drops.call("resync", "src.item")
            assert ("not compared" in drops.call("verify")) == archived
        if archived:
            path.unlink()
    assert drops.rows(ITEMS) == [(1, 12, 8, "red"), (2, Decimal("20.5"), 7, "blue")]
    assert drops.versions() == "1:10.0@1-2 1:11.0@2-4 1:12.0@4- 2:20.0@1-3 2:20.5@3-"


def test_a_table_may_begin_empty_and_change_its_settings(drops: Drops) -> None:
    drops.follow(exclude_columns=["item.note"])
    drops.drop(1, "id,size,note")
    drops.start()
    drops.catch_up()
    drops.drop(2, "id,size,note 1,10,x")
    drops.catch_up()
    drops.stop()
    drops.follow(keys={"item": ["note"]})
    drops.drop(3, "id,size,note 1,11,x")
    drops.catch_up()
    assert drops.rows(ITEMS) == [(1, 11, "x")]
    assert drops.versions() == "1:10@2-3 1:11@3-"


def test_a_backlog_with_changing_columns_loses_no_version(drops: Drops) -> None:
    drops.drop(1, "id,size,a 1,1,x")
    drops.catch_up()
    drops.drop(2, "id,size,a,b 1,2,x,y")
    drops.drop(3, "id,size,b 1,3,y")
    drops.drop(4, "id,size,c 1,4,z")
    drops.drop(5, "id,size,a 1,5.5,7")
    drops.catch_up()
    assert drops.versions() == "1:1.0@1-2 1:2.0@2-3 1:3.0@3-4 1:4.0@4-5 1:5.5@5-"
    assert drops.records(ITEMS) == [{"id": 1, "size": Decimal("5.5"), "a": 7}]


def test_a_wrong_drop_is_refused_until_it_is_mended(drops: Drops) -> None:
    drops.drop(1, "id,size,a,b,c 1,10,x,y,z")
    drops.start()
    drops.catch_up()
    for lines, cause in [
        ("id,size,a,b,c 1,11,x,y,z 1,12,x,y,z", "it has the key (id) = (1) more than once"),
        ("id,size,a,b,c 1,11,x,y,z ,11,,,", "row 2 of its data has no value for the key (id)"),
        ("size,a,b,c 11,x,y,z", 'it lacks the column "id"'),
        ("id,other 1,1", "it would delete most of the columns"),
        ("", "it is empty"),
        ("id,size,a,b,c 1,00412,x,y,z", 'column "size" is staged as BIGINT, but it holds "00412"'),
    ]:
        drops.drop(2, lines)
        assert cause in drops.refusal()
    assert drops.rows(ITEMS) == [(1, 10, "x", "y", "z")]
    drops.stop()
    drops.follow(types={"item.size": "VARCHAR"})
    drops.catch_up()
    assert drops.versions() == "1:10@1-2 1:00412@2-"


@pytest.mark.parametrize("step", ["table copied", "before swap", "before commit", "after commit"])
def test_a_kill_loses_and_repeats_no_drop(step: str, drops: Drops) -> None:
    def dies_at(nth: int) -> bool:
        drops.environment["HEADRACE_KILL_AT"] = f"{step}:{nth}"
        done = drops.attempt("run", "--once")
        del drops.environment["HEADRACE_KILL_AT"]
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return done.returncode != 0

    drops.follow(**DELTAS)
    drops.drop(1, "id,size,old 1,10,x 2,20,x")
    drops.drop(2, "op,id,size,old U,1,11,x")
    drops.drop(3, "id,size,new 1,12,y")
    drops.drop(4, "op,id,size,new I,2,21,y")
    assert sum(itertools.takewhile(bool, map(dies_at, itertools.count(1)))) > 0
    assert drops.versions() == "1:10@1-2 1:11@2-3 1:12@3- 2:20@1-3 2:21@4-"


def test_init_reads_the_folder(drops: Drops) -> None:
    (drops.folder / "headrace.toml").unlink()
    (drops.folder / "models/sizes.sql").unlink()
    os.utime(drops.drop(1, "id,size 1,10"), (0, 1e9))
    for day in (1, 2):
        os.utime(drops.drop(f"rate_2020-01-0{day}.csv", f"factor {day}", "."), (0, 1e9))
    drops.call("init", "file:drops")
    drops.call("check")
    drops.catch_up()
    assert drops.rows("SELECT size * factor FROM drops.item, drops.rate") == [(20,)]


def test_check_names_each_table_that_cannot_be_read(drops: Drops) -> None:
    drops.drop(1, "code,size 1,10")
    drops.drop("plan.xlsx", "PK", "plan")
    done = drops.attempt("check")
    assert done.returncode == 1
    assert 'its key column "id" is missing' in done.stdout + done.stderr
    assert "save the sheet as CSV" in done.stdout + done.stderr
    assert not drops.warehouse_path.exists()


def test_odd_names_stay_text(drops: Drops) -> None:
    table = 'it\'s [a] "t*"'
    names = ['a"); DROP TABLE x; --', "rowid", "{0} $1 @", "t", "c0"]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    drops.follow({}, keys={table: names[:1]})
    drops.path("k=v '?*[1] 2020-01-01.csv", table).write_text(f"{header}\n1,2,3,4,5\n")
    drops.path("k=v 'ab1 2020-01-02.jsonl", table).write_text(
        "{" + ",".join('"' + name.replace('"', '\\"') + '":6' for name in names) + "}\n"
    )
    drops.catch_up()
    quoted = table.replace('"', '""')
    assert drops.records(f'FROM src."{quoted}"') == [dict.fromkeys(names, 6)]


def test_an_excluded_column_never_reaches_the_disk(drops: Drops) -> None:
    drops.follow(exclude_columns=["item.secret"])
    drops.environment["HEADRACE_LOG"] = "debug"
    drops.drop(1, "id,size,secret 1,10,hunter2")
    drops.drop(2, "id,SECRET,size 1,hunter2,11")
    drops.start()
    drops.catch_up()
    for name, lines in [
        (3, "id,size,secret 1,12,hunter2 2,2,hunter2 3,3,hunter2,4"),
        ("2020-01-03.jsonl", '{"id":1,"size":12,"secret":"hunter2"} ["hunter2"]'),
        ("2020-01-03.jsonl", '{"id":1,"size":12,"secret":"hunter2","id":2}'),
        ("2020-01-03.jsonl", '{"id":1,"size":12,"secret":"hunter2"} "hunter2"'),
    ]:
        wrong = drops.drop(name, lines)
        assert "hunter2" not in drops.refusal()
        wrong.unlink()
    assert drops.rows(ITEMS) == [(1, 11)]
    drops.stop()
    written = [path for path in drops.folder.rglob("*") if path.is_file() and "drops" not in path.parts[-3:]]
    assert drops.warehouse_path in written
    assert [path for path in written if b"hunter2" in path.read_bytes()] == []
