"""The 22 query shapes of TPC-H, in our own SQL over our own data. This is not the TPC-H benchmark."""

import tomllib
from pathlib import Path

from bench.workloads.workload import Workload
from testbed import Model

FOLDER = Path(__file__).parent
MODELS = {
    name: Model(sql, refresh="incremental")
    for name, sql in tomllib.loads((FOLDER / "queries.toml").read_text()).items()
}


def tpch(orders: int) -> Workload:
    """Scale factor 1 has 1,500,000 orders. `CALL churn(FRACTION)` changes that share of the large tables."""
    sizes = {
        "orders": orders,
        "customers": orders // 10,
        "parts": orders // 8,
        "suppliers": max(orders // 150, 40),
    }
    return Workload(
        name="TPC-H shapes",
        schema=(FOLDER / "schema.sql").read_text(),
        indexes="",
        load=(FOLDER / "data.sql").read_text().format(**sizes),
        backlog="",
        changes=0,
        projects={"all": MODELS},
    )
