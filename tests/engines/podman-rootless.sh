#!/bin/bash
# Podman's suite again, as an ordinary user.
set -euo pipefail
readonly USER_ID=2000

echo "tester:x:$USER_ID:$USER_ID::/home/tester:/bin/sh" >>/etc/passwd
echo "tester:x:$USER_ID:" >>/etc/group
echo tester:200000:65536 | tee /etc/subuid >/etc/subgid
install -d -o tester -g tester /home/tester "/run/user/$USER_ID"
# Without udev, the host's node is root's alone.
cp -a /dev/net/tun /run/tun
chmod 666 /run/tun
mount --bind /run/tun /dev/net/tun

HOME=/home/tester XDG_RUNTIME_DIR=/run/user/$USER_ID name_prefix=podman-rootless/ \
	exec setpriv --reuid tester --regid tester --clear-groups bash tests/engines/podman.sh "$@"
