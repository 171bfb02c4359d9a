"""The guest of exhaustion.sh. Runs into one limit, prints what it met, and gets back out."""
import errno
import mmap
import os
import resource
import select
import signal
import socket
import sys
import threading

DEPTH = 10000
BLOCK = b"x" * 4096


def outcome(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


def until_failure(call):
    """Gives how many times it worked, and the error that followed."""
    count = 0
    while (result := outcome(call, count)) == "ok":
        count += 1
    return count, result


def ending_of(function):
    """Runs it in a child."""
    if not (child := os.fork()):
        function()
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return signal.Signals(-code).name if code < 0 else code


def create(name):
    os.close(os.open(str(name), os.O_CREAT | os.O_WRONLY))


def forks():
    """Every process forks until it cannot, says why, and waits to be killed."""
    reader, writer = os.pipe()
    errors = os.fdopen(reader)
    if not (group := os.fork()):
        os.setpgid(0, 0)
        os.write(writer, until_failure(lambda _: os.fork())[1].encode() + b"\n")
        os.close(writer)
        signal.pause()
    os.close(writer)
    said = errors.read().split()
    print("errors", *set(said), "processes", len(said) + 1)
    try:
        threading.Thread().start()
    except RuntimeError:
        print("no thread either")
    os.killpg(group, signal.SIGKILL)
    print("reaped", *until_failure(lambda _: os.wait()))


def memory():
    def heap():
        return [b"x" * (1 << 20) for _ in range(1024)]

    def shared():
        region = mmap.mmap(-1, 1 << 30)
        for offset in range(0, len(region), mmap.PAGESIZE):
            region[offset] = 1

    def limited():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28))
        os._exit(outcome(mmap.mmap, -1, 1 << 30) == "ENOMEM")

    for greed in heap, shared, limited:
        print(greed.__name__, ending_of(greed))


def descriptors():
    sender, receiver = socket.socketpair()
    listener = socket.create_server(("127.0.0.1", 0))
    caller = socket.create_connection(listener.getsockname())
    socket.send_fds(sender, [b"x"], [caller.fileno()])
    first = os.open(".", os.O_RDONLY)
    count, error = until_failure(lambda n: os.open(f"file{n}", os.O_CREAT | os.O_RDWR))
    print("open", error, "after", first + count)
    for call, *arguments in ((os.pipe,), (os.dup, 0), (socket.socket,), (select.epoll,),
                             (os.eventfd, 0), (os.memfd_create, ""), (listener.accept,)):
        print(call.__name__, outcome(call, *arguments))
    print("made", os.path.exists(f"file{count}"))
    print("truncated", bool(socket.recv_fds(receiver, 1, 1)[2] & socket.MSG_CTRUNC))
    print("fork", ending_of(lambda: None))
    os.close(first)
    print("one free", outcome(os.pipe), outcome(listener.accept))
    os.closerange(first, first + count + 1)


def host_descriptors():
    first = os.open(".", os.O_RDONLY)
    count, error = until_failure(lambda n: os.open(f"file{n}", os.O_CREAT | os.O_RDWR))
    print("open", error)
    os.closerange(first, first + count + 1)
    print("listed", len(os.listdir()) >= count)


def space():
    fd = os.open("big", os.O_CREAT | os.O_RDWR)
    count, error = until_failure(lambda _: os.write(fd, BLOCK) and os.fsync(fd))
    print("write", error, "whole", os.fstat(fd).st_size == count * len(BLOCK))
    print("available", os.statvfs(".").f_bavail)
    print("overwrite", outcome(os.pwrite, fd, BLOCK, 0))
    print("allocate", outcome(os.posix_fallocate, fd, count * len(BLOCK), 1 << 20))
    print("create", until_failure(create)[1], "mkdir", outcome(os.mkdir, "directory"),
          "symlink", outcome(os.symlink, "big", "link"))
    os.close(fd)
    for name in os.listdir():
        os.unlink(name) if os.path.isfile(name) else os.rmdir(name)
    with open("again", "wb", buffering=0) as file:
        print("again", file.write(BLOCK * count) == len(BLOCK) * count)


def hole():
    with open("sparse", "w+b") as sparse:
        sparse.truncate(1 << 20)
        region = mmap.mmap(sparse.fileno(), 0)
    fd = os.open("big", os.O_CREAT | os.O_WRONLY)
    print("write", until_failure(lambda _: os.write(fd, BLOCK))[1])
    print("store", ending_of(lambda: region.write(bytes(len(region)))))


def shared_room():
    """In a tmpfs of 256 pages, which files of every size and mappings share."""
    def fill(region):
        return ending_of(lambda: [region.write(BLOCK) for _ in range(len(region) // len(BLOCK))])

    def write(name, pages):
        with open(name, "wb", buffering=0) as file:
            return sum(outcome(file.write, BLOCK) == "ok" for _ in range(pages))

    for number in range(10):
        write(f"small{number}", 10)
    with open("sparse", "w+b") as sparse:
        sparse.truncate(1 << 30)
        region = mmap.mmap(sparse.fileno(), 0)
    for page in range(50):
        region[page << 20] = 1
    print("available", os.statvfs(".").f_bavail, "written", write("late", 6))
    print("store", fill(region), "holds", os.stat("sparse").st_blocks // 8)
    print("available", os.statvfs(".").f_bavail, "written", write("later", 1))
    print("load", ending_of(lambda: region[-1]))
    with open("/dev/zero", "rb", buffering=0) as zero:
        print("read into", outcome(zero.readinto, memoryview(region)[-1:]))
    with open("small0", "r+b") as small, mmap.mmap(small.fileno(), 0) as whole:
        print("small", whole[:] == BLOCK * 10, fill(whole))
    os.unlink("small1")
    print("store", fill(region), "holds", os.stat("sparse").st_blocks // 8)
    os.unlink("sparse")
    region.close()
    print("available", os.statvfs(".").f_bavail, "written", write("again", 256))


def depth():
    top = os.getcwd()
    for _ in range(DEPTH):
        os.mkdir("d")
        os.chdir("d")
    create("bottom")
    # The kernel's getcwd stops at PATH_MAX, and the C library then climbs through "..".
    print("getcwd", os.getcwd() == top + "/d" * DEPTH)
    print("link", outcome(os.readlink, "/proc/self/cwd"), os.listdir("/proc/self/cwd"))
    print("into itself", outcome(os.rename, f"{top}/d", "moved"))
    os.chdir(top)
    print("path", outcome(os.stat, "d/" * 2047), outcome(os.stat, "d/" * 2048))
    os.rename("d", "e")
    os.chdir("e")
    print("walk", *until_failure(lambda _: os.chdir("d")), os.listdir())
    os.chdir(top)
    os.system("find e -name bottom -printf 'find %d\\n'; rm -r e")
    print("left", os.listdir())


def links():
    os.symlink("self", "self")
    os.symlink("b", "a")
    os.symlink(os.path.abspath("a"), "b")
    os.symlink("growing/growing", "growing")
    for name in "self", "a", "growing":
        print(name, *{outcome(os.stat, name), outcome(create, name), outcome(os.chdir, name),
                      outcome(os.mkdir, f"{name}/d"), outcome(os.execv, name, [name])},
              outcome(os.lstat, name))
    create(0)
    for length in range(1, 50):
        os.symlink(str(length - 1), str(length))
    print("chain", *until_failure(lambda length: os.stat(str(length))))


os.chdir(sys.argv[2])
globals()[sys.argv[1]]()
os.system("/bin/echo carries on")
