#!/bin/sh
set -eu
rm -f "${file:?}"
