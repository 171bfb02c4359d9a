"""What is measured. Every figure is a cost: nanoseconds, or bytes."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from targets import LIMIT_SECONDS, PATH, PROBE, Failure, Target

CORES = len(os.sched_getaffinity(0))
GROUPS = ["syscalls", "files", "mappings", "processes", "signals", "ipc", "network", "programs",
          "start-up", "memory"]
WORKLOAD_NEEDS: dict[str, list[str]] = {
    "shell": [], "python": ["python3"], "node": ["node"], "build": ["make", "cc"], "git": ["git"],
    "search": [], "sqlite": ["sqlite3"], "http": ["node"],
}
SLEEPING_SANDBOXES = 8
SETTLE_SECONDS = 2


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    unit: str
    measure: Callable[[Target], float]
    needs: tuple[str, ...] = ()

    def missing_programs(self) -> list[str]:
        return [program for program in self.needs if not shutil.which(program, path=PATH)]


def printed_figure(arguments: Sequence[str | int], target: Target, copies: int = 1) -> float:
    """The mean of what some copies of a command print, each in its own sandbox, all at once."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(target.prepare(*arguments)) for _ in range(copies)]
        for run in runs:
            run.start()
        total = sum(run.figure() for run in runs)
    return total / copies


def start_up_ns(target: Target) -> int:
    with target.prepare("true") as run:
        return run.elapsed_ns()


def descendants(pid: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(path.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.parent.name))
    found = list(children.get(pid, []))
    for child in found:
        found += children.get(child, [])
    return found


@contextlib.contextmanager
def sleeping_sandboxes(target: Target, count: int) -> Iterator[list[int]]:
    """Gives the pids of every host process that they consist of."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(target.prepare("sh", "-c", ": >started; exec sleep 1000"))
                for _ in range(count)]
        deadline = time.monotonic() + LIMIT_SECONDS
        processes = []
        for run in runs:
            process = run.start([PROBE, "adopt", *run.detached_command])
            processes.append(process)
            while not (run.work / "started").exists():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"it did not start: {run.last_line()}")
                time.sleep(0.01)
        time.sleep(SETTLE_SECONDS)
        families = [descendants(process.pid) for process in processes]
        if not all(families):
            raise Failure("a sandbox ended in its sleep, or left no process to watch")
        yield [pid for family in families for pid in family]


def proc_number(path: str | Path, key: str) -> int:
    """The number after `key` in a file of /proc, or 0 if the process has gone."""
    try:
        lines = Path(path).read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    except PermissionError:
        raise Failure(f"only root may read {path}") from None
    return next((int(line.split()[1]) for line in lines if line.startswith(key)), 0)


def sleeping_bytes(target: Target) -> float:
    """Proportional set size, with several sandboxes to share what can be shared."""
    with sleeping_sandboxes(target, SLEEPING_SANDBOXES) as pids:
        kilobytes = sum(proc_number(f"/proc/{pid}/smaps_rollup", "Pss:") for pid in pids)
        return kilobytes * 1024 / SLEEPING_SANDBOXES


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    """Keeps every core busy, from outside any sandbox."""
    with subprocess.Popen([PROBE, "spin", str(CORES)]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def all_cases() -> list[Case]:
    listing = subprocess.run([PROBE, "list"], capture_output=True, text=True, check=True).stdout
    cases = [Case(group, name.replace("_", "-"), "ns",
                  partial(printed_figure, ["./probe", "time", name]))
             for group, name in map(str.split, listing.splitlines()) if group in GROUPS]
    cases += [Case("programs", name, "ns", partial(printed_figure, ["./workloads", name]),
                   tuple(needs)) for name, needs in WORKLOAD_NEEDS.items()]
    cases.append(Case("start-up", "start", "ns", start_up_ns))
    cases.append(Case("memory", "sleeping", "bytes", sleeping_bytes))
    return sorted(cases, key=lambda case: (GROUPS.index(case.group), case.name))
