#!/bin/bash
# What the host does to a shared directory is seen by the guest's very next call, and the reverse.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
. "$(dirname "$0")/lib.bash"

# A shell that stays in one sandbox, so that its caches last from one `guest` to the next.
start_guest() {
	mkdir project
	cd project || exit
	coproc GUEST { "${launcher:-picket}" 'do' -- bash -c 'while read -r line; do echo $(eval "$line" 2>&1); done'; }
}

guest() {
	echo "$1" >&"${GUEST[1]}"
	read -r -t "$STEP_LIMIT" output <&"${GUEST[0]}"
}

# guest_sees COMMAND OUTPUT
guest_sees() {
	guest "$1"
	[[ $output == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$output', not '$2'"
}

test_the_guest_sees_each_host_edit_at_once() {
	start_guest
	guest_sees 'ls; test -e file || echo missing' missing
	echo one >file
	guest_sees 'ls; cat file' 'file one'
	echo two >>file
	guest_sees 'stat -c %s file' 8
	chmod 604 file
	guest_sees 'stat -c %a file' 604
	echo three >next
	mv next file
	guest_sees 'cat file' three
	ln -s file link
	guest_sees 'readlink link' file
	ln -sfn other link
	rm file
	guest_sees 'ls; readlink link' 'link other'
}

# The limit is that of a user namespace of its own.
picket_without_inotify() {
	timeout "$STEP_LIMIT" unshare --map-root-user sh -c \
		'echo 0 >/proc/sys/user/max_inotify_instances && exec "$@"' - "$PICKET" "$@"
}

test_the_guest_sees_host_edits_without_inotify_too() {
	picket_without_inotify --version || skip "it needs a user namespace whose limits can be set"
	launcher=picket_without_inotify test_the_guest_sees_each_host_edit_at_once
}

test_the_guest_follows_directories_that_the_host_replaces() {
	start_guest
	guest_sees 'mkdir -p a/b; echo old >a/b/file; ls a/b' file
	mv a moved
	mkdir -p a/b
	echo new >a/b/file
	guest_sees 'cat a/b/file moved/b/file' 'new old'
	rm -r a moved
	guest_sees 'ls' ''
}

test_no_edit_is_lost_when_the_hosts_queue_overflows() {
	start_guest
	echo old >file
	guest_sees 'cat file' old
	python3 -c '
files = [open(name, "wb", 0) for name in "ab"]
for i in range(int(open("/proc/sys/fs/inotify/max_queued_events").read()) + 2):
    files[i % 2].write(b"x")'
	echo new >next
	mv next file
	guest_sees 'cat file' new
}

test_host_edits_raise_the_guests_inotify() {
	start_guest
	echo text >watched
	cat >watch.py <<-'END'
		import ctypes, os, struct, sys
		libc = ctypes.CDLL(None)
		fd = libc.inotify_init()
		libc.inotify_add_watch(fd, b".", 0x3c8)
		libc.inotify_add_watch(fd, b"watched", 0xc02)
		open("own", "w").close()
		open("ready/now", "w").close()
		while True:
		    events = os.read(fd, 4096)
		    while events:
		        _, mask, _, size = struct.unpack_from("iIII", events)
		        print("%x:%s" % (mask, events[16:16 + size].rstrip(b"\0").decode()))
		        events = events[16 + size:]
		        if mask == 0x8000:
		            sys.exit()
	END
	mkdir ready
	echo 'python3 watch.py' >&"${GUEST[1]}"
	eventually test -e ready/now
	: >new
	mv watched renamed
	echo more >>renamed
	rm renamed
	read -r -t "$STEP_LIMIT" output <&"${GUEST[0]}"
	equal "$output" "100:own 8:own 100:new 8:new 40:watched 800: 80:renamed 2: 8:renamed 200:renamed 400: 8000:"
}

test_locks_exclude_across_the_boundary() {
	start_guest
	exec 8>lock
	flock 8
	guest_sees 'flock -n lock true || echo busy' busy
	flock -u 8
	mkfifo release
	guest 'flock lock sh -c ": >held; read -r _ <release" >/dev/null 2>&1 &'
	eventually test -e held
	fails flock -n 8
	echo >release
	flock -w "$STEP_LIMIT" 8
}

test_a_fifo_joins_the_host_and_the_guest() {
	start_guest
	mkfifo fifo
	echo inward >fifo &
	guest_sees 'cat fifo' inward
	guest 'sh -c "echo outward >fifo" >/dev/null 2>&1 &'
	equal "$(timeout "$STEP_LIMIT" cat fifo)" outward
}

test_standard_streams_keep_the_hosts_position() {
	mkdir project
	cd project
	printf 'one\ntwo\n' >input
	{
		echo before
		picket 'do' -- sh -c 'read -r line; echo "$line"; echo again >>/dev/stdout'
		cat
	} <input >output
	equal "$(<output)" $'before\none\nagain\ntwo'
}

run_tests "$@"
