"""Installing other people's programs under build/peers."""

import fcntl
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from testbed.paths import ROOT

PEERS = ROOT / "build/peers"


def install_once(folder: Path, recipe: Sequence[str], install: Callable[[], object]) -> None:
    """Starts afresh if the recipe has changed, or if the last attempt did not finish."""
    stamp, wanted = folder / "installed.txt", "\n".join(recipe)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests run side by side.
        if stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Installing {folder.relative_to(ROOT)}", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        install()
        stamp.write_text(wanted)
