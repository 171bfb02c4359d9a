"""What is measured. Every figure is a cost: nanoseconds, or bytes."""

import contextlib
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from targets import LIMIT_SECONDS, PATH, PROBE, Failure

CORES = len(os.sched_getaffinity(0))
GROUPS = ["syscalls", "files", "mappings", "processes", "signals", "ipc", "network", "programs",
          "start-up", "memory"]
WORKLOAD_NEEDS = {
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
    measure: Callable
    needs: tuple = ()

    def missing_programs(self):
        return [program for program in self.needs if not shutil.which(program, path=PATH)]


def printed_figure(arguments, target, copies=1):
    """The mean of what some copies of a command print, each in its own sandbox, all at once."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(target.prepare(*arguments)) for _ in range(copies)]
        for run in runs:
            run.start()
        return sum(run.figure() for run in runs) / copies


def start_up_ns(target):
    with target.prepare("true") as run:
        return run.elapsed_ns()


def descendants(pid):
    children = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(path.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.parent.name))
    found = list(children.get(pid, []))
    for child in found:
        found += children.get(child, [])
    return found


@contextlib.contextmanager
def sleeping_sandboxes(target, count):
    """Gives the pids of every host process that they consist of."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(target.prepare("sh", "-c", ": >started; exec sleep 1000"))
                for _ in range(count)]
        deadline = time.monotonic() + LIMIT_SECONDS
        for run in runs:
            run.start([PROBE, "adopt", *run.detached_command])
            while not (run.work / "started").exists():
                if run.process.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"it did not start: {run.last_line()}")
                time.sleep(0.01)
        time.sleep(SETTLE_SECONDS)
        yield [pid for run in runs for pid in descendants(run.process.pid)]


def proc_number(path, key):
    """The number after `key` in a file of /proc, or 0 if the process has gone."""
    try:
        lines = Path(path).read_text(errors="replace").splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    except PermissionError:
        raise Failure(f"only root may read {path}") from None
    return next((int(line.split()[1]) for line in lines if line.startswith(key)), 0)


def sleeping_bytes(target):
    """Proportional set size, with several sandboxes to share what can be shared."""
    with sleeping_sandboxes(target, SLEEPING_SANDBOXES) as pids:
        kilobytes = sum(proc_number(f"/proc/{pid}/smaps_rollup", "Pss:") for pid in pids)
        return kilobytes * 1024 / SLEEPING_SANDBOXES


@contextlib.contextmanager
def busy_cores():
    """Keeps every core busy, from outside any sandbox."""
    with subprocess.Popen([PROBE, "spin", str(CORES)]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def all_cases():
    listing = subprocess.run([PROBE, "list"], capture_output=True, text=True, check=True).stdout
    cases = [Case(group, name.replace("_", "-"), "ns",
                  partial(printed_figure, ["./probe", "time", name]))
             for group, name in map(str.split, listing.splitlines()) if group in GROUPS]
    cases += [Case("programs", name, "ns", partial(printed_figure, ["./workloads", name]),
                   tuple(needs)) for name, needs in WORKLOAD_NEEDS.items()]
    cases.append(Case("start-up", "start", "ns", start_up_ns))
    cases.append(Case("memory", "sleeping", "bytes", sleeping_bytes))
    return sorted(cases, key=lambda case: (GROUPS.index(case.group), case.name))
