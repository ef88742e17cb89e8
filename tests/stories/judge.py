"""Recomputes every model after every commit, and compares a warehouse with the result."""

import json
from collections.abc import Callable
from datetime import datetime

from stories.history import History
from testbed import Model, Record, Row, difference
from testbed.reference import Reference
from testbed.rows import canonical, duckdb_records

type Reader = Callable[[str], list[Record]]

# The optimiser of DuckDB 1.5.1 fails on, or changes the result of, a few deeply nested queries.
PLAIN_EVALUATION = "PRAGMA disable_optimizer; SET threads = 1"

# Python reads a month as 30 days, and JSON has no bytes.
COMPARED_AS_TEXT = ("INTERVAL", "BLOB")


class WrongRelationsError(AssertionError):
    def __init__(self, when: str, faults: dict[str, str]) -> None:
        super().__init__(f"{when}:\n" + "\n".join(f"{name}: {fault}" for name, fault in faults.items()))


class Judge:
    def __init__(self, reference: Reference, models: dict[str, Model]) -> None:
        self.reference = reference
        self.models = models
        self.histories: dict[str, History] = {}
        self.times: list[datetime] = []  # One just before the first copy, then each commit's.

    def observe(self, time: datetime) -> None:
        self.times.append(time)
        self.reference.copy_source()
        for name, model in self.models.items():
            self.reference.recompute(name, model.sql)
            if model.history:
                self._replace_with_history(name, time)

    def faults(self, read: Reader) -> dict[str, str]:
        relations = [f'src."{table}"' for table in self.reference.tables] + list(self.models)
        return {name: fault for name in relations if (fault := self._fault(name, read))}

    def _replace_with_history(self, name: str, time: datetime) -> None:
        duckdb = self.reference.duckdb
        current = duckdb.table(name)
        history = self.histories.setdefault(name, History(self.models[name], current.columns))
        history.observe(current.fetchall(), time)
        self.reference.recompute(
            name,
            "SELECT *, 0::BIGINT AS version_id, 0::BIGINT AS version, now() AS valid_from, now() AS valid_to "
            f"FROM {name} LIMIT 0",
        )
        # One parameter for all the rows is many times faster than one statement for each.
        cells = [[None if value is None else str(value) for value in row] for row in history.rows()]
        columns = ", ".join(f"cells[{place}]" for place in range(1, len(duckdb.table(name).columns) + 1))
        duckdb.execute(
            f"""INSERT INTO {name} SELECT {columns} FROM unnest(from_json(?, '[["VARCHAR"]]')) t(cells)""",
            [json.dumps(cells)],
        )

    def _fault(self, name: str, read: Reader) -> str:
        relation = self.reference.duckdb.sql(f"FROM {name}")
        columns = relation.columns
        as_text = [
            f'"{column}"::VARCHAR AS "{column}"'
            for column, kind in zip(columns, relation.types, strict=True)
            if str(kind) in COMPARED_AS_TEXT
        ]
        select = f"SELECT * REPLACE ({', '.join(as_text)}) FROM {name}" if as_text else f"FROM {name}"
        actual = read(select)
        if actual and list(actual[0]) != columns:
            return f"has columns {list(actual[0])}, expected {columns}"
        if name in self.histories and len({record["version_id"] for record in actual} - {None}) < len(actual):
            return "a version_id repeats or is NULL"
        expected = duckdb_records(self.reference.duckdb, select)
        return difference(map(self._comparable, actual), map(self._comparable, expected))

    def _comparable(self, record: Record) -> Row:
        """Leaves out what is Headrace's to choose: surrogate keys, and the instant of the first copy."""
        if "valid_from" in record and self._is_first_copy(canonical(record["valid_from"])):
            record = record | {"valid_from": "first copy"}
        return tuple(value for column, value in record.items() if not column.endswith("version_id"))

    def _is_first_copy(self, time: datetime) -> bool:
        return self.times[0] <= time < (self.times[1] if len(self.times) > 1 else datetime.max)
