"""A source, some models and a list of commits, as the files in tests/scenarios hold them."""

import json
import tomllib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from testbed import Model
from testbed.project import toml_table


class Then(StrEnum):
    """What happens to Headrace after a commit."""

    HOLD = "hold"  # Nothing, so that the commit shares a batch with the next.
    ONCE = "once"  # `run --once`, and everything is compared.
    WAIT = "wait"  # `run` is going; `wait`, and everything is compared.
    KILL = "kill"  # `run` is going, and is killed.


MODES = {"stepwise": Then.ONCE, "batched": Then.HOLD, "live": Then.WAIT}


@dataclass(frozen=True)
class Scenario:
    name: str
    setup: str
    models: dict[str, Model]  # Each after those that it reads.
    commits: list[str]
    schedule: list[Then] = field(default_factory=list)  # One for each commit.
    expect: dict[str, list[list[Any]]] = field(default_factory=dict)  # Queries and their rows, at the end.
    path: str = ""  # HEADRACE_PATH

    def to_toml(self) -> str:
        commits = "".join(f"  {json.dumps(commit, ensure_ascii=False)},\n" for commit in self.commits)
        return (
            f"[[scenario]]\nname = {json.dumps(self.name)}\nsetup = '''\n{self.setup}\n'''\n"
            f"commits = [\n{commits}]\nschedule = {json.dumps(self.schedule)}\n"
            f"path = {json.dumps(self.path)}\n\n"
        ) + "".join(toml_table(f"scenario.models.{name}", vars(model)) for name, model in self.models.items())


def read_model(entry: str | dict[str, Any]) -> Model:
    settings: dict[str, Any] = {"sql": entry} if isinstance(entry, str) else entry
    return Model(**{"refresh": "incremental"} | settings)


def read_scenarios(path: Path) -> list[Scenario]:
    scenarios = []
    for entry in tomllib.loads(path.read_text(encoding="utf-8"))["scenario"]:
        entry["models"] = {name: read_model(model) for name, model in entry.get("models", {}).items()}
        entry["schedule"] = [Then(word) for word in entry.get("schedule", [])]
        scenarios.append(Scenario(**entry))
    return scenarios
