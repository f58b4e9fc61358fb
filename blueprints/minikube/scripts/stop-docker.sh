#!/bin/sh
set -eu
if command -v docker >/dev/null; then sudo systemctl stop docker.socket docker; fi
