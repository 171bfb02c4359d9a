"""Runs a command on a new terminal, and answers its three questions: "y", once and always."""
import contextlib
import os
import pty
import re
import sys

pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
for answer in (b"y", b"CODE", b"CODEa"):
    shown = b""
    while not (prompt := re.search(rb"Type (\d+) .* refuse: ", shown)):
        shown += os.read(terminal, 4096)
    os.write(terminal, answer.replace(b"CODE", prompt[1]) + b"\r")
with contextlib.suppress(OSError):
    while os.read(terminal, 4096):
        pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
