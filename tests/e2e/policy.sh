#!/bin/bash
# Where a policy comes from, and the commands that explain it. All of it runs as an ordinary user.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/private_network.bash"
source "$(dirname "$0")/lib.bash"

# Makes a home with a project in it, and goes there.
enter_project() {
	mkdir -p home/{project,data,.config/picket} "${@/#/home/}"
	echo shared >home/data/file
	as_user true
	cd home/project || exit
}

# user [VARIABLE=VALUE...] COMMAND...
user() {
	as_user env -i "HOME=$scratch/home" "PATH=$scratch/bin:/usr/bin:/usr/sbin" "$@"
}

# As a process of the user's, so that the file is theirs.
write() {
	user tee "$1" >/dev/null
}

test_policy_of_a_project_allows_only_what_was_trusted() {
	enter_project
	echo private | write .env
	printf 'version: 1\nfiles: {read: ../data, hide: .env}\n' | write picket.yaml
	fails user picket 'do' cat ../data/file
	contains "$output" 'picket.yaml:2: this file is not trusted'
	fails user picket 'do' cat .env
	user picket trust
	equal "$(user picket 'do' cat ../data/file)" shared
	echo '# edited' >>picket.yaml
	fails user picket 'do' --audit-log ../audit.log cat ../data/file
	contains "$output" 'has changed since you trusted it'
	contains "$(<../audit.log)" 'has changed since you trusted it'
	user picket trust
	user picket trust --forget
	fails user picket 'do' cat ../data/file
}

test_policy_cannot_be_changed_by_the_guest() {
	enter_project
	user picket init
	cp picket.yaml "$scratch/before"
	fails user picket 'do' --audit-log audit.log sh -c 'rm audit.log; echo "env: [A]" >>picket.yaml'
	contains "$output" 'denied write to'
	contains "$(jq -r 'select(.decision == "deny") | .subject' audit.log)" "$PWD/picket.yaml"
	fails user picket 'do' sh -c 'echo "version: 1" >new && mv new picket.yaml'
	fails user picket 'do' rm picket.yaml
	cmp picket.yaml "$scratch/before"
	fails user picket 'do' --write .. sh -c 'echo "version: 1" >~/.config/picket/policy.yaml'
	fails user picket 'do' --write .. mv ../.config ../moved
}

test_policy_mistake_is_refused_with_its_line() {
	enter_project
	printf 'version: 1\nfiles:\n  hdie: [.env]\n' | write ../.config/picket/policy.yaml
	exits 125 user picket 'do' touch ran
	contains "$output" 'policy.yaml:3: unknown key "hdie"; did you mean "hide"?'
	[[ ! -e ran ]]
	rm ../.config/picket/policy.yaml
	mkfifo picket.yaml
	exits 125 user picket 'do' true
	contains "$output" 'must be a regular file'
}

test_policy_read_only_mode_shares_the_project_read_only() {
	enter_project project/out
	fails user picket 'do' --mode read-only --write out sh -c 'touch out/made && touch made'
	equal "$(find . -name made)" ./out/made
}

test_policy_dry_run_prints_a_policy_that_says_the_same() {
	enter_project
	user picket 'do' --dry-run --hide '*.pem' --allow-host Example.test:443 --max-write 1m \
		--deny-exec id -- touch ran | write ../saved.yaml
	[[ ! -e ran ]]
	contains "$(<../saved.yaml)" '"Example.test:443"  # --allow-host'
	exits 0 user picket why --policy ../saved.yaml example.test
	exits 1 user picket why --policy ../saved.yaml ./a/key.pem
}

test_policy_why_names_the_rule() {
	enter_project project/.git
	exits 0 user picket why .git/hooks
	contains "$output" "denied write to $PWD/.git/hooks (files.protect"
	exits 1 user picket why ../data
	contains "$output" "allow it with --read $scratch/home/data"
	exits 1 user picket why example.test:22
	contains "$output" 'add it with --allow-host example.test:22'
	printf 'version: 1\nnetwork:\n  allow: [{host: api.test, methods: GET}]\n' |
		write ../.config/picket/policy.yaml
	exits 0 user picket why https://api.test/v1
	contains "$output" 'policy.yaml:3)'
	exits 1 user picket why --method POST https://api.test/v1
}

