"""The ways of running a command: natively, with `picket do`, and in an OCI container."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

HOME = Path(__file__).resolve().parent
PROBE = HOME / "probe"
PATH = "/usr/bin:/usr/sbin:/bin:/sbin"
LIMIT_SECONDS = 300

PICKET_MODES = {
    "picket": ["--platform=seccomp"],
    "picket-no-patch": ["--platform=seccomp", "--no-patch"],
    "picket-notify": ["--platform=notify"],
    "picket-ptrace": ["--platform=ptrace"],
}
OTHER_RUNTIMES: dict[str, list[str]] = {
    "runc": [], "crun": [], "youki": [], "runsc": ["--network=none"],
}


class Failure(Exception):
    """A case could not be measured. The text is one line that says why."""


class Run:
    """One command, ready to start, with a directory of its own."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.work = directory / "work"
        self.environment = {**os.environ, "PATH": PATH, "XDG_STATE_HOME": str(directory / "kept")}
        self.command: list[str] = []
        self.detached_command: list[str] = []
        self.stop_command: list[str] | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, command: Sequence[str | Path] | None = None) -> subprocess.Popen[bytes]:
        with open(self.directory / "log", "wb") as log:
            self.process = subprocess.Popen(
                command or self.command, cwd=self.work, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True, env=self.environment)
        return self.process

    def last_line(self) -> str:
        lines = (self.directory / "log").read_text(errors="replace").strip().splitlines()
        return lines[-1][:200] if lines else "no output"

    def finish(self) -> None:
        assert self.process
        # Waiting with a timeout polls, which would round a start-up time up.
        signal.alarm(LIMIT_SECONDS)
        try:
            status = self.process.wait()
        finally:
            signal.alarm(0)
        if status:
            raise Failure(f"status {status}: {self.last_line()}")

    def elapsed_ns(self) -> int:
        """Runs the command, and gives how long that took."""
        start = time.monotonic_ns()
        self.start()
        self.finish()
        return time.monotonic_ns() - start

    def figure(self) -> float:
        """Waits for the command, and gives the number that it printed last."""
        self.finish()
        try:
            return float(self.last_line())
        except ValueError:
            raise Failure(f"no figure: {self.last_line()}") from None

    def stop(self) -> None:
        if self.stop_command:
            subprocess.run(self.stop_command, capture_output=True, check=False,
                           env=self.environment)
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def time_out(number: int, frame: FrameType | None) -> NoReturn:
    raise Failure(f"still running after {LIMIT_SECONDS} s")


signal.signal(signal.SIGALRM, time_out)


class Target:
    """Runs a command after `prefix`, which is empty for native."""

    def __init__(self, name: str, prefix: list[str]) -> None:
        self.name = name
        self.prefix = prefix

    def arrange(self, run: Run, arguments: list[str]) -> None:
        run.command = run.detached_command = [*self.prefix, *arguments]

    @contextlib.contextmanager
    def prepare(self, *arguments: str | int) -> Iterator[Run]:
        with tempfile.TemporaryDirectory(prefix="picket-bench-") as directory:
            run = Run(Path(directory))
            run.work.mkdir()
            for program in PROBE, HOME / "workloads":
                shutil.copy(program, run.work)
            try:
                self.arrange(run, [str(argument) for argument in arguments])
                yield run
            finally:
                run.stop()


class ContainerTarget(Target):
    """`prefix` is an OCI runtime. The container has the host's /usr, and no limits."""

    def arrange(self, run: Run, arguments: list[str]) -> None:
        root = run.directory / "rootfs"
        root.mkdir()
        for name in "bin", "sbin", "lib", "lib64":
            (root / name).symlink_to(f"usr/{name}")
        (run.directory / "config.json").write_text(json.dumps(container_config(run, arguments)))
        runtime = [*self.prefix, "--root", str(run.directory / "state")]
        place = ["--bundle", str(run.directory), run.directory.name]
        run.command = [*runtime, "run", *place]
        run.detached_command = [*runtime, "run", "--detach", *place]
        run.stop_command = [*runtime, "delete", "--force", run.directory.name]


class JoiningTarget(Target):
    """`prefix` is picket. The command joins a named sandbox that is already running."""

    def arrange(self, run: Run, arguments: list[str]) -> None:
        picket = [*self.prefix, "--root", str(run.directory / "state")]
        join = [*picket, "do", "--name", run.directory.name, "--"]
        run.stop_command = [*picket, "delete", "--force", run.directory.name]
        run.start([*join, "true"])
        run.finish()
        run.command = [*join, *arguments]


def container_config(run: Run, arguments: list[str]) -> dict[str, Any]:
    def mount(kind: str, source: str, destination: str, *options: str) -> dict[str, Any]:
        return {"type": kind, "source": source, "destination": destination, "options": options}

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    shared = [path for path in ("/usr", "/etc/alternatives", "/etc/ld.so.cache")
              if os.path.exists(path)]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": True},
        "process": {
            "args": arguments, "cwd": "/work", "env": [f"PATH={PATH}"],
            "user": {"uid": 0, "gid": 0},
            "rlimits": [{"type": "RLIMIT_NOFILE", "soft": files, "hard": files}],
        },
        "mounts": [
            mount("proc", "proc", "/proc"),
            mount("tmpfs", "tmpfs", "/dev", "mode=755"),
            mount("sysfs", "sysfs", "/sys", "ro"),
            mount("tmpfs", "tmpfs", "/tmp", "mode=1777"),
            mount("bind", str(run.work), "/work", "rbind"),
            *(mount("bind", path, path, "rbind", "ro") for path in shared),
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")],
        },
    }


def do_target(name: str, picket: str, flags: Iterable[str] = ()) -> Target:
    return Target(name, [picket, *flags, "do", "--"])


def named_runtime(text: str) -> ContainerTarget:
    """From [NAME=]COMMAND, in which the command may have flags."""
    name, equals, command = text.partition("=")
    if not equals or " " in name:
        name, command = "", text
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Failure(f"--runtime {text!r}: {error}") from None
    program = shutil.which(words[0]) if words else None
    if not program:
        raise Failure(f"--runtime {text!r} names no program; give its path")
    return ContainerTarget(name or Path(program).name, [os.path.abspath(program), *words[1:]])


def find_targets(picket: str, containers: bool, runtimes: Iterable[str]) -> list[Target]:
    """Every target that this host might have. A named runtime replaces one that was found."""
    targets = [Target("native", [])]
    if not containers:
        return targets + [do_target(name, picket, flags) for name, flags in PICKET_MODES.items()]
    targets += [ContainerTarget(name, [program, *flags])
                for name, flags in OTHER_RUNTIMES.items() if (program := shutil.which(name))]
    targets += [ContainerTarget(name, [picket, *flags]) for name, flags in PICKET_MODES.items()]
    targets += [named_runtime(text) for text in runtimes]
    return list({target.name: target for target in targets}.values())
