"""Timing other people's programs."""

import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from bench.processes import Cost, cpu_seconds, watch_until_exit
from bench.subscription import PATIENCE
from testbed import CommandError


def run(
    *command: str | Path, folder: Path | None = None, env: Mapping[str, str] | None = None
) -> tuple[Cost, str]:
    """Times a command from start to exit, and returns its stdout too."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        ) as child:
            peak = watch_until_exit(child, start + PATIENCE)
            cost = Cost(time.perf_counter() - start, cpu_seconds(child.pid), peak)
        output.seek(0)
        errors.seek(0)
        if child.returncode != 0:
            said = output.read()[-2000:] + errors.read()[-4000:]
            raise CommandError(f"{Path(command[0]).name} exited with {child.returncode}:\n{said}")
        return cost, output.read()
