"""A Headrace project, driven through the command line as a user drives it."""

import json
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import duckdb

from testbed.database import Database
from testbed.paths import HEADRACE, clean_environment
from testbed.rows import Record, Row, as_rows, parse_json


class CommandError(Exception):
    """A headrace command failed."""


@dataclass(frozen=True)
class Model:
    sql: str
    key: Sequence[str] = ()
    history: bool = False
    overwrite: Sequence[str] = ()
    refresh: str | None = None


def toml_value(value: object) -> str:
    """JSON spells strings, booleans and lists as TOML does."""
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{toml_value(name)} = {toml_value(each)}" for name, each in value.items()) + "}"
        )
    return json.dumps(value, ensure_ascii=False)


def toml_table(header: str, values: Mapping[str, object]) -> str:
    """Leaves out what is unset."""
    pairs = [f"{name} = {toml_value(value)}\n" for name, value in values.items() if value]
    return f"[{header}]\n{''.join(pairs)}\n" if pairs else ""


def connect_duckdb(path: Path | str = ":memory:", *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only, config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    # It gives wrong rows for a join of a subquery with a LIMIT.
    connection.execute("SET disabled_optimizers = 'join_filter_pushdown'")
    return connection


class Project:
    """A project folder. Leaving a `with` block kills its `run`, and keeps the files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = clean_environment()
        self.process: subprocess.Popen[bytes] | None = None
        self.timeout: float = 300
        self.launcher: list[str] = []  # A program that sets the stage, and then becomes headrace.
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process:
            self.kill()

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, encoding="utf-8")

    def copy_from(self, other: Path) -> None:
        """Takes another project's settings and models, and none of its state."""
        shutil.copy(other / "headrace.toml", self.folder)
        shutil.copytree(other / "models", self.folder / "models")

    def configure(
        self,
        source: Database | str,
        tables: Sequence[str] = (),
        models: Mapping[str, Model | str] | None = None,
        settings: Mapping[str, object] | None = None,
        **warehouse: str,
    ) -> None:
        """Writes headrace.toml, where `src` is the one source and has `settings`, and replaces the models."""
        url = source if isinstance(source, str) else source.url
        config = toml_table("warehouse", warehouse) + toml_table(
            "sources.src", {"url": url, "tables": tables, **(settings or {})}
        )
        for old in self.folder.glob("models/*.sql"):
            old.unlink()
        for name, given in (models or {}).items():
            settings = vars(Model(given) if isinstance(given, str) else given).copy()
            self.write(f"models/{name}.sql", settings.pop("sql") + "\n")
            config += toml_table(f"models.{name}", settings)
        self.write("headrace.toml", config)

    def command(self, *arguments: str) -> list[str]:
        return [*self.launcher, str(HEADRACE), "-C", str(self.folder), *arguments]

    def attempt(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail."""
        return subprocess.run(
            self.command(*arguments),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            env=self.environment,
            timeout=self.timeout,
        )

    def call(self, *arguments: str) -> str:
        """Runs a command that must succeed, and returns its stdout."""
        done = self.attempt(*arguments)
        if done.returncode != 0:
            message = f"headrace {arguments[0]} exited with {done.returncode}:\n"
            message += done.stdout[-2000:] + done.stderr[-4000:]
            raise CommandError(message + (f"\nrun's log:\n{self.log[-4000:]}" if self.process else ""))
        return done.stdout

    def refusal(self, *arguments: str) -> str:
        """Runs a command that must fail, and returns its stderr."""
        done = self.attempt(*arguments)
        assert done.returncode == 1 and "internal error" not in done.stderr, done
        return done.stderr

    def dies_at(self, step: str, nth: int, *arguments: str) -> bool:
        """Has a command killed at its nth visit to a step. Returns false if it succeeded before that."""
        self.environment["HEADRACE_KILL_AT"] = f"{step}:{nth}"
        done = self.attempt(*arguments)
        del self.environment["HEADRACE_KILL_AT"]
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return done.returncode != 0

    def status(self, name: str) -> Record:
        """The row of one source, table or model."""
        rows: list[Record] = parse_json(self.call("status", "--format", "json"))
        (row,) = (each for each in rows if each["name"] == name)
        return row

    def files_with(self, text: str) -> list[str]:
        """The names of the project's files that hold these bytes."""
        files = (each for each in self.folder.rglob("*") if each.is_file())
        return sorted(each.name for each in files if text.encode() in each.read_bytes())

    def records(self, select: str) -> list[Record]:
        return list(parse_json(self.call("query", "--format", "json", select)))

    def rows(self, select: str) -> list[Row]:
        return as_rows(self.records(select))

    def catch_up(self) -> None:
        """Makes everything committed so far visible: `wait` if started, else `run --once`."""
        if self.process:
            self.call("wait")
        else:
            self.call("run", "--once")

    def start(self) -> None:
        """Starts `run` in the background, and returns at once. Its output goes to `log`."""
        assert self.process is None, "run is already started"
        with (self.folder / "run.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command("run"), stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment
            )

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals `run`, and returns its exit status."""
        assert self.process, "run is not started"
        self.process.send_signal(how)
        status = self.process.wait(self.timeout)
        self.process = None
        return status

    def kill(self) -> int:
        return self.stop(signal.SIGKILL)

    @property
    def pid(self) -> int:
        assert self.process, "run is not started"
        return self.process.pid

    @property
    def log(self) -> str:
        path = self.folder / "run.log"
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def warehouse_path(self) -> Path:
        return self.folder / "warehouse.duckdb"

    @contextmanager
    def warehouse(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """The file as any DuckDB client sees it. `run` must not be going."""
        with connect_duckdb(self.warehouse_path, read_only=True) as connection:
            yield connection
