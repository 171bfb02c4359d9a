#!/bin/bash
# Results, limits and named sandboxes.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/workspace.bash
source "$(dirname "$0")/workspace.bash"

sandbox() {
	user_picket 'do' "$@"
}

status_of() {
	user_picket list --format json | jq -r --arg name "$1" '.[] | select(.id == $name) | .status'
}

test_result_describes_the_run() {
	enter_project
	echo old | user_file kept
	echo old | user_file gone
	exits 3 sandbox --json -- sh -c 'cat; printf "\377\0é" >&2; echo >new; echo >>kept; rm gone; exit 3' <<<in
	holds '.version == 1 and .exit_code == 3 and .signal == null and .error == null'
	holds '.stdout == "in\n" and .stderr == "\ufffd\u0000é" and .peak_memory_bytes > 0'
	holds '.files_changed | map(.change + " " + .path) | sort == ["added new", "deleted gone", "modified kept"]'
	exits 137 sandbox --json -- sh -c 'kill -9 $$'
	holds '.exit_code == null and .signal == 9'
	exits 137 sandbox --json -- sh -c 'exit 137'
	holds '.exit_code == 137 and .signal == null'
	equal "$(find "$HOME" "$XDG_RUNTIME_DIR" -type f)" ''
}

test_result_lists_denials() {
	enter_project
	for _ in first second; do
		exits 1 sandbox --name dev --allow-host localhost:2 --json -- \
			bash -c 'echo >/dev/tcp/127.0.0.1/1; echo >picket.yaml'
		holds '.denials | any(contains("picket.yaml")) and any(contains("--allow-host"))'
	done
}

test_bad_settings_are_refused() {
	enter_project
	exits 125 sandbox --timeout soon -- true
	contains "$output" --timeout
	exits 125 sandbox --persist -- true
	contains "$output" --name
	exits 125 sandbox --name ../up -- true
	contains "$output" 'invalid name'
	exits 125 sandbox --json --cpus 0 -- true
	holds '.error | contains("--cpus")'
}

test_limit_without_a_cgroup_is_an_error() {
	need_root
	enter_project
	exits 125 sandbox --name dev --memory 64m -- true
	contains "$output" delegate
	equal "$(user_picket list --quiet)" ''
}

test_named_sandbox_outlives_each_kind_of_failure() {
	enter_project
	delegate_cgroup
	sandbox --name dev --memory 256m --cpus 1.5 -- sh -c 'echo mark >/tmp/mark'
	exits 124 sandbox --name dev --json --timeout 0.5 -- sh -c 'setsid sleep 987 & sleep 987'
	holds '.timed_out and .signal == 9'
	eventually sandbox --name dev -- sh -c '! cat /proc/[0-9]*/cmdline | grep -qzx "98[7]"'
	exits 127 sandbox --name dev --json -- no-such-program
	holds '.exit_code == 127 and (.error | contains("no-such-program"))'
	exits 124 sandbox --name dev --json --timeout 1 -- yes
	holds '.timed_out and .stdout_truncated and .stdout_bytes > (.stdout | length)'
	exits 0 sandbox --name dev --json -- sh -c 'python3 -c "[b\"x\" * 2**20 * n for n in [8] * 99]"; echo $?'
	holds '.oom_killed and .stdout == "137\n"'
	exits 0 sandbox --name dev --json -- cat /tmp/mark
	holds '.stdout == "mark\n" and (.oom_killed | not)'
}

test_output_keeps_its_start_and_end() {
	enter_project
	exits 0 sandbox --json -- seq 500000
	holds '.stdout | startswith("1\n2\n") and endswith("499999\n500000\n") and contains("left out")'
}

test_pids_limit_is_exact() {
	enter_project
	exits 0 sandbox --pids 3 -- sh -c 'sleep 9 & sleep 9 &'
	fails sandbox --pids 3 -- sh -c 'sleep 9 & sleep 9 & sleep 9 &'
}

test_background_process_lives_on_and_pauses() {
	enter_project
	delegate_cgroup
	exits 0 sandbox --name dev --json -- sh -c '(while echo tick; do echo >>ticks; sleep 0.05; done) &'
	eventually awk 'END { exit NR < 4 }' ticks
	user_picket pause dev
	equal "$(status_of dev)" paused
	exits 125 sandbox --name dev -- true
	contains "$output" 'picket resume dev'
	user_picket resume dev
	equal "$(user_picket exec dev pwd)" "$PWD"
	fails user_picket delete dev
	user_picket delete --force dev
	equal "$(find "$HOME" "$XDG_RUNTIME_DIR" -type f)" ''
}

test_name_keeps_its_flags() {
	enter_project
	sandbox --name dev --mode read-only -- true
	exits 125 sandbox --name dev --mode workspace-write -- true
	contains "$output" --mode
	user_picket stop dev
	fails sandbox --name dev -- touch file
	[[ ! -e file ]]
}

test_persistent_files_survive_sigkill_and_reboot() {
	enter_project
	sandbox --name dev --persist --overlay -- sh -c 'echo home >~/note; echo project >file'
	local pid
	for pid in $(user_picket ps --format json dev | jq '.[]') $(user_picket state dev | jq .pid); do
		kill -9 "$pid" 2>/dev/null || true
	done
	eventually prints stopped status_of dev
	rm -r "${XDG_RUNTIME_DIR:?}"/*
	equal "$(status_of dev)" stopped
	user_picket start dev
	equal "$(cd / && sandbox --name dev -- sh -c 'cat ~/note file')" $'home\nproject'
	[[ ! -e file && ! -e $HOME/note ]]
	user_picket stop dev
	fails user_picket delete dev
	contains "$output" 'would be lost'
}

test_delete_removes_any_home() {
	enter_project
	sandbox --name dev --persist -- python3 -c '
import os
os.chdir(os.environ["HOME"])
os.symlink(os.environ["HOME"] + "/../project", "link")
for _ in range(300):
    os.mkdir("d" * 30)
    os.chdir("d" * 30)
    os.chmod("..", 0o100)'
	echo safe | user_file file
	user_picket delete --force dev
	equal "$(find "$HOME" -name dev)" ''
	equal "$(<file)" safe
}

test_unnamed_overlay_stays_only_for_review() {
	enter_project
	sandbox --overlay -- true
	equal "$(user_picket list --quiet)" ''
	exits 0 sandbox --overlay -- touch file
	contains "$output" "picket diff $(user_picket list --quiet)"
}

test_idle_sandbox_stops() {
	enter_project
	exits 0 sandbox --name dev --idle-timeout 1 -- sleep 1.5
	eventually prints stopped status_of dev
	exits 0 sandbox --name dev -- true
}

test_published_port_comes_back_with_the_sandbox() {
	enter_project
	sandbox --name dev --publish 0:8000 -- true
	user_picket stop dev
	echo preview | user_file page
	exits 0 sandbox --name dev -- sh -c 'python3 -m http.server 8000 >/dev/null 2>&1 &'
	eventually prints preview curl -sm 5 --noproxy '*' "http://${output##* }/page"
}

test_cp_copies_both_ways() {
	enter_project
	sandbox --name dev -- ln -s /etc/passwd /tmp/link
	as_user mkdir ../outside
	echo text | user_file ../outside/file
	user_picket cp ../outside dev:/tmp/inside
	user_picket cp dev:/tmp/inside ../back
	user_picket cp dev:/tmp/inside/file .
	equal "$(cat ../back/file file)" $'text\ntext'
	fails user_picket cp dev:/tmp/link .
	fails user_picket cp dev:/no/such/file .
	equal "$(ls -A)" file
}

run_tests "$@"
