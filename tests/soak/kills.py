"""Kills one of a container's processes at a random moment of its life: kills.py COUNT SEED"""
import collections
import contextlib
import json
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import host

ADDRESS, PORT = "203.0.114.1", 7000
STEPS, GUEST_STATUS, KILLED = 12, 5, 128 + signal.SIGKILL
VICTIMS = "command", "gofer", "sentry", "warden", "clerk"
# A container is run by one command, or by three as engines do it.
STAGES = {"do": ("do", "work", "exit"), "run": ("run", "work", "exit"),
          "create": ("create", "start", "work", "exit", "delete")}

POLICY_FILE = os.path.abspath("policy.yaml")
POLICY = f"""
version: 1
audit-log: {os.getcwd()}/work/audit
network:
  allow:
    - {ADDRESS}:{PORT}
    # This gives the sandbox a file of certificates, which must not be left either.
    - {{host: "{ADDRESS}:443", paths: /}}
"""

# It prints each step that worked. Then it calls out with the word that it is given.
GUEST = f"""
call() {{ echo "$1" >/dev/tcp/{ADDRESS}/{PORT}; }} 2>/dev/null
trap '' PIPE
{{ exec 3>/dev/tcp/{ADDRESS}/{PORT}; }} 2>/dev/null
echo begun
for ((step = 0; step < {STEPS}; step++)); do
    echo $step >>log && echo $step >new && mv new $step && echo $step
    call $step
done
echo waiting
read -r word
call "$word"
echo "$word" >&3
exit {GUEST_STATUS}
"""

server = socket.create_server((ADDRESS, PORT), backlog=128)
# How long each stage takes when nothing is killed.
durations = {}


def words_heard():
    """Call it once the callers have all gone."""
    words = []
    while select.select([server], [], [], 0)[0]:
        with server.accept()[0] as connection:
            words += connection.makefile().read().split()
    return words


def true_status():
    """Checks `state` against the gofer, which may be on its way out. None if there is no record."""
    if not os.path.exists("state/box"):
        return None
    before = [process.pid for process in host.living()]
    state = json.loads(host.picket("state", "box"))
    if state["status"] == "stopped":
        assert not (host.find("picket-gofer") and os.path.exists("state/box/pid")), state
    elif state["status"] != "creating":
        assert state["pid"] in before, state
    return state["status"]


def start_if_created():
    """After a command was killed. If `state` is true, the guest will now run or be gone."""
    if true_status() == "created":
        subprocess.run([*host.PICKET, "start", "box"], capture_output=True)


