# shellcheck shell=bash
# Starts web_server.js for the whole suite, and runs sandboxes as an ordinary user who trusts it.
# shellcheck source=tests/e2e/private_network.bash
source "$(dirname "$0")/private_network.bash"
# shellcheck source=tests/e2e/lib.bash
source "$(dirname "$0")/lib.bash"

readonly SECRET=sk-real-7f3a9c1e5b
site=$(mktemp -d)
chmod 755 "$site"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
	-addext subjectAltName=DNS:localhost,DNS:api.example -keyout "$site/server.key" \
	-out "$site/server.pem" 2>/dev/null
env -C "$site" node "$top/tests/e2e/web_server.js" &
server=$!
trap 'kill "$server"; rm -rf "$site"' EXIT
eventually test -e "$site/seen"

# user [NAME=VALUE...] COMMAND...: in ./project, with picket on the PATH and $SECRET in TOKEN.
user() {
	[[ -d project ]] || mkdir project home
	as_user env -i -C project PATH="$scratch/bin:/usr/bin:/bin" HOME="$scratch/home" \
		SSL_CERT_FILE="$site/server.pem" TOKEN="$SECRET" "$@"
}

# Prints the requests that the servers have had since it was last called.
seen() {
	cat "$site/seen"
	: >"$site/seen"
}

after_test() {
	: >"$site/seen"
}
