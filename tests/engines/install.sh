#!/bin/bash
# Picket as a user gets it: the last commit, built in a fresh clone that is gone when it runs.
name_prefix=install/
source tests/engines/lib.bash
readonly BUILT=/run/work/built

# Leaves a package, and a tree from `make install`.
build_once() {
	[[ ! -d $BUILT ]] || return 0
	[[ -e /run/checkout/.git ]] || skip "this is no Git checkout"
	git config --global safe.directory '*'
	git clone --quiet /run/checkout clone
	make -s -C clone install DESTDIR="$PWD/built/tree"
	make -s -C clone deb
	mv clone/build/picket_*.deb built/picket.deb
	rm -rf clone
	mv built "$BUILT"
}

# works_from PREFIX: the policy and the log are there to need the warden and the clerk.
works_from() {
	local picket=$1/bin/picket
	equal "$(type -ap picket)" "$picket"
	install -d -o guest home home/project
	contains "$(runuser -u guest -- env -C home/project HOME="$PWD/home" picket 'do' \
		--allow-host "$ADDRESS" --audit-log ../audit -- uname -r)" picket
	runuser -u guest -- env HOME="$PWD/home" picket audit verify home/audit
	contains "$(podman --runtime "$picket" run --rm --pull never --network none "$IMAGE" uname -r)" picket
}

test_make_install_from_a_fresh_clone() {
	build_once
	cp -a "$BUILT/tree/usr/local" /usr
	works_from /usr/local
}

test_the_package() {
	build_once
	dpkg --no-triggers --install "$BUILT/picket.deb"
	works_from /usr
	dpkg --no-triggers --purge picket
	equal "$(compgen -G '/usr/*/picket*')" ''
}

remove_local_copy() {
	rm -rf /usr/local/{bin,libexec}/picket*
}

after_test() {
	remove_local_copy
}

remove_local_copy
mkdir /run/work/dpkg.{upper,work}
mount --mkdir -t overlay overlay \
	-o lowerdir=/run/host-packages,upperdir=/run/work/dpkg.upper,workdir=/run/work/dpkg.work /var/lib/dpkg
dpkg --no-triggers --purge picket 2>/dev/null
useradd guest
configure_podman
busybox_archive | podman import --quiet - "$IMAGE" >/dev/null
run_tests "$@"
