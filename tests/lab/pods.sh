# shellcheck shell=bash
# The control plane of `kube` with a real node, in private namespaces. Needs root.

NODE_IP=10.244.0.1 # exists only in the node's network namespace
PAUSE_IMAGE=lab.invalid/pause:1
HTTPD_IMAGE=lab.invalid/httpd:1

tools_pods() {
  tools_kube
  conda_tool node "kubernetes-node=$KUBE_VERSION"
  deb_tool containerd 1.6.20
  deb_tool runc 1.1.5
  deb_tool containernetworking-plugins 1.1.1
  deb_tool busybox-static 1:1.35.0
}

check_pods() {
  ((EUID == 0)) || die "pods needs root; use 'lab up kube' and 'lab ready'"
  case $LAB_HOME/:$HERE/ in /var/lib/* | /var/log/* | /run/* | *:/var/lib/*)
    die "pods hides /var/lib, /var/log and /run; keep LAB_HOME and this script elsewhere" ;;
  esac
  need ip unshare nsenter findmnt
  [[ ! -f $RUN/env/kube || -f $RUN/env/pods ]] || die "kube is up without pods; run 'lab down' first"
}

# Pid 1 of the node's private pid, mount, network, UTS and IPC namespaces. Its death takes
# every container, mount and interface along.
cmd_node_init() {
  (($$ == 1)) || die "internal command"
  local dir=$RUN/node path setting
  # The kubelet has these paths compiled in.
  for path in /var/lib /var/log; do
    mkdir -p "$dir$path"
    mount -n --bind "$dir$path" $path
  done
  mount -n -t tmpfs tmpfs /run
  # The kubelet would change these machine-wide settings; give it private copies.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/{root_maxkeys=1000000,root_maxbytes=25000000}; do
    path=$(mktemp -p /run)
    echo "${setting#*=}" >"$path"
    mount -n --bind "$path" "/proc/sys/${setting%=*}"
  done
  # Read-only cgroups: pods stay in the caller's cgroup and nothing is left behind.
  for path in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do mount -n -o remount,bind,ro "$path"; done
  mount -n --make-rshared /
  echo lab-node >/proc/sys/kernel/hostname
  ip link set lo up
  ip link add cni0 type bridge
  ip addr add $NODE_IP/24 dev cni0
  ip link set cni0 up
  touch "$dir/ready"
  while :; do sleep 3600 & wait; done
}

ctr() { nsenter -t "$(pid_of node-init)" -m -n -p "$TOOLS/containerd/usr/bin/ctr" -n k8s.io "$@"; }

# image_archive NAME CMD_JSON: a one-layer busybox image, in `docker save` format.
image_archive() {
  local dir=$RUN/node/image busybox=$TOOLS/busybox-static/bin/busybox
  if [[ ! -d $dir ]]; then
    mkdir -p "$dir"/fs/{bin,etc,tmp,www}
    echo ok >"$dir/fs/www/index.html"
    install -m 755 "$busybox" "$dir/fs/bin/busybox"
    "$dir/fs/bin/busybox" --install "$dir/fs/bin"
    chmod 1777 "$dir/fs/tmp"
    tar -C "$dir/fs" -cf "$dir/layer.tar" .
  fi
  printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/bin"],"Cmd":%s},"history":[{"created":"2020-01-01T00:00:00Z"}],"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$2" "$(sha256sum <"$dir/layer.tar" | cut -c-64)" >"$dir/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$1" >"$dir/manifest.json"
  tar -C "$dir" -c manifest.json config.json layer.tar
}

import_image() { image_archive "$@" | ctr images import - >/dev/null; }

# Pid 1 ignores SIGTERM unless it traps it, and a pod would then take its whole grace period.
PAUSE_CMD='["sh","-c","trap exit TERM; sleep 2147483647 & wait"]'
# shellcheck disable=SC2016
HTTPD_CMD='["sh","-c","trap exit TERM; httpd -f -p ${PORT:-80} -h /www & wait"]'

node_config() {
  local dir=$RUN/node
  mkdir -p "$dir/cni"
  # --rootless makes runc carry on when it may not create a cgroup.
  printf '#!/usr/bin/env bash\nexec %q --rootless=true "$@"\n' "$TOOLS/runc/usr/sbin/runc" >"$dir/runc"
  chmod +x "$dir/runc"
  cat >"$dir/cni/lab.conflist" <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0",
  "ipam": {"type": "host-local", "subnet": "${NODE_IP%.*}.0/24", "gateway": "$NODE_IP"}}]}
END
  cat >"$dir/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$PAUSE_IMAGE"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "$TOOLS/containernetworking-plugins/usr/lib/cni"
  conf_dir = "$dir/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { BinaryName = "$dir/runc" }
END
  cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: $NODE_IP
tlsCertFile: "$RUN/kube/server.crt"
tlsPrivateKeyFile: "$RUN/kube/server.key"
authentication: {x509: {clientCAFile: "$RUN/kube/ca.crt"}}
volumePluginDir: "$dir/flex"
resolvConf: ""
clusterDNS: [10.96.0.10] # nothing answers; this avoids a Warning event on every pod
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 0%}
imageGCHighThresholdPercent: 100
nodeStatusUpdateFrequency: 2s
END
}

node_ready() {
  [[ $(kc get node lab-node -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}

up_pods() {
  local dir=$RUN/node init
  node_config
  spawn node unshare --pid --mount --net --uts --ipc --mount-proc --fork --kill-child "$HERE/lab" node_init
  await "the node's namespaces" test -f "$dir/ready"
  init=$(pgrep -P "$(pid_of node)")
  remember node-init "$init"

  local enter=(nsenter -t "$init" -p -m -n -u -i env "PATH=$TOOLS/containerd/usr/bin:$PATH")
  spawn containerd "${enter[@]}" containerd --config "$dir/containerd.toml"
  up_kube pods
  await containerd ctr version
  import_image $PAUSE_IMAGE "$PAUSE_CMD"
  import_image $HTTPD_IMAGE "$HTTPD_CMD"
  spawn kubelet "${enter[@]}" "$TOOLS/node/bin/kubelet" --config "$dir/kubelet.yaml" \
    --kubeconfig "$RUN/kube/config" --node-ip $NODE_IP
  await "the node" node_ready
  publish pods LAB_IMAGE=$HTTPD_IMAGE LAB_NODE_IP=$NODE_IP
}

need_pods() { [[ -f $RUN/env/pods ]] || die "needs 'lab up pods'"; }

cmd_image() {
  need_pods
  local name
  for name; do
    [[ ${name##*/} == *:* ]] || name+=:latest
    import_image "$name" "$HTTPD_CMD"
  done
}

cmd_inside() { need_pods; exec nsenter -t "$(pid_of node-init)" -n "$@"; }
