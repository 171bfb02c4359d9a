#!/bin/bash
# A guest that runs into a limit gets what Linux gives, and its container carries on.
# shellcheck source=tests/e2e/private_network.bash
source "$(dirname "$0")/private_network.bash"
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

readonly PIDS=100 MEMORY=$((192 << 20)) RUN_LIMIT=200

# meets LIMIT DIRECTORY <EXPECTED: runs that part of exhaust.py, first on Linux itself.
meets() {
	need_root
	local runtime runtimes=(runc "$PICKET") memory=$MEMORY
	# Linux need check the expectation only once, and a sanitizer holds on to freed memory.
	[[ $PICKET != */sanitize/* ]] || runtimes=("$PICKET") memory=$((MEMORY * 4))
	cat - <(echo 'carries on') >expected
	bundle "exec python3 -uS /exhaust.py $1 $2" "
		.linux.cgroupsPath = \"picket-test-$$\" |
		.linux.resources = {pids: {limit: $PIDS}, memory: {limit: $memory, swap: $memory}} |
		.mounts[-1].options = [\"bind\"] |
		(.mounts[] | select(.destination == \"/small\").options) += [\"nr_inodes=64\"]"
	cp "$top/tests/e2e/exhaust.py" rootfs
	for runtime in "${runtimes[@]}"; do
		timeout -s KILL "$RUN_LIMIT" "$runtime" --root state run box >got 2>&1 || echo "status $?" >>got
		diff expected got >differences || fail "under $runtime: $(paste -sd ' ' differences)"
		find work -mindepth 1 -delete
	done
}

after_test() {
	picket delete --force box
	! mountpoint -q "$scratch/work" || umount "$scratch/work"
}

test_a_fork_loop_stops_at_the_pids_limit() {
	meets forks /tmp <<-END
		errors EAGAIN processes $PIDS
		no thread either
		reaped $((PIDS - 1)) ECHILD
	END
}

test_a_greedy_child_dies_alone() {
	meets memory /tmp <<-END
		heap SIGKILL
		shared SIGKILL
		limited 1
	END
}

test_descriptors_run_out() {
	meets descriptors /work <<-END
		open EMFILE after 1023
		pipe EMFILE
		dup EMFILE
		socket EMFILE
		epoll EMFILE
		eventfd EMFILE
		memfd_create EMFILE
		accept EMFILE
		made False
		truncated True
		fork 0
		one free EMFILE ok
	END
}

# The host's limit on the sentry stands where Linux has its limit for the whole system.
test_the_sandbox_runs_out_of_host_descriptors() {
	need_root
	bundle 'exec python3 -uS /exhaust.py host_descriptors /work'
	cp "$top/tests/e2e/exhaust.py" rootfs
	exits 0 timeout "$STEP_LIMIT" prlimit --nofile=512 setpriv --bounding-set -sys_resource \
		"$PICKET" --root state run box
	equal "$(xargs <<<"$output")" 'open ENFILE listed True carries on'
}

fills_up() {
	meets space "$1" <<-END
		write ENOSPC whole True
		available 0
		overwrite ok
		allocate ENOSPC
		create ENOSPC mkdir ENOSPC symlink ENOSPC
		again True
	END
	meets hole "$1" <<-END
		write ENOSPC
		store SIGBUS
	END
}

test_a_tmpfs_fills_up() {
	fills_up /small
}

test_mappings_and_files_share_the_room_in_a_tmpfs() {
	meets shared_room /small <<-END
		available 106 written 6
		store SIGBUS holds 150
		available 0 written 0
		load SIGBUS
		read into EFAULT
		small True 0
		store SIGBUS holds 160
		available 160 written 160
	END
}

test_a_disk_fills_up() {
	need_root
	mkdir work
	mke2fs -q -t ext4 -b 4096 -N 64 -m 0 -O ^has_journal disk 2m >/dev/null
	mount -o loop,nodelalloc disk work || skip "it needs a loop device"
	fills_up /work
}

nests() {
	meets depth "$1" <<-END
		getcwd True
		link ENAMETOOLONG ['bottom']
		into itself EINVAL
		path ok ENAMETOOLONG
		walk 9999 ENOENT ['bottom']
		find 10000
		left []
	END
}

test_directories_nest_deeply_on_the_host() {
	nests /work
}

test_directories_nest_deeply_in_a_tmpfs() {
	nests /tmp
}

test_symbolic_links_loop() {
	local directory
	for directory in /work /tmp; do
		meets links "$directory" <<-END
			self ELOOP ok
			a ELOOP ok
			growing ELOOP ok
			chain 41 ELOOP
		END
	done
}

run_tests "$@"
