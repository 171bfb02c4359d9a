#!/bin/bash
# A container's life, by the commands that engines use.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

cgroup_paths() {
	jq -r '.cgroup.paths[]' state/box/state.json
}

test_create_start_and_delete_go_through_each_state() {
	need_root
	bundle 'echo started; until [ -e stop ]; do sleep 0.05; done; exit 5' '.annotations = {a: "b"}'
	picket create --pid-file pid box >log
	equal "$(picket state box | jq -c '[.status, .pid, .bundle, .annotations.a]')" "[\"created\",$(<pid),\"$PWD\",\"b\"]"
	equal "$(wc -l <pid) $(<log)" '0 '
	picket start box
	eventually grep started log
	equal "$(state_of status)" running
	fails picket start box
	fails picket delete box
	fails picket create box
	contains "$output" 'already exists'
	contains "$(picket list)" running
	touch work/stop
	equal "$(picket wait box | jq .exitStatus)" 5
	equal "$(picket list --format json | jq -c '.[] | [.id, .status, .pid]')" '["box","stopped",0]'
	fails picket kill box
	contains "$output" 'container not running'
	picket delete box
	fails picket state box
	contains "$output" 'does not exist'
	picket delete --force box
}

test_run_gives_the_status_and_leaves_nothing() {
	need_root
	bundle 'cat; exit 3'
	exits 3 picket run box <<<hi
	equal "$output$(ls state)" hi
	exits 3 picket run --keep box
	has_stopped
}

test_the_first_process_ignores_signals_that_it_does_not_handle() {
	start_box 'trap "exit 9" USR1; : >up; while :; do sleep 0.05; done'
	eventually test -e work/up
	picket kill box
	picket kill box sigusr1
	equal "$(picket wait box | jq .exitStatus)" 9
}

test_a_signal_to_the_pid_reaches_the_guest() {
	start_box 'trap "exit 4" TERM; : >up; while :; do sleep 0.05; done'
	eventually test -e work/up
	kill "$(state_of pid)"
	equal "$(picket wait box | jq .exitStatus)" 4
}

test_kill_all_reaches_every_process() {
	start_box 'sh -c ": >up; exec sleep 100"; exit $?'
	eventually test -e work/up
	picket kill --all box TERM
	equal "$(picket wait box | jq .exitStatus)" 143
}

test_pause_stops_everything_and_kill_still_works() {
	start_box 'while :; do echo x >>count; sleep 0.01; done'
	eventually test -e work/count
	picket pause box
	equal "$(state_of status)" paused
	cp work/count before
	fails picket exec box true
	cmp work/count before
	picket resume box
	eventually test work/count -nt before
	picket pause box
	picket kill box KILL
	equal "$(picket wait box | jq .exitStatus)" 137
}

test_delete_clears_up_whichever_process_was_killed() {
	local victim gofer paths path
	for victim in gofer sentry stubs; do
		start_box 'exec sleep 100'
		gofer=$(state_of pid) paths=$(cgroup_paths)
		eventually prints sleep picket ps box
		case $victim in
		gofer) kill -KILL "$gofer" ;;
		sentry) kill -KILL "$(pgrep -P "$gofer")" ;;
		stubs) kill -KILL "$(picket ps --format json box | jq '.[0]')" ;;
		esac
		equal "$(picket wait box | jq .exitStatus)" 137
		picket delete box
		for path in $paths state/box; do
			[[ ! -e $path ]]
		done
	done
}

test_delete_clears_up_after_a_create_that_was_killed() {
	need_root
	bundle true '.hooks.prestart = [{path: "/bin/sh", args: ["sh", "-c", "kill -KILL $PPID"]}]'
	exits 137 picket create box
	local paths path
	paths=$(cgroup_paths)
	eventually has_stopped
	picket delete box
	for path in $paths state/box; do
		[[ ! -e $path ]]
	done
}

test_a_start_that_was_killed_can_be_done_again() {
	need_root
	bundle 'exit 6' '.hooks.startContainer = [{path: "/bin/sh", args: ["sh", "-c", "mkdir up && exec sleep 100; true"]}]'
	picket create box
	"$PICKET" --root state start box &
	eventually test -e work/up
	fails picket start box
	kill -KILL $!
	exits 137 wait $!
	equal "$(state_of status)" created
	picket start box
	equal "$(picket wait box | jq .exitStatus)" 6
}

test_exec_takes_its_settings_from_flags() {
	start_box 'exec sleep 100'
	equal "$(picket exec -u 1000:7 -g 8 --cwd /tmp -e HOME= -e A=b box sh -c 'echo $(id -u) $(id -G) $PWD $HOME $A')" \
		'1000 7 8 /tmp /home/guest b'
	contains "$(picket exec --cap CAP_SYS_NICE box grep CapEff /proc/self/status)" a88425fb
	exits 6 picket exec box -- sh -c 'exit 6'
	exits 255 picket exec box no-such-command
	contains "$output" 'executable file not found'
	equal "$(picket exec box cat <<<in)" in
}

test_a_detached_exec_has_a_pid_that_stands_for_it() {
	start_box 'exec sleep 100'
	jq '.process | .args = ["sh", "-c", ": >up; exec tail -f /dev/null"]' config.json >process.json
	for signal in TERM KILL; do
		picket exec --detach --pid-file pid --process process.json box >/dev/null 2>&1
		eventually prints tail picket ps box
		kill "-$signal" "$(<pid)"
		eventually picket exec box sh -c '! pgrep tail'
	done
}

