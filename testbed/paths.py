"""Where the programs are. HEADRACE and PG_BINDIR point the suites at other builds."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADRACE = Path(os.environ.get("HEADRACE") or ROOT / "build/release/headrace").absolute()
PG_BINDIR = Path(os.environ.get("PG_BINDIR") or ROOT / "build/env/bin").absolute()


def clean_environment() -> dict[str, str]:
    """The environment without libpq's variables, which could redirect a client to a real server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}
