"""Does one thing many times, and looks for what that leaves behind: load.py THING COUNT"""
import json
import os
import subprocess
import sys
from pathlib import Path

import host

# What the allocator's and the host's caches account for. Over 100,000 rounds it is 5 bytes each.
SLACK = {"descriptors": 8, "KiB": 512, "mappings": 16, "threads": 4, "processes": 4}
CGROUP_SLACK = 2 << 20
WARM_UP, BATCH = 300, 500
# Ten execs for one fork: of dynamic programs, a static one and a script, after one that fails.
# The script looks at its own /proc, which gives the sentry something to forget when it ends.
CHAIN = "env env env env busybox env /usr/bin/env PATH=/missing:/work:/usr/bin env script"
SCRIPT = "#!/usr/bin/env -S ls -ln /proc/self/\n"
CHAIN_LENGTH = 10


def check_memory_is_given_back():
    for group in host.cgroups():
        if (group / "memory.stat").exists():
            held = host.figure(group / "memory.stat", "anon", "shmem", "total_rss", "total_shmem")
            assert held < CGROUP_SLACK, f"{held} bytes are still charged to {group}"
            return held
    raise AssertionError("there is no memory cgroup")


def containers(count):
    names = [f"box{number}" for number in range(count)]
    gate, opener = os.pipe()
    runs = []
    for name in names:
        host.configure(name, f"echo {name}; cat; echo {name} >{name}; exit 3")
        runs.append(subprocess.Popen([*host.PICKET, "run", name], stdin=gate,
                                     stdout=subprocess.PIPE, text=True))
        host.await_readable(runs[-1].stdout, name)
        assert runs[-1].stdout.readline() == f"{name}\n"
    states = json.loads(host.picket("list", "--format", "json"))
    assert [state["status"] for state in states] == ["running"] * count, states
    # With all of them there, each takes a new process and then ends, all at the same time.
    for run in [subprocess.Popen([*host.PICKET, "exec", name, "true"]) for name in names]:
        assert run.wait(host.PATIENCE) == 0, run
    os.close(opener)
    for name, run in zip(names, runs):
        assert run.wait(host.PATIENCE) == 3, run
        assert Path("work", name).read_text() == f"{name}\n"
    host.check_nothing_is_left()
    print(f"{count} containers at once left {check_memory_is_given_back()} bytes")


def runs(count):
    host.configure("box", "echo x >>count; head -c 64k /dev/zero >/tmp/file; echo ran; exit 3")
    for _ in range(count):
        assert host.picket("run", "box", status=3) == "ran\n"
        host.check_nothing_is_left()
    assert Path("work/count").read_text() == "x\n" * count
    print(f"{count} runs left {check_memory_is_given_back()} bytes")


def holdings():
    held = {("sandbox", "processes"): len(host.processes())}
    for name in "gofer", "sentry":
        directory = Path(f"/proc/{host.find(f'picket-{name}')}")
        held[name, "descriptors"] = len(os.listdir(directory / "fd"))
        held[name, "threads"] = len(os.listdir(directory / "task"))
        # A sanitizer holds on to freed memory.
        if "libasan" not in (maps := (directory / "maps").read_text()):
            held[name, "mappings"] = maps.count("\n")
            held[name, "KiB"] = host.figure(directory / "status", "RssAnon", "RssShmem", "VmSwap")
    return held


def check_flat(what, count, work):
    """Compares what one container holds before and after work(count)."""
    Path("work/script").write_text(SCRIPT)
    Path("work/script").chmod(0o755)
    host.configure("box", "exec sleep infinity")
    subprocess.run([*host.PICKET, "run", "--detach", "box"], check=True)
    work(WARM_UP)
    before = holdings()
    work(count)
    after = holdings()
    growth = {" ".join(key): after[key] - before[key] for key in before}
    assert all(after[key] - before[key] <= SLACK[key[1]] for key in before), growth
    host.picket("delete", "--force", "box")
    host.check_nothing_is_left()
    print(f"{count} {what} added {growth}")


def execs(count):
    def work(count):
        for done in range(0, count, BATCH):
            chains = f"for i in $(seq {min(count - done, BATCH) // CHAIN_LENGTH}); do {CHAIN}; done"
            host.picket("exec", "--env", "LANG=C", "box", "sh", "-ec", f"({chains}) >/dev/null")

    check_flat("execs", count, work)


def entries(count):
    def work(count):
        for number in range(count):
            if number % 10:
                assert host.picket("exec", "box", "echo", str(number)) == f"{number}\n"
            else:
                host.picket("exec", "box", "no-such-command", status=255)

    check_flat("uses of `picket exec`", count, work)


globals()[sys.argv[1]](int(sys.argv[2]))
