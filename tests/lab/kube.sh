# shellcheck shell=bash
# A Kubernetes control plane on which no pod runs.

KUBE_VERSION=1.34.3

tools_kube() {
  conda_tool kube "kubernetes-server=$KUBE_VERSION kubernetes-client=$KUBE_VERSION etcd=3.4.16"
  link kubectl kube/bin/kubectl
  conda_tool kustomize kustomize=5.8.1
  link kustomize kustomize/bin/kustomize
  tools_helm
}

kc() { "$BIN/kubectl" --kubeconfig "$RUN/kube/config" --cache-dir "$RUN/kube/cache" --request-timeout 5s "$@"; }

# cert NAME SUBJECT EXTENSIONS: an X.509 v3 certificate with a PKCS#8 P-256 key.
cert() {
  local to=$RUN/kube/$1
  openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "$2" -keyout "$to.key" |
    openssl x509 -req -days 365 -CA "$RUN/kube/ca.crt" -CAkey "$RUN/kube/ca.key" \
      -set_serial "0x$(openssl rand -hex 8)" -extfile <(printf '%b\n' "$3") -out "$to.crt"
}

kube_credentials() {
  local dir=$RUN/kube server=$1 token=$2 limited=$3 context
  {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=ctl-lab-ca \
      -addext keyUsage=critical,keyCertSign -keyout "$dir/ca.key" -out "$dir/ca.crt"
    cert server /CN=ctl-lab "extendedKeyUsage=serverAuth\nsubjectAltName=IP:127.0.0.1,DNS:localhost,IP:$NODE_IP"
    cert client /O=system:masters/CN=lab-cert extendedKeyUsage=clientAuth
    openssl genrsa -out "$dir/sa.key" 2048
  } 2>"$RUN/log/openssl.log" || die "openssl failed: $(<"$RUN/log/openssl.log")"
  printf '%s\n' "$token,lab-token,1,system:masters" "$limited,lab-limited,2" >"$dir/tokens.csv"
  cat >"$dir/config" <<END
apiVersion: v1
kind: Config
current-context: token
clusters:
- name: lab
  cluster:
    server: $server
    certificate-authority-data: $(base64 -w0 "$dir/ca.crt")
users:
- name: token
  user: {token: "$token"}
- name: limited
  user: {token: "$limited"}
- name: cert
  user:
    client-certificate-data: $(base64 -w0 "$dir/client.crt")
    client-key-data: $(base64 -w0 "$dir/client.key")
contexts:
END
  for context in token cert limited; do
    echo "- {name: $context, context: {cluster: lab, user: $context, namespace: default}}"
  done >>"$dir/config"
  chmod 600 "$dir/config"
}

# up_kube [pods]: with `pods`, the control plane runs in the node's network namespace.
up_kube() {
  local dir=$RUN/kube bin=$TOOLS/kube/bin net=() api client peer token limited
  read -r api client peer < <(free_ports 3)
  token=$(openssl rand -hex 16) limited=$(openssl rand -hex 16)
  mkdir -p "$dir"
  kube_credentials "https://127.0.0.1:$api" "$token" "$limited"

  # A loopback address is not a valid endpoint, so without a node the reconciler is off.
  local address=(--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none)
  if [[ ${1:-} == pods ]]; then
    net=(nsenter -t "$(pid_of node-init)" -n)
    address=(--bind-address=0.0.0.0 "--advertise-address=$NODE_IP")
    spawn relay python3 "$HERE/relay.py" "$(pid_of node-init)" "$api"
  fi

  spawn etcd "${net[@]}" "$bin/etcd" --name lab --data-dir "$dir/etcd" --logger zap --log-level warn \
    --listen-client-urls "http://127.0.0.1:$client" --advertise-client-urls "http://127.0.0.1:$client" \
    --listen-peer-urls "http://127.0.0.1:$peer" --initial-advertise-peer-urls "http://127.0.0.1:$peer" \
    --initial-cluster "lab=http://127.0.0.1:$peer" --heartbeat-interval 20 --election-timeout 100 \
    --experimental-watch-progress-notify-interval 1s
  await etcd "${net[@]}" curl -q --noproxy '*' -fsS -m 2 "http://127.0.0.1:$client/health"

  spawn apiserver "${net[@]}" "$bin/kube-apiserver" "${address[@]}" --secure-port="$api" \
    --etcd-servers="http://127.0.0.1:$client" --cert-dir="$dir" \
    --tls-cert-file="$dir/server.crt" --tls-private-key-file="$dir/server.key" \
    --client-ca-file="$dir/ca.crt" --token-auth-file="$dir/tokens.csv" --authorization-mode=RBAC \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local \
    --service-account-key-file="$dir/sa.key" --service-account-signing-key-file="$dir/sa.key" \
    --kubelet-client-certificate="$dir/client.crt" --kubelet-client-key="$dir/client.key" \
    --kubelet-preferred-address-types=InternalIP --service-cluster-ip-range=10.96.0.0/16 --profiling=false \
    --feature-gates=SizeBasedListCostEstimate=false # with this etcd it only fills the log with timeouts
  await "the API server" http_ok --cacert "$dir/ca.crt" -H "Authorization: Bearer $token" "https://127.0.0.1:$api/readyz"

  local common=(--kubeconfig="$dir/config" --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=1000)
  spawn controllers "${net[@]}" "$bin/kube-controller-manager" "${common[@]}" \
    --service-account-private-key-file="$dir/sa.key" --root-ca-file="$dir/ca.crt" \
    --flex-volume-plugin-dir="$dir/flex"
  spawn scheduler "${net[@]}" "$bin/kube-scheduler" "${common[@]}"
  await "the controllers" http_ok --cacert "$dir/ca.crt" -H "Authorization: Bearer $token" \
    "https://127.0.0.1:$api/api/v1/namespaces/default/serviceaccounts/default"

  publish kube KUBECONFIG="$dir/config" KUBECACHEDIR="$dir/cache" LAB_KUBE_SERVER="https://127.0.0.1:$api" \
    LAB_KUBE_CA="$dir/ca.crt" LAB_KUBE_TOKEN="$token" LAB_KUBE_LIMITED_TOKEN="$limited" \
    LAB_KUBE_CERT="$dir/client.crt" LAB_KUBE_KEY="$dir/client.key"
}

cmd_ready() {
  (($# == 1)) || die "usage: lab ready NAMESPACE"
  [[ -f $RUN/env/kube && ! -f $RUN/env/pods ]] || die "'ready' is for 'lab up kube' without pods"
  local pods pod
  pods=$(kc -n "$1" get pods -o name --field-selector status.phase=Pending)
  for pod in $pods; do
    kc -n "$1" patch "$pod" --subresource=status --type=merge \
      -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}'
  done
}
