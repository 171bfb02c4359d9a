#!/bin/bash
# The platforms as a user meets them, and the pages that are generated from the code.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

# Runs a command on what looks like a host from before Linux 5.19.
on_old_host() {
	[[ -x old-host ]] || cc -o old-host -x c - -lseccomp <<-'EOF'
		#include <errno.h>
		#include <seccomp.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

			seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(seccomp), 1,
					 SCMP_A1(SCMP_CMP_MASKED_EQ, 32, 32));
			return seccomp_load(filter) || execv(argv[1], argv + 1);
		}
	EOF
	timeout "$STEP_LIMIT" ./old-host "$@"
}

test_default_platform_falls_back_with_a_warning() {
	exits 3 on_old_host "$PICKET" "do" -- sh -c 'echo hi; exit 3'
	contains "$output" 'warning: the seccomp platform needs Linux 5.19'
	contains "$output" hi
}

test_platform_asked_for_by_name_does_not_fall_back() {
	for platform in seccomp notify; do
		exits 125 on_old_host "$PICKET" --platform=$platform "do" -- true
		contains "$output" "the $platform platform needs Linux 5.19"
		contains "$output" --platform=ptrace
		equal "$(wc -l <<<"$output")" 1
	done
}

# count_of WORDS: the figure before them in a profile.
count_of() {
	awk -v words="$1" 'index($0, words) { print $2 }' <<<"$output"
}

test_hot_sites_are_patched_unless_that_is_off() {
	local loop='import os; [(os.getpid(), os.umask(0)) for _ in range(5000)]'
	exits 0 picket --profile "do" -- python3 -c "$loop"
	(($(count_of 'answered in the stub') > 4000 && $(count_of 'from patched sites') > 4000))
	exits 0 picket --profile --no-patch "do" -- python3 -c "$loop"
	equal "$(count_of 'from patched sites')" 0
	(($(count_of 'calls that trapped') > 10000))
}

test_notify_platform_traps_only_the_calls_that_it_must() {
	exits 0 picket --profile --platform=notify "do" -- /usr/bin/python3 -Sc 'import os; [os.getppid() for _ in range(5000)]'
	(($(count_of 'came as notifications') > 5000 && $(count_of 'calls that trapped') < 5000))
	exits 0 picket --profile --platform=notify "do" -- /usr/bin/python3 -Sc 'import os; [os.umask(0) for _ in range(5000)]'
	(($(count_of 'came as notifications') < 5000 && $(count_of 'calls that trapped') > 5000))
	equal "$(count_of 'from patched sites') $(count_of 'answered in the stub')" '0 0'
}

# The host cannot freeze a stub while the sentry holds its notification.
test_notify_platform_pauses_with_guests_busy_and_asleep() {
	need_root
	bundle 'sleep 100 & cat /dev/zero >/dev/null & cat /dev/zero >/dev/null & : >started; wait'
	picket --platform=notify run --detach box </dev/null >box.log 2>&1
	eventually test -e work/started
	for _ in {1..10}; do
		picket pause box
		equal "$(state_of status)" paused
		picket resume box
	done
}

# Each has just made a host call, at whose fence its stub waits.
test_pause_reaches_a_vfork_parent_and_a_stopped_tracee() {
	need_root
	cc -o sleepers -x c - <<-'EOF'
		#include <fcntl.h>
		#include <sys/ptrace.h>
		#include <sys/wait.h>
		#include <unistd.h>
		int main(void)
		{
			int status;

			if (!fork()) {
				ptrace(PTRACE_TRACEME, 0, 0, 0);
				execl("/bin/true", "true", NULL);
			}
			wait(NULL);
			if (!vfork()) {
				creat("started", 0600);
				while (access("go", F_OK))
					usleep(20000);
				_exit(3);
			}
			wait(&status);
			return WEXITSTATUS(status);
		}
	EOF
	bundle 'exec ./sleepers'
	mv sleepers work
	for platform in seccomp notify; do
		picket --platform=$platform run --detach box </dev/null >box.log 2>&1
		eventually rm work/started
		picket pause box
		picket resume box
		: >work/go
		equal "$(picket wait box | jq .exitStatus)" 3
		picket delete box
		rm work/go
	done
}

# Every other stub leads a process group.
find_spare() {
	local pid
	for pid in $(pgrep -P "$(pgrep -P "$(state_of pid)")"); do
		(($(ps -o pgid= "$pid") == pid)) || echo "$pid"
	done | grep .
}

test_exec_outlives_a_spare_stub_that_the_host_killed() {
	need_root
	bundle 'exec sleep 100'
	for platform in seccomp notify ptrace; do
		picket --platform=$platform run --detach box </dev/null >box.log 2>&1
		eventually prints sleep picket ps box
		eventually find_spare
		spare=$(find_spare)
		kill -KILL "$spare"
		eventually prints Z ps -o state= "$spare"
		equal "$(picket exec box echo hi)" hi
		[[ ! -e /proc/$spare ]]
		picket delete --force box
	done
}

test_real_programs_run_on_each_platform() {
	echo '#include <stdio.h>
		int main(void) { return puts("c") < 0; }' >hello.c
	printf 'all:\n\tcc -o dynamic hello.c\n\tcc -static -o static hello.c\n\tmusl-gcc -o musl hello.c\n' >Makefile
	printf '#!/usr/bin/python3\nprint("python")\n' >script && chmod +x script
	for flag in --platform=seccomp --no-patch --platform=notify --platform=ptrace; do
		exits 0 picket "$flag" "do" -- bash -ec 'make -s; ./dynamic; ./static; ./musl; ./script
			node -p "\"node\""; sqlite3 /tmp/db "create table t(a); insert into t values(7); select * from t"
			cd /tmp; git init -q; git add db; git ls-files'
		equal "$(xargs <<<"$output")" 'c c c python node 7 db'
	done
}

test_random_syscalls_leave_the_sentry_standing() {
	need_root
	for platform in seccomp notify ptrace; do
		exits 0 timeout "$STEP_LIMIT" "$top/tests/in-container" "$PICKET --platform=$platform" /tests/storm 1 12
		contains "$output" survived
	done
}

test_generated_pages_are_current() {
	picket syscalls --markdown | diff - "$top/docs/syscalls.md" || fail 'run `make docs`'
	! is_release ||
		"${PICKET%/*}/compile-filters" --describe | diff - "$top/docs/host-syscalls.md" ||
		fail 'a filter has changed; if that is meant, run `make docs`'
}

run_tests "$@"
