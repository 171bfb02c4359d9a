#!/bin/bash
# Containers talking with the world outside the sandbox. They share the suite's network namespace.
# shellcheck source=tests/e2e/private_network.bash
source "$(dirname "$0")/private_network.bash"
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

readonly SHARE_NETWORK='del(.linux.namespaces[] | select(.type == "network"))'

# peer FILE: writes a program that takes FAMILY TYPE serve|call ADDRESS. The server sends each byte
# back, and the caller prints "echoed" if that happened.
peer() {
	cat >"$1" <<-'EOF'
		import os, socket, sys, threading
		family, kind, role, place = sys.argv[1:]
		s = socket.socket(getattr(socket, "AF_" + family), getattr(socket, "SOCK_" + kind))
		s.settimeout(30)
		host, _, port = place.rpartition(":")
		address = place if family == "UNIX" else (host, int(port))
		text = os.urandom(3 << 20 if kind == "STREAM" else 1000)
		if role == "serve":
		    s.bind(address)
		    if kind == "STREAM":
		        s.listen()
		    print("ready", flush=True)
		    if kind == "DGRAM":
		        s.sendto(*s.recvfrom(2000))
		    else:
		        c = s.accept()[0]
		        while part := c.recv(1 << 16):
		            c.sendall(part)
		elif kind == "DGRAM":
		    s.sendto(text, address)
		    print("echoed" if s.recv(2000) == text else "garbled")
		else:
		    s.connect(address)
		    threading.Thread(target=lambda: (s.sendall(text), s.shutdown(socket.SHUT_WR))).start()
		    print("echoed" if s.makefile("rb").read() == text else "garbled")
	EOF
}

# talks_both_ways FAMILY TYPE INWARD-ADDRESS OUTWARD-ADDRESS
talks_both_ways() {
	need_root
	mkdir work
	peer work/peer.py
	(cd work && exec python3 peer.py "$1" "$2" serve "$4" >../host.log) &
	eventually grep -q ready host.log
	start_box "python3 peer.py $1 $2 call $4; python3 peer.py $1 $2 serve $3" "$SHARE_NETWORK"
	eventually grep -q 'ready\|Error' box.log
	contains "$(<box.log)" echoed
	equal "$(cd work && python3 peer.py "$1" "$2" call "$3")" echoed
	wait
}

test_tcp_crosses_the_edge() {
	talks_both_ways INET STREAM 127.0.0.1:7001 127.0.0.1:7002
}

test_tcp6_crosses_the_edge() {
	talks_both_ways INET6 STREAM ::1:7003 ::1:7004
}

test_udp_crosses_the_edge() {
	talks_both_ways INET DGRAM 127.0.0.1:7005 127.0.0.1:7006
}

test_unix_socket_on_a_volume_crosses_the_edge() {
	talks_both_ways UNIX STREAM inward outward
}

test_inherited_socket_is_a_socket() {
	equal "$(python3 - "$PICKET" <<-'EOF'
		import socket, subprocess, sys
		ours, theirs = socket.socketpair()
		guest = "import socket; s = socket.socket(fileno=1); s.send(s.family.name.encode())"
		subprocess.run([sys.argv[1], "do", "python3", "-c", guest], stdout=theirs, check=True)
		print(ours.recv(100).decode())
	EOF
	)" AF_UNIX
}

# converse GUEST HOST: two programs that each have `a` and `b`, TCP connections across the edge.
converse() {
	need_root
	mkdir work
	cat >work/guest.py <<-EOF
		import fcntl, os, select, signal, socket, time
		a, b = (socket.create_connection(("127.0.0.1", 7007)) for _ in "ab")
		for end in a, b:
		    end.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
		$1
	EOF
	python3 - >host.log <<-EOF &
		import socket
		listener = socket.create_server(("127.0.0.1", 7007))
		print("ready", flush=True)
		a, b = listener.accept()[0], listener.accept()[0]
		$2
	EOF
	local host=$!
	eventually grep -q ready host.log
	bundle 'python3 guest.py' "$SHARE_NETWORK"
	exits 0 picket run box
	wait "$host" || fail "the host's side failed"
}

