"""search_memory.py DIRECTORY TEXT: for each process that runs a program in DIRECTORY, prints its
name and whether TEXT is in its memory, as "holds it" or "clean"."""
import contextlib
import os
import sys
from pathlib import Path

LARGEST = 1 << 28  # Anything larger is a reservation, such as a sanitizer's shadow.


def holds(process, text):
    with open(process / "mem", "rb", buffering=0) as memory:
        for line in (process / "maps").read_text().splitlines():
            span, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if permissions.startswith("rw") and end - start <= LARGEST:
                with contextlib.suppress(OSError):
                    if text in os.pread(memory.fileno(), end - start, start):
                        return True
    return False


def main(directory, text):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "exe").startswith(directory):
                name = (process / "comm").read_text().strip()
                print(name, "holds it" if holds(process, text.encode()) else "clean")


main(*sys.argv[1:])
