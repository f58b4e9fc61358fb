#!/bin/sh
set -eu
if [ -d "${folder:-}" ]; then
    rmdir "$folder"
fi
