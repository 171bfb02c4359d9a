#!/bin/bash
# picket mcp, driven by the protocol's own TypeScript SDK.
# shellcheck source=tests/e2e/workspace.bash
source "$(dirname "$0")/workspace.bash"
readonly SDK=@modelcontextprotocol/sdk@1.32.2 SDK_DIRECTORY=$top/build/mcp-sdk

# drive SCENARIO [FLAG...]
drive() {
	command -v npm >/dev/null || skip "it needs npm"
	[[ -d $SDK_DIRECTORY/node_modules/${SDK%@*} ]] ||
		HOME=$own_home npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$SDK_DIRECTORY" "$SDK" ||
		skip "npm cannot install $SDK"
	# The user may be unable to reach the checkout. Links are quick, where they can be made.
	cp -rl "$SDK_DIRECTORY/node_modules" "$scratch" 2>/dev/null || cp -r "$SDK_DIRECTORY/node_modules" "$scratch"
	cp "$top/tests/e2e/mcp_client.mjs" "$scratch"
	as_user node "$scratch/mcp_client.mjs" "$1" "$scratch/bin/picket" mcp "${@:2}"
}
own_home=$HOME

test_mcp_client_builds_a_web_app_for_review() {
	enter_project
	drive task --name web --overlay
	[[ ! -e app.py ]]
	user_picket apply web
	contains "$(<app.py)" hello
}

test_mcp_failures_are_results() {
	enter_project
	delegate_cgroup
	drive failures --memory 256m
	equal "$(user_picket list --quiet)" ''
}

test_mcp_answers_bad_messages() {
	enter_project
	exits 0 user_picket mcp < <(
		printf '%s\n' 'not json' '[]' '{"id":1,"method":"nothing"}' '{"id":2,"method":"tools/call"}'
		head -c 17000000 /dev/zero | tr '\0' x
		printf '\n{"id":"last","method":"ping"}\r\n'
	)
	equal "$(jq -cs 'map(.error.code // .id)' <<<"$output")" '[-32700,-32600,-32601,-32602,-32600,"last"]'
}

run_tests "$@"
