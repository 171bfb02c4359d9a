# What the tests of named sandboxes and of `picket mcp` share. They run as an ordinary user.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "${BASH_SOURCE[0]}")/lib.bash"

# Makes a home and a project for the user, and enters the project.
enter_project() {
	mkdir home run project
	as_user true
	export HOME=$scratch/home XDG_RUNTIME_DIR=$scratch/run
	unset XDG_STATE_HOME XDG_CONFIG_HOME
	cd project || return
}

user_picket() {
	as_user "$scratch/bin/picket" "$@"
}

# Writes standard input to a file of the user's.
user_file() {
	as_user tee "$1" >/dev/null
}

# holds JQ-CONDITION: of the JSON in $output.
holds() {
	jq -e "$1" <<<"$output" >/dev/null || fail "line ${BASH_LINENO[0]}: not $1: ${output:0:500}"
}

delegated_directories() {
	local controller path
	while IFS=: read -r _ controller path; do
		if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
			echo "/sys/fs/cgroup/${scratch##*/}"
		elif [[ ,$controller, =~ ,(memory|cpu|freezer), ]]; then
			echo "/sys/fs/cgroup/$controller${path%/}/${scratch##*/}"
		fi
	done </proc/self/cgroup
}

# Moves the test into a cgroup that is the user's own.
delegate_cgroup() {
	local directory
	need_root
	for directory in $(delegated_directories); do
		mkdir -p "$directory/caller" || skip "no cgroup can be made here"
		chown -R "$NOBODY" "$directory"
		echo "$BASHPID" >"$directory/caller/cgroup.procs"
	done
}

after_test() {
	local name directory
	[[ -d $scratch/bin ]] || return 0
	local -a picket=(as_user env -u XDG_STATE_HOME "HOME=$scratch/home" "XDG_RUNTIME_DIR=$scratch/run" "$scratch/bin/picket")
	for name in $("${picket[@]}" list --quiet); do
		"${picket[@]}" delete --force "$name"
	done
	for directory in $(delegated_directories); do
		[[ ! -d $directory ]] || (eventually find "$directory" -depth -type d -delete)
	done
}
