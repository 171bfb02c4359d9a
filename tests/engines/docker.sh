#!/bin/bash
# Docker, set up as docs/docker.md says.
name_prefix=docker/
ENGINE=(docker) AT_ONCE=() MISSING_EXEC_STATUS=126
source tests/engines/containers.bash

# Docker runs them by itself.
trigger_health_check() {
	:
}

test_an_oom_kill_is_reported() {
	background --memory 64m --memory-swap 64m -- 'exec tail /dev/zero'
	equal "$(engine wait box)" 137
	eventually prints true inspect State.OOMKilled
}

test_a_ping_socket_gets_its_echo() {
	NETWORK=bridge with_host_tools /usr/bin/python3 -c 'import socket
ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
ping.sendto(b"\x08" + bytes(7) + b"hello", ("127.0.0.1", 0))
assert ping.recv(64).endswith(b"hello")'
}

test_the_runtime_can_be_chosen_by_name() {
	only_for_picket
	contains "$(once --runtime picket-ptrace -- 'uname -r')" picket
}

mkdir -p /etc/docker
echo '{"default-runtime": "picket", "runtimes": {"picket": {"path": "/usr/local/bin/picket"}}}' >/etc/docker/daemon.json
if prints picket "$PICKET" --version; then
	"$PICKET" install >/dev/null
	"$PICKET" install --runtime picket-ptrace -- --platform=ptrace >/dev/null
fi
daemon dockerd --storage-driver overlay2
eventually engine info
busybox_archive | engine import - "$IMAGE" >/dev/null
run_tests "$@"
