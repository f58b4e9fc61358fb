#!/bin/sh
set -eu
if command -v minikube >/dev/null; then
    echo "minikube is already installed"
    exit
fi
case $(uname -m) in
    aarch64) architecture=arm64 ;;
    *) architecture=amd64 ;;
esac
download=$(mktemp)
trap 'rm -f "$download"' EXIT
curl -fsSL -o "$download" "https://storage.googleapis.com/minikube/releases/latest/minikube-linux-$architecture"
sudo install -m 755 "$download" /usr/local/bin/minikube
