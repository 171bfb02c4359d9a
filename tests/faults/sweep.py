"""Fails each of the sentry's allocations and host calls in turn, and judges what follows."""
import argparse
import errno
import signal
import sys
import time
from pathlib import Path

import peers
import sites
from sandbox import BUILD, run_script

SENTRY = BUILD / "picket-sentry"
LOG = BUILD / "sweep.log"

# Guest tests: the runtime's flags, and the files to take tests from (all, if none).
GUEST_SWEEPS = {
    "seccomp": ("--platform=seccomp", []),
    "ptrace": ("--platform=ptrace", ["process_exec", "entry"]),
    "notify": ("--platform=notify", ["process_exec", "entry"]),
    "overlay": ("--overlay2=root:memory", ["names", "attributes", "descriptors"]),
}

# Each is run again and again, with one fault anywhere from the sentry's start to its end.
SCRIPTS = {
    "policy": """
        cd work
        picket do --max-write 8k --allow-host 127.0.0.1:7007 --allow-host 127.0.0.1:7008 \\
            --publish 7009 --read "$TESTS" -- "$TESTS/fault-driver" --helper live_under_policy
    """,
    "start": """
        mkdir rootfs/copied rootfs/copied/inner && echo text >rootfs/copied/inner/file
        configure '.mounts += [{destination: "/copied", type: "tmpfs", options: ["tmpcopyup"]}]
            | .process.cwd = "/copied/new"
            | .process.env = ["PATH=/usr/bin"] | .linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW"}'
        picket run "$box"
    """,
    "control": """
        configure '.process.args = ["sleep", "100"]'
        picket run --detach "$box"
        trap 'picket delete --force "$box"' EXIT
        picket exec "$box" true
        picket ps "$box"
        picket profile --seconds 1 "$box"
    """,
    "terminal": """
        configure '.process.terminal = true | .process.args = ["/tests/fault-driver", "--helper",
            "use_terminal"]'
        script --quiet --return --command "$PICKET run $box" /dev/null
    """,
    "copy-up": """
        mkdir -p rootfs/data/tree/inner && echo text | tee rootfs/data/{file,gone,tree/inner/file}
        setcap cap_net_raw=p rootfs/data/file && ln -s file rootfs/data/link
        configure '.root.readonly = false | .process.args = ["/tests/fault-driver", "--helper",
            "change_lower_files"]'
        picket --overlay2=root:memory run "$box"
    """,
}

# What a guest may be told of a shortage, besides the error that was injected.
SHORTAGES = {"ENOMEM", "ENOBUFS", "EAGAIN", "ENOSPC", "ENOLCK", "ENFILE", "EMFILE", "EIO"}
# Where Linux, too, has no better error to give.
OTHER_ERRORS = {"space_copy": "EFAULT", "tcp_admit_callers": "ECONNREFUSED",
                "connect_locked": "ECONNABORTED"}


class Sweep:
    def __init__(self, options):
        self.options = options
        self.tried = set()
        self.runs = []

    def plan(self, armed):
        return " ".join([f"{self.options.depth:x}", str(int(armed)), *self.tried])

    def record(self, runs):
        self.runs += runs
        self.tried |= {run.key for run in runs if run.key}

    def guest_tests(self, name, flags, prefixes):
        """After a crash or a hang, a new sandbox goes on with the calls that are left."""
        arguments = ["/tests/fault-driver", str(self.options.patience),
                     *(self.options.tests or prefixes)]
        while True:
            runs, status = run_script(name, f'picket {flags} run "$box" <>input',
                                      self.plan(False), arguments, overlay="overlay" in flags)
            self.record(runs)
            if status:
                runs[-1].accident = runs[-1].accident or f"the sandbox's end, with status {status}"
            if not status or not runs[-1].key:
                return

    def script(self, name, script):
        while True:
            (run,), status = run_script(name, script, self.plan(True))
            run.verdict = "failed" if status else "passed"
            self.record([run])
            if status and not run.key:
                run.accident = run.accident or "a failure with no fault"
            # What a guest makes of an errno, or of a lost connection, is its own affair.
            elif status not in (0, 128 + signal.SIGALRM) and not run.output and not run.syscall:
                run.accident = run.accident or f"status {status} with no message"
            if not run.key:
                return


def is_misleading(run, places):
    """True if the guest was given an error that sends it looking for another cause."""
    if run.verdict != "failed" or not run.outcome.startswith("E"):
        return False
    functions = {place.split()[0] for address in run.stack for place in places[address]}
    return run.outcome not in SHORTAGES | {errno.errorcode[run.error],
                                           *map(OTHER_ERRORS.get, functions)}


def complaint(run, places):
    if run.accident:
        return run.accident
    if run.leak:
        return f"a leak of {run.leak}"
    return "a misleading error" if is_misleading(run, places) else None


def story(run, places):
    def trace(stack):
        return " < ".join(place for address in stack for place in places[address])

    lines = [f"{run.test}: {run.syscall or '-'} {run.outcome or '-'}, {run.verdict} {run.reason}"]
    if run.key:
        lines.append(f"{errno.errorcode[run.error]} at {trace(run.stack)}")
    lines += [f"left from {trace(stack)}" for stack in run.survivors[:8]]
    return "\n    ".join(lines + run.output[:40])


def report(runs):
    """Prints the failures and the counts, logs every fault, and gives the number of failures."""
    places = sites.describe(SENTRY, {address for run in runs
                                     for stack in [run.stack, *run.survivors] for address in stack})
    every_site = sites.all_sites(SENTRY)
    failed = {every_site.get(run.stack[0]) for run in runs if run.key} - {None}
    missed = set(every_site.values()) - failed
    with open(LOG, "w") as log:
        log.writelines(story(run, places) + "\n" for run in runs if run.key)
        log.writelines(f"not reached: {site}\n" for site in sorted(missed))
    bad = [run for run in runs if complaint(run, places)]
    for run in bad:
        print(f"FAIL {complaint(run, places)} in {story(run, places)}")
    print(f"{len({run.key for run in runs if run.key})} faults, at {len(failed)} of "
          f"{len(failed | missed)} call sites; {len(bad)} ended badly. "
          f"See {LOG.relative_to(Path.cwd())}")
    return len(bad)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=2, choices=range(1, 13),
                        help="how many frames of its stack tell one call from another")
    parser.add_argument("--patience", type=int, default=200, metavar="MS",
                        help="how long a test may go on after its fault")
    parser.add_argument("--only", action="append", choices=[*GUEST_SWEEPS, *SCRIPTS])
    parser.add_argument("tests", nargs="*", help="the starts of guest tests' names or files")
    options = parser.parse_args()

    unwrapped = sites.calls_without_wrapper(BUILD.parent / "picket-sentry", SENTRY)
    for name in unwrapped:
        print(f"FAIL the sentry calls {name}, which is neither wrapped in tests/faults "
              "nor listed in tests/faults/infallible")
    peers.start()
    sweep = Sweep(options)
    for name in options.only or [*GUEST_SWEEPS, *SCRIPTS]:
        start, tried = time.monotonic(), len(sweep.tried)
        if name in SCRIPTS:
            sweep.script(name, SCRIPTS[name])
        else:
            sweep.guest_tests(name, *GUEST_SWEEPS[name])
        print(f"{name:12} {len(sweep.tried) - tried:5} faults {time.monotonic() - start:5.0f} s",
              flush=True)
    return bool(report(sweep.runs) or unwrapped)


if __name__ == "__main__":
    sys.exit(main())
