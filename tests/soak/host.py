"""The host as an engine sees it, from the first process of namespaces that soak.sh has made.

Every process here stems from the test, and every orphan is the test's to reap.
"""
import json
import os
import re
import select
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

PATIENCE = 120
CONFIG = json.loads(Path("config.json").read_text())
# Holds the cgroup of each container.
CGROUP = CONFIG["linux"]["cgroupsPath"]
PICKET = [os.path.abspath("bin/picket"), "--root", os.path.abspath("state")]
MOUNTS = Path("/proc/self/mountinfo").read_text()

assert os.getpid() == 1, "run this through tests/e2e/soak.sh"


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    ended: bool


def runs(pid):
    """Unlike the state in /proc, this counts every thread."""
    try:
        pidfd = os.pidfd_open(pid)
    except OSError:
        return False
    ended = select.select([pidfd], [], [], 0)[0]
    os.close(pidfd)
    return not ended


def processes():
    """All but the test itself, with the oldest first."""
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit())[1:]:
        try:
            name, rest = Path(f"/proc/{pid}/stat").read_text().split("(", 1)[1].rsplit(")", 1)
        except OSError:
            continue
        found.append(Process(pid, name, int(rest.split()[1]), not runs(pid)))
    return found


def living():
    return [process for process in processes() if not process.ended]


def find(name):
    return next((process.pid for process in living() if process.name == name), None)


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"never true: {what}; there are {living()}"
        time.sleep(0.002)


def await_readable(fd, what):
    assert select.select([fd], [], [], PATIENCE)[0], f"{what} hangs; there are {living()}"


def reap(pid):
    """Gives the status as an engine reports it."""
    pidfd = os.pidfd_open(pid)
    await_readable(pidfd, f"process {pid}")
    os.close(pidfd)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return 128 - code if code < 0 else code


def reap_orphans():
    def none_is_left():
        for process in processes():
            if process.ended and process.parent == 1:
                os.waitpid(process.pid, os.WNOHANG)
        return not processes()

    eventually(none_is_left, "every process ends")


def configure(name, script, **resources):
    config = json.loads(json.dumps(CONFIG))
    config["process"]["args"] = ["bash", "-c", script]
    config["linux"]["cgroupsPath"] += f"/{name}"
    config["linux"]["resources"].update(resources)
    Path("config.json").write_text(json.dumps(config))


def picket(*arguments, status=0):
    """Returns once nothing holds its output open."""
    result = subprocess.run([*PICKET, *arguments], stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, timeout=PATIENCE)
    assert result.returncode == status, result
    return result.stdout


def cgroups():
    """CGROUP, in each hierarchy that has it. Under v2 it is beside our own."""
    root = Path("/sys/fs/cgroup")
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        above = own if controllers else os.path.dirname(own)
        path = root / controllers.removeprefix("name=") / above[1:] / CGROUP
        if path.is_dir():
            yield path


def figure(path, *names):
    """The sum of those lines of a file of names and numbers."""
    numbers = dict(re.findall(r"^(\w+):?\s+(\d+)", Path(path).read_text(), re.MULTILINE))
    return sum(int(numbers.get(name, 0)) for name in names)


def check_nothing_is_left():
    assert not living(), f"processes are left: {living()}"
    reap_orphans()
    assert Path("/proc/self/mountinfo").read_text() == MOUNTS, "the mounts have changed"
    left = [path for group in cgroups() for path in group.iterdir() if path.is_dir()]
    left += [path for place in ("state", "/tmp", "/run", "/dev/shm")
             for path in Path(place).glob("*")]
    assert not left, f"left behind: {left}"
