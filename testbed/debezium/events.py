"""Files of events in the form that Debezium's PostgreSQL connector gives them."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from testbed.rows import Record

UNAVAILABLE = "__debezium_unavailable_value"
FIRST_SECOND = 1_700_000_000


@dataclass(frozen=True)
class Change:
    table: "Table"
    op: str
    before: Record | None = None
    after: Record | None = None


@dataclass(frozen=True)
class Table:
    """Each column has a plain type's name, or a whole schema."""

    name: str
    columns: Mapping[str, str | Record]
    key: Sequence[str] = ("id",)

    def row(self, *values: object) -> Record:
        return dict(itertools.zip_longest(self.columns, values))

    def insert(self, *values: object) -> Change:
        return Change(self, "c", after=self.row(*values))

    def update(self, *values: object, was: Sequence[object] = ()) -> Change:
        return Change(self, "u", self.row(*was) if was else None, self.row(*values))

    def delete(self, *values: object) -> Change:
        return Change(self, "d", before=self.row(*values))

    def truncate(self) -> Change:
        return Change(self, "t")

    @property
    def schema(self) -> Record:
        fields = [
            ({"type": kind} if isinstance(kind, str) else kind) | {"field": name}
            for name, kind in self.columns.items()
        ]
        parts = [{"type": "struct", "fields": fields, "field": part} for part in ("before", "after")]
        return {"type": "struct", "fields": parts}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass
class Events:
    """Makes lines, a transaction each second, and appends those that it is told to."""

    path: Path
    schemas: bool = True
    metadata: bool = True
    keys: bool = True
    _number: int = field(default=0, init=False)

    @property
    def url(self) -> str:
        return f"debezium:file:{self.path}"

    def send(self, *lines: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(lines)

    def commit(self, *changes: Change) -> list[str]:
        lines = self.transaction(*changes)
        self.send(*lines)
        return lines

    def snapshot(self, table: Table, *rows: Sequence[object]) -> None:
        self._number += 1
        for place, values in enumerate(rows, 1):
            marker = "last" if place == len(rows) else "first" if place == 1 else "true"
            self.send(self._line(Change(table, "r", after=table.row(*values)), 0, marker))

    def transaction(self, *changes: Change) -> list[str]:
        """A delete and the insert just after it are one change of key."""
        self._number += 1
        counts: dict[str, int] = {}
        lines = []
        position = 0
        for order, change in enumerate(changes, 1):
            counts[change.table.name] = counts.get(change.table.name, 0) + 1
            position += not (order > 1 and (changes[order - 2].op, change.op) == ("d", "c"))
            place = {"total_order": order, "data_collection_order": counts[change.table.name]}
            lines.append(self._line(change, position, "false", place if self.metadata else None))
            if change.op == "d":
                lines.append(self._key(change) + "null\n")
        if not self.metadata:
            return lines
        listed = [{"data_collection": f"public.{name}", "event_count": n} for name, n in counts.items()]
        begin = self._boundary("BEGIN", 0, event_count=None)
        end = self._boundary("END", position + 1, event_count=len(changes), data_collections=listed)
        return [begin, *lines, end]

    @property
    def _milliseconds(self) -> int:
        return (FIRST_SECOND + self._number) * 1000

    def _lsn(self, position: int) -> int:
        return self._number * 10**7 + position

    def _boundary(self, status: str, position: int, **rest: object) -> str:
        name = f"{self._number}:{self._lsn(position)}"
        return self._value({"status": status, "id": name, **rest, "ts_ms": self._milliseconds}, {})

    def _key(self, change: Change) -> str:
        row = change.after or change.before
        key = {name: row[name] for name in change.table.key} if row else None
        return compact(key or None) + "\t" if self.keys else ""

    def _value(self, payload: Record, schema: Record) -> str:
        return compact({"schema": schema, "payload": payload} if self.schemas else payload) + "\n"

    def _line(self, change: Change, position: int, snapshot: str, place: Record | None = None) -> str:
        source = {
            "connector": "postgresql",
            "ts_ms": self._milliseconds,
            "snapshot": snapshot,
            "db": "shop",
            "sequence": compact([str(self._lsn(-1)), str(self._lsn(position))]),
            "schema": "public",
            "table": change.table.name,
            "txId": self._number,
            "lsn": self._lsn(position),
        }
        transaction = place and {"id": f"{self._number}:{self._lsn(position)}", **place}
        payload = {"before": change.before, "after": change.after, "source": source, "op": change.op}
        return self._key(change) + self._value(payload | {"transaction": transaction}, change.table.schema)
