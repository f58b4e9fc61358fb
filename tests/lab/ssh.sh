# shellcheck shell=bash
# Two OpenSSH servers with a home of their own, and the Python 2.7 of an old host.

tools_ssh() {
  conda_tool ssh "openssh=10.2p1 nss_wrapper=1.1.16"
  conda_tool python2 "python=2.7.15"
}

# start_sshd NAME PORT [SETTING]...: a server with a host key of its own. The settings override the usual ones.
start_sshd() {
  local name=$1 port=$2 dir=$RUN/ssh prefix=$TOOLS/ssh wrap=()
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t ed25519 -f "$dir/$name.key"
  echo "[127.0.0.1]:$port $(<"$dir/$name.key.pub")" >>"$dir/known_hosts"
  printf '%s\n' "${@:3}" >"$dir/$name.conf"
  cat >>"$dir/$name.conf" <<END
ListenAddress 127.0.0.1:$port
HostKey "$dir/$name.key"
AuthorizedKeysFile "$dir/authorized_keys"
PidFile none
AllowUsers $(id -un) centos
PermitRootLogin yes
PermitUserEnvironment yes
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
    mkdir -p "$dir/$name/var/empty" "$dir/$name/var.work"
    # shellcheck disable=SC2016
    wrap=(unshare --mount sh -c 'mount -n -t overlay overlay -o "lowerdir=/var,upperdir=$0/var,workdir=$0/var.work" /var && exec "$@"' "$dir/$name")
  fi
  spawn "$name" "${wrap[@]}" env LD_PRELOAD="$prefix/lib/libnss_wrapper.so" NSS_WRAPPER_PASSWD="$dir/passwd" \
    NSS_WRAPPER_GROUP="$dir/group" "$prefix/bin/sshd" -D -e -f "$dir/$name.conf"
  await "$name" "$prefix/bin/ssh" -F "$dir/config" -p "$port" lab true
}

up_ssh() {
  local dir=$RUN/ssh prefix=$TOOLS/ssh port strict_port user password
  read -r port strict_port < <(free_ports 2 | xargs)
  user=$(id -un) password=$(openssl rand -hex 16)
  mkdir -p "$dir/home"
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t ed25519 -f "$dir/id_ed25519"
  "$prefix/bin/ssh-keygen" -q -N '' -C lab -t rsa -b 2048 -m PEM -f "$dir/id_rsa"
  cat "$dir"/id_*.pub >"$dir/authorized_keys"
  # sshd reads these through nss_wrapper, so the logins have their own home and password. Both are this user.
  cat >"$dir/passwd" <<END
$user:$(openssl passwd -6 -stdin <<<"$password"):$(id -u):$(id -g)::$dir/home:/bin/bash
centos:*:$(id -u):$(id -g)::$dir/home:/bin/bash
sshd:*:65534:65534::/var/empty:/bin/false
END
  echo "$(id -gn):x:$(id -g):" >"$dir/group"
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
  start_sshd sshd "$port"
  start_sshd sshd-strict "$strict_port" 'AllowTcpForwarding no' 'MaxSessions 1'
  publish ssh LAB_SSH_HOST=127.0.0.1 LAB_SSH_PORT="$port" LAB_SSH_STRICT_PORT="$strict_port" LAB_SSH_USER="$user" \
    LAB_SSH_PASSWORD="$password" LAB_SSH_KEY="$dir/id_ed25519" LAB_SSH_KEY_RSA="$dir/id_rsa" \
    LAB_SSH_KNOWN_HOSTS="$dir/known_hosts" LAB_SSH_CONFIG="$dir/config" LAB_SSH_HOME="$dir/home" \
    LAB_SSH_AUTHORIZED_KEYS="$dir/authorized_keys" LAB_SSH_BIN="$prefix/bin" LAB_PYTHON2="$TOOLS/python2/bin/python2.7"
}
