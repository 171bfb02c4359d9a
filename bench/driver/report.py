"""Results as a table and as JSON."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from cases import CORES, Case
from sampling import Samples
from targets import Target

FORMAT_VERSION = 1
NAME_WIDTH = 20
CELL_WIDTH = 24
SCALES = {"ns": (1000, ["ns", "us", "ms", "s"]), "bytes": (1024, ["B", "KiB", "MiB", "GiB"])}


class Host(TypedDict):
    cpu: str
    cores: int
    kernel: str


class Outcome(TypedDict):
    check: str
    holds: bool
    detail: str


@dataclass
class Row:
    case: Case
    load: str
    samples: dict[str, Samples]  # by target name
    baseline: str

    def ratio(self, target: str) -> float | None:
        """None if either side failed."""
        ours, theirs = self.samples[target], self.samples[self.baseline]
        return None if ours.failure or theirs.failure else ours.median / theirs.median


def format_figure(value: float, unit: str) -> str:
    step, names = SCALES[unit]
    for name in names:
        if value < 999.5 or name == names[-1]:
            break
        value /= step
    return f"{value:.3g} {name}"


def format_cell(row: Row, target: str) -> str:
    samples, ratio = row.samples[target], row.ratio(target)
    if samples.failure:
        return "failed"
    figure = f"{format_figure(samples.median, row.case.unit)} {f'~{samples.spread:.0%}':>4}"
    return f"{figure} {ratio:6.2f}x" if ratio is not None else figure


def print_line(name: str, cells: Iterable[str]) -> None:
    print(f"{name:{NAME_WIDTH}}" + "".join(f"{cell:>{CELL_WIDTH}}" for cell in cells), flush=True)


def print_heading(load: str, targets: Iterable[str], baseline: str) -> None:
    print(f"\n{load} host: median, ~spread (half the range), and ratio to {baseline}")
    print_line("", targets)


def print_row(row: Row) -> None:
    print_line(row.case.name, [format_cell(row, target) for target in row.samples])


def print_summary(rows: Sequence[Row], targets: Sequence[str]) -> None:
    print("geometric means")
    for group in dict.fromkeys(row.case.group for row in rows):
        columns = [[row.ratio(target) for row in rows if row.case.group == group]
                   for target in targets]
        print_line(f"  {group}", [f"{statistics.geometric_mean(filter(None, ratios)):.2f}x"
                                  if all(ratios) else "incomplete" for ratios in columns])
    for row in rows:
        for target, samples in row.samples.items():
            if samples.failure:
                print(f"{row.case.name} failed on {target}: {samples.failure}")


def describe_host() -> Host:
    models = [line.partition(":")[2].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    return {"cpu": models[0] if models else "unknown", "cores": CORES,
            "kernel": os.uname().release}


def as_document(targets: Iterable[Target], baseline: str, rows: Iterable[Row],
                cliffs: list[Outcome]) -> dict[str, Any]:
    def cell(row: Row, target: str) -> dict[str, Any]:
        samples = row.samples[target]
        if samples.failure:
            return {"failure": samples.failure}
        return {"median": samples.median, "ratio": row.ratio(target), "samples": samples.values}

    return {
        "version": FORMAT_VERSION,
        "host": describe_host(),
        "targets": {target.name: target.prefix for target in targets},
        "baseline": baseline,
        "results": [{"group": row.case.group, "case": row.case.name, "load": row.load,
                     "unit": row.case.unit,
                     "targets": {target: cell(row, target) for target in row.samples}}
                    for row in rows],
        "cliffs": cliffs,
    }
