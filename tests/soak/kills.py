"""Kills one of a container's processes at a random moment of its life: kills.py COUNT SEED"""
import collections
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
STAGES = {"run": ("run", "work", "exit"), "create": ("create", "start", "work", "exit", "delete")}

# The rule with a path is there to make the sandbox need certificates.
POLICY = f"""
version: 1
audit-log: {os.getcwd()}/work/audit
network:
  allow: ["{ADDRESS}:{PORT}", {{host: "{ADDRESS}:443", paths: /}}]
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

    def spawn(self, *arguments, stdio=(0, 1)):
        self.command = os.posix_spawn(
            host.PICKET[0], [*host.PICKET, "--policy", "policy.yaml", *arguments, "box"],
            os.environ, file_actions=[
                (os.POSIX_SPAWN_DUP2, stdio[0], 0), (os.POSIX_SPAWN_DUP2, stdio[1], 1),
                (os.POSIX_SPAWN_OPEN, 2, "errors", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)])
        self.enter(arguments[0])

    def check_state(self):
        """Gives the status. Processes may still be ending, so it looks before and after."""
        before = host.find("picket-gofer")
        state = json.loads(host.picket("state", "box"))
        after = host.find("picket-gofer")
        if state["status"] == "stopped":
            assert not after or not Path("state/box/pid").exists(), f"{state}, with a gofer"
        elif state["status"] != "creating":
            assert state["pid"] in (before, after) or self.is_ending(state["pid"]), state
        return state["status"]

    @staticmethod
    def is_ending(pid):
        """The first process of a namespace is a zombie for a while before it can be reaped."""
        return any(process.pid == pid for process in host.processes())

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
                    assert self.check_state() in ("running", "stopped")
                self.enter("exit")
                try:
                    answer.write(f"{self.word}\n".encode())
                except BrokenPipeError:
                    pass

    def start_if_created(self):
        """After a command was killed. If `state` is true, the guest will now run or be gone."""
        if os.path.exists("state/box") and self.check_state() == "created":
            subprocess.run([*host.PICKET, "start", "box"], capture_output=True)

    def run_in_foreground(self, stdio, output, answer):
        self.spawn("run", stdio=stdio)
        yield
        if (self.victim, self.stage) == ("command", "run"):
            self.await_killer()
            self.start_if_created()
        self.follow_guest(output, answer)
        self.status = host.reap(self.command)

    def run_as_engine(self, stdio, output, answer):
        self.spawn("create", "--pid-file", "work/pid", stdio=stdio)
        yield
        if host.reap(self.command):
            return
        self.spawn("start")
        if host.reap(self.command) == KILLED:
            self.start_if_created()
        self.follow_guest(output, answer)
        self.status = host.reap(int(Path("work/pid").read_text()))
        assert self.check_state() == "stopped"
        recorded = json.loads(host.picket("wait", "box"))["exitStatus"]
        assert recorded == self.status or self.victim == "gofer", recorded
        self.spawn("delete")
        assert host.reap(self.command) == 0 or self.victim == "command"

    def live(self):
        shutil.rmtree("work")
        os.mkdir("work")
        Path("errors").write_text("")
        (guest_input, answer), (output, guest_output) = os.pipe(), os.pipe()
        with open(output, "rb", 0) as output, open(answer, "wb", 0) as answer:
            run = self.run_in_foreground if self.verb == "run" else self.run_as_engine
            for _ in run((guest_input, guest_output), output, answer):
                os.close(guest_input)
                os.close(guest_output)
        self.began["over"] = time.monotonic()
        self.await_killer()
        if os.path.exists("state/box"):
            self.check_state()
        host.picket("delete", "--force", "box")
        # What a `create` began before it could record it has to end by itself.
        if not self.said:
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
    Path("policy.yaml").write_text(POLICY)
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
