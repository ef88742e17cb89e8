"""Collects what the sanitizers find in any process, also one that is killed or whose output nobody reads."""

import os
import re
from pathlib import Path

# A log can also hold a sanitizer's warnings about its own work.
FINDING = re.compile(r"ERROR: \w+Sanitizer|runtime error:")


class Findings:
    """Covers the processes that are started after it is made. A build without sanitizers finds nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
            os.environ[variable] = f"{os.environ.get(variable, '')}:log_path='{folder}/log'"

    def require_none(self) -> None:
        """Raises with the reports since the last call, if there are any."""
        reports = []
        for path in sorted(self._folder.iterdir()):
            if FINDING.search(text := path.read_text(errors="replace")):
                reports.append(text)
                path.unlink()
        if reports:
            raise AssertionError("\n".join(reports))
