# shellcheck shell=bash
# What must work alike under Docker and Podman. The suite sets $ENGINE, an array, and imports $IMAGE.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016
source tests/engines/lib.bash

engine() {
	timeout --foreground "$STEP_LIMIT" "${ENGINE[@]}" "$@"
}

# once [FLAG...] -- SCRIPT. Most tests need no network, which is slow to set up.
once() {
	engine run --rm --pull never --network none "${@:1:$#-2}" "$IMAGE" sh -c "${*: -1}"
}

# background [FLAG...] -- SCRIPT: as "box".
background() {
	[[ $* == *--network* ]] || set -- --network none "$@"
	engine run --detach --pull never --name box "${@:1:$#-2}" "$IMAGE" sh -c "${*: -1}" >/dev/null
}

inspect() {
	engine inspect --format "{{.$1}}" box
}

need_cgroups() {
	((EUID == 0)) || skip "a user without systemd has no cgroups"
}

after_test() {
	engine ps --all --quiet | xargs -r "${ENGINE[@]}" rm --force "${AT_ONCE[@]}" >/dev/null 2>&1
}

readonly IDLE='trap "exit 0" TERM; sleep 1000 & wait'
readonly SERVE='mkdir /site; echo served >/site/index.html; exec httpd -f -p 8080 -h /site'

test_run_passes_input_output_and_status() {
	exits 3 once -i -- 'cat; echo err >&2; exit 3' <<<hi
	equal "$(sort <<<"$output" | xargs)" 'err hi'
}

test_the_guest_is_on_pickets_kernel() {
	only_for_picket
	contains "$(once -- 'uname -r')" picket
}

test_a_command_that_cannot_run_gives_126_or_127() {
	exits 127 engine run --rm --network none "$IMAGE" no-such-command
	exits 126 engine run --rm --network none "$IMAGE" /etc/passwd
}

test_run_with_a_terminal() {
	exits 7 "$DRIVE" 'expect:# ' 'send:tty\n' expect:/dev/pts/0 \
		size:50,132 'send:until [ "$(stty size)" = "50 132" ]; do sleep 0.1; done; echo sized$?\n' expect:sized0 \
		'send:sh -c "echo a$((1+1)); exec sleep 100"\n' expect:a2 'send:\x03' 'expect:# ' 'send:exit 7\n' \
		-- "${ENGINE[@]}" run --rm -it --network none "$IMAGE" sh
}

test_exec_with_and_without_a_terminal() {
	background -- "$IDLE"
	equal "$(engine exec --user guest --workdir /etc --env A=b box sh -c 'echo $(id -u) $PWD $A $HOME')" '1000 /etc b /tmp'
	exits 5 engine exec -i box sh -c 'exit $(cat)' <<<5
	exits "$MISSING_EXEC_STATUS" engine exec box no-such-command
	exits 4 "$DRIVE" 'expect:# ' 'send:tty\n' expect:/dev/pts/ \
		size:40,100 'send:until [ "$(stty size)" = "40 100" ]; do sleep 0.1; done; exit 4\n' \
		-- "${ENGINE[@]}" exec -it box sh
}

test_stop_restart_and_kill() {
	background -- 'trap "exit 0" TERM; echo x >>/starts; sleep 1000 & wait'
	eventually engine exec box test -e /starts
	engine stop box
	equal "$(inspect State.ExitCode)" 0
	engine restart box
	eventually prints 2 engine exec box wc -l /starts
	engine kill box
	equal "$(engine wait box)" 137
}

test_a_first_process_without_a_handler_ignores_term() {
	background -- 'exec sleep 1000'
	engine stop --time 1 box
	equal "$(inspect State.ExitCode)" 137
}

test_pause_and_removal_while_paused() {
	need_cgroups
	background -- "$IDLE"
	engine pause box
	equal "$(inspect State.Status)" paused
	engine unpause box
	equal "$(engine exec box echo awake)" awake
	engine pause box
	engine rm --force "${AT_ONCE[@]}" box
	fails inspect Id
}

test_top_lists_the_guests_processes() {
	background -- 'sleep 1234 & wait'
	eventually prints 'sleep 1234' engine top box
	[[ $(engine top box) != *tini* ]]
}

test_stats_and_update() {
	need_cgroups
	background --memory 128m --cpus 1 -- "$IDLE"
	engine update --memory 200m --memory-swap 200m box
	output=$(engine stats --no-stream --format '{{.MemUsage}}' box)
	[[ $output =~ ^[1-9].*B\ / ]] || fail "no memory use in '$output'"
	equal "$(engine exec box sh -c 'cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes' 2>/dev/null)" 209715200
}

test_limits_hit_only_the_greedy() {
	need_cgroups
	equal "$(once --memory 64m --memory-swap 64m -- 'tail /dev/zero 2>&-; echo $?' 2>/dev/null)" 137
	equal "$(once --pids-limit 20 -- '(while sleep 100 & do :; done) 2>&-; set -- /proc/[0-9]*; echo $#')" 19
}

test_cp_both_ways_while_running() {
	background -- "$IDLE"
	fails engine exec box cat /file
	echo in >file
	engine cp file box:/file
	equal "$(engine exec box sh -c 'cat /file; echo out >/tmp/made')" in
	engine cp box:/tmp/made made
	equal "$(<made)" out
}

