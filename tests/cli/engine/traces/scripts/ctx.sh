#!/usr/bin/env bash
# Appends the environment that inputs became, then each ctx command with its output and exit status.
for name in text number real flag nothing items table shadowed; do echo "env $name=${!name}"; done >> "$TRACE"
echo "args $# [$1] [$2] [$3]; cwd $PWD" >> "$TRACE"
try() { local out; out=$(ctx "$@" 2>/dev/null); echo "ctx $* => [$out] status $?" >> "$TRACE"; }
try node id
try node type
try node type-hierarchy
try instance id
try deployment id
try workflow-id
try type
try operation name
try operation retry-number
try -j operation retry-number
try node properties port
try node properties enabled
try -j node properties enabled
try node properties conf
try -j node properties conf
try node properties 'conf.hosts[1]'
try node properties absent
try node properties port 1
try instance runtime-properties count 5
try instance runtime_properties typed @5
try instance runtime-properties a.b.c '@{"on": true}'
try instance runtime-properties a.b.c.on
try instance runtime-properties items some
try instance runtime-properties items
try instance runtime-properties get absent fallback
try instance runtime-properties gone soon
try instance runtime-properties pop gone
try -j instance runtime-properties
try instance host-ip
try source instance id
try logger info hello
try get-resource-and-render scripts/greeting.j2 '@{"template_variables": {"who": "you"}}'
file=$(ctx download-resource-and-render scripts/greeting.j2 '@{"template_variables": {"who": "file"}}')
echo "rendered [$(cat "$file")]" >> "$TRACE"
rm "$file"
