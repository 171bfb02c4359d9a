# Sourced before lib.bash, this runs the suite again in network and mount namespaces of its own, so
# that nothing in it can reach or disturb a real host.
if [[ -z ${PRIVATE_NETWORK:-} ]]; then
	isolate=(unshare --net --mount)
	((EUID == 0)) || isolate+=(--map-current-user --keep-caps)
	if ! "${isolate[@]}" true 2>/dev/null; then
		echo "SKIP $(basename "$0" .sh): this user may not make a network namespace"
		exit 0
	fi
	PRIVATE_NETWORK=1 exec "${isolate[@]}" "$0" "$@"
fi
PATH+=:/usr/sbin:/sbin
ip link set lo up
