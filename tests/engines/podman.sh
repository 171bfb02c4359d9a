#!/bin/bash
# Podman, as whoever runs this, set up as docs/podman.md says.
name_prefix=${name_prefix:-podman/}
ENGINE=(podman --runtime /usr/local/bin/picket) AT_ONCE=(--time 0) MISSING_EXEC_STATUS=127
source tests/engines/containers.bash
source tests/engines/policy.bash

# Podman leaves the timing to systemd, which is not here.
trigger_health_check() {
	engine healthcheck run box
}

test_a_read_only_root_keeps_the_files_under_its_tmpfs() {
	equal "$(once --read-only -- 'touch /run/made && cat /run/from-image')" kept
}

test_containers_conf_can_make_it_the_default() {
	only_for_picket
	# shellcheck disable=SC2016
	sed -n '/^```toml/,/^```$/ { /^```/d; /^.engine.$/d; p }' "$top/docs/podman.md" | cat "$CONTAINERS_CONF" - >conf
	contains "$(CONTAINERS_CONF=conf podman --runtime-flag platform=ptrace run --rm --network none "$IMAGE" uname -r)" picket
}

test_descriptors_can_be_preserved() {
	once --preserve-fds 1 -- 'echo three >&3' 3>out
	equal "$(<out)" three
}

test_a_user_namespace_maps_the_ids() {
	once --uidmap 0:1:2000 --gidmap 0:1:2000 -- 'touch /made && chown guest /made'
}

configure_podman
busybox_archive | engine import --quiet - "$IMAGE" >/dev/null
run_tests "$@"
