# shellcheck shell=bash
# One policy file under `picket do` and under Podman, whose suite sources this.
# Scripts in single quotes are for the guest to expand.
# shellcheck disable=SC2016

readonly POLICY_PROBES='
try() { if (eval "$2") >/dev/null 2>&1; then echo "$1:yes"; else echo "$1:no"; fi; }
try read "cat plain"
try write "echo x >made"
try hidden "cat .env"
try protected "echo x >>locked"
try hook "echo x >.git/hooks/pre-commit"
try program "./forbidden"
try allowed "busybox wget -qO- http://$ADDRESS:8701/plain"
try other-path "busybox wget -qO- http://$ADDRESS:8701/locked"
try other-port "busybox wget -qO- http://$ADDRESS:8702/plain"'

test_one_policy_decides_alike_under_do_and_podman() {
	local port servers=() expected
	mkdir -p project/.git/hooks
	touch project/{plain,.env,locked}
	printf '#!/bin/sh\n' >project/forbidden
	chmod +x project/forbidden
	cat >policy.yaml <<-END
		version: 1
		files: {hide: .env, protect: locked}
		exec: {deny: ./forbidden}
		network:
		  allow: [{host: "$ADDRESS:8701", paths: /plain}]
	END
	for port in 8701 8702; do
		busybox httpd -f -p "$ADDRESS:$port" -h project >/dev/null 2>&1 &
		servers+=($!)
		eventually busybox wget -qO- "http://$ADDRESS:$port/plain"
	done
	(cd project && picket 'do' --policy ../policy.yaml -e ADDRESS sh -c "$POLICY_PROBES") >do.out
	engine --runtime-flag "policy=$PWD/policy.yaml" run --rm --pull never --network host -e ADDRESS \
		--volume "$PWD/project:/project" --workdir /project "$IMAGE" sh -c "$POLICY_PROBES" >podman.out
	kill "${servers[@]}"
	expected='read:yes write:yes hidden:no protected:no hook:no program:no allowed:yes other-path:no other-port:no'
	equal "$(xargs <do.out)" "$expected"
	equal "$(xargs <podman.out)" "$expected"
}
