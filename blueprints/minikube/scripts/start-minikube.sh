#!/bin/sh
# The API server's certificate must name the address by which clients reach the host.
set -eu
host=${HOST_VM_IP:?}
host=${host%:*}
case $host in
    *[!0-9.]*) set -- --apiserver-names="$host" ;;
    *) set -- --apiserver-ips="$host" ;;
esac
[ "$(id -u)" != 0 ] || set -- "$@" --force
minikube status >/dev/null 2>&1 || minikube start --driver=docker --static-ip=192.168.49.2 "$@"
