#!/bin/bash
# Kills at random moments, and many containers, runs and execs. `make test-soak` sets the full sizes.
# shellcheck source=tests/e2e/private_network.bash
source "$(dirname "$0")/private_network.bash"
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

readonly CGROUP=picket-soak-$$
SCRATCH_ROOT=/var/tmp
exec {figures}>&1

# soak PROGRAM ARGUMENT...: runs one of tests/soak as the first process of namespaces of its own,
# with empty temporary directories. Those may hide the checkout, so it runs from a copy.
soak() {
	need_root
	bundle true '.linux.cgroupsPath = "'"$CGROUP"'" |
		.linux.resources = {pids: {limit: 64}, memory: {limit: 536870912}} | '"${filter:-.}"
	install -D -t bin "$PICKET"{,-sentry,-warden,-clerk} "$top"/tests/soak/*.py
	# shellcheck disable=SC2016
	HOME=$PWD XDG_CONFIG_HOME='' XDG_STATE_HOME='' XDG_DATA_HOME='' \
		unshare --pid --fork --kill-child --mount-proc --ipc sh -ec '
			for place in /tmp /run /dev/shm; do mount -n -t tmpfs tmpfs "$place"; done
			exec python3 -B "$@"' - "bin/$1" "${@:2}" >&"$figures" {figures}>&- || exit
}

after_test() {
	find /sys/fs/cgroup -depth -type d -path "*/$CGROUP*" -delete 2>/dev/null
}

test_a_kill_at_any_moment_loses_nothing_and_leaves_nothing() {
	# The container shares the network that its server is in, so only the policy stands between them.
	ip address replace 203.0.114.1/32 dev lo
	filter='del(.linux.namespaces[] | select(.type == "network"))' soak kills.py "${KILLS:-25}" "${SEED:-1}"
}

test_containers_run_at_once() {
	soak load.py containers "${CONTAINERS:-20}"
}

test_runs_in_a_row_leave_nothing() {
	soak load.py runs "${RUNS:-30}"
}

test_execs_in_the_guest_leak_nothing() {
	soak load.py execs "${EXECS:-2000}"
}

test_picket_exec_leaks_nothing() {
	soak load.py entries "${PICKET_EXECS:-200}"
}

run_tests "$@"
