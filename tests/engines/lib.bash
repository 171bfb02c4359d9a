# shellcheck shell=bash disable=SC2034
# What the engines' suites share, on top of what the end-to-end tests do. They run under ./isolate.
source tests/e2e/lib.bash
readonly IMAGE=localhost/busybox
readonly DRIVE=$top/tests/e2e/drive_terminal.py

# daemon COMMAND...
daemon() {
	"$@" >"/run/logs/$1.log" 2>&1 &
}

# Prints a root file system as a tar archive.
busybox_archive() {
	local root applet
	root=$(mktemp -d)
	chmod 755 "$root"
	mkdir -p "$root"/{bin,etc,root,run}
	mkdir -m 1777 "$root/tmp"
	cp /bin/busybox "$root/bin"
	for applet in $(busybox --list); do
		[[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
	done
	printf 'root:x:0:0::/root:/bin/sh\nguest:x:1000:1000::/tmp:/bin/sh\n' >"$root/etc/passwd"
	printf 'root:x:0:\nguest:x:1000:\n' >"$root/etc/group"
	echo kept >"$root/run/from-image"
	tar -C "$root" --owner 0 --group 0 -c .
}

configure_podman() {
	export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf
	cat >"$CONTAINERS_CONF" <<-END
		[containers]
		default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
		[network]
		network_backend = "netavark"
		[engine]
		cgroup_manager = "cgroupfs"
		events_logger = "file"
	END
	cat >"$CONTAINERS_STORAGE_CONF" <<-END
		[storage]
		driver = "overlay"
		graphroot = "/var/tmp/storage-$EUID"
		runroot = "${XDG_RUNTIME_DIR:-/run}/containers"
	END
}

# The tests can be run against runc, to check them.
only_for_picket() {
	prints picket "$PICKET" --version || skip "this is Picket's own behaviour"
}