test_diff_and_commit_see_the_writes() {
	background -- "echo data >/tmp/made; rm /bin/vi; $IDLE"
	eventually prints 'D /bin/vi' engine diff box
	contains "$(engine diff box)" 'A /tmp/made'
	engine commit box localhost/committed
	equal "$(engine run --rm --network none localhost/committed sh -c 'cat /tmp/made; test ! -e /bin/vi')" data
}

test_build_keeps_what_run_wrote() {
	printf 'FROM %s\nRUN uname -r >/built && chown guest /built\n' "$IMAGE" >Dockerfile
	engine build --network host --tag localhost/built .
	engine run --rm --network none localhost/built sh -c '[ "$(cat /built) $(stat -c %u /built)" = "$(uname -r) 1000" ]'
}

test_init_read_only_and_user() {
	contains "$(once --init -- 'cat /proc/1/comm')" init
	fails once --read-only --tmpfs /scratch -- 'touch /scratch/made && touch /made'
	contains "$output" '/made: Read-only'
	equal "$(once --user 1000:1000 -- 'echo $(id -un) $(grep CapEff /proc/self/status)')" 'guest CapEff: 0000000000000000'
}

test_volumes_are_shared() {
	once --volume data:/data --volume "$PWD:/host" -- 'echo kept >/data/file; echo out >/host/file'
	equal "$(once --volume data:/data:ro -- 'cat /data/file; ! touch /data/other 2>&-') $(<file)" 'kept out'
}

test_a_health_check_runs() {
	background --health-cmd 'test -e /etc/passwd' --health-interval 1s -- "$IDLE"
	trigger_health_check
	eventually prints '"Status":"healthy"' engine inspect --format '{{json .State}}' box
}

test_a_seccomp_profile_and_a_sysctl_apply() {
	echo '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir"], "action": "SCMP_ACT_ERRNO"}]}' >profile.json
	fails once --security-opt seccomp=profile.json --sysctl net.core.somaxconn=77 -- 'cat /proc/sys/net/core/somaxconn; mkdir /made'
	contains "$output" 77
	contains "$output" 'not permitted'
}

test_a_published_port_and_a_shared_network() {
	background --network bridge --publish 127.0.0.1:18080:8080 -- "$SERVE"
	eventually prints served timeout 5 busybox wget -qO- http://127.0.0.1:18080
	equal "$(engine run --rm --network container:box "$IMAGE" wget -qO- http://127.0.0.1:8080)" served
}

test_names_resolve_on_a_user_defined_network() {
	engine network create backend
	background --network backend -- "$SERVE"
	eventually engine exec box wget -qO- http://127.0.0.1:8080
	equal "$(engine run --rm --network backend "$IMAGE" wget -qO- http://box:8080)" served
}

test_a_shared_pid_namespace_is_refused() {
	only_for_picket
	background -- "$IDLE"
	fails once --pid container:box -- true
	contains "$output" 'shared pid namespace'
}

# with_host_tools COMMAND...: in a container that has the host's programs, and this directory.
with_host_tools() {
	engine run --rm --network "${NETWORK:-none}" --volume /usr:/usr:ro --volume /usr/lib:/lib:ro --volume /usr/lib64:/lib64:ro \
		--volume "$PWD:/shared" --workdir /shared "$IMAGE" "$@"
}

test_interfaces_routes_and_sockets_can_be_listed() {
	NETWORK=bridge exits 0 with_host_tools sh -c 'httpd -p 8080; ip address; ip route; /usr/bin/ss -ltn'
	contains "$output" 'scope global eth0'
	contains "$output" 'default via'
	contains "$output" ':8080'
}

test_a_host_edit_is_seen_at_once_and_raises_inotify() {
	echo old >file
	with_host_tools /usr/bin/python3 -c 'import ctypes, os
IN_MOVED_TO = 0x80
libc = ctypes.CDLL(None)
watcher = libc.inotify_init()
libc.inotify_add_watch(watcher, b".", IN_MOVED_TO)
print(open("file").read().strip(), flush=True)
print(b"file" in os.read(watcher, 4096), open("file").read().strip())' >log &
	eventually grep old log
	echo new >draft
	mv draft file
	wait $!
	equal "$(xargs <log)" 'old True new'
}

test_flock_excludes_across_the_boundary() {
	exec 3>lock
	flock 3
	exits 1 with_host_tools /usr/bin/flock --nonblock lock true
	exec 3>&-
	equal "$output" ''
	with_host_tools /usr/bin/flock lock sh -c ': >held; until [ -e done ]; do sleep 0.1; done' &
	eventually test -e held
	fails flock --nonblock lock true
	touch 'done'
	wait $!
}

test_a_socket_and_a_fifo_on_a_volume_reach_the_host() {
	mkfifo fifo
	python3 -c 'import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind("socket")
listener.listen()
listener.accept()[0].send(open("fifo", "rb").read())' &
	eventually test -S socket
	equal "$(with_host_tools /usr/bin/python3 -c 'import socket
client = socket.socket(socket.AF_UNIX)
client.connect("socket")
with open("fifo", "w") as fifo: fifo.write("round")
print(client.recv(9).decode())')" round
	wait $!
}
