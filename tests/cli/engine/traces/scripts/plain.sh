#!/bin/sh
# shellcheck disable=SC2154 # Inputs arrive as variables.
# Appends the begin and end of an operation without calling ctx, which is unsafe with several threads.
echo "$who $op begins" >> "$TRACE"
sleep "$pause"
echo "$who $op ends" >> "$TRACE"
