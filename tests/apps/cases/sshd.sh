#!/bin/bash
# A login by key, with a terminal and without, and a file copied in.
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
/usr/sbin/sshd -E /work/sshd.log -o ListenAddress=127.0.0.1 -o StrictModes=no \
	-o AuthorizedKeysFile=/work/key.pub
trap 'cat sshd.log' EXIT
options=(-i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectionAttempts=10)

[[ $(ssh "${options[@]}" guest@127.0.0.1 whoami) == guest ]]
[[ $(echo 'tty; exit' | ssh "${options[@]}" -tt guest@127.0.0.1) == */dev/pts/* ]]
scp "${options[@]}" /bin/bash guest@127.0.0.1:/work/copy
cmp /bin/bash copy
