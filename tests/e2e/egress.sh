#!/bin/bash
# What an ordinary user's sandbox can reach. Every address here is one of the suite's own loopback.
# shellcheck source=tests/e2e/private_network.bash
source "$(dirname "$0")/private_network.bash"
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

readonly PUBLIC=203.0.114.1 OTHER=203.0.114.2 PRIVATE=10.7.7.7
unset HTTPS_PROXY https_proxy

world=$(mktemp -d)
trap 'kill "$world_pid"; rm -rf "$world"' EXIT
for address in "$PUBLIC" "$OTHER" "$PRIVATE"; do
	ip address add "$address/32" dev lo
done
printf 'nameserver 127.0.0.1\nsearch corp.test\n' >"$world/resolv.conf"
chmod 644 "$world/resolv.conf"
mount --bind "$world/resolv.conf" /etc/resolv.conf
echo page >"$world/page"
git init --quiet --bare "$world/repository"
git -C "$world/repository" update-server-info
(cd "$world" && exec python3 "$top/tests/e2e/egress_world.py" log "$PUBLIC" "$OTHER" "$PRIVATE") &
world_pid=$!
eventually grep -q ready "$world/log"

# sandbox ARGUMENT...: `picket do` in ./project, after which $world/log has only what it caused.
sandbox() {
	mkdir -p project home
	: >"$world/log"
	as_user env -C project HOME="$scratch/home" "$scratch/bin/picket" "do" "$@"
}

unseen() {
	! grep -q "$1" "$world/log" || fail "line ${BASH_LINENO[0]}: the outside saw $(<"$world/log")"
}

# descendant_named NAME PID
descendant_named() {
	local child
	pgrep --parent "$2" --exact "$1" && return
	for child in $(pgrep --parent "$2"); do
		descendant_named "$1" "$child" && return
	done
	return 1
}

test_clients_reach_an_allowed_host_and_no_other() {
	# shellcheck disable=SC2016
	exits 0 sandbox --allow-host allowed.test -- bash -c '
		for host in allowed.test other.test; do
			url=http://$host:8080
			curl -fs $url/page && echo curl $host
			git ls-remote $url/repository && echo git $host
			python3 -c "import urllib.request as r; r.urlopen(\"$url/page\")" && echo python $host
			node -e "fetch(\"$url/page\")" && echo node $host
			head -c 5 </dev/tcp/$host/7000 && echo " tcp $host"
		done 2>/dev/null; true'
	for client in curl git python node "hello tcp"; do
		contains "$output" "$client allowed.test"
		[[ $output != *"$client other.test"* ]] || fail "$client reached other.test"
	done
	contains "$output" "--allow-host other.test"
	unseen other.test
}

test_nothing_is_reached_by_default() {
	fails sandbox -- sh -c "curl -fs http://allowed.test:8080/page || curl -fs http://$PUBLIC:8080/page ||
		curl -fs http://127.0.0.1:8080/page"
	contains "$output" "--allow-host allowed.test"
	contains "$output" "--allow-host $PUBLIC"
	unseen .
}

test_a_raw_address_needs_a_rule_of_its_own() {
	fails sandbox --allow-host allowed.test --audit-log "$scratch/audit" -- \
		curl -fs "http://$PUBLIC:8080/page"
	contains "$(grep denied audit)" "$PUBLIC:8080"
	unseen request
	exits 0 sandbox --allow-host 203.0.114.0/24:8080 -- curl -fs "http://$PUBLIC:8080/page"
}

test_ports_and_wildcards_are_obeyed() {
	exits 0 sandbox --allow-host '*.allowed.test:8080' -- bash -c '
		curl -fs http://API.allowed.test.:8080/page && ! getent hosts absent.allowed.test &&
		! true </dev/tcp/api.allowed.test/7000'
	contains "$output" "denied connect to api.allowed.test:7000"
	unseen corp.test
}

test_data_in_a_name_goes_nowhere() {
	fails sandbox --allow-host allowed.test --audit-log "$scratch/audit" -- bash -c "
		getent hosts stolen.allowed.test || echo stolen >/dev/udp/$PUBLIC/7000"
	contains "$(grep denied audit)" stolen.allowed.test
	unseen stolen
}

