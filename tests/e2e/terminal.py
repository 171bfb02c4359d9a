"""Types at `picket do` through a pseudo-terminal, and checks what comes back."""

import fcntl
import os
import pty
import select
import shlex
import signal
import struct
import sys
import tempfile
import termios

PICKET = shlex.split(os.environ["PICKET"])
PATIENCE_SECONDS = 30
PROMPT = "ready> "
TESTS = []


class Session:
    """A command that leads a session on a new terminal."""

    def __init__(self, *command):
        self.screen = ""
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            try:
                os.execvp(command[0], command)
            finally:
                os._exit(127)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.hang_up()

    def hang_up(self):
        if self.master >= 0:
            os.close(self.master)
        self.master = -1

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Reads up to `text`, and returns what came before it."""
        while text not in self.screen:
            complaint = f"no {text!r} in {self.screen[-300:]!r}"
            assert select.select([self.master], [], [], PATIENCE_SECONDS)[0], complaint
            try:
                self.screen += os.read(self.master, 65536).decode(errors="replace")
            except OSError as error:
                raise AssertionError(complaint) from error
        before, _, self.screen = self.screen.partition(text)
        return before

    def enter(self, line):
        self.expect(PROMPT)
        self.type(line + "\r")

    def expect_status(self, expected):
        ended = select.select([os.pidfd_open(self.pid)], [], [], PATIENCE_SECONDS)[0]
        assert ended, "it is still running"
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self.pid = 0
        assert status == expected, f"status {status}, not {expected}"


def sandboxed(*command):
    return Session(*PICKET, "do", "--", *command)


def shell():
    return sandboxed("env", f"PS1={PROMPT}", "TERM=dumb", "bash", "--norc")


def test(function):
    TESTS.append(function)


@test
def terminal_is_a_pts_that_controls_the_session():
    with sandboxed("sh", "-c", "tty; echo through >/dev/tty; echo again >/dev/stdout") as session:
        session.expect("/dev/pts/0\r\nthrough\r\nagain\r\n")
        session.expect_status(0)


@test
def control_c_ends_a_plain_command():
    with sandboxed("sh", "-c", "echo started; exec sleep 1000") as session:
        session.expect("started")
        session.type("\x03")
        session.expect_status(128 + signal.SIGINT)


@test
def shell_suspends_resumes_and_interrupts_a_job():
    with shell() as session:
        session.enter("sh -c 'echo $((6 * 7)); exec tr a-z A-Z'")
        session.expect("42")
        session.type("first\r")
        session.expect("FIRST")
        session.type("\x1a")
        session.expect("Stopped")
        session.enter("fg")
        session.expect("exec tr")
        session.type("second\r")
        session.expect("SECOND")
        session.type("\x03")
        session.enter("exit")
        session.expect_status(128 + signal.SIGINT)


@test
def background_job_is_stopped_for_reading():
    with shell() as session:
        session.enter("cat & wait $!; echo status $?")
        session.expect(f"status {128 + signal.SIGTTIN}")


@test
def control_d_is_end_of_file():
    with sandboxed("wc", "-c") as session:
        session.type("abx\x7fcde\r\x04")
        session.expect("6\r\n")
        session.expect_status(0)


@test
def resizing_reaches_the_foreground_job():
    script = "trap 'stty size; exit' WINCH; echo started; sleep 1000 & wait"
    with sandboxed("sh", "-c", script) as session:
        session.expect("started")
        fcntl.ioctl(session.master, termios.TIOCSWINSZ, struct.pack("4H", 31, 101, 0, 0))
        session.expect("31 101")


@test
def timed_raw_read_ends_without_input():
    with sandboxed("sh", "-c", "stty -icanon min 0 time 1; wc -c") as session:
        session.expect("0\r\n")


@test
def settings_apply_and_are_put_back():
    with sandboxed("sh", "-c", "stty -echo; echo started; read word") as session:
        session.expect("started")
        assert not termios.tcgetattr(session.master)[3] & termios.ECHO, "echo is still on"
        session.type("\r")
        session.expect_status(0)
        assert termios.tcgetattr(session.master)[3] & termios.ECHO, "echo is still off"


@test
def long_output_arrives_whole():
    with sandboxed("seq", "50000") as session:
        lines = session.expect("\n50000\r\n").split()
        assert lines == [str(number) for number in range(1, 50000)], "lines were lost"


@test
def hang_up_reaches_the_command():
    with sandboxed("sh", "-c", "trap 'exit 7' HUP; echo started; sleep 1000 & wait") as session:
        session.expect("started")
        session.hang_up()
        session.expect_status(7)


@test
def guest_cannot_type_on_the_terminal():
    script = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    with sandboxed("python3", "-c", script) as session:
        session.expect("Input/output error")


@test
def background_sandbox_cannot_read_the_terminal():
    script = "read word; read word </dev/tty; read word </dev/stdout; echo took [$word]"
    command = shlex.join([*PICKET, "do", "--", "sh", "-c", script])
    with Session("bash", "-mc", f"{command} & wait; read word; echo left [$word]") as session:
        session.type("secret\r")
        session.expect("took []")
        session.expect("left [secret]")


def main():
    failed = False
    for function in TESTS:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            try:
                function()
                print(f"PASS {function.__name__}", flush=True)
            except AssertionError as error:
                print(f"FAIL {function.__name__}: {error}", flush=True)
                failed = True
    return failed


sys.exit(main())
