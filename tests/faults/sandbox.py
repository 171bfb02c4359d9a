"""Runs one sandbox of the fault build, and reads what its sentry and the driver report."""
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path("build/sanitize/faults").resolve()
TESTS = Path("build/tests").resolve()
PRELUDE = """
    picket() { $PICKET "$@"; }
    configure() { jq "$1" config.json >new.json && mv new.json config.json; }
"""
SILENCE_LIMIT = 90
CRASH = re.compile(r"Sanitizer|runtime error: |internal error|the sentry died")


@dataclass
class Run:
    """One run of a test or a script, with at most one fault."""
    test: str
    key: str = ""
    error: int = 0
    stack: list = field(default_factory=list)
    syscall: str = ""
    outcome: str = ""  # of that syscall: ok, exit, restart or an errno's name
    verdict: str = ""  # of the test: passed, failed, killed or unfinished
    reason: str = ""
    leak: str = ""
    survivors: list = field(default_factory=list)
    output: list = field(default_factory=list)
    accident: str = ""  # a crash or a hang

    def note(self, line):
        match line.removeprefix("picket: ").split():
            case ["fault", key, error, *frames]:
                self.key, self.error = key, int(error)
                self.stack = [int(frame, 16) for frame in frames]
            case ["outcome", syscall, outcome]:
                self.syscall, self.outcome = syscall, outcome
            case ["verdict", verdict, *reason]:
                self.verdict, self.reason = verdict, " ".join(reason)
            case ["survivor", *frames]:
                self.survivors.append([int(frame, 16) for frame in frames])
            case ["leak", *what]:
                self.leak = " ".join(what)
            case _:
                self.output.append(line)
                if CRASH.search(line):
                    self.accident = "a crash"
                elif "breach: " in line:
                    self.accident = "a breach of the policy"


def write_bundle(bundle, arguments, overlay):
    """As tests/in-container, but in our network. With an overlay, /work is a part of the root."""
    for directory in "work", "rootfs/etc", "rootfs/work":
        (bundle / directory).mkdir(parents=True)
    for name in "bin", "sbin", "lib", "lib64":
        (bundle / "rootfs" / name).symlink_to(f"usr/{name}")
    (bundle / "rootfs/etc/passwd").write_text("root:x:0:0::/work:/bin/sh\n")
    config = json.loads(Path("tests/container.json").read_text())
    config["process"]["args"] = arguments
    config["root"]["readonly"] = not overlay
    for namespace in config["linux"]["namespaces"]:
        if namespace["type"] == "network":
            namespace["path"] = f"/proc/{os.getpid()}/ns/net"
    shares = {"/tests": TESTS} | ({} if overlay else {"/work": "work"})
    config["mounts"] += [{"destination": destination, "type": "bind", "source": str(source)}
                         for destination, source in shares.items()]
    (bundle / "config.json").write_text(json.dumps(config))


def lines_of(pipe):
    """Ends with None if the writers fall silent."""
    rest = b""
    while select.select([pipe], [], [], SILENCE_LIMIT)[0]:
        if not (more := os.read(pipe.fileno(), 1 << 16)):
            return
        *lines, rest = (rest + more).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)
    yield None


def run_script(name, script, plan, arguments=("true",), overlay=False):
    """Runs shell commands in a fresh bundle, after PRELUDE. Gives runs and a status."""
    runs = [Run(name)]
    box = f"faults-{os.getpid()}"
    with tempfile.TemporaryDirectory() as bundle:
        os.chmod(bundle, 0o755)
        write_bundle(Path(bundle), arguments, overlay)
        picket = f"{BUILD}/picket --root {bundle}/state"
        variables = {"PICKET": picket, "PICKET_FAULTS": plan, "TESTS": str(TESTS), "box": box,
                     "HOME": bundle, "SHELL": "/bin/sh", "PATH": os.environ["PATH"]}
        shell = subprocess.Popen(
            ["bash", "-ec", PRELUDE + script], env=variables, cwd=bundle, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        try:
            for line in lines_of(shell.stdout):
                if line is None:
                    runs[-1].accident = "a hang"
                elif line.startswith("run "):
                    runs.append(Run(line.split()[1]))
                else:
                    runs[-1].note(line)
        finally:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(5)
            if shell.returncode is None:
                os.killpg(shell.pid, signal.SIGKILL)
            subprocess.run([*picket.split(), "delete", "--force", box], capture_output=True)
    return runs, shell.wait()
