#!/bin/bash
# do --overlay, diff, apply and discard, as an ordinary user.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016 source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

user_picket() {
	as_user env HOME="$scratch/home" XDG_STATE_HOME="$scratch/home/state" \
		XDG_CONFIG_HOME="$scratch/home/config" "$scratch/bin/picket" --root "$scratch/state" "$@"
}

# project SCRIPT: makes ./project as the user, fills it with the script, and enters it.
project() {
	as_user mkdir home project outside
	cd project || exit
	host "$1"
}

host() {
	as_user sh -ec "umask 022; $1"
}

# guest SCRIPT [FLAG...]
guest() {
	user_picket "do" --overlay --name task "${@:2}" -- sh -ec "umask 022; $1"
}

changes() {
	user_picket diff --names task | tr -s ' '
}

after_test() {
	chmod -R u+rwX "$scratch" 2>/dev/null
	[[ ! -d $scratch/bin ]] || user_picket delete --force task >/dev/null 2>&1
}

test_changes_wait_for_review_and_then_land() {
	project 'printf "one\ntwo\n" >edited; touch gone same; mkdir -p old/deep; touch old/deep/file'
	equal "$(guest 'sed -i s/two/three/ edited; rm gone; touch same; mv old new; ln -s edited link; cat link')" $'one\nthree'
	equal "$(echo ./*; cat edited)" $'./edited ./gone ./old ./same\none\ntwo'
	equal "$(changes | tr '\n' ,)" "modified edited,deleted gone,added link,added new/,added new/deep/,added new/deep/file,deleted old/,deleted old/deep/,deleted old/deep/file,"
	contains "$(user_picket diff task)" $'--- a/edited\n+++ b/edited\n@@ -1,2 +1,2 @@\n one\n-two\n+three'
	exits 0 user_picket apply task
	equal "$(find . | sort | tr '\n' ' ')" ". ./edited ./link ./new ./new/deep ./new/deep/file ./same "
	equal "$(cat link; changes)" $'one\nthree'
}

test_discard_forgets_everything() {
	project 'echo old >file'
	guest 'echo new >file; mkdir -p closed/inner; chmod 0 closed'
	user_picket discard task
	equal "$(changes; guest 'ls; cat file')" $'file\nold'
}

test_host_edits_show_until_the_guest_writes() {
	project 'echo 1 >file'
	equal "$(guest 'cat file')" 1
	host 'echo 2 >file; echo 3 >new'
	equal "$(guest 'cat file new; : >>file')" $'2\n3'
	host 'echo four >file'
	equal "$(changes)" ""
}

test_apply_refuses_what_the_host_changed_meanwhile() {
	project 'for f in edited deleted dropped; do echo old >$f; done; mkdir tree; touch tree/old'
	guest 'for f in edited dropped twin fine; do echo guest >$f; done; rm -r deleted tree'
	host 'for f in edited deleted twin tree/new; do echo host >$f; done; rm dropped'
	guest 'sed -i s/guest/again/ edited'
	equal "$(changes | grep -c conflict)" 4
	exits 1 user_picket apply task
	contains "$output" "edited is not applied: the host has changed it too"
	equal "$(grep -r . . | sort | tr '\n' ' ')" "./deleted:host ./edited:host ./fine:guest ./tree/new:host ./twin:host "
	equal "$(guest 'cat edited')" again
}

test_apply_takes_paths_and_their_parents() {
	project 'echo old >a; echo old >b'
	guest 'echo new >a; echo new >b; mkdir d; touch d/x d/y'
	exits 0 user_picket apply task a d/x
	equal "$({ cat a b; ls d; changes; } | tr '\n' ,)" "new,old,x,modified b,added d/y,"
	guest 'echo newer >a'
	exits 0 user_picket apply task
	equal "$(cat a b)" $'newer\nnew'
	fails user_picket apply task ../outside
	contains "$output" "outside the project"
}

test_apply_follows_no_link() {
	project 'mkdir was-directory swapped; touch was-directory/file; ln -s ../outside was-link; ln -s ../outside/file to-file'
	host 'echo safe >../outside/file'
	guest 'rm -r was-directory was-link to-file; ln -s ../outside was-directory; mkdir was-link
		for f in was-link/file to-file swapped/file; do echo guest >$f; done'
	host 'rmdir swapped; ln -s ../outside swapped'
	exits 1 user_picket apply task
	equal "$(ls ../outside; cat ../outside/file was-link/file to-file)" $'file\nsafe\nguest\nguest'
	equal "$(readlink was-directory)" ../outside
}

