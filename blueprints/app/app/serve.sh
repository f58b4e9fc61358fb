#!/bin/sh
echo "$MOTTO" >/www/motto
echo "the shop is open"
# The first process of a container ignores SIGTERM unless it traps it.
trap exit TERM
httpd -f -p 8080 -h /www &
wait
