#!/usr/bin/env bash
# shellcheck disable=SC2154 # Inputs arrive as variables.
# Appends the attempt's number, then ends in the way that $mode names.
n=$(ctx -j operation retry-number)
echo "$(ctx instance id) attempt=$n max_retries=$(ctx -j operation max-retries) kept=$(ctx instance runtime-properties last 2>/dev/null)" >> "$TRACE"
ctx instance runtime-properties last "attempt-$n"
case $mode in
  flaky)   [ "$n" -ge 2 ] ;;
  broken)  exit 7 ;;
  polling) [ "$n" -ge 2 ] || ctx retry-operation "not yet" @0.1; exit 0 ;;
  forever) ctx retry-operation "never ready" @0.1 ;;
  abort)   ctx abort-operation "hopeless"; echo "$(ctx instance id) script goes on after abort" >> "$TRACE"; exit 0 ;;
  slow)    sleep 600; echo "$(ctx instance id) outlived its timeout" >> "$TRACE" ;;
esac