class Life:
    """Takes a container from start-up to deletion, while a thread waits to kill `victim`."""

    def __init__(self, verb, victim=None, stage=None, fraction=0):
        self.verb, self.victim, self.stage, self.fraction = verb, victim, stage, fraction
        self.killer = threading.Thread(target=self.kill, daemon=True)
        self.began, self.said, self.word = {}, [], "early"
        self.command = self.status = None
        self.hit = self.over = False

    def enter(self, stage):
        self.began[stage] = time.monotonic()
        if stage == self.stage:
            self.killer.start()

    def kill(self):
        """A victim that is not there yet is killed as soon as it is."""
        time.sleep(self.fraction * durations[self.verb, self.stage])
        while not (pid := self.command if self.victim == "command"
                   else host.find(f"picket-{self.victim}")):
            if self.over:
                return
            time.sleep(0.0002)
        try:
            pidfd = os.pidfd_open(pid)
        except ProcessLookupError:
            return
        if not select.select([pidfd], [], [], 0)[0]:
            self.hit = True
            try:
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
            except ProcessLookupError:
                self.hit = False
            select.select([pidfd], [], [], host.PATIENCE)
        os.close(pidfd)

    def await_killer(self):
        self.over = True
        if self.killer.ident:
            self.killer.join()

    def spawn(self, verb, *flags, stdio=()):
        """Takes over `stdio`."""
        operands = ["bash", "-c", GUEST] if verb == "do" else ["box"]
        command = [*host.PICKET, "--policy", POLICY_FILE, verb, *flags, *operands]
        with open("errors", "a") as errors:
            self.command = os.posix_spawn(
                "/usr/bin/env", ["env", "-C", "work" if verb == "do" else ".", *command],
                os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, fd, number) for number, fd
                                          in (*enumerate(stdio), (2, errors.fileno()))])
        self.enter(verb)
        for fd in stdio:
            os.close(fd)

    def follow_guest(self, output, answer):
        while True:
            host.await_readable(output, "the guest")
            if not (line := output.readline().decode().strip()):
                return
            self.said.append(line)
            if line == "begun":
                self.enter("work")
            if line == "waiting":
                if self.killer.ident:
                    self.await_killer()
                    self.word = "late" if self.hit else "early"
                if self.verb == "create":
                    assert true_status() in ("running", "stopped")
                self.enter("exit")
                with contextlib.suppress(BrokenPipeError):
                    answer.write(f"{self.word}\n".encode())

    def run_in_foreground(self, stdio, output, answer):
        self.spawn(self.verb, stdio=stdio)
        if (self.victim, self.stage) == ("command", "run"):
            self.await_killer()
            start_if_created()
        self.follow_guest(output, answer)
        self.status = host.reap(self.command)

    def run_as_engine(self, stdio, output, answer):
        self.spawn("create", "--pid-file", "work/pid", stdio=stdio)
        if host.reap(self.command):
            return
        self.spawn("start")
        if host.reap(self.command) == KILLED:
            start_if_created()
        self.follow_guest(output, answer)
        self.status = host.reap(int(Path("work/pid").read_text()))
        assert true_status() == "stopped"
        recorded = json.loads(host.picket("wait", "box"))["exitStatus"]
        assert recorded == self.status or self.victim == "gofer", recorded
        self.spawn("delete")
        assert host.reap(self.command) == 0 or self.victim == "command"

    def live(self):
        shutil.rmtree("work")
        os.mkdir("work")
        Path("errors").write_text("")
        Path(POLICY_FILE).write_text(POLICY)
        (guest_input, answer), (output, guest_output) = os.pipe(), os.pipe()
        with open(output, "rb", 0) as output, open(answer, "wb", 0) as answer:
            run = self.run_as_engine if self.verb == "create" else self.run_in_foreground
            run((guest_input, guest_output), output, answer)
        self.began["over"] = time.monotonic()
        self.await_killer()
        true_status()
        host.picket("delete", "--force", "box")
        # A process that no record names has to end by itself.
        if self.verb == "do" or not self.said:
            host.reap_orphans()
        host.check_nothing_is_left()
        self.check_status()
        self.check_files()
        self.check_egress()

    def check_status(self):
        if not self.hit:
            assert self.status == GUEST_STATUS, self.status
        elif self.said and self.victim in ("warden", "clerk"):
            assert self.status == GUEST_STATUS, self.status
        elif self.said:
            assert self.status in (KILLED, GUEST_STATUS), self.status
            if self.victim != "command" and self.word == "late":
                assert self.status == KILLED, self.status
        elif self.victim != "command":
            assert self.status == KILLED or Path("errors").read_text(), "it failed in silence"

    def check_files(self):
        for step in filter(str.isdigit, self.said):
            assert Path("work", step).read_text() == f"{step}\n", f"file {step} is not whole"
            assert step in Path("work/log").read_text().split(), f"step {step} is not in the log"

    def check_egress(self):
        heard = words_heard()
        if not self.hit:
            assert heard.count("early") == 2 and len(heard) == STEPS + 2, heard
        # A connection that was recorded outlives the clerk, but no new one is made.
        allowed = {"warden": 0, "clerk": 1}.get(self.victim, 2)
        assert heard.count("late") <= allowed, f"egress without the {self.victim}"


def calibrate():
    for verb, stages in STAGES.items():
        (life := Life(verb)).live()
        for stage, following in zip(stages, (*stages[1:], "over")):
            durations[verb, stage] = life.began[following] - life.began[stage]


def main(count, seed):
    host.configure("box", GUEST)
    calibrate()
    choices, hits = random.Random(seed), collections.Counter()
    while hits.total() < count:
        victim, verb = VICTIMS[hits.total() % len(VICTIMS)], choices.choice(list(STAGES))
        life = Life(verb, victim, choices.choice(STAGES[verb]), choices.random())
        try:
            life.live()
        except AssertionError as error:
            sys.exit(f"seed {seed}, {victim} killed {life.fraction:.0%} into {life.stage}, under "
                     f"`{verb}`: {traceback.format_exception(error, limit=-1)[1:]}; "
                     f"the guest said {life.said[-1:]}, and picket {Path('errors').read_text()!r}")
        hits[life.stage] += life.hit
    print(f"{count} kills, by stage: {dict(hits)}")


main(*map(int, sys.argv[1:]))
