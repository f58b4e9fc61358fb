#!/bin/sh
set -eu
folder=$(ctx instance runtime-properties get folder)
[ -z "$folder" ] || rm -rf "$folder"
