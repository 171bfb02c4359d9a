#!/bin/bash
# --systemd-cgroup. It makes units and a user, so it is for ./virtual-machine alone.
source tests/e2e/lib.bash

readonly LIMITS='.linux.resources = {memory: {limit: 134217728, swap: 134217728}, pids: {limit: 50},
	cpu: {quota: 150000, period: 100000, shares: 1024, cpus: "0"}}'

# The files of the cgroup that a process is in.
cgroup_files() {
	(cd "/sys/fs/cgroup$(cut -d: -f3 "/proc/$1/cgroup")" && cat "${@:2}" | xargs)
}

test_a_scope_keeps_its_limits_through_a_reload() {
	bundle 'exec sleep 1000' "$LIMITS"' | .linux.cgroupsPath = "machine-test.slice:picket:box"'
	picket --systemd-cgroup run --detach box
	equal "$(<"/proc/$(state_of pid)/cgroup")" 0::/machine.slice/machine-test.slice/picket-box.scope
	picket --systemd-cgroup update --memory 200m --memory-swap 200m box
	systemctl daemon-reload
	equal "$(cgroup_files "$(state_of pid)" memory.{max,swap.max} cpu.{max,weight} cpuset.cpus)" '209715200 0 150000 100000 39 0'
	picket pause box
	equal "$(state_of status)" paused
	picket resume box
	exits 137 picket exec box tail /dev/zero
	equal "$(picket exec box nproc)" 1
	picket delete --force box
	fails systemctl is-active picket-box.scope
}

test_a_scope_can_be_used_again_at_once() {
	bundle 'exit 3'
	for _ in 1 2 3; do
		exits 3 picket --systemd-cgroup run box
	done
}

test_a_path_of_the_wrong_form_is_refused() {
	bundle true '.linux.cgroupsPath = "/docker/box"'
	fails picket --systemd-cgroup run box
	contains "$output" 'NAME.slice:PREFIX:NAME'
}

test_an_ordinary_user_gets_a_scope_from_their_own_systemd() {
	local id=2000
	useradd --uid "$id" --user-group tester
	systemctl start "user@$id.service"
	bundle 'tail /dev/zero' '.linux.resources = {memory: {limit: 134217728}} | .linux.namespaces += [{type: "user"}] |
		.linux.uidMappings = [{containerID: 0, hostID: '$id', size: 1}] | .linux.gidMappings = .linux.uidMappings'
	chown -R tester: .
	XDG_RUNTIME_DIR=/run/user/$id exits 137 systemd-run --quiet --pipe --wait --same-dir --user --machine tester@ \
		"$PICKET" --systemd-cgroup run box
}

run_tests "$@"
