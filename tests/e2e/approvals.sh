#!/bin/bash
# Questions for the user, and the audit log.
# shellcheck disable=SC2016 # the guest's or the approver's shell expands these
# shellcheck source=tests/e2e/web_server.bash
source "$(dirname "$0")/web_server.bash"

readonly URL=http://127.0.0.1:8080/echo

asking() {
	user picket "do" --ask-host localhost:8080 --audit-log ../log "$@"
}

approvals_in_log() {
	jq -r '.approval // empty' log | paste -sd ,
}

answer() {
	eventually prints "$1" user picket approvals
	user picket approvals "$(user picket approvals | cut -c -8)" "$2"
}

test_only_the_asking_call_waits_for_picket_approvals() {
	mkdir project home
	asking -- sh -c "(until [ -e poke ]; do sleep 0.05; done; touch alive) &
		for i in 1 2 3 4; do curl -s $URL; echo \$? >>statuses; done" &
	eventually prints "allow connect? 127.0.0.1:8080 (by /usr/bin/curl)" user picket approvals
	touch project/poke
	eventually test -e project/alive
	for word in once no always; do answer 8080 $word; done
	wait $!
	equal "$(paste -sd ' ' project/statuses)" "0 7 0 0"
	equal "$(approvals_in_log)" once,refused,always,always
	equal "$(user picket approvals)" ""
	fails user picket approvals 0123abcd once
	contains "$output" "no question 0123abcd is waiting"
}

test_no_answer_means_no() {
	exits 7 asking --approval-timeout 1 -- curl -s $URL
	exits 7 asking --approver 'echo once; exit 1' -- curl -s $URL
	exits 7 asking --approver true -- curl -s $URL
	equal "$(approvals_in_log)" "no answer,no answer,no answer"
	equal "$(seen)" ""
}

test_command_decides_requests_writes_and_programs() {
	cat >policy.yaml <<-'EOF'
		version: 1
		files: {ask: ["*.txt"]}
		exec: {ask: [/usr/bin/id, /usr/bin/tty]}
		network:
		  allow: ["localhost:8080"]
		  ask: [{host: "localhost:8080", methods: [POST]}]
		approvals:
		  command: grep -Eq '"subject":"[^"]*(good|/id)' && echo once || echo no
	EOF
	exits 0 user picket --policy ../policy.yaml "do" -- sh -c "touch good.txt bad.txt
		curl -s $URL; curl -sd x $URL/good; curl -sd x $URL/bad; id; tty; true"
	equal "$(cd project && echo *)" good.txt
	equal "$(seen | cut -d ' ' -f 2,3 | paste -sd ,)" "GET /echo,POST /echo/good"
	contains "$output" uid=
	contains "$output" "tty: Permission denied"
}

test_terminal_answer_needs_the_code_and_never_reaches_the_guest() {
	cp "$top/tests/e2e/answer_prompts.py" .
	exits 0 user python3 ../answer_prompts.py picket "do" --ask-host localhost:8080 --audit-log ../log -- \
		sh -c "exec 3<&0; cat <&3 >typed & for i in 1 2 3; do curl -s $URL; done; kill \$!"
	equal "$(approvals_in_log)" refused,once,always
	equal "$(<project/typed)" ""
}

test_guest_can_reach_neither_the_log_nor_the_key() {
	exits 0 user picket "do" --audit-log log --write "$scratch/home" -- sh -c '
		echo forged >>log; rm -f log; mv log other; ln log twin; cat ~/.local/state/picket/audit.key; true'
	[[ $output != *PRIVATE* && ! -e project/twin ]]
	exits 0 user picket audit verify log
}

test_log_records_a_run_and_shows_it_as_text() {
	fails user picket "do" --audit-log ../log --secret TOKEN=localhost:8080 -- sh -c "
		touch \"\$(printf 'odd\\033\\377name')\"; curl -s -u \"me:\$TOKEN\" $URL?query; curl -s http://127.0.0.1:8081/"
	exits 0 user picket audit show ../log
	for line in "allow exec /usr/bin/curl" 'odd\x' "allow connect 127.0.0.1:8080" "allow secret TOKEN" \
		"allow request GET 127.0.0.1:8080/echo," "deny connect 127.0.0.1:8081"; do
		contains "$output" "$line"
	done
	fails grep -q '[^[:print:]]' <<<"$output"
}

test_nothing_goes_unrecorded_once_the_clerk_is_gone() {
	mkdir project home
	user picket "do" --audit-log ../log --allow-host localhost:8080 -- python3 -c "
import os, socket, time
open('ready', 'w').close()
while not os.path.exists('go'): time.sleep(0.05)
print(socket.socket().connect_ex(('127.0.0.1', 8080)) != 0)" >output &
	eventually test -e project/ready
	kill -KILL "$(pgrep -f "^$scratch/bin/picket-clerk")"
	eventually eval '! pgrep -f "^$scratch/bin/picket-clerk"'
	touch project/go
	wait $!
	equal "$(<output)" True
	exits 1 user picket audit verify ../log
}

# damaged SED-SCRIPT COMPLAINT
damaged() {
	sed "$1" log >copy
	exits 1 user picket audit verify ../copy
	contains "$output" "$2"
}

test_verify_finds_edits_removals_and_cut_ends() {
	user picket "do" --audit-log ../log -- touch first
	first_run=$(wc -l <log)
	user picket "do" --audit-log ../log -- touch second
	exits 0 user picket audit verify ../log
	damaged s/first/fIrst/ "was edited"
	damaged 2d "copy:2: it does not follow"
	damaged 1d "copy:1: it does not follow"
	damaged '2{h;d};3G' "does not follow"
	damaged '$s/..$//' "not a whole audit record"
	damaged d "no seal"
	damaged "$((first_run - 1))q" "no seal"
	cat copy >log
	exits 125 user picket "do" --audit-log ../log -- true
	contains "$output" "does not end with your seal"
}

test_another_user_verifies_with_the_public_key() {
	user picket "do" --audit-log ../logs/ -- true
	user picket audit key >public.pem
	exits 0 user XDG_STATE_HOME="$scratch/other" picket audit verify --key ../public.pem "$scratch"/logs/*
	user XDG_STATE_HOME="$scratch/other" picket audit key >other.pem
	exits 1 user picket audit verify --key ../other.pem "$scratch"/logs/*
	contains "$output" "signed with another key"
}

run_tests "$@"