test_policy_shares_toolchains_but_not_what_lies_beside_them() {
	enter_project tool/{bin,lib} other/bin project/bin .local/bin
	echo library >../tool/lib/data
	echo token >../tool/credentials
	printf '#!/bin/sh\ncat ~/tool/lib/data\n' | tee ../tool/bin/tool >../other/bin/linked
	cp ../tool/bin/tool ../data/program
	chmod +x ../tool/bin/tool ../other/bin/linked ../data/program
	ln -s ../../other/bin/linked ../.local/bin/linked
	ln -s ../../data/program bin/planted
	local home=$scratch/home
	local run=(user "PATH=$PWD/bin:$home/tool/bin:$home/.local/bin:$scratch/bin:/usr/bin" picket 'do')

	equal "$("${run[@]}" sh -c 'tool && linked')" $'library\nlibrary'
	fails "${run[@]}" cat ../tool/credentials
	fails "${run[@]}" cat bin/planted
}

test_policy_preset_takes_its_registry_from_the_users_configuration() {
	enter_project
	exits 0 user picket init npm
	contains "$output" 'names no registry'
	printf 'registry=https://me:hunter2@mirror.test/npm/\n@a:registry=http://scoped.test:8080\n' >../.npmrc
	user picket why mirror.test:443
	user picket why scoped.test:8080
	equal "$(user picket 'do' printenv npm_config_registry)" https://mirror.test/npm/
	fails user picket init
}

test_policy_preset_keeps_an_agents_login_apart_from_the_users() {
	enter_project .claude
	echo real >../.claude/login
	exits 0 user picket init claude
	contains "$output" 'cannot nest'
	user picket 'do' sh -c 'test ! -e ~/.claude/login && echo kept >~/.claude/login'
	equal "$(user picket 'do' sh -c 'cat "$CLAUDE_CONFIG_DIR/login"')" kept
	equal "$(<../.claude/login)" real
	exits 0 user ANTHROPIC_API_KEY=real-key picket 'do' -e ANTHROPIC_API_KEY printenv ANTHROPIC_API_KEY
	[[ $output != *real-key* ]]
}

test_policy_is_drafted_from_what_a_run_tried() {
	enter_project
	fails user picket 'do' --learn=../draft.yaml bash -c 'echo >/dev/tcp/wanted.test/443'
	exits 0 user picket why --policy ../draft.yaml wanted.test:443
	exits 1 user picket why --policy ../draft.yaml other.test:443
}

test_policy_reloads_its_network_rules() {
	enter_project
	python3 -m http.server --bind 127.0.0.1 8701 >/dev/null 2>&1 &
	# shellcheck disable=SC2064
	trap "kill $!" EXIT
	eventually bash -c ': </dev/tcp/127.0.0.1/8701'
	printf 'version: 1\nnetwork: {allow: "localhost:1"}\n' | write ../.config/picket/policy.yaml
	user picket 'do' bash -c '! (: </dev/tcp/127.0.0.1/8701) && : >refused &&
		until test -e edited; do sleep 0.05; done && : </dev/tcp/127.0.0.1/8701' &
	eventually test -e refused
	sed -i 's/:1"/:8701"/' ../.config/picket/policy.yaml
	touch edited
	wait $!
}

test_policy_doctor_says_which_layers_are_on() {
	enter_project
	exits 0 user picket doctor
	contains "$(tr -s ' ' <<<"$output")" 'ptrace platform on'
	user unshare --user true || skip "this host forbids user namespaces already"
	exits 0 user unshare --map-root-user sh -c \
		'echo 1 >/proc/sys/user/max_user_namespaces && exec "$@"' - \
		unshare --map-user "$NOBODY" --map-group "$NOBODY" picket doctor
	contains "$(tr -s ' ' <<<"$output")" $'namespaces off'
}

test_policy_is_picked_by_annotation_among_the_operators() {
	need_root
	mkdir policies
	printf 'version: 1\nfiles: {hide: secret}\n' >policies/strict.yaml
	bundle 'ls' '.annotations["picket.policy"] = "strict"'
	touch work/{plain,secret}
	equal "$(picket --policy-dir policies run box)" plain
	fails picket --policy policies/strict.yaml run box
	bundle 'ls' '.annotations["picket.policy"] = "../policies/strict"'
	fails picket --policy-dir policies run box
	contains "$output" 'must be the NAME of a file'
}

run_tests "$@"
