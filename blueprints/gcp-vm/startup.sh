#!/bin/sh
# Runs as root at each boot.
set -eu
apt-get update
apt-get install --yes nginx-light
echo "Hello from $(hostname)" >/var/www/html/index.html
