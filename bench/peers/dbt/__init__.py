"""`dbt snapshot` with dbt-duckdb, keeping the history of one model."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.checks import expect, fingerprint
from bench.peers.tools import run
from bench.processes import Cost
from testbed import Model
from testbed.installing import PEERS, install_once
from testbed.project import connect_duckdb
from testbed.reference import Reference

HERE = Path(__file__).parent
REQUIREMENTS = HERE / "requirements.txt"
VENV = PEERS / "dbt"
DBT_COLUMNS = "dbt_scd_id, dbt_updated_at, dbt_valid_from, dbt_valid_to"


@dataclass(frozen=True)
class Sample:
    cost: Cost
    snapshot_seconds: float  # As dbt reports it, without starting and parsing the project.
    versions: int


def install() -> None:
    def create() -> None:
        run(sys.executable, "-m", "venv", VENV)
        run(VENV / "bin/pip", "install", "--quiet", "--requirement", REQUIREMENTS)

    install_once(VENV, [REQUIREMENTS.read_text(), sys.version], create)


class Snapshot:
    def __init__(self, folder: Path, name: str, model: Model, tables: Sequence[str]) -> None:
        self.folder = folder
        self.name = name
        self.model = model
        self.tables = tables
        self.file = folder / "shop.duckdb"
        (folder / "snapshots").mkdir(parents=True)
        for settings in HERE.glob("*.yml"):
            shutil.copy(settings, folder)
        # The source has no column with the time of a change, which the timestamp strategy needs.
        (key,) = model.key
        (folder / f"snapshots/{name}.sql").write_text(
            f"{{% snapshot {name} %}}\n"
            f"{{{{ config(unique_key='{key}', strategy='check', check_cols='all') }}}}\n"
            f"{model.sql}\n{{% endsnapshot %}}\n"
        )

    def take(self, reference: Reference) -> Sample:
        """Loads the source's present rows off the clock, times a snapshot, and checks its open versions."""
        self._load(reference)
        cost, _ = run(VENV / "bin/dbt", "snapshot", "--profiles-dir=.", folder=self.folder)
        (result,) = json.loads((self.folder / "target/run_results.json").read_text())["results"]

        reference.recompute(self.name, self.model.sql)
        with connect_duckdb(self.file, read_only=True) as warehouse:
            present = f"(SELECT * EXCLUDE ({DBT_COLUMNS}) FROM {self.name} WHERE dbt_valid_to IS NULL)"
            expect(
                f"the (count, checksum) of dbt's {self.name}",
                fingerprint(warehouse, present),
                fingerprint(reference.duckdb, self.name),
            )
            return Sample(cost, result["execution_time"], fingerprint(warehouse, self.name)[0])

    def _load(self, reference: Reference) -> None:
        reference.duckdb.execute(f"ATTACH '{self.file}' AS dbt; CREATE SCHEMA IF NOT EXISTS dbt.src")
        for table in self.tables:
            reference.duckdb.execute(f"CREATE OR REPLACE TABLE dbt.src.{table} AS FROM src.{table}")
        reference.duckdb.execute("DETACH dbt")