test_reset_that_cuts_a_send_short_is_told_to_the_next() {
	converse '
assert 0 < a.send(bytes(64 << 20)) < 64 << 20
assert a.recv(9) == b"bye"
try:
    a.send(b"x")
except ConnectionResetError:
    pass
else:
    raise AssertionError("sent")' '
import struct
a.send(b"bye")
a.recv(1)
a.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
a.close()'
}

test_news_comes_by_itself_after_a_loop_that_never_slept() {
	converse '
watcher = select.epoll()
watcher.register(a, select.EPOLLIN)
def ask_without_sleeping():
    a.send(b"?")
    while not watcher.poll(0):
        pass
    assert a.recv(1) == b"!"
    a.send(b"?")
for wait in (lambda: a.recv(1, socket.MSG_PEEK), watcher.poll,
             lambda: select.select([a], [], []), lambda: select.select([watcher], [], [])):
    ask_without_sleeping()
    wait()
    assert a.recv(1) == b"!"
ask_without_sleeping()
while not select.select([watcher], [], [], 0)[0]:
    pass
assert a.recv(1) == b"!"
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(b, fcntl.F_SETOWN, os.getpid())
fcntl.fcntl(b, fcntl.F_SETFL, os.O_ASYNC)
ask_without_sleeping()
assert a.recv(1) == b"!"
while signal.sigtimedwait([signal.SIGIO], 0):
    pass
b.send(b"?")
signal.sigwait([signal.SIGIO])' '
import select, time
while (end := select.select([a, b], [], [])[0][0]).recv(1):
    time.sleep(0.02)
    end.send(b"!")
    if end is b:
        break'
}

test_a_part_that_nothing_follows_is_not_left_behind() {
	converse '
for _ in range(50):
    a.recv(1)
    a.send(b"head")
    a.send(b"body")
a.recv(1)
a.send(b"head")
b.send(b".")
a.recv(1)' '
for _ in range(50):
    a.send(b"?")
    assert a.recv(8, socket.MSG_WAITALL) == b"headbody"
a.send(b"?")
b.recv(1)
assert a.recv(8, socket.MSG_DONTWAIT) == b"head"
a.send(b".")'
}

test_tools_see_the_namespace() {
	need_root
	ip address add 10.7.0.1/24 dev lo
	ip route add 10.8.0.0/16 dev lo
	bundle 'ip address; ip route; ip route get 10.8.1.1; ip link show lo; cat /proc/net/route' \
		"$SHARE_NETWORK"
	exits 0 picket run box
	contains "$output" "inet 10.7.0.1/24"
	contains "$output" "10.8.0.0/16 dev lo"
	contains "$output" "10.8.1.1 dev lo src 10.7.0.1"
	contains "$output" 0000080A
}

test_ping_works_through_a_ping_socket() {
	need_root
	command -v ping >/dev/null || skip "ping is not installed"
	bundle 'ping -c 1 127.0.0.1' '.linux.sysctl["net.ipv4.ping_group_range"] = "0 0"'
	exits 0 picket run box
	contains "$output" "ttl=64"
}

test_tcp_senders_wait_when_memory_is_short() {
	need_root
	bundle 'python3 fill.py' '.linux.resources.memory.limit = 67108864'
	cat >work/fill.py <<-'EOF'
		import contextlib, socket
		listener = socket.create_server(("127.0.0.1", 0))
		connections = []
		for _ in range(100):
		    near, sent = socket.create_connection(listener.getsockname()), 0
		    with contextlib.suppress(BlockingIOError):
		        while True:
		            sent += near.send(bytes(1 << 16), socket.MSG_DONTWAIT)
		    connections.append((near, listener.accept()[0], sent))
		for near, far, sent in connections:
		    assert len(far.recv(sent, socket.MSG_WAITALL)) == sent > 0
		    near.send(b"more")
	EOF
	exits 0 picket run box
}

test_guest_tests_pass_on_the_sentrys_own_loopback() {
	need_root
	exits 0 "$top/tests/in-container" "$PICKET --network=none" /tests/guest socket_
}

run_tests "$@"
