#!/bin/bash
# What a config.json can ask for.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

# guest SCRIPT [JQ-FILTER]
guest() {
	need_root
	bundle "$@"
	picket run box
}

test_identity_is_as_configured() {
	need_root
	equal "$(guest 'echo $(id -u) $(id -G) $(umask) $(ulimit -n) $(hostname) $HOME $(grep NoNew /proc/self/status)' \
		'.process.user = {uid: 1000, gid: 5, additionalGids: [6], umask: 63} | .process.env = ["PATH=/bin"] |
		.process.noNewPrivileges = true')" '1000 5 6 0077 1024 box /home/guest NoNewPrivs: 1'
}

test_an_unlimited_rlimit_is_read() {
	need_root
	bundle 'ulimit -c' '.process.rlimits = [{type: "RLIMIT_CORE", soft: 12345, hard: 12345}]'
	sed -i s/12345/18446744073709551615/ config.json
	equal "$(picket run box)" unlimited
}

test_read_only_and_masked_paths_hold() {
	need_root
	mkdir -p work/locked work/hidden shared
	echo secret | tee work/hidden/file >work/masked
	fails guest 'ls -A hidden; cat masked; touch /made locked/made /shared/made /scratch/made' \
		'.linux.readonlyPaths = ["/work/locked"] | .linux.maskedPaths = ["/work/hidden", "/work/masked"] |
		.mounts += [{destination: "/shared", source: "shared", options: ["bind", "ro"]},
			{destination: "/scratch", type: "tmpfs", options: ["ro"]}]'
	equal "$(grep -c Read-only <<<"$output") $(wc -l <<<"$output")" '4 4'
}

test_writes_to_the_root_land_on_the_host() {
	guest 'echo data >/file' '.root.readonly = false | .process.cwd = "/new/place"'
	equal "$(<rootfs/file)" data
	[[ -d rootfs/new/place ]]
}

test_links_in_the_image_keep_mount_points_inside_it() {
	need_root
	mkdir -p rootfs/etc outside
	ln -s "$PWD/outside" rootfs/absolute
	ln -s ../../outside/dangling/file rootfs/etc/relative
	echo content >source
	equal "$(guest 'cat /absolute/file /etc/relative' '.mounts += (["/absolute/file", "/etc/relative"] |
		map({destination: ., source: "source", options: ["bind"]}))')" $'content\ncontent'
	equal "$(ls outside)" ''
}

test_a_bind_can_lie_within_a_tmpfs() {
	need_root
	echo content >source
	equal "$(guest 'cat /tmp/a/b' '.mounts += [{destination: "/tmp/a/b", source: "source", type: "bind"}]')" content
	[[ ! -e rootfs/tmp/a ]]
}

test_a_tmpfs_can_start_as_a_copy() {
	need_root
	mkdir -p rootfs/run/lock/deep
	echo kept >rootfs/run/lock/deep/file
	ln -s lock/deep/file rootfs/run/link
	chown 7:8 rootfs/run/lock
	chmod 1770 rootfs/run/lock
	equal "$(guest 'echo $(cat /run/link) $(stat -c "%a %u %g" /run/lock); echo new >/run/link' \
		'.mounts += [{destination: "/run", type: "tmpfs", options: ["tmpcopyup"]}]')" 'kept 1770 7 8'
	equal "$(<rootfs/run/link)" kept
}

test_sysctls_are_set() {
	need_root
	equal "$(guest 'cd /proc/sys; echo $(cat net/core/somaxconn kernel/shmmax)' \
		'.linux.sysctl = {"net.core.somaxconn": "77", "kernel.shmmax": "4096"}')" '77 4096'
}

test_the_seccomp_profile_binds_every_process() {
	start_box 'mkdir made; exec sleep 100' '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [
		{names: ["mkdir", "mkdirat", "not_a_call"], action: "SCMP_ACT_ERRNO", errnoRet: 28},
		{names: ["kill"], action: "SCMP_ACT_ERRNO", args: [{index: 1, value: 10, op: "SCMP_CMP_EQ"}]}]}'
	eventually grep 'No space left' box.log
	fails picket exec box sh -c 'kill -0 1 && kill -USR1 1'
	contains "$output" 'not permitted'
}

