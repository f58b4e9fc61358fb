# shellcheck shell=bash
# PostgreSQL, with passwords and TLS, for the shared store.

tools_postgres() { conda_tool postgres postgresql=18.6; }

# PostgreSQL refuses to run as root. In a user namespace, root has another id and still owns its files.
postgres_prefix() {
  AS_POSTGRES=(env -i LC_ALL=C)
  ((EUID != 0)) || AS_POSTGRES+=(unshare --user --map-user=65534 --map-group=65534)
}

check_postgres() {
  postgres_prefix
  "${AS_POSTGRES[@]}" true || die "as root, postgres needs user namespaces; run the lab as an ordinary user"
}

postgres_certificates() {
  local dir=$1 new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
  openssl req -x509 "${new_key[@]}" -days 365 -subj /CN=ctl-lab-postgres -keyout "$dir/ca.key" -out "$dir/ca.crt"
  issue() {
    openssl req -new "${new_key[@]}" -subj "/CN=$1" -keyout "$dir/$1.key" |
      openssl x509 -req -days 365 -CA "$dir/ca.crt" -CAkey "$dir/ca.key" -set_serial "0x$(openssl rand -hex 8)" \
        -extfile <(echo "$2") -out "$dir/$1.crt"
  }
  issue server subjectAltName=IP:127.0.0.1
  issue certified extendedKeyUsage=clientAuth
}

postgres_start() {
  local bin=$TOOLS/postgres/bin
  postgres_prefix
  spawn postgres "${AS_POSTGRES[@]}" "$bin/postgres" -D "$RUN/postgres/data"
  await postgres "$bin/pg_isready" -h 127.0.0.1 -p "$(<"$RUN/postgres/port")" -U lab -d postgres
}

up_postgres() {
  local dir=$RUN/postgres port password
  port=$(free_ports 1) password=$(openssl rand -hex 16)
  mkdir -p "$dir"
  echo "$port" >"$dir/port"
  echo "$password" >"$dir/password"
  postgres_certificates "$dir" 2>"$RUN/log/openssl.log"
  postgres_prefix
  "${AS_POSTGRES[@]}" "$TOOLS/postgres/bin/initdb" -D "$dir/data" -U lab --pwfile "$dir/password" -A scram-sha-256 \
    -E UTF8 --locale-provider=icu --icu-locale=en --no-sync >"$RUN/log/initdb.log"
  cat >>"$dir/data/postgresql.conf" <<END
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
ssl = on
ssl_cert_file = '$dir/server.crt'
ssl_key_file = '$dir/server.key'
ssl_ca_file = '$dir/ca.crt'
END
  printf '%s\n' 'hostssl all certified 127.0.0.1/32 cert' 'host all all 127.0.0.1/32 scram-sha-256' >"$dir/data/pg_hba.conf"
  postgres_start
  publish postgres LAB_POSTGRES_URL="postgres://lab:$password@127.0.0.1:$port/postgres" \
    LAB_POSTGRES_CERTS="$dir" LAB_PSQL="$TOOLS/postgres/bin/psql"
}

# lab crash: kill PostgreSQL with SIGKILL, and keep its data.
cmd_crash() {
  local pid processes
  pid=$(pid_of postgres)
  [[ -n $pid ]] || die "needs 'lab up postgres'"
  kill -STOP "$pid" # or it would start more, and tell the others to leave in good order
  mapfile -t processes < <(family "$pid")
  kill -KILL "${processes[@]}" 2>/dev/null || true
  sed -i '/^postgres /d' "$RUN/pids"
  for pid in "${processes[@]}"; do
    while birth "$pid"; [[ -n $BORN ]]; do sleep 0.05; done
  done
}

# lab recover: start it again.
cmd_recover() {
  rm -f "$RUN/postgres/data/postmaster.pid" # it may name a zombie, which counts as running
  postgres_start
}
