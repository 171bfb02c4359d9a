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
	printf '{"a": "%s"}' '\u0000' >config.json
	refused 'has a NUL in a string at line 1'
	echo '[]' >config.json
	refused 'must hold an object'
}

# refused_cheaply WORDS [ARGUMENT...]: in 64 MiB, and without going on for minutes.
refused_cheaply() {
	if [[ $PICKET == */build/*/* ]]; then # a variant, whose instruments take memory too
		refused "$@"
		return
	fi
	printf '#!/bin/sh\nulimit -t 20\nexec /usr/bin/time -qo peak -f %%M "%s" "$@"\n' "$PICKET" >measured
	chmod +x measured
	PICKET=./measured refused "$@"
	(($(<peak) <= 64 << 10)) || fail "'$1' took $(<peak) KiB"
}

# write_text FILE PYTHON-EXPRESSION: `M` is a little under 16 MiB.
write_text() {
	python3 -c "M = (16 << 20) - 9999; print($2)" >"$1"
}

test_a_config_that_is_too_much_is_refused_in_little_memory() {
	local shape
	write_text config.json '"[" * 10000'
	refused_cheaply nested
	truncate -s 17M config.json
	refused_cheaply '16 MiB'
	for shape in '"[" + "{}," * (M // 3)' '"[" + "0," * (M // 2)' \
		'"[" + "{}," * 100000 + "1" * (15 << 20) + ","' '"[" + "{}," * 100000 + "t" * (15 << 20) + ","' \
		'"[" + "{}," * 80000 + "{\"" + "k" * (15 << 20) + "\":1,"'; do
		write_text config.json "$shape"
		refused_cheaply 'more values'
	done
	write_text config.json '"{" + "\"\":1e-308," * (M // 10)'
	refused_cheaply 'cut short'
	write_text config.json '"[\"" + "s" * M + "\", 18446744073709551615,"'
	refused_cheaply 'cut short'
}

test_a_config_from_a_fifo_has_the_same_limits() {
	mkfifo config.json
	write_text config.json '"[" + "0," * (M // 2)' &
	refused_cheaply 'more values'
	wait
	yes ' ' >config.json &
	refused_cheaply '16 MiB'
}

test_a_long_list_is_refused_in_little_memory() {
	local rule='{names: ["read"], action: "SCMP_ACT_LOG", args: [. as $n | range(6) |
		{index: ., op: "SCMP_CMP_NE", value: ($n * 4294967297)}]}'
	bundle true '.process.args = [range(300000) | null]'
	refused_cheaply 'process.args[0] is missing'
	bundle true '.mounts[0].options = [range(200000) | "r" * 40] | .hostname = 1'
	refused_cheaply 'hostname must be a string'
	bundle true '.process.env = [range(16384) | "A" * 990 + "\(.)="] | .hostname = 1'
	refused_cheaply 'hostname must be a string'
	bundle true ".linux.seccomp = {defaultAction: \"SCMP_ACT_ALLOW\", syscalls: [range(2000) | $rule]}"
	refused_cheaply 'too large to compile'
}

test_long_lists_and_heavy_profiles_run() {
	need_root
	bundle 'echo $#' '.process.args += [range(270001) | "a"] |
		.process.rlimits = [{type: "RLIMIT_STACK", soft: 67108864, hard: 67108864}] |
		.mounts += [{destination: "/t", type: "tmpfs", options: [range(999) | "mode=755"]}]'
	equal "$(picket run box)" 270000
	bundle 'kill -0 1200' '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [range(5000) |
		{names: ["kill"], action: "SCMP_ACT_ERRNO", args: [{index: 0, op: "SCMP_CMP_GT", value: 999}]}]}'
	fails picket run box
	contains "$output" 'not permitted'
}

test_a_refusal_comes_without_warnings() {
	local doubtful='.process.apparmorProfile = "a" | .process.capabilities.bounding = [range(999) | "CAP_JOY"]'
	refused_with 'hostname must be a string' "$doubtful | .hostname = 1"
	need_root
	bundle true "$doubtful"
	exits 0 picket run box
	equal "$(grep -c 'unknown capability CAP_JOY' <<<"$output")" 16
	contains "$output" 'process.apparmorProfile "a" is not applied'
}

test_a_repeated_variable_keeps_its_place_and_its_last_value() {
	need_root
	bundle true '.process.args = ["/usr/bin/env"] | .process.env = ["A=1", "AB=2", "A=3", "HOME=/", "AB="]'
	equal "$(picket run box | xargs)" 'A=3 AB= HOME=/'
}

# policy_refused WORDS PYTHON-EXPRESSION: `V` is the line with the version.
policy_refused() {
	python3 -c "V = 'version: 1\\n'; open('picket.yaml', 'w', encoding='latin-1').write($2)"
	HOME=$scratch/home refused_cheaply "$1" 'do' --dry-run
}

test_a_policy_that_is_broken_or_too_much_is_refused_in_little_memory() {
	policy_refused 'picket.yaml:3: the file is cut short' 'V + "files: {hide: [a, b"'
	policy_refused 'picket.yaml:2: the file is cut short' 'V + "mode: \"read"'
	policy_refused 'picket.yaml:3: this is not text' 'V + "\n# caf\xe9 au lait\n"'
	policy_refused 'files must hold keys' 'V + "files: 3"'
	policy_refused '8 levels deep' 'V + "env: " + "[" * 10000'
	policy_refused '256 KiB' 'V + " " * (17 << 20)'
	policy_refused '131072 values' 'V + "env: {" + "a," * 130000 + "}"'
	policy_refused 'unknown key' 'V + "network: {allow: [" + "a," * 130000 + "]}\nend: 1"'
	policy_refused 'unknown key' 'V + "exec: {deny: [" + "q," * 130000 + "]}\nend: 1"'
	policy_refused 'unknown key' 'V + "exec: {deny: [" + "".join(f"q{i:x}," for i in range(40000)) + "]}\nend: 1"'
	policy_refused 'unknown key' 'V + "env: [" + "".join(f"&{i:x} A," for i in range(30000)) + "]\nend: 1"'
	policy_refused 'unknown key' '"%TAG ! " + "a" * 99999 + "\n---\n" + V + "env: [" + "!a A," * 9999 + "]\nend: 1"'
	rm picket.yaml
	mkfifo picket.yaml
	HOME=$scratch/home refused 'must be a regular file' 'do' --dry-run
}

test_a_policy_with_long_lists_anchors_and_tags_is_read() {
	export HOME=$scratch/home
	{
		printf '%%TAG !p! tag:example.com,2000:\n---\nversion: 1\nnetwork:\n  allow:\n'
		printf '  - &h%d !p!rule {host: h.example, methods: [A, B, C, D, E, F, G, H, I, J]}\n' {1..2500}
		printf '  deny: [last.example]\nexec:\n  deny: [%s]\n' "$(printf 'env,%.0s' {1..5000})"
	} >given.yaml
	picket 'do' --dry-run --policy given.yaml >printed.yaml
	equal "$(grep -c 'h\.example' printed.yaml)" 2500
	contains "$(<printed.yaml)" last.example
	contains "$(<printed.yaml)" /usr/bin/env
}

test_a_policy_with_a_byte_order_mark_crlf_and_odd_characters_is_read_and_printed() {
	export HOME=$scratch/home
	printf '\xef\xbb\xbfversion: 1\r\nenv: ["A=%s"]\r\n' '\uffff \u2028 ' >given.yaml
	picket 'do' --dry-run --policy given.yaml >printed.yaml
	contains "$(picket 'do' --dry-run --policy printed.yaml)" '"A=\uffff \u2028 "'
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
