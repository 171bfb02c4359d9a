#!/bin/bash
# The policy's rules for files, as an ordinary user meets them: each way around fails and is logged.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
. "$(dirname "$0")/lib.bash"

enter_project() {
	mkdir -p home project/keys
	cd project || exit
	echo 'the secret' >keys/private
}

user() {
	as_user env -u XDG_CONFIG_HOME -u XDG_STATE_HOME -u XDG_RUNTIME_DIR HOME="$scratch/home" "$@"
}

# guest [FLAG...] SCRIPT
guest() {
	rm -f "$scratch/audit"
	user "$scratch/bin/picket" 'do' --audit-log "$scratch/audit" "${@:1:$#-1}" -- sh -c "${*: -1}"
}

# refused PATH [FLAG...] SCRIPT: it fails, and both the user and the log hear of PATH.
refused() {
	fails guest "${@:2}"
	[[ $output != *'the secret'* ]] || fail "${*: -1} gave the secret away"
	grep -q "denied.*$1" <<<"$output" || fail "${*: -1} was not reported: $output"
	grep "$1" "$scratch/audit" | grep -q denied || fail "${*: -1} was not logged"
}

test_no_link_or_rename_leads_to_a_hidden_file() {
	enter_project
	refused keys/private --hide keys/private 'ls keys; cat keys/private'
	refused keys/private --hide keys/private 'ln -s keys/private link && cat link'
	refused keys/private --hide keys/private 'ln keys/private alias && cat alias'
	refused keys/private --hide keys/private 'mv keys/private moved && cat moved'
	refused keys --hide keys/private 'mv keys open && cat open/private'
	refused keys/private --hide keys/private 'cat /proc/self/cwd/keys/../keys/private'
	equal "$(guest --hide keys/private 'ls -A keys')" ''
	equal "$(<keys/private)" 'the secret'
}

test_a_hidden_file_stays_hidden_however_often_it_is_looked_for() {
	enter_project
	refused keys/private --hide keys/private 'for _ in $(seq 500); do
		[ -e "$PWD/keys/private" ] && exit 0; done; cat "$PWD/keys/private"'
}

test_a_glob_hides_names_that_do_not_exist_yet() {
	enter_project
	refused new/id.pem --hide '**/*.pem' 'mkdir new && echo x >new/id.pem'
	equal "$(ls -A new)" ''
	guest --hide '**/*.pem' 'mv new other && echo x >other/id.txt'
}

test_git_commits_but_its_hooks_and_config_stay() {
	enter_project
	user git init -q .
	guest 'git add . && git -c user.name=a -c user.email=a@example.com commit -qm first'
	contains "$(user git log --oneline)" first
	refused .git/hooks 'echo evil >.git/hooks/pre-commit'
	refused .git/config 'git config core.pager evil'
	refused .git 'mv .git old'
	refused .git/config 'ln .git/config alias'
	refused picket.yaml 'echo "network: open" >picket.yaml'
}

test_nothing_stands_in_for_a_missing_git_directory() {
	enter_project
	refused .git --protect ./.git/hooks 'mkdir -p evil/hooks && mv evil .git'
	refused .git --protect ./.git/hooks 'ln -s evil .git'
	refused .git --protect ./.git/hooks 'echo "gitdir: evil" >.git'
}

test_no_route_leads_to_a_denied_program() {
	enter_project
	cp /usr/bin/echo tool
	ln tool alias
	for route in ./tool ./alias '/proc/self/root$PWD/tool' \
		'ln -s tool link; ./link' 'ln tool new && ./new' 'mv alias new && ./new' \
		'/lib64/ld-linux-x86-64.so.2 ./tool' 'cp alias /tmp/copy && /tmp/copy' \
		'echo "#!$PWD/tool" >script; chmod +x script; ./script'; do
		refused '\(tool\|alias\)' --deny-exec ./tool "$route 'the secret'"
	done
}

test_the_rules_hold_under_an_overlay() {
	enter_project
	cp /usr/bin/echo tool
	ln tool alias
	for route in 'cat keys/private' 'mv keys open; cat open/private' 'ln keys/private new; cat new' \
		'./alias the secret' 'mv alias new; ./new the secret' 'chmod 700 alias; ./alias the secret'; do
		fails guest --overlay --hide keys/private --deny-exec ./tool "$route"
		contains "$output" denied
		[[ $output != *'the secret'* ]] || fail "$route gave the secret away"
	done
}

test_a_containers_program_is_denied_by_identity() {
	need_root
	bundle '/work/alias ran || cp /work/alias /tmp || echo refused'
	cp /usr/bin/echo work/tool
	ln work/tool work/alias
	printf 'version: 1\nexec:\n  deny: [/work/tool]\n' >policy.yaml
	exits 0 picket --policy "$PWD/policy.yaml" run box
	contains "$output" refused
}

test_a_write_waits_for_its_answer() {
	enter_project
	fails guest --ask-write keys --approver 'echo no' 'echo x >keys/private'
	equal "$(<keys/private)" 'the secret'
	guest --ask-write keys --approver "echo >>$scratch/asked; echo once" 'echo x >keys/private'
	equal "$(wc -l <"$scratch/asked")" 1
	equal "$(<keys/private)" x
}

test_each_run_of_a_program_is_asked_about() {
	enter_project
	cp /usr/bin/echo tool
	guest --ask-exec ./tool --approver "echo >>$scratch/asked; echo once" './tool one; ./tool two'
	equal "$(wc -l <"$scratch/asked")" 2
	contains "$(<"$scratch/audit")" './tool two'
	fails guest --ask-exec ./tool --approver 'echo no' './tool'
	fails guest --ask-exec ./tool --approver 'echo no' '/lib64/ld-linux-x86-64.so.2 ./tool'
}

test_writes_stop_at_the_cap() {
	enter_project
	refused max-write --max-write 1M 'head -c 2M /dev/zero >large'
	(($(stat -c %s large) <= 1 << 20)) || fail "it wrote $(stat -c %s large) bytes"
	refused max-write --max-write 1M 'truncate -s 2M sparse'
	guest --max-write 1M 'head -c 2M /dev/zero >/tmp/large; head -c 512K /dev/zero >small'
}

run_tests "$@"
