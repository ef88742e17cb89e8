"""Comparing rows that came from different engines, as multisets."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from duckdb import DuckDBPyConnection

type Row = tuple[Any, ...]
type Record = dict[str, Any]

TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d(:\d\d)?)?")


def parse_json(text: str) -> Any:
    """Keeps every digit of a number."""
    return json.loads(text, parse_float=Decimal)


def as_rows(records: Iterable[Record]) -> list[Row]:
    return [tuple(record.values()) for record in records]


def duckdb_records(connection: DuckDBPyConnection, select: str) -> list[Record]:
    answer = connection.sql(select)
    return [dict(zip(answer.columns, row, strict=True)) for row in answer.fetchall()]


def canonical(value: Any) -> Any:
    """A hashable form that is the same for a value from JSON and from DuckDB's Python client."""
    match value:
        case str() if TIMESTAMP.fullmatch(value):
            return canonical(datetime.fromisoformat(value))
        case datetime():
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        case date() | time() | UUID():
            return str(value)
        case float():
            return Decimal(repr(value)) if math.isfinite(value) else json.dumps(value)
        case list() | tuple():
            return tuple(canonical(item) for item in value)
        case dict():
            return tuple((name, canonical(value[name])) for name in sorted(value))
        case _:
            return value


def difference(actual: Iterable[Sequence[Any]], expected: Iterable[Sequence[Any]]) -> str:
    """Describes how two multisets of rows differ. Empty when they are equal."""
    have, want = Counter(map(canonical, actual)), Counter(map(canonical, expected))
    if have == want:
        return ""
    lines = [f"{have.total()} rows, expected {want.total()}"]
    for label, rows in (("missing", want - have), ("unexpected", have - want)):
        lines += [f"  {label} x{count}: {row!r:.300}" for row, count in rows.most_common(5)]
    return "\n".join(lines)


def assert_same_rows(
    actual: Iterable[Sequence[Any]], expected: Iterable[Sequence[Any]], what: str = "rows"
) -> None:
    if found := difference(actual, expected):
        raise AssertionError(f"{what}: {found}")