test_id_maps_decide_who_owns_files() {
	need_root
	bundle 'touch root && setpriv --reuid 5 touch user' '.linux.namespaces += [{type: "user"}] |
		.linux.uidMappings = [{containerID: 0, hostID: 200000, size: 1000}] | .linux.gidMappings = .linux.uidMappings'
	chown -R 200000:200000 rootfs
	chmod 777 work
	picket run box
	equal "$(stat -c %u work/root work/user | xargs)" '200000 200005'
}

test_namespaces_can_be_joined() {
	start_box 'exec python3 -c "import socket; s = socket.create_server((\"127.0.0.1\", 80)); open(\"up\", \"w\")
s.accept()[0].send(b\"hello\")"' '.hostname = "pod"'
	eventually test -e work/up
	bundle 'hostname; bash -c "cat </dev/tcp/127.0.0.1/80"' 'del(.hostname) | .linux.namespaces = [{type: "pid"},
		{type: "network", path: "/proc/'"$(state_of pid)"'/ns/net"}, {type: "uts", path: "/proc/'"$(state_of pid)"'/ns/uts"}]'
	equal "$(picket run second)" $'pod\nhello'
}

readonly COUNT_FORKS='import os, signal
count = 1
try:
    while os.fork():
        count += 1
    signal.pause()
except BlockingIOError:
    print(count)'

test_the_pids_limit_is_exact() {
	need_root
	equal "$(guest "exec python3 -c '$COUNT_FORKS'" '.linux.resources.pids.limit = 20')" 20
}

test_a_process_over_the_memory_limit_dies_alone() {
	start_box 'exec sleep 100' '.linux.resources.memory = {limit: 134217728, swap: 134217728}'
	picket events --interval 10ms box >log &
	eventually grep stats log
	exits 137 picket exec box python3 -c 'b"x" * (1 << 30)'
	eventually grep '"oom"' log
	equal "$(picket exec box echo alive)" alive
	picket kill box KILL
	wait
}

test_guests_are_killed_before_their_kernel() {
	start_box 'exec sleep 100' '.process.oomScoreAdj = 1000'
	eventually prints sleep picket ps box
	local sentry stub
	sentry=$(pgrep -P "$(state_of pid)") stub=$(picket ps --format json box | jq '.[0]')
	equal "$(cat "/proc/$sentry/oom_score_adj" "/proc/$stub/oom_score_adj" | xargs)" '800 1000'
}

test_update_changes_the_limits_inside_and_out() {
	start_box 'exec sleep 100' '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup"}]'
	picket update --memory 256m --cpu-quota 50000 box
	picket update --resources - box <<<'{"pids": {"limit": 33}}'
	equal "$(picket events --stats box | jq .data.memory.usage.limit)" 268435456
	equal "$(picket exec box sh -c 'cd /sys/fs/cgroup; echo $(cat memory.max pids.max cpu.max)')" '268435456 33 50000 100000'
	contains "$(picket exec box grep MemTotal /proc/meminfo)" 262144
}

test_a_cpuset_sets_the_cpu_count() {
	need_root
	equal "$(guest nproc '.linux.resources.cpu.cpus = "0"')" 1
}

test_the_sentry_holds_nothing() {
	start_box 'exec sleep 100'
	local gofer sentry
	gofer=$(state_of pid)
	sentry=$(pgrep -P "$gofer")
	equal "$(awk '/^(Cap(Prm|Bnd)|NoNewPrivs|Seccomp):/ { printf "%d", $2 }' "/proc/$sentry/status")" 0012
	equal "$(find -L "/proc/$sentry/fd" -mindepth 1 -maxdepth 1 -type d)" ''
	equal "$(awk '/^NSpid/ { print $(NF - 1), $NF }' "/proc/$sentry/status")" '2 1'
	grep -q 'Seccomp:.2' "/proc/$gofer/status"
	! is_release || equal "$(ls -A "/proc/$sentry/root/")" ''
}

run_tests "$@"
