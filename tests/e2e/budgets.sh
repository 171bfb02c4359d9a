#!/bin/bash
# What waiting syscalls may hold in the sentry is limited for the whole sandbox, and comes back.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

guest_python() {
	picket "do" -- python3 -S -c "$(cat)"
}

test_control_data_of_waiting_sends() {
	exits 0 guest_python <<-'EOF'
		import errno, queue, socket, threading
		near, far = socket.socketpair(type=socket.SOCK_DGRAM)
		large, outcomes = [(socket.IPPROTO_IP, 0, bytes(131000))], queue.Queue()
		def send(control, flags=0):
		    try:
		        return near.sendmsg([b"x"], control, flags)
		    except OSError as error:
		        return errno.errorcode[error.errno]
		while send([], socket.MSG_DONTWAIT) == 1:
		    pass
		for _ in range(129):
		    threading.Thread(target=lambda: outcomes.put(send(large)), daemon=True).start()
		print(outcomes.get(), send([(socket.IPPROTO_IP, 0, bytes(2000))], socket.MSG_DONTWAIT))
		threading.Thread(target=lambda: all(iter(lambda: far.recv(1), b"")), daemon=True).start()
		print(*{outcomes.get() for _ in range(128)}, send(large))
	EOF
	equal "$output" $'ENOBUFS EAGAIN\n1 1'
}

# A lease on a script's interpreter keeps each exec waiting with its strings.
test_strings_of_waiting_execs() {
	exits 0 guest_python <<-'EOF'
		import fcntl, os, shutil, signal
		os.chdir("/tmp")
		shutil.copy("/bin/true", "interpreter")
		with open(os.open("script", os.O_CREAT | os.O_WRONLY, 0o755), "w") as script:
		    script.write("#!/tmp/interpreter\n")
		signal.signal(signal.SIGIO, signal.SIG_IGN)
		leased = os.open("interpreter", os.O_RDONLY)
		fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
		def start(program, count):
		    if not os.fork():
		        try:
		            os.execv(program, ["x" * 131000] * count or ["small"])
		        except OSError as error:
		            os._exit(error.errno)
		def status():
		    return os.waitstatus_to_exitcode(os.wait()[1])
		for _ in range(69):
		    start("script", 15)
		print(status())
		start("/bin/true", 0)
		print(status())
		fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_UNLCK)
		print(*{status() for _ in range(68)})
		start("script", 15)
		print(status())
	EOF
	equal "$output" $'12\n0\n0\n0'
}

run_tests "$@"
