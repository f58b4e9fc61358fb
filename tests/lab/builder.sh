# shellcheck shell=bash
# Buildah with a store of its own, which holds the one base image that tests build on. Needs `pods`.

BASE_IMAGE=docker.io/library/busybox:1.37

tools_builder() {
  # Unpacked, it lacks its policy and its helpers.
  command -v buildah >/dev/null || DEBIAN_FRONTEND=noninteractive apt-get install -y -qq buildah >&2
}

check_builder() { ((EUID == 0)) || die "builder needs root"; }

up_builder() {
  need_pods
  local dir=$RUN/builder
  mkdir -p "$dir"
  printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$dir/graph" "$dir/run" >"$dir/storage.conf"
  cat >"$dir/registries.conf" <<END
[[registry]]
location = "docker.io"
blocked = true
[[registry]]
location = "127.0.0.1"
insecure = true
END
  local settings=(BUILDAH_ISOLATION=chroot "CONTAINERS_STORAGE_CONF=$dir/storage.conf"
    "CONTAINERS_REGISTRIES_CONF=$dir/registries.conf")
  image_archive $BASE_IMAGE "$HTTPD_CMD" >"$dir/base.tar"
  env "${settings[@]}" buildah pull --quiet "docker-archive:$dir/base.tar" >/dev/null
  cmd_load "$dir/base.tar"
  publish builder "${settings[@]}"
}

cmd_load() { need_pods; ctr images import - <"$1" >/dev/null; }
