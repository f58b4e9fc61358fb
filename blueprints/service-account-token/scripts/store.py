"""Stores the account's token and the cluster's kubeconfig as secrets."""

import base64
import json

from cloudify.manager import get_rest_client
from cloudify.state import ctx_parameters as inputs

secrets = get_rest_client().secrets
secrets.create("kubernetes_token", base64.b64decode(inputs["kube_token"]).decode(), update_if_exists=True)
secrets.create("kubernetes_config", json.dumps(inputs["kube_config"]), update_if_exists=True)
