"""Stores the account's token and the cluster's kubeconfig as secrets."""

import base64
import json

from cloudify.manager import get_rest_client
from cloudify.state import ctx_parameters as inputs

values = {
    "kubernetes_token": base64.b64decode(inputs["kube_token"]).decode(),
    "kubernetes_config": json.dumps(inputs["kube_config"]),
}
for name, value in values.items():
    get_rest_client().secrets.create(name, value, update_if_exists=True)
