# shellcheck shell=bash
# An OpenSSH server with a home of its own.

tools_ssh() { conda_tool ssh "openssh=10.2p1 nss_wrapper=1.1.16"; }

up_ssh() {
  local dir=$RUN/ssh prefix=$TOOLS/ssh port user password wrap=()
  port=$(free_ports 1) user=$(id -un) password=$(openssl rand -hex 16)
  mkdir -p "$dir/home"
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t ed25519 -f "$dir/host_key"
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t ed25519 -f "$dir/id_ed25519"
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t rsa -b 2048 -m PEM -f "$dir/id_rsa"
  cat "$dir"/id_*.pub >"$dir/authorized_keys"
  echo "[127.0.0.1]:$port $(<"$dir/host_key.pub")" >"$dir/known_hosts"
  # sshd reads these through nss_wrapper, so the login has its own home and password.
  cat >"$dir/passwd" <<END
$user:$(openssl passwd -6 -stdin <<<"$password"):$(id -u):$(id -g)::$dir/home:/bin/bash
sshd:*:65534:65534::/var/empty:/bin/false
END
  echo "$(id -gn):x:$(id -g):" >"$dir/group"
  cat >"$dir/sshd_config" <<END
ListenAddress 127.0.0.1:$port
HostKey "$dir/host_key"
AuthorizedKeysFile "$dir/authorized_keys"
PidFile none
AllowUsers $user
PermitRootLogin yes
PasswordAuthentication yes
KbdInteractiveAuthentication no
StrictModes no
PerSourcePenalties no
MaxStartups 200
AllowTcpForwarding yes
GatewayPorts no
PermitOpen 127.0.0.1:* localhost:*
Subsystem sftp internal-sftp
END
  # As root, sshd insists on /var/empty; provide it in a private mount namespace.
  if ((EUID == 0)) && [[ ! -d /var/empty ]]; then
    mkdir -p "$dir/var/empty" "$dir/var.work"
    # shellcheck disable=SC2016
    wrap=(unshare --mount sh -c 'mount -n -t overlay overlay -o "lowerdir=/var,upperdir=$0/var,workdir=$0/var.work" /var && exec "$@"' "$dir")
  fi
  spawn sshd "${wrap[@]}" env LD_PRELOAD="$prefix/lib/libnss_wrapper.so" NSS_WRAPPER_PASSWD="$dir/passwd" \
    NSS_WRAPPER_GROUP="$dir/group" "$prefix/bin/sshd" -D -e -f "$dir/sshd_config"
  cat >"$dir/config" <<END
Host lab
  HostName 127.0.0.1
  Port $port
  User $user
  IdentityFile "$dir/id_ed25519"
  IdentitiesOnly yes
  UserKnownHostsFile "$dir/known_hosts"
  BatchMode yes
END
  await sshd "$prefix/bin/ssh" -F "$dir/config" lab true
  publish ssh LAB_SSH_HOST=127.0.0.1 LAB_SSH_PORT="$port" LAB_SSH_USER="$user" LAB_SSH_PASSWORD="$password" \
    LAB_SSH_KEY="$dir/id_ed25519" LAB_SSH_KEY_RSA="$dir/id_rsa" LAB_SSH_KNOWN_HOSTS="$dir/known_hosts" \
    LAB_SSH_CONFIG="$dir/config" LAB_SSH_HOME="$dir/home"
}
