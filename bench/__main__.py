import argparse
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from bench.cases import commands, latency, peers, resources, scaling, source_cost, sources, throughput
from bench.checks import WrongResultError
from bench.replay import prepare, replay
from bench.stage import Options
from testbed import CommandError

# These share one source, one backlog and one run of the subscription.
SHOP_CASES = {
    "staging": "the shop's first copy and backlog, with no model",
    "join": "the same, with the three-way join",
    "star": "the same, with a history dimension, the join and an aggregate",
}
OTHER_CASES: dict[str, Callable[[Options], None]] = {
    "latency": latency.latency,
    "many-tables": throughput.two_hundred_tables,
    "one-among-many": scaling.one_among_many,
    "scaling": scaling.table_size,
    "tpch": scaling.tpch_shapes,
    "hot-key": throughput.hot_key_growth,
    "shapes": throughput.untuned_shapes,
    "source-cost": source_cost.source_cost,
    "memory": resources.memory,
    "soak": resources.soak,
    "commands": commands.commands,
    "peers": peers.peers,
    "standby": sources.standby,
    "comparisons": sources.comparisons,
}
DEFAULT_CASES = [*SHOP_CASES, "latency", "many-tables"]


def parse_arguments() -> argparse.Namespace:
    summaries = SHOP_CASES | {name: case.__doc__ for name, case in OTHER_CASES.items()}
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Measures Headrace beside PostgreSQL's own binary subscription, and checks the results.",
        epilog="cases:\n" + "\n".join(f"  {name:<16}{summary}" for name, summary in summaries.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        metavar="CASE",
        choices=list(summaries),
        help=f"default: {' '.join(DEFAULT_CASES)}",
    )
    add("--scale", type=float, default=1, help="multiplies rows and changes; the targets are for 1")
    add("--duration", type=float, metavar="SECONDS", help="of each steady load")
    add("--no-subscription", action="store_true", help="skip the baseline, and so the ratios")
    saved = parser.add_mutually_exclusive_group().add_argument
    saved("--prepare", type=Path, metavar="DIR", help="save the shop's backlog in a new folder")
    saved("--replay", type=Path, metavar="DIR", help="time `run --once` on a saved backlog")
    add("--under", default="", metavar="COMMAND", help="with --replay: a profiler to run it under")
    add("--no-check", action="store_true", help="with --replay: skip checking the results")

    arguments = parser.parse_args()
    if arguments.scale <= 0:
        parser.error("--scale must be above 0")
    if (arguments.prepare or arguments.replay) and not set(arguments.cases) <= set(SHOP_CASES):
        parser.error(f"--prepare and --replay take these cases: {' '.join(SHOP_CASES)}")
    if (arguments.under or arguments.no_check) and not arguments.replay:
        parser.error("--under and --no-check need --replay")
    if arguments.prepare and arguments.prepare.exists():
        parser.error(f"{arguments.prepare} exists; name a new folder")
    if arguments.replay and not (arguments.replay / "manifest.json").exists():
        parser.error(f"{arguments.replay} holds no backlog; make one with --prepare")
    return arguments


def run_cases(names: list[str], options: Options) -> None:
    print(f"{os.process_cpu_count()} cores shared by all processes, scale {options.scale:g}")
    if shop_cases := [name for name in SHOP_CASES if name in names]:
        throughput.shop_race(shop_cases, options)
    for name in names:
        if name in OTHER_CASES:
            OTHER_CASES[name](options)


def main() -> None:
    arguments = parse_arguments()
    options = Options(arguments.scale, not arguments.no_subscription, arguments.duration)
    if arguments.prepare:
        prepare(arguments.prepare.resolve(), arguments.cases or list(SHOP_CASES), options)
    elif arguments.replay:
        under = shlex.split(arguments.under)
        replay(arguments.replay.resolve(), arguments.cases, under, check=not arguments.no_check)
    else:
        run_cases(arguments.cases or DEFAULT_CASES, options)


if __name__ == "__main__":
    try:
        main()
    except (CommandError, WrongResultError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