test_an_allowed_name_may_not_lead_to_a_private_address() {
	fails sandbox --allow-host '*.test' --audit-log "$scratch/audit" -- sh -c '
		curl -fs http://private.test:8080/page || curl -fs http://loopback.test:8080/page'
	contains "$(grep denied audit)" private.test:8080
	unseen request
	exits 0 sandbox --allow-host private.test --allow-host "$PRIVATE" -- \
		curl -fs http://private.test:8080/page
}

test_a_name_that_rebinds_is_dialled_where_it_was_checked() {
	exits 0 sandbox --allow-host rebind.test -- sh -c '
		curl -fs http://rebind.test:8080/page && curl -fs http://rebind.test:8080/page'
	unseen "request $PRIVATE"
	fails sandbox --allow-host rebind.test -- curl -fs http://rebind.test:8080/page
	contains "$output" "$PRIVATE"
	unseen request
}

test_localhost_rule_opens_one_port_of_the_host() {
	exits 0 sandbox --allow-host localhost:8080 -- bash -c '
		curl -fs http://localhost:8080/page && ! true </dev/tcp/127.0.0.1/7000'
	contains "$output" "Connection refused"
}

test_open_network_carries_many_half_closed_streams() {
	exits 0 sandbox --network open -- python3 -c '
import concurrent.futures, os, socket
def talk(size):
    text = os.urandom(size)
    with socket.create_connection(("other.test", 7000)) as s:
        s.sendall(text)
        s.shutdown(socket.SHUT_WR)
        assert s.makefile("rb").read() == b"hello " + text
with concurrent.futures.ThreadPoolExecutor(32) as pool:
    list(pool.map(talk, [4 << 20] + [1000] * 100))'
}

test_only_a_published_port_is_reachable_from_the_host() {
	mkdir -p project
	sandbox --publish 9001:9000 -- python3 -c '
import socket
hidden, shown = socket.create_server(("", 9002)), socket.create_server(("127.0.0.1", 9000))
print("ready", flush=True)
shown.accept()[0].sendall(b"from the guest")' >guest.log 2>&1 &
	local guest=$!
	eventually grep -q ready guest.log
	fails bash -c 'true </dev/tcp/127.0.0.1/9002'
	fails bash -c "true </dev/tcp/$PUBLIC/9001"
	equal "$(cat </dev/tcp/127.0.0.1/9001)" "from the guest"
	wait "$guest"
	exits 125 sandbox --publish 8080 -- true
	contains "$output" "address already in use"
	exits 125 sandbox --publish 1:2:3 -- true
}

test_a_dead_warden_means_no_egress() {
	mkdir -p project
	sandbox --allow-host "$PUBLIC" -- sh -c "curl -fs http://$PUBLIC:8080/page &&
		until [ -e go ]; do sleep 0.05; done; curl -fs http://$PUBLIC:8080/page" >guest.log 2>&1 &
	local guest=$!
	eventually grep -q page guest.log
	kill -KILL "$(descendant_named picket-warden "$guest")"
	touch project/go
	exits 7 wait "$guest"
}

test_a_container_under_a_policy_listens_but_calls_only_where_allowed() {
	need_root
	printf 'version: 1\nnetwork:\n  allow: [allowed.test]\n' >policy.yaml
	cp "$world/resolv.conf" .
	bundle "curl -fs http://allowed.test:8080/page; curl -fs http://$OTHER:8080/page
		exec python3 -m http.server 9003" '
		del(.linux.namespaces[] | select(.type == "network")) |
		.mounts += [{destination: "/etc/resolv.conf", type: "bind", source: "resolv.conf"}]'
	: >"$world/log"
	picket --policy "$scratch/policy.yaml" run --detach box >box.log 2>&1
	eventually curl -fs http://127.0.0.1:9003/
	contains "$(<box.log)" page
	contains "$(<box.log)" "denied connect to $OTHER:8080"
	unseen "request $OTHER"
}

test_a_policy_adds_nothing_to_a_container_without_a_network() {
	need_root
	printf 'version: 1\nnetwork:\n  allow: [%s]\n' "$PUBLIC" >policy.yaml
	bundle "curl -fs http://$PUBLIC:8080/page"
	exits 7 picket --policy "$scratch/policy.yaml" run box
	equal "$output" ""
}

run_tests "$@"
