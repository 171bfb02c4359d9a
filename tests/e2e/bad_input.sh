#!/bin/bash
# Bad input gets one line that names the cause, a failing status, and leaves nothing behind.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

# refused WORDS [ARGUMENT...]: by default, of `create box`.
refused() {
	local words=$1
	shift
	(($#)) || set -- create box
	fails picket "$@"
	contains "$output" "$words"
	equal "$(wc -l <<<"$output") $(ls state 2>/dev/null)" '1 '
}

# refused_with WORDS JQ-FILTER
refused_with() {
	bundle true "$2"
	refused "$1"
}

test_a_byte_order_mark_and_crlf_are_no_fault() {
	need_root
	bundle 'echo hi' '.unknown = {field: 1} | .linux.devices = null'
	sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' config.json
	equal "$(picket run box)" hi
}

test_a_config_that_is_not_json_is_refused() {
	refused 'picket spec'
	bundle true
	truncate -s 200 config.json
	refused 'cut short'
	: >config.json
	refused 'cut short'
	echo '{"a": nope}' >config.json
	refused 'line 1, column'
	echo '[]' >config.json
	refused 'must hold an object'
}

test_a_config_that_is_too_much_is_refused_in_little_memory() {
	python3 -c 'print("[" * 10000)' >config.json
	refused nested
	truncate -s 17M config.json
	refused '16 MiB'
	python3 -c 'print("{\"a\":[" + "{}," * 5000000 + "1]}")' >config.json
	refused 'more values'
	[[ $PICKET == */sanitize/* ]] || python3 -c 'import resource, subprocess, sys
subprocess.call(sys.argv[1:])
sys.exit(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 64 << 10)' "$PICKET" create box
}

test_a_wrong_field_is_named() {
	refused_with 'process.args must be an array, not a string' '.process.args = "sh"'
	refused_with 'process.args must name a command' '.process.args = []'
	refused_with 'process.user.uid must not be negative' '.process.user.uid = -1'
	refused_with 'process.cwd must be an absolute path' '.process.cwd = "work"'
	refused_with 'process.env[0] must have the form' '.process.env = ["A"]'
	refused_with 'process.rlimits[0].type' '.process.rlimits[0].type = "RLIMIT_JOY"'
	refused_with 'process is missing' 'del(.process)'
	refused_with 'root.path is missing' 'del(.root)'
	refused_with 'linux must be an object' '.linux = 3'
	refused_with 'ociVersion' '.ociVersion = "2.0.0"'
	refused_with 'hooks.prestart[0].path' '.hooks.prestart = [{path: "relative"}]'
}

test_a_missing_path_is_named() {
	refused_with '/nowhere" does not exist' '.root.path = "nowhere"'
	refused_with 'mounts[0].source "/no/such/data" does not exist' \
		'.mounts = [{destination: "/data", source: "/no/such/data", type: "bind"}]'
}

test_what_cannot_be_honoured_is_refused() {
	refused_with 'shared pid namespace' '.linux.namespaces |= map(select(.type != "pid"))'
	refused_with 'shared pid namespace' '.linux.namespaces = [{type: "pid", path: "/proc/self/ns/pid"}]'
	refused_with 'host device' '.linux.devices = [{path: "/dev/kvm", type: "c", major: 10, minor: 232}]'
	refused_with 'not a file system' '.mounts += [{destination: "/n", type: "nfs"}]'
	refused_with 'id-mapped' '.mounts[-1].options = ["idmap"]'
	refused_with 'SCMP_ACT_NOTIFY' '.linux.seccomp = {defaultAction: "SCMP_ACT_NOTIFY"}'
	refused_with 'intelRdt' '.linux.intelRdt = {closID: "a"}'
	refused_with 'console-socket' '.process.terminal = true'
}

test_a_late_failure_leaves_no_cgroup() {
	need_root
	local name=picket-test-$$ in_cgroup=".linux.cgroupsPath = \"picket-test-$$\""
	refused_with 'executable file not found' "$in_cgroup"' | .process.args = ["no-such-command"]'
	refused_with 'no such file or directory' "$in_cgroup"' | .process.args = ["/no/such/command"]'
	refused_with 'permission denied' "$in_cgroup"' | .process.args = ["/etc/passwd"]'
	refused_with 'kernel.joy' "$in_cgroup"' | .linux.sysctl = {"kernel.joy": "1"}'
	refused_with 'size=lots' "$in_cgroup"' | .mounts += [{destination: "/t", type: "tmpfs", options: ["size=lots"]}]'
	refused_with 'not a directory' "$in_cgroup"' | .mounts += [{destination: "/etc/passwd", type: "tmpfs"}]'
	refused_with 'cannot join' "$in_cgroup"' | .linux.namespaces[0].path = "/no/such/namespace"'
	refused_with 'cpuset.cpus' "$in_cgroup"' | .linux.resources.cpu.cpus = "nonsense"'
	equal "$(find /sys/fs/cgroup -name "$name" 2>/dev/null)" ''
}

test_a_bad_command_line_is_refused() {
	bundle true
	refused 'unknown command' frobnicate
	refused 'unknown flag --nope' --nope list
	refused 'unknown flag --nope' run --nope box
	refused 'needs a value' run box --bundle
	refused 'usage: picket start ID' start
	refused 'seccomp, notify, ptrace or systrap' --platform=kvm list
	refused 'invalid container ID' create ../box
	refused 'unknown signal' kill box JOY
	refused '\x1b[2J' $'\e[2J'
}

test_a_missing_sentry_is_named() {
	cp "$PICKET" alone
	PICKET=./alone refused 'cannot find picket-sentry' 'do' true
}

test_a_program_from_another_build_is_named() {
	local name
	for name in sentry warden clerk; do
		cp "$PICKET"{,-sentry,-warden,-clerk} .
		LC_ALL=C sed -Ei 's/(Picket\x00\x00)[0-9]/\1x/' "picket-$name"
		PICKET=./picket refused "picket-$name and picket are from different builds" \
			'do' --allow-host localhost:1 --audit-log log true
	done
}

test_an_error_goes_to_the_json_log() {
	refused 'picket spec' --log log --log-format json create box
	equal "$(jq -r '[.level, .msg] | join(" ")' log)" "error ${output#picket: }"
}

test_a_damaged_record_can_still_be_deleted() {
	start_box 'exec sleep 100'
	cp state/box/state.json good
	jq '.version = 99' good >state/box/state.json
	fails picket state box
	contains "$output" 'another version'
	echo junk >state/box/state.json
	picket delete --force box
	equal "$(ls state)" ''
	jq -r '.cgroup.paths[]' good | xargs -r rmdir
}

run_tests "$@"
