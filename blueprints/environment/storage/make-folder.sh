#!/bin/sh
set -eu
# The name is stored before the folder is made, so an interrupted install cannot lose it.
path="${TMPDIR:-/tmp}/ctl-$(ctx instance id)"
ctx instance runtime-properties path "$path"
[ -d "$path" ] || mkdir -m 700 "$path"
