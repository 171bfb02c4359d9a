#!/bin/bash
# picket do.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

sandbox() {
	picket 'do' "$@"
}

test_do_gives_the_status_and_both_outputs() {
	exits 3 sandbox -- sh -c 'echo out; echo err >&2; exit 3'
	equal "$output" $'out\nerr'
	exits 139 sandbox sh -c 'kill -SEGV $$'
	equal "$(echo piped | sandbox cat)" piped
}

test_do_says_why_a_command_cannot_run() {
	exits 127 sandbox -- no-such-command
	contains "$output" 'executable file not found'
	touch plain
	exits 126 sandbox -- ./plain
	exits 125 sandbox --read /no/such/path -- true
	contains "$output" /no/such/path
}

# check_confinement [WRAPPER...]
check_confinement() {
	mkdir -p home/project elsewhere
	echo secret >home/secret
	printf '#include <stdio.h>\nint main(void) { puts("hello"); }\n' >home/project/hello.c
	as_user true
	cd home/project || exit
	local run=(as_user "$@" env "HOME=$scratch/home" "$scratch/bin/picket" 'do' --)

	equal "$("${run[@]}" sh -c 'cc hello.c && ./a.out')" hello
	equal "$(./a.out)" hello
	equal "$("${run[@]}" id -u)" "$(stat -c %u a.out)"
	equal "$("${run[@]}" sh -c 'ls -A ~')" project
	fails "${run[@]}" cat ../secret
	fails "${run[@]}" touch /usr/made /etc/made /made
	equal "$(grep -c 'Read-only' <<<"$output")" 3
	fails "${run[@]}" touch "$scratch/elsewhere/made"
	"${run[@]}" touch ../made
	[[ ! -e $scratch/elsewhere/made && ! -e ../made ]]
}

test_do_confines_an_ordinary_user() {
	check_confinement
}

test_do_confines_where_user_namespaces_are_forbidden() {
	unshare --user true || skip "this host forbids them, which the test before covers"
	# The limit is that of the namespace made here. The second one leaves no capabilities.
	check_confinement unshare --map-root-user sh -c \
		'echo 1 >/proc/sys/user/max_user_namespaces && exec "$@"' - \
		unshare --map-user "$((EUID ? EUID : NOBODY))" --map-group "$NOBODY"
}

test_do_does_not_share_the_home_it_is_started_in() {
	touch secret
	HOME=$PWD exits 0 sandbox ls -A
	contains "$output" 'is not shared'
	[[ $output != *secret* ]]
}

test_do_shares_what_it_is_asked_to() {
	mkdir here data out
	echo input >data/file
	cd here || exit
	fails sandbox --read ../data --write ../out sh -c 'cp ../data/file ../out && rm ../data/file'
	equal "$(cat ../out/file ../data/file)" $'input\ninput'
}

test_do_has_a_minimal_environment() {
	export HIDDEN=1 PASSED=2
	equal "$(sandbox -e PASSED --env SET=3 sh -c 'echo "$HIDDEN/$PASSED/$SET"')" /2/3
}

test_do_cannot_reach_a_listener_on_the_hosts_loopback() {
	exits 1 python3 -c 'import socket, subprocess, sys
listener = socket.create_server(("127.0.0.1", 0))
sys.exit(subprocess.call(sys.argv[1:] + [f"exec 3<>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"]))' \
		"$PICKET" 'do' bash -c
	contains "$output" 'Connection refused'
}

test_do_passes_signals_on() {
	"$PICKET" 'do' sh -c ': >up; exec sleep 100' &
	eventually test -e up
	kill -TERM $!
	exits 143 wait $!
}

test_do_takes_its_sandbox_along_when_it_is_killed() {
	mkfifo pipe
	"$PICKET" 'do' sh -c 'sleep 100 & : >up; wait' >pipe &
	exec 3<pipe
	eventually test -e up
	kill -KILL $!
	timeout "$STEP_LIMIT" cat <&3
}

test_do_runs_an_interactive_shell_with_job_control() {
	exits 7 "$top/tests/e2e/drive_terminal.py" 'expect:ready>' 'send:tty\n' expect:/dev/pts/0 \
		'send:sh -c "echo a$((1+1)); exec sleep 100"\n' expect:a2 'send:\x1a' expect:Stopped \
		'send:kill %1; sh -c "echo b$((1+1)); exec sleep 100"\n' expect:b2 'send:\x03' 'expect:ready>' \
		size:50,132 'send:stty size\n' 'expect:50 132' 'send:exit 7\n' \
		-- "$PICKET" 'do' --env 'PS1=ready>' bash --norc
}

test_do_puts_the_terminal_back() {
	"$top/tests/e2e/drive_terminal.py" expect:same -- bash -c \
		'before=$(stty -g); "$1" do stty raw -echo; [[ $(stty -g) == "$before" ]] && echo same' - "$PICKET"
}

test_do_traces_syscalls() {
	exits 0 picket --strace 'do' true
	contains "$output" 'exit_group(0'
}

test_do_runs_on_each_platform() {
	for flag in --platform=ptrace --platform=systrap --no-patch; do
		equal "$(picket "$flag" 'do' sh -c 'echo hi | cat')" hi
	done
}

run_tests "$@"
