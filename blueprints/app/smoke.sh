#!/bin/sh
# Fails unless the shop's own pod serves the page.
ctl exec web -- wget -q -O - http://127.0.0.1:8080/ | grep -q '<h1>'
