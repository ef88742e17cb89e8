"""The right answers: a plain DuckDB that copies the source whole and recomputes each model."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from testbed.database import Client
from testbed.project import connect_duckdb

COLUMNS = """
SELECT relname, json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
GROUP BY relname ORDER BY relname"""

AS_OF = """
CREATE MACRO as_of(d, t) AS
  t IS NOT NULL AND (d.version = 1 OR d.valid_from <= t) AND (d.valid_to IS NULL OR t < d.valid_to)"""

HISTORY_COLUMNS = "version_id, version, valid_from, valid_to"


class Reference:
    """Shares no code with Headrace. It carries the types that both databases spell alike."""

    def __init__(self, source: Client) -> None:
        self.source = source
        self.tables: dict[str, dict[str, str]] = dict(source.rows(COLUMNS))
        self._scratch = tempfile.TemporaryDirectory(prefix="headrace-reference-")
        self.duckdb = connect_duckdb()
        self.duckdb.execute("SET temp_directory = ?", [self._scratch.name])
        self.duckdb.execute(f"CREATE SCHEMA src; {AS_OF}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.duckdb.close()
        self._scratch.cleanup()

    def copy_source(self, tables: Iterable[str] = ()) -> None:
        """Makes src.TABLE equal to the source's table, for those named or for all."""
        dump = Path(self._scratch.name) / "table.csv"
        for table in tables or self.tables:
            self.source.execute(f"""\\copy "{table}" TO '{dump}' (FORMAT csv, NULL '<null>')""")
            self.duckdb.execute(
                f"""CREATE OR REPLACE TABLE src."{table}" AS FROM read_csv($1, columns = $2, header = false,
                    auto_detect = false, delim = ',', quote = '"', escape = '"', nullstr = '<null>',
                    allow_quoted_nulls = false)""",
                [str(dump), self.tables[table]],
            )

    def recompute(self, name: str, select: str) -> None:
        self.duckdb.execute(f"CREATE OR REPLACE TABLE {name} AS {select}")
