# shellcheck shell=bash
# PgBouncer before the lab's PostgreSQL, in session mode and in transaction mode.

tools_pooler() {
  deb_tool pgbouncer 1.18.0
  deb_tool libc-ares2 1.18.1
  deb_tool libevent-2.1-7 2.1.12
}

up_pooler() {
  [[ -f $RUN/env/postgres ]] || die "pooler needs 'lab up postgres' first"
  local dir=$RUN/pooler port password server libraries
  port=$(free_ports 1) password=$(<"$RUN/postgres/password")
  server="host=127.0.0.1 port=$(<"$RUN/postgres/port") dbname=postgres"
  libraries=$(printf '%s:' "$TOOLS"/lib{c-ares2,event-2.1-7}/usr/lib/*-linux-gnu)
  mkdir -p "$dir"
  echo "\"lab\" \"$password\"" >"$dir/users"
  cat >"$dir/pgbouncer.ini" <<END
[databases]
session = $server pool_mode=session connect_query='SET search_path = session'
transaction = $server pool_mode=transaction connect_query='SET search_path = transaction'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $dir/users
server_reset_query = SELECT pg_advisory_unlock_all()
END
  "$TOOLS/postgres/bin/psql" -Xq -c 'CREATE SCHEMA session; CREATE SCHEMA transaction' \
    "postgres://lab:$password@127.0.0.1:$(<"$RUN/postgres/port")/postgres"
  postgres_prefix
  spawn pooler "${AS_POSTGRES[@]}" env LD_LIBRARY_PATH="${libraries%:}" "$TOOLS/pgbouncer/usr/sbin/pgbouncer" "$dir/pgbouncer.ini"
  await pooler "$TOOLS/postgres/bin/psql" -Xq -c 'SELECT 1' "postgres://lab:$password@127.0.0.1:$port/session"
  publish pooler LAB_POOLER_URL="postgres://lab:$password@127.0.0.1:$port"
}
