#!/bin/bash
# The benchmark's output and refusals. No figure is judged.
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

test_table_json_and_chart_cover_the_same_cases() {
	exits 0 picket bench --repeats 2 --target native --target picket --json out.json \
		--svg out.svg file-flags start
	contains "$output" "ratio to native"
	equal "$(jq -c '[.version, .baseline, .results[].case]' out.json)" \
		'[1,"native","file-flags","start"]'
	equal "$(jq -c '[.results[].targets[].samples | map(select(. > 0)) | length]' out.json)" \
		'[2,2,2,2]'
	contains "$(python3 -c 'import xml.etree.ElementTree as tree
print(*tree.parse("out.svg").getroot().itertext())')" file-flags
}

test_every_operation_gives_a_figure() {
	local name
	for name in $("$PICKET-bench/probe" list | cut -d ' ' -f 2); do
		mkdir "$name"
		(cd "$name" && "$PICKET-bench/probe" time "$name" 10 >figure) &
	done
	wait
	equal "$(grep -LE '^[0-9]+\.[0-9]$' ./*/figure)" ""
}

test_named_runtime_is_a_column_and_a_broken_one_is_left_out() {
	need_root
	exits 0 picket bench --repeats 1 --runtime "mine=$PICKET --no-patch" --runtime broken=false \
		--target mine --target broken --load both --json out.json start
	contains "$output" "leaving out broken"
	equal "$(jq -c '[.results[] | .load, (.targets | keys[])]' out.json)" \
		'["idle","mine","busy","mine"]'
}

test_named_runtime_replaces_a_column_of_pickets_own() {
	need_root
	exits 0 picket bench --repeats 1 --runtime "picket=$PICKET --platform=notify" --target picket \
		--json out.json start
	equal "$(jq -r '.targets.picket[-1]' out.json)" --platform=notify
}

test_bad_requests_get_one_line() {
	local request
	for request in no-such-case '--repeats 0' '--load heavy' '--target nothing' \
		'--json missing/out.json' '--runtime /missing' '--target native cliffs'; do
		# shellcheck disable=SC2086 # Each is several words.
		exits 1 picket bench $request
		[[ $output == picket:* && $output != *$'\n'* ]] || fail "$request: $output"
	done
}

run_tests "$@"
