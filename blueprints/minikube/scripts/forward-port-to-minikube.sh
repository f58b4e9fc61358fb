#!/bin/sh
# Leads the host's API port to the minikube container. With `remove`, undoes that.
set -eu
action=${1:-add} node=192.168.49.2 port=${MINIKUBE_APISERVER_PORT:-8443}

# rule TABLE CHAIN MATCH...
rule() {
    table=$1
    shift
    if sudo iptables -t "$table" -C "$@" 2>/dev/null; then
        [ "$action" = add ] || sudo iptables -t "$table" -D "$@"
    else
        [ "$action" = remove ] || sudo iptables -t "$table" -I "$@"
    fi
}

rule nat PREROUTING -p tcp -m addrtype --dst-type LOCAL --dport "$port" -j DNAT --to-destination "$node:$port"
rule filter DOCKER-USER -p tcp -d "$node" --dport "$port" -j ACCEPT
