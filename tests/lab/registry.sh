# shellcheck shell=bash
# An OCI registry over plain HTTP, with a login.

tools_registry() { deb_tool docker-registry 2.8.2; }

up_registry() {
  local dir=$RUN/registry port
  port=$(free_ports 1)
  mkdir -p "$dir"
  # bcrypt of "lab-password", the only hash that the registry accepts.
  # shellcheck disable=SC2016
  echo 'lab:$2b$04$YYNrhMrXMITP.CsxUTPCuu9ax3cURcy.EcUtt3UCnUpK2qh5bIDfW' >"$dir/htpasswd"
  cat >"$dir/config.yml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: "$dir/data"}, delete: {enabled: true}}
http: {addr: "127.0.0.1:$port"}
auth: {htpasswd: {realm: lab, path: "$dir/htpasswd"}}
END
  spawn registry env -i "$TOOLS/docker-registry/usr/bin/docker-registry" serve "$dir/config.yml"
  await "the registry" http_ok -u lab:lab-password "http://127.0.0.1:$port/v2/"
  publish registry LAB_REGISTRY="127.0.0.1:$port" LAB_REGISTRY_USER=lab LAB_REGISTRY_PASSWORD=lab-password
}
