"""Keeps the current context of the user's kubeconfig, as one that needs no other file."""

import json
import subprocess

from cloudify import ctx

view = ["kubectl", "config", "view", "--minify", "--flatten", "--output=json"]
ctx.instance.runtime_properties["kubeconf"] = json.loads(subprocess.check_output(view))
