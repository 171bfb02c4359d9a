"""Times the same work natively, on each of Picket's platforms and under other OCI runtimes."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

import report
from cases import Case, all_cases, busy_cores, start_up_ns
from chart import draw_chart
from cliffs import Check, Checks, run_checks
from sampling import printable, sample
from targets import Failure, Target, find_targets

LOADS: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "idle": contextlib.nullcontext, "busy": busy_cores,
}
# What `picket bench` measures unless it is told otherwise: the probe's groups.
DEFAULT_NAMES = ["syscalls", "files", "mappings", "processes", "signals", "ipc", "network"]


def parse_arguments() -> argparse.Namespace:
    """runsc-compat/commands/bench.c has the same flags, with their help."""
    parser = argparse.ArgumentParser(prog="picket bench", description=__doc__)
    parser.add_argument("picket")
    parser.add_argument("--containers", action="store_true")
    parser.add_argument("--runtime", action="append", default=[])
    parser.add_argument("--target", action="append", default=[])
    parser.add_argument("--load", default="idle")
    parser.add_argument("--repeats", default="5")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--svg", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_intermixed_args()
    if not arguments.repeats.isdecimal() or not 1 <= int(arguments.repeats[:9]) <= 1000:
        raise Failure(f"--repeats is {arguments.repeats!r}; give a number from 1 to 1000")
    arguments.repeats = int(arguments.repeats)
    require_known("--load", [arguments.load], [*LOADS, "both"])
    arguments.containers |= bool(arguments.runtime)
    if arguments.containers and os.geteuid() != 0:
        raise Failure("containers need root; use sudo, or leave out --containers and --runtime")
    outputs: list[Path | None] = [arguments.json, arguments.svg]
    for path in filter(None, outputs):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise Failure(f"cannot write {path}; name a file in a writable directory")
    return arguments


def require_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise Failure(f"unknown {what} {name!r}; choose from {', '.join(known)}")


def working_targets(arguments: argparse.Namespace) -> list[Target]:
    targets = find_targets(arguments.picket, arguments.containers, arguments.runtime)
    require_known("--target", arguments.target, [target.name for target in targets])
    working = []
    for target in targets:
        if arguments.target and target.name not in arguments.target:
            continue
        try:
            start_up_ns(target)
            working.append(target)
        except Failure as failure:
            print(printable(f"leaving out {target.name}, which cannot run here: {failure}"))
    if not working:
        raise Failure("no target can run here; `picket doctor` may say why")
    return working


def choose_cases(cases: Iterable[Case], names: Collection[str]) -> list[Case]:
    chosen = []
    for case in cases:
        if not {"all", case.group, case.name} & set(names):
            continue
        if missing := case.missing_programs():
            print(f"leaving out {case.name}, which needs {' and '.join(missing)}")
        else:
            chosen.append(case)
    return chosen


def measure_table(cases: Sequence[Case], load: str, targets: Sequence[Target], baseline: str,
                  repeats: int) -> list[report.Row]:
    names = [target.name for target in targets]
    rows = []
    report.print_heading(load, names, baseline)
    with LOADS[load]():
        for number, case in enumerate(cases, 1):
            measures = {target.name: partial(case.measure, target) for target in targets}
            samples = sample(f"[{number}/{len(cases)}] {case.name}", measures, repeats)
            rows.append(report.Row(case, load, samples, baseline))
            report.print_row(rows[-1])
    report.print_summary(rows, names)
    return rows


def choose_checks(checks: Checks, names: Collection[str]) -> dict[str, Check]:
    chosen = {name: check for name, check in checks.by_name().items()
              if {"cliffs", name} & set(names)}
    if chosen and not (checks.picket and checks.baseline.name == "runc"):
        raise Failure("the cliff checks compare picket with runc; they need both, and --containers")
    return chosen


def main() -> int:
    arguments = parse_arguments()
    names, cases = arguments.names or DEFAULT_NAMES, all_cases()
    require_known("case or group", names, dict.fromkeys(
        ["all", *(case.group for case in cases), *(case.name for case in cases), "cliffs",
         *Checks(None, Target("native", []), 0).by_name()]))

    targets = working_targets(arguments)
    by_name = {target.name: target for target in targets}
    baseline = by_name.get("runc", targets[0])
    checks = choose_checks(Checks(by_name.get("picket"), baseline, arguments.repeats), names)
    cases = choose_cases(cases, names)
    if arguments.svg and not cases:
        raise Failure("--svg has no case to draw; name one, or a group")

    tables = [measure_table(cases, load, targets, baseline.name, arguments.repeats)
              for load in LOADS if cases and arguments.load in (load, "both")]
    rows = [row for table in tables for row in table]
    cliffs = run_checks(checks)
    if arguments.json:
        document = report.as_document(targets, baseline.name, rows, cliffs)
        arguments.json.write_text(json.dumps(document, indent=1) + "\n")
    if arguments.svg:
        arguments.svg.write_text(draw_chart(tables[0]))
    # Another runtime's failure is a result; Picket's is a fault.
    failed = any(samples.failure for row in rows for name, samples in row.samples.items()
                 if name.startswith("picket"))
    return int(failed or not all(cliff["holds"] for cliff in cliffs))


if __name__ == "__main__":
    # Whatever ends the run, its sandboxes are taken down on the way out.
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        sys.exit(printable(f"picket: {error}"))
