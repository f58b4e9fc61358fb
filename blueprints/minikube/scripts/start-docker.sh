#!/bin/sh
set -eu
sudo systemctl enable --now docker
