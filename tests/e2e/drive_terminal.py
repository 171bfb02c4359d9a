#!/usr/bin/env python3
"""Drives a command on a terminal: drive_terminal.py STEP... -- COMMAND...

A step is "expect:TEXT", "send:TEXT" (with Python's escapes) or "size:ROWS,COLUMNS". Exits with the
command's status. If the command names ./console.sock, the terminal is the one that is sent there.
"""

import codecs
import os
import pty
import select
import socket
import subprocess
import sys
import termios

LIMIT_SECONDS = 60
SOCKET = "console.sock"


def start(command):
    """Gives the terminal's master, and a function that waits for the command's status."""
    if SOCKET not in command:
        pid, master = pty.fork()
        if pid == 0:
            termios.tcsetwinsize(0, (24, 80))
            os.execvp(command[0], command)
        return master, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(LIMIT_SECONDS)
        listener.bind(SOCKET)
        listener.listen()
        process = subprocess.Popen(command)
        master = socket.recv_fds(listener.accept()[0], 4096, 1)[1][0]
        os.unlink(SOCKET)
    return master, process.wait


def read(master, seen):
    if not select.select([master], [], [], LIMIT_SECONDS)[0]:
        sys.exit(f"the terminal fell silent after {seen!r}")
    try:
        return os.read(master, 4096)
    except OSError:
        return b""


def main():
    split = sys.argv.index("--")
    master, wait = start(sys.argv[split + 1:])
    seen = b""
    for step in sys.argv[1:split]:
        kind, _, text = step.partition(":")
        data = codecs.decode(text, "unicode_escape").encode()
        if kind == "send":
            os.write(master, data)
        elif kind == "size":
            termios.tcsetwinsize(master, tuple(map(int, text.split(","))))
        else:
            while data not in seen:
                seen += read(master, seen) or sys.exit(f"no {data!r} in {seen!r}")
            seen = seen.partition(data)[2]
    while read(master, seen):
        pass
    sys.exit(wait())


main()
