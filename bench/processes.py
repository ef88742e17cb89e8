"""What processes cost, from /proc."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from testbed import CommandError, Project

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def memory_bytes(pid: int, field: str = "VmHWM") -> int:
    """The peak of resident memory, or with VmRSS its present size. 0 once the process has exited."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(field):
            return int(line.split()[1]) * 1024
    return 0


def cpu_seconds(pid: int, *, with_reaped_children: bool = False) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_reaped_children else 13])) / TICKS_PER_SECOND


def machine_ticks() -> tuple[int, int]:
    """Idle and total, over all cores."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def measure(project: Project, *arguments: str, under: Sequence[str] = ()) -> Cost:
    """Times a command from start to exit, and throws its output away."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        command = [*under, *project.command(*arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, env=project.environment
        ) as child:
            peak = watch_until_exit(child, start + project.timeout)
            cost = Cost(time.perf_counter() - start, cpu_seconds(child.pid), peak)
        errors.seek(0)
        if child.returncode != 0:
            raise CommandError(
                f"headrace {arguments[0]} exited with {child.returncode}:\n{errors.read()[-4000:]}"
            )
        if under:
            print(errors.read(), end="")
    return cost


def watch_until_exit(child: subprocess.Popen[bytes], deadline: float) -> int:
    """Returns its peak memory, and leaves it unreaped. getrusage would count this interpreter's peak too."""
    exit_watcher = threading.Thread(target=os.waitid, args=(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT))
    exit_watcher.start()
    peak = 0
    try:
        while exit_watcher.is_alive():
            peak = max(peak, memory_bytes(child.pid))
            if time.perf_counter() > deadline:
                raise CommandError(f"{child.args!r} ran past its time limit")
            exit_watcher.join(0.01)
    except BaseException:
        child.kill()
        exit_watcher.join()
        raise
    return peak
