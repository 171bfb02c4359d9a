#!/bin/bash
# Secrets, and the other things for which the warden reads a connection.
# shellcheck disable=SC2016 # the guest's shell expands these
# shellcheck source=tests/e2e/web_server.bash
source "$(dirname "$0")/web_server.bash"

readonly MASKED=${SECRET//?/*} PLACEHOLDER=picket-secret-TOKEN-placeholder

# with_secret SCRIPT [FLAG...]: the script has `get`, which is curl with the bearer token.
with_secret() {
	user picket "do" --secret TOKEN=localhost:8080 --secret TOKEN=localhost:8443 "${@:2}" -- \
		sh -ec 'get() { curl -sS -H "Authorization: Bearer $TOKEN" "$@"; }; '"$1"
}

test_server_gets_the_secret_in_each_kind_of_header() {
	exits 0 with_secret 'echo "$TOKEN"; get -i http://localhost:8080/echo
		curl -sSi -u "me:$TOKEN" https://localhost:8443/echo
		curl -sS -H "X-Api-Key: $TOKEN" https://localhost:8443/trickle'
	equal "$(seen)" "8080 GET /echo Bearer $SECRET
8443 GET /echo me:$SECRET
8443 GET /trickle $SECRET"
	contains "$output" "$PLACEHOLDER"
	equal "$(grep -cF -- "$MASKED" <<<"$output")" 5
	[[ $output != *"$SECRET"* && $output != *$(printf me:%s "$SECRET" | base64)* ]]
}

test_git_python_and_node_trust_the_sandbox_authority() {
	exits 0 with_secret 'git ls-remote "https://me:$TOKEN@localhost:8443/repository"
		python3 -c "import os, urllib.request as u
u.urlopen(u.Request(\"https://localhost:8443/python\", headers={\"X-Api-Key\": os.environ[\"TOKEN\"]}))"
		node -e "fetch(\"https://localhost:8443/node\", {headers: {\"X-Api-Key\": process.env.TOKEN}})"'
	contains "$output" refs/heads/main
	output=$(seen)
	contains "$output" "git-upload-pack me:$SECRET"
	contains "$output" "/python $SECRET"
	contains "$output" "/node $SECRET"
}

test_secret_is_in_no_process_but_the_warden() {
	! prints libasan ldd "$PICKET" || skip "the sanitizer keeps a copy of the environment"
	with_secret 'get https://localhost:8443/echo; env >ready; until [ -e stop ]; do sleep 0.1; done' \
		--env TOKEN --audit-log ../log >output &
	eventually grep -q PATH project/ready
	python3 "$top/tests/e2e/search_memory.py" "$scratch/bin/" "$SECRET" >found
	touch project/stop
	wait $!
	contains "$(seen)" "$SECRET"
	contains "$(<found)" "picket-gofer clean"
	contains "$(<found)" "picket-sentry clean"
	((EUID != 0)) || contains "$(<found)" "picket-warden holds it"
	equal "$(grep -v 'clean$\|^picket-warden' found)" ""
	fails grep "$SECRET" output log project/ready
	contains "$(<log)" '"event":"secret","subject":"TOKEN"'
}

test_streams_uploads_and_keep_alive_work() {
	exits 0 with_secret 'get -N https://localhost:8443/events | { read -r first; get http://localhost:8080/finish; echo "$first"; cat; }
		get -o large https://localhost:8443/large
		get -T large https://localhost:8443/digest; echo; get -T - http://localhost:8080/digest <large; echo
		get -I -o /dev/null -w "%{num_connects}" https://localhost:8443/a -o /dev/null https://localhost:8443/b'
	digest=$(yes picket | tr -d '\n' | head -c $((8 << 20)) | sha256sum | cut -c -64) || true
	equal "$output" "data: first

data: last

$digest
$digest
10"
}

# Sends its argument, with CRLF for "|" and the placeholder for TOKEN, and prints the reply.
readonly RAW='import os, socket, sys
s = socket.create_connection(("localhost", 8080))
s.sendall(sys.argv[1].replace("|", "\r\n").replace("TOKEN", os.environ["TOKEN"]).encode())
reply = b""
while not reply.endswith(b" as") and (part := s.recv(4096)): reply += part
print(reply)'

send_raw() {
	exits 0 user picket "do" --secret TOKEN=localhost:8080 -- python3 -c "$RAW" "$1"
}

test_websocket_carries_the_secret_and_is_masked() {
	send_raw 'GET /socket HTTP/1.1|Host: localhost|Connection: Upgrade|Upgrade: websocket|X-Api-Key: TOKEN||frame'
	equal "$(seen)" "8080 GET /socket $SECRET"
	contains "$output" "got $MASKED as"
}

test_pipelined_requests_are_each_checked() {
	send_raw 'GET /one HTTP/1.1|Host: localhost:8080||GET /two HTTP/1.1|Host: other.example|X-Api-Key: TOKEN||'
	equal "$(seen)" "8080 GET /one none"
	contains "$output" "got none\\nHTTP/1.1 403"
	contains "$output" "denied GET 127.0.0.1:8080/two (the Host header does not name"
}

test_declined_upgrade_and_old_clients_stay_inspected() {
	send_raw 'GET /one HTTP/1.1|Host: localhost|Connection: Upgrade|Upgrade: h2c|Empty:||GET /trickle HTTP/1.0|Host: localhost|X-Api-Key: TOKEN||'
	equal "$(seen)" "8080 GET /one none
8080 GET /trickle $SECRET"
	contains "$output" "got $MASKED"
}

test_certificates_are_not_hidden_with_roots_state() {
	need_root
	TOKEN=$SECRET SSL_CERT_FILE=$site/server.pem exits 0 timeout "$STEP_LIMIT" "$PICKET" "do" \
		--secret TOKEN=localhost:8443 -- curl -sS https://localhost:8443/version
	equal "$output" 1.1
}

test_container_gets_placeholders_and_certificates() {
	need_root
	printf 'version: 1\nsecrets: ["TOKEN=localhost:8443"]\naudit-log: %s/log\n' "$scratch" >policy.yaml
	bundle 'curl -sS -H "X-Api-Key: $TOKEN" https://localhost:8443/echo' \
		'del(.linux.namespaces[] | select(.type == "network"))'
	export TOKEN=$SECRET SSL_CERT_FILE=$site/server.pem XDG_STATE_HOME=$scratch/keys
	exits 0 picket --policy policy.yaml run box
	equal "$output" "got $MASKED"
	equal "$(seen)" "8443 GET /echo $SECRET"
	eventually picket audit verify log
}

test_malformed_requests_reach_no_server() {
	for request in 'GET / HTTP/1.1|Host: localhost|Host: other.example||' \
		'GET http://other.example/ HTTP/1.1|Host: localhost||' \
		'POST / HTTP/1.1|Host: localhost|Content-Length: 1|Transfer-Encoding: chunked||0||' \
		"GET / HTTP/1.1|Host: localhost|Long: $(printf %070000d 0)||" 'SSH-2.0-client|'; do
		send_raw "$request"
		contains "$output" "HTTP/1.1 403"
	done
	equal "$(seen)" ""
}

test_redirect_carries_only_the_placeholder() {
	exits 0 with_secret 'get --location-trusted https://localhost:8443/elsewhere' --allow-host localhost:8081
	contains "$(seen)" "8081 GET /echo Bearer $PLACEHOLDER"
	fails with_secret 'get --location-trusted https://localhost:8443/elsewhere' --audit-log ../log
	equal "$(seen | grep -c ^8081)" 0
	contains "$(grep '"deny"' log)" :8081
}

test_reply_that_cannot_be_masked_is_withheld() {
	exits 0 with_secret 'get --compressed http://localhost:8080/zipped'
	contains "$output" "compressed its response unasked"
	[[ $output != *"$SECRET"* ]]
}

test_secret_goes_to_no_untrusted_server() {
	exits 0 user SSL_CERT_FILE= picket "do" --secret TOKEN=localhost:8443 -- \
		sh -c 'curl -sSk -H "X-Api-Key: $TOKEN" https://localhost:8443/echo'
	contains "$output" "certificate is not trusted"
	equal "$(seen)" ""
	exits 125 user picket "do" --secret UNSET=localhost:8443 -- true
	contains "$output" "the secret UNSET has no value"
}

test_other_connections_keep_http2_but_must_name_their_server() {
	fails user picket "do" --allow-host localhost:8443 --audit-log ../log -- sh -c '
		curl -sSk https://localhost:8443/version; curl -sSk --connect-to ::localhost: https://other.example:8443/'
	contains "$output" 2.0
	equal "$(seen)" "8443 GET /version none"
	contains "$(grep '"deny"' log)" "the TLS server name is other.example"
}

test_rules_choose_methods_and_paths() {
	cat >policy.yaml <<-'EOF'
		version: 1
		network:
		  allow:
		    - {host: "localhost:8443", methods: [GET], paths: ["/public/**"]}
	EOF
	exits 0 user picket --policy ../policy.yaml "do" -- sh -c '
		get() { curl -sS --path-as-is -o /dev/null -w "%{http_code} " "$@" >>codes; }
		for path in public/a private public/../private; do get "https://localhost:8443/$path"; done
		get -d x https://localhost:8443/public/a'
	equal "$(<project/codes)" "200 403 403 403 "
	equal "$(seen)" "8443 GET /public/a none"
}

test_upstream_proxy_is_used_by_name() {
	exits 0 user HTTPS_PROXY=http://me:p%40ss@127.0.0.1:3128 picket "do" --secret TOKEN=api.example -- \
		sh -c 'curl -sS -H "X-Api-Key: $TOKEN" https://api.example/echo'
	equal "$output" "got $MASKED"
	equal "$(seen)" "3128 CONNECT api.example:443 me:p@ss
8443 GET /echo $SECRET"
}

run_tests "$@"
