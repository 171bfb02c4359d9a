"""Checks that Picket's cost stays in proportion under load, at rest and at scale."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from cases import CORES, printed_figure, proc_number, sleeping_sandboxes, start_up_ns
from report import Outcome, format_figure
from sampling import sample, show_progress
from targets import Failure, JoiningTarget, Target, do_target

LOAD_TOLERANCE = 1.25
SCALE_TOLERANCE = 2
SCALE_FACTOR = 10
USUAL_POPULATIONS = {"threads": 200, "sockets": 1000, "files": 10000, "mappings": 2000}
REST_SECONDS = 10

Check = Callable[[], tuple[bool, str]]


class Checks:
    """Each check gives whether it holds, and the figures in words."""

    def __init__(self, picket: Target | None, baseline: Target, repeats: int) -> None:
        self.picket = picket
        self.baseline = baseline
        self.repeats = repeats

    def by_name(self) -> dict[str, Check]:
        build = ["./workloads", "build"]
        return {
            "busy-threads": partial(self.under_load, partial(printed_figure, [*build, 4 * CORES])),
            "four-sandboxes": partial(self.under_load, partial(printed_figure, build, copies=4)),
            "at-rest": self.at_rest,
            **{f"many-{kind}": partial(self.at_scale, kind) for kind in USUAL_POPULATIONS},
            "do-start": self.do_start,
        }

    def medians(self, measures: Mapping[str, Callable[[], float]]) -> list[float]:
        results = sample("cliffs", measures, self.repeats)
        for name, samples in results.items():
            if samples.failure:
                raise Failure(f"{name}: {samples.failure}")
        return [samples.median for samples in results.values()]

    def usual_and_hard(self, usual: Callable[[Target], float],
                       hard: Callable[[Target], float]) -> list[float]:
        """Picket's two costs, and then the baseline's."""
        assert self.picket
        return self.medians({f"{target.name}, {kind}": partial(measure, target)
                             for target in (self.picket, self.baseline)
                             for kind, measure in (("usual", usual), ("hard", hard))})

    def under_load(self, loaded_build: Callable[[Target], float]) -> tuple[bool, str]:
        usual, loaded, base_usual, base_loaded = self.usual_and_hard(
            partial(printed_figure, ["./workloads", "build"]), loaded_build)
        before, after = usual / base_usual, loaded / base_loaded
        return (after <= before * LOAD_TOLERANCE,
                f"the build takes {before:.2f}x {self.baseline.name} alone, {after:.2f}x loaded")

    def at_scale(self, kind: str) -> tuple[bool, str]:
        count = USUAL_POPULATIONS[kind]
        command = ["./probe", "time", f"among_{kind}"]
        usual, large, base_usual, base_large = self.usual_and_hard(
            partial(printed_figure, [*command, count]),
            partial(printed_figure, [*command, count * SCALE_FACTOR]))
        growth, base_growth = large / usual, base_large / base_usual
        return (growth <= max(SCALE_TOLERANCE, base_growth),
                f"{format_figure(usual, 'ns')} among {count:,}, {growth:.2f}x that among "
                f"{count * SCALE_FACTOR:,} ({self.baseline.name}: {base_growth:.2f}x)")

    def at_rest(self) -> tuple[bool, str]:
        def switches(pids: Iterable[int]) -> int:
            return sum(proc_number(status, key) for pid in pids
                       for status in Path(f"/proc/{pid}/task").glob("*/status")
                       for key in ("voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"))

        def ticks(pids: Iterable[int]) -> int:
            return sum(int(field) for pid in pids for field in
                       Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:13])

        assert self.picket
        show_progress(f"cliffs: watching a sleeping sandbox for {REST_SECONDS} s")
        with sleeping_sandboxes(self.picket, 1) as pids:
            before = switches(pids), ticks(pids)
            time.sleep(REST_SECONDS)
            woken, used = switches(pids) - before[0], ticks(pids) - before[1]
        return (not woken and not used,
                f"{woken} wake-ups and {used} ticks of CPU in {REST_SECONDS} s, "
                f"over {len(pids)} processes")

    def do_start(self) -> tuple[bool, str]:
        assert self.picket
        program = self.picket.prefix[0]
        targets = do_target("do", program), JoiningTarget("join", [program]), self.baseline
        fresh, joined, base = self.medians({target.name: partial(start_up_ns, target)
                                            for target in targets})
        return (fresh <= base / 2 and joined < fresh,
                f"picket do takes {format_figure(fresh, 'ns')}, in a named sandbox "
                f"{format_figure(joined, 'ns')}; {self.baseline.name} {format_figure(base, 'ns')}")


def run_checks(checks: Mapping[str, Check]) -> list[Outcome]:
    """Prints a line for each, and gives the same for JSON."""
    outcomes: list[Outcome] = []
    for name, check in checks.items():
        try:
            holds, detail = check()
        except Failure as failure:
            holds, detail = False, f"not measured: {failure}"
        show_progress("")
        print(f"{'ok' if holds else 'CLIFF':6}{name:16}{detail}", flush=True)
        outcomes.append({"check": name, "holds": holds, "detail": detail})
    return outcomes
