"""Running other people's programs."""

import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from testbed.project import CommandError
from testbed.waiting import wait_until


def call(*command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns its stdout."""
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=env)
    if done.returncode != 0:
        said = done.stdout[-2000:] + done.stderr[-4000:]
        raise CommandError(f"{Path(command[0]).name} exited with {done.returncode}:\n{said}")
    return done.stdout


class Daemon:
    """A program in the background, whose output goes to a new file."""

    def __init__(self, *command: str | Path, log: Path, env: Mapping[str, str] | None = None) -> None:
        self._log = log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Fails with the log as soon as the program ends."""
        try:
            wait_until(lambda: condition() or self._process.poll() is not None, what, timeout=120, pause=0.1)
            if self._process.returncode is not None:
                raise CommandError(f"exited with {self._process.returncode} before {what}")
        except BaseException as error:
            self.kill()
            error.add_note(self.log[-6000:])
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
