#!/bin/bash
# A real kubelet and API server on containerd's stock runc shim, set up as docs/kubernetes.md says.
name_prefix=kubernetes/
source tests/engines/lib.bash
export KUBECONFIG=/root/kubeconfig
readonly PAUSE_IMAGE=localhost/pause:1

after_test() {
	:
}

# pod_field POD JSON-PATH
pod_field() {
	kubectl get pod "$1" --output "jsonpath={.$2}"
}

await_pair() {
	kubectl wait --for condition=Ready --timeout "${STEP_LIMIT}s" pod/pair || fail "$(pod_field pair status)"
}

test_probes_pass_and_the_pair_talks_over_localhost() {
	await_pair
	eventually prints served kubectl logs pair -c client
}

test_exec_runs_on_pickets_kernel() {
	only_for_picket
	await_pair
	contains "$(kubectl exec pair -c client -- uname -r)" picket
}

test_exec_with_a_terminal() {
	await_pair
	exits 3 "$DRIVE" expect:/dev/pts/ -- kubectl exec -it pair -c server -- sh -c 'tty; hostname | grep pair && exit 3'
}

test_cp_goes_in_one_container_and_out_of_the_other() {
	await_pair
	head -c 300000 /dev/urandom >sent
	kubectl cp sent pair:/shared/file -c server
	kubectl cp pair:/shared/file received -c client
	cmp sent received
}

test_port_forward_reaches_the_guest() {
	await_pair
	kubectl port-forward pod/pair 18080:8080 >/dev/null &
	eventually prints served timeout 5 busybox wget -qO- http://127.0.0.1:18080
	kill $!
}

test_a_config_map_update_is_seen() {
	await_pair
	equal "$(kubectl exec pair -c server -- cat /settings/colour)" red
	kubectl patch configmap settings --patch '{"data": {"colour": "blue"}}'
	eventually prints blue kubectl exec pair -c server -- cat /settings/colour
}

test_a_memory_limit_ends_in_oom_killed() {
	eventually prints OOMKilled pod_field greedy 'status.containerStatuses[0].state.terminated.reason'
}

test_termination_is_graceful() {
	eventually prints ready kubectl logs polite
	kubectl delete pod polite --timeout "${STEP_LIMIT}s"
	equal "$(</var/tmp/last-words)" goodbye
}

# import_image NAME COMMAND-AS-JSON
import_image() {
	local podman=(podman --root /var/tmp/images --storage-driver vfs --events-backend none --cgroup-manager cgroupfs)
	busybox_archive | "${podman[@]}" import --quiet --change "CMD $2" --change "ENV PATH=/bin" - "$1" >/dev/null
	"${podman[@]}" save --quiet "$1" | ctr --namespace k8s.io images import - >/dev/null
}

start_containerd() {
	mkdir -p /etc/containerd /etc/cni/net.d
	rm -f /etc/cni/net.d/*
	cat - deploy/kubernetes/containerd.toml >/etc/containerd/config.toml <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "$PAUSE_IMAGE"
		restrict_oom_score_adj = true
		disable_apparmor = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		bin_dir = "/usr/lib/cni"
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
	END
	cat >/etc/cni/net.d/pods.conflist <<-END
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
		"isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
	END
	daemon containerd
	eventually ctr version
	import_image "$IMAGE" '["sh"]'
	import_image "$PAUSE_IMAGE" '["sleep", "100000"]'
}

# Authorization is off, which only a private network namespace makes safe.
start_api_server() {
	local token=$SRANDOM$SRANDOM
	openssl genrsa -out /root/accounts.key 2048 2>/dev/null
	echo "$token,admin,1,system:masters" >/root/tokens.csv
	daemon etcd --data-dir /dev/shm/etcd
	daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir /root/pki --bind-address 127.0.0.1 \
		--advertise-address "$ADDRESS" --token-auth-file /root/tokens.csv --authorization-mode AlwaysAllow \
		--service-account-key-file /root/accounts.key --service-account-signing-key-file /root/accounts.key \
		--service-account-issuer https://localhost --service-cluster-ip-range 10.96.0.0/24 \
		--disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP
	cat >"$KUBECONFIG" <<-END
		apiVersion: v1
		kind: Config
		clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: /root/pki/apiserver.crt}}]
		users: [{name: test, user: {token: "$token"}}]
		contexts: [{name: test, context: {cluster: test, user: test}}]
		current-context: test
	END
}

start_kubelet() {
	cat >/root/kubelet.yaml <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		address: $ADDRESS
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		cgroupDriver: cgroupfs
		failCgroupV1: false
		failSwapOn: false
		enforceNodeAllocatable: []
		makeIPTablesUtilChains: false
		oomScoreAdj: 0
		maxOpenFiles: $(ulimit -Hn)
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 10Mi, nodefs.available: 0%, imagefs.available: 0%}
		volumePluginDir: /var/lib/volume-plugins
		resolvConf: ""
		syncFrequency: 2s
	END
	daemon kubelet --config /root/kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override node --node-ip "$ADDRESS"
}

if ! command -v kubelet >/dev/null; then
	echo "SKIP kubernetes: its programs come from conda-forge; install micromamba"
	exit
fi
start_api_server
start_containerd
eventually kubectl get namespace default
start_kubelet
eventually kubectl wait --for condition=Ready node/node
kubectl apply -f deploy/kubernetes/runtimeclass.yaml >/dev/null
eventually kubectl apply -f tests/engines/pods.yaml
run_tests "$@"
