#!/bin/sh
set -eu
ctx download-resource-and-render index.html.j2 "${folder:?}/index.html" >/dev/null
