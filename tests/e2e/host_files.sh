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

# The sentry lists a directory by itself once it is asked about enough of the files there.
test_host_edits_reach_files_that_were_looked_up_ahead_of_need() {
	start_guest
	mkdir many
	touch many/{1..60}
	guest_sees 'stat -c %s many/{1..40} | sort -u' 0
	echo grown >many/50
	chmod 604 many/51
	rm many/52
	echo new >many/61
	guest_sees 'stat -c %s many/{50,61}; stat -c %a many/51; test -e many/52 || echo gone' \
		'6 4 604 gone'
	guest_sees 'for i in {1..40}; do echo >>many/$i; done; stat -c %s many/{1..20} | sort -u' 1
	echo >>many/39
	guest_sees 'echo >>many/40; stat -c %s many/{38,39,40}; ls many | wc -l' '1 2 2 60'
}

test_attributes_are_right_after_listings_that_had_none() {
	start_guest
	for i in {1..20}; do
		mkdir "$i"
		for name in a b c d e f; do echo "$i" >"$i/$name"; done
		ln -s a "$i/link"
	done
	guest_sees 'find . -type l | wc -l' 20
	echo longer >20/f
	guest_sees 'stat -c %s 20/* 9/*' '3 3 3 3 3 7 1 2 2 2 2 2 2 1'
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

picket_with_a_at_b() {
	timeout "$STEP_LIMIT" unshare --mount sh -c 'mkdir a b && mount --bind a b && exec "$@"' - \
		"$PICKET" --root "$scratch/state" "$@"
}

test_a_directory_that_the_host_shows_twice_is_the_same_in_both_places() {
	need_root
	launcher=picket_with_a_at_b start_guest
	guest_sees 'touch a/own; ls b/own; rm b/own; test -e a/own || echo gone' 'b/own gone'
	guest_sees 'test -e a/new || test -e b/new || echo missing' missing
	touch a/new
	guest_sees 'ls a/new b/new' 'a/new b/new'
}

overflow_the_queue() {
	python3 -c '
files = [open(name, "wb", 0) for name in "ab"]
for i in range(int(open("/proc/sys/fs/inotify/max_queued_events").read()) + 2):
    files[i % 2].write(b"x")'
}

test_no_edit_is_lost_when_the_hosts_queue_overflows() {
	start_guest
	echo old >file
	guest_sees 'cat file' old
	overflow_the_queue
	echo new >next
	mv next file
	guest_sees 'cat file' new
}

# start_asking PICKET...: for each path that it is sent, one process tells what readlink (or
# $question) gives at once and then asks many times more, so that its stub is answering by the next.
start_asking() {
	coproc GUEST { "$@" -- python3 -uc '
import errno, os, sys
def ask(path):
    try:
        return eval(sys.argv[1])
    except OSError as error:
        return errno.errorcode[error.errno]
for line in sys.stdin:
    print([ask(line.strip()) for _ in range(500)][0])' "${question:-os.readlink(path)}" 2>"$scratch/errors"; }
}

test_a_repeated_lookup_sees_each_host_edit_at_once() {
	mkdir -p project/a/b
	cd project
	start_asking "${launcher:-picket}" 'do'
	local path=$PWD/a/b/name
	guest_sees "$path" ENOENT
	: >a/b/name
	guest_sees "$path" EINVAL
	ln -sf target a/b/name
	guest_sees "$path" target
	rm a/b/name
	guest_sees "$path" ENOENT
	mkdir -p next/b/name
	guest_sees "$path" ENOENT
	mv a old
	mv next a
	guest_sees "$path" EINVAL
	mv a/b b
	guest_sees "$path" ENOENT
	: >a/b
	guest_sees "$path" ENOTDIR
	# The change is heard of during other lookups, which bring the stub's answers back into use.
	guest_sees "$PWD/late" ENOENT
	: >late
	guest_sees "$PWD/other" ENOENT
	guest_sees "$PWD/late" EINVAL
}

test_a_repeated_stat_sees_each_host_edit_at_once() {
	mkdir -p project/a
	cd project
	question='"%o %d" % (os.stat(path).st_mode, os.stat(path).st_mtime)' start_asking picket 'do'
	: >a/file
	for path in "$PWD/a/file" "$PWD/a" "$PWD"; do
		for edit in 'touch -d @5' 'chmod 750' 'touch -d @7'; do
			$edit "$path"
			guest_sees /no/such/file ENOENT
			guest_sees "$path" "$(printf '%o %d' "0x$(stat -c %f "$path")" "$(stat -c %Y "$path")")"
		done
		if [[ -d $path ]]; then : >"$path/new"; else echo more >>"$path"; fi
		guest "$path"
		equal "${output#* }" "$(stat -c %Y "$path")"
	done
}

test_a_repeated_lookup_sees_host_edits_without_inotify_too() {
	picket_without_inotify --version || skip "it needs a user namespace whose limits can be set"
	launcher=picket_without_inotify test_a_repeated_lookup_sees_each_host_edit_at_once
}

test_a_repeated_lookup_sees_the_host_close_a_directory() {
	mkdir -p project/a
	cd project
	start_asking as_user env -u XDG_CONFIG_HOME -u XDG_STATE_HOME -u XDG_RUNTIME_DIR \
		HOME="$scratch/home" "$scratch/bin/picket" 'do'
	for directory in "$PWD/a" "$PWD"; do
		guest_sees "$PWD/a/name" ENOENT
		chmod 600 "$directory"
		guest_sees /no/such/file ENOENT
		guest_sees "$PWD/a/name" EACCES
		chmod 755 "$directory"
	done
}

test_a_repeated_lookup_sees_an_edit_that_overflows_the_queue() {
	mkdir project
	cd project
	start_asking picket 'do'
	guest_sees "$PWD/name" ENOENT
	overflow_the_queue
	: >name
	guest_sees /no/such/file ENOENT
	guest_sees "$PWD/name" EINVAL
}

# answered_in_stub PYTHON: how many calls were, when that is followed by 5,000 lookups.
answered_in_stub() {
	bundle "python3 -c 'import ctypes, os, time; $1
for _ in range(5000): os.path.exists(\"/work/missing\")'"
	picket --debug --profile run box 2>&1 | tee log | awk '/answered in the stub/ { print $2 }'
}

test_stubs_answer_repeated_lookups_only_among_equals() {
	need_root
	local count
	count=$(answered_in_stub pass)
	! grep -q 'stubs will answer no path lookups' log || skip "it needs io_uring and Linux 6.5"
	((count > 4000)) || fail "only $count were answered"
	count=$(answered_in_stub 'os.fork() or (os.setuid(1000), time.sleep(60)); time.sleep(0.5)')
	((count < 1000)) || fail "$count were answered beside another user"
	count=$(answered_in_stub 'ctypes.CDLL(None).prctl(4, 0)')
	((count < 1000)) || fail "$count were answered for a process that is not dumpable"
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

test_a_watch_ends_when_the_host_removes_its_tree() {
	start_guest
	mkdir -p tree/a/b
	touch tree/a/b/file
	cat >watch.py <<-'END'
		import ctypes, os, select, struct
		libc = ctypes.CDLL(None)
		fd = libc.inotify_init()
		libc.inotify_add_watch(fd, b"tree", 0x400)
		os.stat("tree/a/b/file")
		os.mkdir("ready")
		print(select.select([fd], [], [], 10)[0] and "%x" % struct.unpack_from("iI", os.read(fd, 99))[1])
	END
	echo 'python3 watch.py' >&"${GUEST[1]}"
	eventually test -e ready
	rm -r tree
	read -r -t "$STEP_LIMIT" output <&"${GUEST[0]}"
	equal "$output" 400
}

test_a_small_limit_on_file_sizes_leaves_a_working_sandbox() {
	mkdir project
	cd project || exit
	ulimit -f 640
	exits 0 picket 'do' -- sh -c 'echo text >file; cat file | cat'
	equal "$output" text
}

test_files_that_were_named_while_open_do_not_use_up_descriptors() {
	mkdir project
	cd project || exit
	ulimit -n 1024
	exits 0 picket 'do' -- python3 -c '
import os
here = os.open(".", os.O_RDONLY)
for i in range(700):
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY)
    os.link(f"/proc/self/fd/{fd}", str(i), dst_dir_fd=here)
    os.close(fd)'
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
