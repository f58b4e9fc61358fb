#!/bin/sh
# shellcheck disable=SC2154 # Inputs arrive as variables.
set -e
marker=$world/$(ctx node id)-$version
rm -f "$marker"
