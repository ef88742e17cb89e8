"""The versions that a history must hold, from its model's rows after every commit."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from testbed import Model, Row


@dataclass
class Version:
    row: Row
    version_id: int
    valid_from: datetime
    valid_to: datetime | None = None


class History:
    def __init__(self, model: Model, columns: list[str]) -> None:
        self.key_places = [columns.index(column) for column in model.key]
        self.overwrite_places = {columns.index(column) for column in model.overwrite}
        self.versions: dict[Row, list[Version]] = defaultdict(list)
        self.last_id = 0

    def observe(self, rows: list[Row], time: datetime) -> None:
        current = self._unique_rows(rows)
        for key in dict.fromkeys([*self.versions, *current]):
            versions, row = self.versions[key], current.get(key)
            if row is not None:
                for version in versions:
                    version.row = self._overwritten(version.row, row)
            if versions and versions[-1].valid_to is None:
                if versions[-1].row == row:
                    continue
                versions[-1].valid_to = time
            if row is not None:
                self.last_id += 1
                versions.append(Version(row, self.last_id, time))

    def rows(self) -> list[Row]:
        return [
            (*version.row, version.version_id, number, version.valid_from, version.valid_to)
            for versions in self.versions.values()
            for number, version in enumerate(versions, 1)
        ]

    def _unique_rows(self, rows: list[Row]) -> dict[Row, Row]:
        """A key that repeats or holds a NULL has no current version."""
        by_key = defaultdict(list)
        for row in rows:
            by_key[tuple(row[place] for place in self.key_places)].append(row)
        return {key: found[0] for key, found in by_key.items() if len(found) == 1 and None not in key}

    def _overwritten(self, old: Row, new: Row) -> Row:
        return tuple((new if place in self.overwrite_places else old)[place] for place in range(len(old)))
