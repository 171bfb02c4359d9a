#!/bin/bash
# The defences that the compiler, the linker and the thread library give, in the real programs.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

programs=("$PICKET"{,-sentry,-warden,-clerk})

need_release_build() {
	[[ $(nm "$PICKET") != *__[at]san_init* && $(nm "$PICKET") != *__llvm_prof* ]] ||
		skip "this is not a release build"
}

test_programs_load_anywhere_with_fixed_relocations() {
	for program in "${programs[@]}"; do
		headers=$(readelf --wide --segments --dynamic "$program")
		contains "$headers" 'Flags: NOW PIE'
		contains "$headers" GNU_RELRO
		[[ $headers != *TEXTREL* && $headers != *PATH\)* ]] || fail "$program: $headers"
	done
}

test_nothing_is_both_writable_and_executable() {
	for program in "${programs[@]}"; do
		segments=$(readelf --wide --segments "$program")
		contains "$segments" GNU_STACK
		[[ $segments != *RWE* ]] || fail "$program: $segments"
	done
}

test_every_file_is_compiled_with_the_defences() {
	need_release_build
	for program in "${programs[@]}"; do
		commands=$(readelf --string-dump=.debug_str "$program" 2>&1 | grep 'GNU C') ||
			skip "only gcc with -g records its flags"
		for flag in -fPIE -fstack-protector-strong -fstack-clash-protection \
			-ftrivial-auto-var-init=zero -fno-strict-overflow; do
			equal "$(grep -v -e " $flag" <<<"$commands")" ''
		done
	done
}

test_library_calls_are_fortified() {
	need_release_build
	for program in "${programs[@]}"; do
		contains "$(nm "$program")" __vsnprintf_chk
	done
}

test_sentry_needs_no_library_and_has_no_test_hook() {
	need_release_build
	equal "$(readelf --dynamic "$PICKET-sentry" | grep NEEDED)" ''
	equal "$(nm "$PICKET-sentry" | grep __wrap_)" ''
}

test_each_sentry_thread_has_a_guard_below_its_stack() {
	need_release_build
	start_box 'sleep 100 & sleep 100 & echo up; wait'
	eventually grep -q up box.log
	sentry=$(pgrep --parent "$(state_of pid)" picket-sentry)
	python3 - "$sentry" <<-'EOF'
		import pathlib, sys, time
		process = pathlib.Path("/proc", sys.argv[1])
		maps = [([int(edge, 16) for edge in line.split()[0].split("-")], line.split()[1])
		        for line in (process / "maps").read_text().splitlines()]
		# The host keeps a gap below the first thread's.
		threads = [thread for thread in (process / "task").iterdir() if thread.name != process.name]
		assert len(threads) >= 3
		for thread in threads:
		    while (call := (thread / "syscall").read_text().split()) == ["running"]:
		        time.sleep(0.01)
		    bottom, = (start for (start, end), _ in maps if start <= int(call[-2], 16) < end)
		    assert any(end == bottom and end - start >= 65536 and rights == "---p"
		               for (start, end), rights in maps), thread
	EOF
}

run_tests "$@"
