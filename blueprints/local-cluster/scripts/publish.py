"""Keeps the current context's server and certificate authority, and the account's token in clear."""

import base64
import json
import subprocess

from cloudify import ctx
from cloudify.state import ctx_parameters as inputs

view = ["kubectl", "config", "view", "--minify", "--flatten", "--output=json"]
cluster = json.loads(subprocess.check_output(view))["clusters"][0]["cluster"]
# Behind a proxy, the authority that the kubeconfig trusts is not the cluster's own.
authority = cluster.get("certificate-authority-data") or inputs["issued"]["ca.crt"]

ctx.instance.runtime_properties["host"] = cluster["server"]
ctx.instance.runtime_properties["token"] = base64.b64decode(inputs["issued"]["token"]).decode()
ctx.instance.runtime_properties["ssl_ca_cert"] = base64.b64decode(authority).decode()
