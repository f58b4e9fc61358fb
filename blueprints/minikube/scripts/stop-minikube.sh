#!/bin/sh
set -eu
if minikube status 2>/dev/null | grep -q Running; then minikube stop; fi
