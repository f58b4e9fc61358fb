#!/bin/sh
# The name is stored before the folder is made, so that an interrupted install cannot lose it.
set -eu
folder="${TMPDIR:-/tmp}/hello-$(ctx instance id)"
ctx instance runtime-properties folder "$folder"
[ -d "$folder" ] || mkdir -m 700 "$folder"
