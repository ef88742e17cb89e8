"""Prints each figure as it is measured."""

from dataclasses import dataclass

from bench.processes import MEGABYTE


@dataclass(frozen=True)
class Target:
    bound: float
    at_least: bool

    def verdict(self, value: float, unit: str) -> str:
        met = value >= self.bound if self.at_least else value <= self.bound
        return f"target {'>=' if self.at_least else '<='} {self.bound:g}{unit}: {'met' if met else 'MISSED'}"


def at_least(bound: float) -> Target:
    return Target(bound, at_least=True)


def at_most(bound: float) -> Target:
    return Target(bound, at_least=False)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def line(label: str, *cells: str) -> None:
    print((f"  {label:<40}" + "  ".join(cell for cell in cells if cell)).rstrip(), flush=True)


def figure(value: float, unit: str, target: Target | None = None) -> str:
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    text = f"{value:>9,.{digits}f}{unit}"
    return f"{text} ({target.verdict(value, unit)})" if target else text


def milliseconds(seconds: float, target: Target | None = None) -> str:
    return figure(seconds * 1000, " ms", target)


def megabytes(size: float, what: str = "peak", target: Target | None = None) -> str:
    return figure(size / MEGABYTE, f" MB {what}") + (
        f" ({target.verdict(size / MEGABYTE, ' MB')})" if target else ""
    )
