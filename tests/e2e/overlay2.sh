#!/bin/bash
# --overlay2: a container's root, with its writes kept in memory.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

WRITABLE='.root.readonly = false | .process.cwd = "/data"'

test_writes_stay_out_of_the_root_but_reach_volumes() {
	need_root
	bundle 'echo new >>kept; rm gone; mv directory moved; echo shared >/work/file; cat kept; echo */* *' "$WRITABLE"
	mkdir -p rootfs/data/directory
	touch rootfs/data/gone rootfs/data/directory/inner
	echo old >rootfs/data/kept
	equal "$(picket --overlay2=root:memory run box)" $'old\nnew\nmoved/inner kept moved'
	equal "$(cd rootfs/data && cat kept && echo ./*)" $'old\n./directory ./gone ./kept'
	equal "$(<work/file)" shared
}

test_chown_and_truncate_take_capabilities_from_the_copy() {
	need_root
	bundle 'python3 /work/change.py' "$WRITABLE"
	mkdir rootfs/data
	cat >work/change.py <<-'EOF'
		import os
		os.chown("owned", 1, 1)
		os.truncate("cut", 1)
		os.utime("touched")
		print(*(len(os.listxattr(name)) for name in ("owned", "cut", "touched")))
	EOF
	for name in rootfs/data/{owned,cut,touched}; do
		echo text >"$name"
		setcap cap_net_raw=p "$name" || skip "this file system keeps no capabilities"
	done
	equal "$(picket --overlay2=root:memory run box)" "0 0 1"
}

test_a_listing_gives_each_renamed_file_once() {
	need_root
	bundle 'touch many/upper; python3 /work/rename_each.py' "$WRITABLE"
	cp "$top/tests/e2e/rename_each.py" work
	mkdir -p rootfs/data/{few,many,moving}
	touch rootfs/data/{few,moving}/{1..5} rootfs/data/many/{1..200}"$(printf %0200d 0)"
	equal "$(picket --overlay2=root:memory run box)" $'5\n201\n5'
}

test_size_limits_the_writes() {
	need_root
	bundle 'head -c 2M /dev/zero >big' "$WRITABLE"
	fails picket --overlay2=root:self,size=1m run box
	contains "$output" "No space left"
}

test_read_only_root_stays_so() {
	need_root
	bundle 'touch /file'
	fails picket --overlay2=root:memory run box
	contains "$output" "Read-only"
}

test_unknown_medium_is_refused() {
	fails picket --overlay2=root:tape list
	contains "$output" "root:memory"
}

test_any_series_of_changes_ends_as_on_linux() {
	need_root
	bundle 'python3 /work/shuffle_files.py 2 400' "$WRITABLE"
	cp "$top/tests/e2e/shuffle_files.py" work
	mkdir rootfs/data
	(cd rootfs/data && python3 ../../work/shuffle_files.py 1 600 >/dev/null)
	cp -a rootfs/data native
	diff <(cd native && python3 ../work/shuffle_files.py 2 400) <(picket --overlay2=root:memory run box)
}

test_guest_file_tests_pass_on_it() {
	need_root
	bundle '/work/guest paths names descriptors attributes locks inotify' "$WRITABLE"
	cp "$top/build/tests/guest" work
	exits 0 picket --overlay2=root:memory run box
}

run_tests "$@"
