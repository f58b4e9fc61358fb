# shellcheck shell=sh disable=SC2154 # ctl sets mark, uses_sudo and sudo_password
# The host's half of a job. One session, the keeper, makes a folder and fills it; another runs what is in it.
# When the keeper's input ends, as it does if the connection drops, it stops the job and removes the folder.

report() {
    printf '%s %s\n' "$mark" "$1"
    [ -t 1 ] || printf '%s %s\n' "$mark" "$1" >&2
}

as_root() {
    if [ -z "$sudo_password" ] || sudo -n true 2>/dev/null; then
        sudo -n "$@"
    else
        printf '%s\n' "$sudo_password" | sudo -S -p '' "$@"
    fi
}

# keep NAME [BASE]
keep() {
    base=${2:-${CFY_EXEC_TEMP:-${TMPDIR:-/tmp}}}
    [ -d "$base" ] || mkdir -p -- "$base" || exit
    cd -- "$base" || exit
    name=$1 folder=$PWD/$1 work=
    mkdir -m 711 "$folder" || exit
    trap finish EXIT
    trap exit HUP INT TERM PIPE
    cd "$folder" || exit
    umask 022
}

# Scripts share a working folder, so that one finds what another left. A file marks it as in use.
share_work() {
    work=${folder%/*}/ctl-work-$(id -u)
    for _ in 1 2 3; do
        mkdir -p "$work"
        # shellcheck disable=SC3067 # every sh has it
        [ -O "$work" ] && [ ! -L "$work" ] && true 2>/dev/null >"$work/.$name" && ln -s "$work" work && return
    done
    echo "cannot use $work, which may be another user's" >&2
    exit 1
}

signal() {
    # shellcheck disable=SC2016
    set -- /bin/sh -c 'kill -s "$0" -- "-$1"' "$1" "$group"
    if [ -n "$uses_sudo" ]; then as_root "$@"; else "$@"; fi
}

finish() {
    trap '' HUP INT TERM PIPE
    exec </dev/null >/dev/null 2>&1
    cd / || :
    if read -r group <"$folder/group" && signal TERM; then
        for pause in 0.05 0.05 0.1 0.3 0.5 1 1 1 1; do
            sleep "$pause"
            signal 0 || break
        done
        signal KILL
    fi
    rm -rf "$folder" || as_root rm -rf "$folder"
    [ -z "$work" ] || { rm -f "$work/.$name" && rmdir "$work"; }
}

# Once ctl has stopped reading, this drops what a daemon writes rather than let it die of a broken pipe.
relay() {
    trap '' HUP INT TERM PIPE
    cat 2>/dev/null || exec cat >/dev/null 2>&1
}

step() {
    groups=$(id -G "$USER" 2>/dev/null)
    if [ -n "$uses_sudo" ]; then as_root -i -- /bin/sh "$folder/start"; else /bin/sh "$folder/start"; fi
    status=$?
    rm -f "$folder/group"
    # New groups take effect only at a new login.
    [ "$groups" = "$(id -G "$USER" 2>/dev/null)" ] || status="$status regrouped"
    report "$status"
}

run() {
    folder=${0%/*}
    rm -f "$0"
    echo $$ >"$folder/group" || exit
    if [ -t 1 ]; then
        trap '' HUP
        step
    else
        { step 2>&1 >&3 3>&- | relay >&2 3>&-; } 3>&1 | relay
    fi
}