test_ps_gives_a_host_pid_for_each_guest_process() {
	start_box 'sleep 100 & sleep 100 & : >up; wait'
	eventually test -e work/up
	local pid
	equal "$(picket ps --format json box | jq length)" 3
	for pid in $(picket ps --format json box | jq '.[]'); do
		equal "$(<"/proc/$pid/cgroup")" "$(<"/proc/$(state_of pid)/cgroup")"
	done
}

test_a_console_socket_gets_the_terminal() {
	need_root
	bundle 'tty; stty size; trap "stty size; exit 2" WINCH; echo armed; while :; do sleep 0.05; done' \
		'.process.terminal = true | .process.consoleSize = {height: 30, width: 90}'
	"$top/tests/e2e/drive_terminal.py" expect:/dev/pts/0 'expect:30 90' expect:armed size:40,100 'expect:40 100' \
		-- "$PICKET" --root state run --detach --console-socket console.sock box
	equal "$(picket wait box | jq .exitStatus)" 2
}

test_exec_gets_a_terminal_of_its_own() {
	start_box 'exec sleep 100'
	"$top/tests/e2e/drive_terminal.py" expect:/dev/pts/ expect:armed 'send:\x03' expect:caught \
		-- "$PICKET" --root state exec --tty --detach --console-socket console.sock box \
		sh -c 'tty; trap "echo caught; exit" INT; echo armed; while :; do sleep 0.05; done'
}

test_a_background_job_cannot_read_the_terminal() {
	need_root
	bundle 'cat; echo "read $?"'
	"$top/tests/e2e/drive_terminal.py" 'expect:read 0' -- bash -mc '"$1" --root state run box & wait' - "$PICKET"
}

test_preserved_descriptors_reach_the_guest_and_no_others() {
	need_root
	bundle 'echo three >&3; test ! -e /proc/self/fd/4'
	picket run --preserve-fds 1 box 3>out 4>/dev/null
	equal "$(<out)" three
	fails picket run --preserve-fds 1 box 3<.
	contains "$output" 'is a directory'
}

test_hooks_run_in_order_with_the_state() {
	need_root
	bundle 'echo command >>order' '.hooks = (["prestart", "createRuntime", "createContainer", "poststop"] |
		map({(.): [{path: "/bin/sh", args: ["sh", "-c", "echo \(.) $(jq -r .status) >>'"$PWD"'/work/order"]}]}) | add) |
		.hooks.startContainer = [{path: "/bin/sh", args: ["sh", "-c", "grep -o created /dev/stdin | uniq >>/work/order"]}]'
	picket run box
	equal "$(xargs <work/order)" \
		'prestart creating createRuntime creating createContainer creating created command poststop stopped'
}

test_a_hook_that_fails_or_hangs_fails_the_create() {
	need_root
	bundle true '.hooks.prestart = [{path: "/bin/sh", args: ["sh", "-c", "echo no good; exit 4"]}]'
	fails picket create box
	contains "$output" 'exit status 4: no good'
	bundle true '.hooks.createRuntime = [{path: "/bin/sleep", args: ["sleep", "100"], timeout: 1}]'
	fails picket create box
	contains "$output" timeout
	equal "$(ls state)" ''
}

test_spec_writes_a_config_that_runs() {
	install -D /bin/busybox rootfs/bin/busybox
	as_user bin/picket spec --rootless -- /bin/busybox id -u
	fails picket spec
	as_user unshare --user true || skip "this host forbids user namespaces"
	equal "$(as_user bin/picket --root state run box)" 0
}

test_install_keeps_the_rest_of_the_file() {
	echo '{"debug": true, "runtimes": {"other": {"path": "/x"}}}' >daemon.json
	cp daemon.json before
	picket install --config_file daemon.json -- --platform=ptrace
	equal "$(jq -c .runtimes.picket daemon.json)" "{\"path\":\"$PICKET\",\"runtimeArgs\":[\"--platform=ptrace\"]}"
	picket uninstall --config_file daemon.json
	equal "$(jq . daemon.json)" "$(jq . before)"
	fails picket uninstall --config_file daemon.json
}

test_a_running_container_can_be_profiled() {
	start_box 'while :; do sleep 0.01; done'
	contains "$(picket profile --seconds 1 box)" nanosleep
	exits 0 picket --profile 'do' true
	contains "$output" openat
	contains "$(picket syscalls)" epoll_pwait2
}

test_features_and_help_describe_the_runtime() {
	contains "$(picket features | jq -c '[.hooks, .mountOptions, .linux.seccomp.actions]')" '"rro"'
	contains "$(picket --version)" 'picket version'
	local command
	for command in $(picket --help | awk '/^Commands/ { on = 1; next } !NF { on = 0 } on { print $1 }'); do
		contains "$(picket "$command" --help)" Example
	done
}

test_the_flags_of_runsc_are_accepted() {
	need_root
	bundle 'echo ran'
	equal "$(picket -platform=systrap --network=none --overlay2=none --file-access=shared --host-uds=all \
		--ignore-cgroups --rootless --debug-log logs/ run box)" ran
}

run_tests "$@"
