"""Makes a repeatable series of changes to the current directory, and prints each outcome.

Usage: shuffle_files.py SEED COUNT. It ends with a description of the whole tree, so two file
systems that started alike must print the same. A COUNT of 0 only describes.
"""

import ctypes
import errno
import os
import random
import shutil
import stat
import sys

AT_FDCWD, RENAME_EXCHANGE = -100, 2
libc = ctypes.CDLL(None, use_errno=True)
chance = random.Random(int(sys.argv[1]))


def name():
    return "/".join(chance.choice("abcd") for _ in range(chance.choice((1, 1, 2, 2, 2, 3))))


def write(mode):
    with open(name(), mode) as file:
        file.write(str(chance.random()))


def exchange():
    if libc.renameat2(AT_FDCWD, name().encode(), AT_FDCWD, name().encode(), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), "")


CHANGES = {
    "write": lambda: write("w"),
    "append": lambda: write("a"),
    "overwrite": lambda: write("r+"),
    "truncate": lambda: os.truncate(name(), 3),
    "mkdir": lambda: os.mkdir(name()),
    "makedirs": lambda: os.makedirs(name()),
    "symlink": lambda: os.symlink("nowhere/" + name(), name()),
    "chmod": lambda: os.chmod(name(), chance.choice((0o700, 0o750, 0o755))),
    "unlink": lambda: os.unlink(name()),
    "rmdir": lambda: os.rmdir(name()),
    "rmtree": lambda: shutil.rmtree(name() + "/" + chance.choice("abcd")),
    "rename": lambda: os.rename(name(), name()),
    "exchange": exchange,
    "list": lambda: sorted(os.listdir(name())),
}


def describe():
    for directory, directories, files in os.walk("."):
        directories.sort()
        for entry in sorted(directories + files):
            path = os.path.join(directory, entry)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else ""
            if stat.S_ISREG(mode):
                with open(path) as file:
                    content = file.read()
            print(path, stat.filemode(mode), repr(content))


os.umask(0o022)
for _ in range(int(sys.argv[2])):
    change = chance.choice(sorted(CHANGES))
    try:
        print(change, CHANGES[change]())
    except OSError as error:
        print(change, errno.errorcode.get(error.errno))
describe()
