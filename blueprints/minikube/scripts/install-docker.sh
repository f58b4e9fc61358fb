#!/bin/sh
set -eu
has() { command -v "$1" >/dev/null; }

if has docker; then
    echo "Docker is already installed"
elif has dnf || has yum; then
    if has dnf; then installer=dnf; else installer=yum; fi
    if grep -qs '^ID=fedora' /etc/os-release; then family=fedora; else family=centos; fi
    sudo curl -fsSL -o /etc/yum.repos.d/docker-ce.repo "https://download.docker.com/linux/$family/docker-ce.repo"
    sudo "$installer" install -y docker-ce docker-ce-cli containerd.io iptables
elif has apt-get; then
    sudo apt-get update
    sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y docker.io curl iptables
else
    echo "this host has none of dnf, yum and apt-get" >&2
    exit 1
fi
