#!/bin/sh
# Lets the login use Docker. ctl logs in again for the next step, so the group applies at once.
set -eu
sudo usermod -aG docker "$USER"
