#!/bin/sh
set -eu
printf 'stage=%s\npassword=%s\n' "${stage:?}" "${password:?}" >"${file:?}"
