# shellcheck shell=bash
# What the end-to-end tests share. A test is a function named test_*; run_tests runs each in a
# subshell and an empty directory, where any command that fails ends it. Arguments choose by prefix.
set -uo pipefail
top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
PICKET=${PICKET:-$top/build/picket}
readonly SKIPPED=77 STEP_LIMIT=60 NOBODY=65534

fail() {
	echo "$*" >&2
	exit 1
}

skip() {
	echo "$*" >&2
	exit "$SKIPPED"
}

# Other builds have a looser jail, and use more time and memory.
is_release() {
	[[ $PICKET != "$top"/build/*/picket ]]
}

need_root() {
	((EUID == 0)) || skip "it needs root"
}

# equal ACTUAL EXPECTED
equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', not '$2'"
}

# contains TEXT PART
contains() {
	[[ $1 == *"$2"* ]] || fail "line ${BASH_LINENO[0]}: '$2' is not in '$1'"
}

# exits STATUS COMMAND...: leaves what it printed in $output.
exits() {
	local wanted=$1 status=0
	shift
	"$@" >"$scratch/output" 2>&1 || status=$?
	output=$(<"$scratch/output")
	((status == wanted)) || fail "line ${BASH_LINENO[0]}: status $status, not $wanted: $output"
}

# fails COMMAND...: with any status but 0.
fails() {
	if "$@" >"$scratch/output" 2>&1; then fail "line ${BASH_LINENO[0]}: $* succeeded"; fi
	output=$(<"$scratch/output")
}

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + STEP_LIMIT))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || fail "line ${BASH_LINENO[0]}: never true: $*"
		sleep 0.05
	done
}

# prints TEXT COMMAND...
prints() {
	[[ $("${@:2}") == *"$1"* ]]
}

picket() {
	timeout --foreground --kill-after=5 "$STEP_LIMIT" "$PICKET" --root "$scratch/state" "$@"
}

# bundle SCRIPT [JQ-FILTER]: writes ./config.json for `sh -c SCRIPT`, with ./work at /work.
bundle() {
	mkdir -p rootfs/etc work
	for name in bin sbin lib lib64; do
		ln -sfn "usr/$name" "rootfs/$name"
	done
	printf 'root:x:0:0::/root:/bin/sh\nguest:x:1000:1000::/home/guest:/bin/sh\n' >rootfs/etc/passwd
	jq --arg script "$1" '.process.args = ["sh", "-c", $script] |
		.mounts += [{destination: "/work", type: "bind", source: "work"}] | '"${2:-.}" \
		"$top/tests/container.json" >config.json
}

# start_box SCRIPT [JQ-FILTER]: runs it in the background as "box", writing to ./box.log.
start_box() {
	need_root
	bundle "$@"
	picket run --detach box </dev/null >box.log 2>&1 || fail "box did not start: $(<box.log)"
}

state_of() {
	picket state box | jq -r ".$1"
}

has_stopped() {
	[[ $(state_of status) == stopped ]]
}

# Runs a command as an ordinary user, who may be unable to reach the checkout. Use ./bin/picket.
as_user() {
	# A test's first two calls may come at once.
	{
		flock 9
		if [[ ! -d $scratch/bin ]]; then
			install -D -t "$scratch/bin" "$PICKET"{,-sentry,-warden,-clerk}
			((EUID != 0)) || chown -R "$NOBODY:$NOBODY" "$scratch"
		fi
	} 9<"$scratch.log"
	((EUID != 0)) || set -- setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups "$@"
	timeout "$STEP_LIMIT" "$@"
}

# A suite may define its own.
after_test() {
	local id
	for id in $(picket list --quiet 2>/dev/null); do
		picket delete --force "$id"
	done
}

run_test() {
	local name=${1#test_} status
	scratch=$(mktemp -d "${SCRATCH_ROOT:-/tmp}/picket-test.XXXXXX")
	chmod 755 "$scratch"
	(
		set -eE
		trap 'echo "line $LINENO: $BASH_COMMAND failed" >&2' ERR
		cd "$scratch"
		"$1"
	) </dev/null >"$scratch.log" 2>&1
	status=$?
	name=${name_prefix:-}$name
	case $status in
	0) echo "PASS $name" ;;
	"$SKIPPED") echo "SKIP $name: $(tail -n 1 "$scratch.log")" ;;
	*) echo "FAIL $name: $(uniq "$scratch.log" | grep -v "^line.*timeout.*failed$" | tail -n 4 | tr -s '\r\n' '  ' | cut -c -700)" ;;
	esac
	grep -E 'AddressSanitizer|runtime error: |internal error' "$scratch.log"
	after_test
	rm -rf "$scratch" "$scratch.log"
	((status == 0 || status == SKIPPED))
}

run_tests() {
	local test prefix result=0
	for test in $(compgen -A function test_); do
		for prefix in "${@:-}"; do
			[[ $test == test_$prefix* ]] || continue
			run_test "$test"
			result=$((result | $?))
		done
	done
	return "$result"
}