test_apply_obeys_the_policy_whatever_the_overlay_holds() {
	project 'mkdir -p .git/hooks; echo safe >.git/config'
	guest 'touch .git/index fine; ! echo bad >.git/config; ! rm .git/config; ! mv .git moved' 2>/dev/null
	host "cd $scratch/home/state/picket/workspaces/task/overlay/upper; mkdir -p .git/hooks; touch .git/hooks/pre-commit; chmod 4755 fine"
	exits 1 user_picket apply task
	contains "$output" ".git/hooks/pre-commit is not applied"
	equal "$(ls .git/hooks; cat .git/config; stat -c %a fine .git/index)" $'safe\n755\n644'
}

test_hidden_files_are_neither_shown_nor_deleted() {
	project 'mkdir keys; echo hush >keys/secret; touch keys/public'
	equal "$(guest 'rm -r keys 2>/dev/null || ls keys' --hide keys/secret 2>/dev/null)" ""
	equal "$(user_picket diff task | tr -s ' ')" "deleted keys/public"
	exits 0 user_picket apply task
	equal "$(ls keys)" secret
}

test_interrupted_apply_can_be_run_again() {
	project 'echo old >a; echo old >big; mkdir c; touch c/file'
	guest 'echo new >a; head -c 100000 /dev/urandom >big; rm -r c; echo new >c'
	local sum
	sum=$(guest 'cksum big')
	# SIGXFSZ kills it in the middle of the big file.
	fails eval '(ulimit -c 0 -f 20; user_picket apply task)'
	equal "$(cat a big)" $'new\nold'
	exits 0 user_picket apply task
	equal "$(cksum big)" "$sum"
	equal "$(ls -A; cat c)" $'a\nbig\nc\nnew'
}

test_diff_escapes_what_could_steer_a_terminal() {
	project :
	guest 'printf "caf\303\251\033[2J\n" >"$(printf "a\nb")"; printf "\0" >binary'
	exits 0 user_picket diff task
	contains "$output" '+++ b/a\x0ab'
	contains "$output" '+café\x1b[2J'
	contains "$output" '(binary)'
}

test_any_series_of_changes_lands_as_on_linux() {
	cp "$top/tests/e2e/shuffle_files.py" .
	project 'python3 ../shuffle_files.py 3 600 >/dev/null; cp ../shuffle_files.py .; cp -a . ../native'
	local seed
	for seed in 4 5; do
		diff <(host "cd ../native; python3 shuffle_files.py $seed 250") <(guest "python3 shuffle_files.py $seed 250")
		exits 0 user_picket apply task a b
	done
	exits 0 user_picket apply task
	diff <(cd ../native && python3 shuffle_files.py 0 0) <(python3 shuffle_files.py 0 0)
}

test_a_listing_gives_each_renamed_file_once() {
	project 'mkdir few many moving; touch few/1 moving/1; seq -f many/%0200g 200 | xargs touch'
	cp "$top/tests/e2e/rename_each.py" .
	equal "$(guest 'touch many/upper; python3 rename_each.py')" $'1\n201\n1'
}

test_an_open_file_outlives_another_of_its_names() {
	project :
	equal "$(guest 'echo text >a; exec 3<a; ln a b; rm b; chmod 604 /dev/fd/3; cat /dev/fd/3; stat -c %a a')" $'text\n604'
}

test_git_commits_in_it() {
	project 'git init -q; echo one >file; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one'
	guest 'git mv file moved; git -c user.name=t -c user.email=t@example.com commit -qm two; git gc -q'
	equal "$(host 'git rev-list --count HEAD')" 1
	exits 0 user_picket apply task
	equal "$(host 'git fsck; git status --short; git rev-list --count HEAD')" 2
}

test_changes_survive_the_sandbox_being_killed() {
	project 'echo old >file'
	guest 'echo new >file'
	kill -KILL "$(user_picket state task | jq .pid)"
	eventually prints stopped user_picket state task
	equal "$(changes; guest 'cat file')" $'modified file\nnew'
}

test_unnamed_sandbox_lasts_until_it_is_settled() {
	project :
	exits 0 user_picket "do" --overlay -- touch file
	[[ $output =~ picket\ apply\ ([^\`]+) ]]
	exits 0 user_picket apply "${BASH_REMATCH[1]}"
	equal "$(ls; ls ../home/state/picket/workspaces)" file
}

test_read_only_directories_take_changes_and_land() {
	project 'mkdir closed; echo old >closed/file; chmod 555 closed'
	guest 'echo new >closed/file; mkdir made; touch made/file; chmod 555 made'
	exits 0 user_picket apply task
	equal "$(cat closed/file; stat -c %a closed made made/file)" $'new\n555\n555\n644'
}

test_bad_use_is_explained() {
	project :
	fails user_picket "do" --overlay --write .. -- true
	contains "$output" "--overlay"
	guest 'touch file'
	host "echo 99 >$scratch/home/state/picket/workspaces/task/overlay/version"
	fails user_picket diff task
	contains "$output" "version 1"
}

run_tests "$@"
