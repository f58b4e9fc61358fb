# shellcheck shell=bash
# What every service uses: paths, processes, waiting, and fetching tools.

LAB_HOME=$(readlink -m "${LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/ctl-lab}")
LAB_NAME=${LAB_NAME:-default}
export LAB_HOME LAB_NAME
TOOLS=$LAB_HOME/tools
BIN=$LAB_HOME/bin
RUN=$LAB_HOME/run/$LAB_NAME
PATH=$PATH:/usr/sbin:/sbin

say() { echo "lab: $*" >&2; }
die() { say "$*"; exit 1; }
need() { local c; for c; do command -v "$c" >/dev/null || die "needs '$c' on PATH"; done; }
now_ms() { date +%s%3N; }
http_ok() { curl -q --noproxy '*' -fsS -m 2 -o /dev/null "$@"; }
free_ports() { python3 "$HERE/free_ports.py" "$1"; }

# publish FILE NAME=VALUE...: add to what `lab env` prints.
publish() {
  local file=$RUN/env/$1 pair; shift
  for pair; do printf 'export %s=%q\n' "${pair%%=*}" "${pair#*=}"; done >>"$file"
}

# A process is known by its pid and its start time, so a recycled pid is never signalled.
birth() {
  local stat fields
  BORN=
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 0
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} == Z && ${fields[17]} -le 1 ]] || BORN=${fields[19]} # a zombie with no threads left is gone
}
remember() { birth "$2"; echo "$1 $2 $BORN" >>"$RUN/pids"; }
alive() { birth "$1"; [[ -n $2 && $BORN == "$2" ]]; }
pid_of() { awk -v name="$1" '$1 == name { print $2 }' "$RUN/pids"; }

# spawn NAME COMMAND...: start a daemon in its own session.
spawn() {
  local name=$1; shift
  setsid "$@" </dev/null >"$RUN/log/$name.log" 2>&1 &
  remember "$name" $!
  disown
}

# await WHAT COMMAND...: poll until COMMAND succeeds; give up at once if a daemon has died.
await() {
  local what=$1 deadline=$((SECONDS + ${LAB_TIMEOUT:-120})) name pid born; shift
  until "$@" >"$RUN/log/await.log" 2>&1; do
    while read -r name pid born; do
      alive "$pid" "$born" || { tail -n 15 "$RUN/log/$name.log" >&2; die "$name exited"; }
    done <"$RUN/pids"
    ((SECONDS < deadline)) || { cat "$RUN/log/await.log" >&2; die "timed out waiting for $what"; }
    sleep 0.1
  done
}

have() { [[ -f $TOOLS/$1/.pin && $(<"$TOOLS/$1/.pin") == "$2" ]]; }

# conda_tool NAME PACKAGES: a conda-forge prefix at $TOOLS/NAME.
conda_tool() {
  local name=$1 pin=$2
  have "$name" "$pin" && return
  need micromamba
  say "installing $pin"
  rm -rf "${TOOLS:?}/$name"
  # micromamba records every prefix under $HOME, so it gets another, with the caller's settings.
  local rc
  for rc in .condarc .mambarc; do [[ ! -f $HOME/$rc ]] || cp "$HOME/$rc" "$LAB_HOME/tmp/"; done
  # shellcheck disable=SC2086 # $pin is a list
  HOME=$LAB_HOME/tmp XDG_CACHE_HOME=$LAB_HOME/tmp CONDA_PKGS_DIRS=$LAB_HOME/tmp/pkgs \
    micromamba create -q -y -r "$LAB_HOME/tmp/mamba" -p "$TOOLS/$name" \
    --override-channels -c conda-forge $pin >&2
  echo "$pin" >"$TOOLS/$name/.pin"
}

# deb_tool PACKAGE VERSION: a Debian 12 package, unpacked at $TOOLS/PACKAGE: no root, no service, no system user.
# The archive drops superseded builds, so the upstream version is the pin.
deb_tool() {
  local name=$1 pin=$2 version
  have "$name" "$pin" && return
  need apt-get dpkg-deb
  version=$(apt-cache madison "$name" | awk -v pin="$pin" 'index($3, pin) == 1 && !n++ { print $3 }')
  [[ -n $version ]] || say "warning: apt has no $name $pin, trying its default version"
  say "unpacking $name $version"
  rm -rf "${TOOLS:?}/$name"
  (cd "$LAB_HOME/tmp" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$name${version:+=$version}") >&2 ||
    die "cannot download $name; is 'apt-get update' due?"
  dpkg-deb -x "$LAB_HOME/tmp/$name"_*.deb "$TOOLS/$name"
  echo "$pin" >"$TOOLS/$name/.pin"
}

# link NAME PATH: put $TOOLS/PATH on the PATH that `lab env` prints.
link() { [[ -e $BIN/$1 ]] || ln -sfn "../tools/$2" "$BIN/$1"; }
