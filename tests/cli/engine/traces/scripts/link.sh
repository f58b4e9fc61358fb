#!/usr/bin/env bash
# shellcheck disable=SC2154 # Inputs arrive as variables.
# Relationship operation: appends "source->target side operation".
set -e
op=$(ctx operation name)
echo "$(ctx source instance id)->$(ctx target instance id) $side ${op##*.}" >> "$TRACE"
