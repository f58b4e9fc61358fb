#!/bin/sh
# shellcheck disable=SC2154 # Inputs arrive as variables.
set -e
echo "using $planted"
marker=$world/$(ctx node id)-$version
: >"$marker"
ctx instance runtime-properties version "$version"
