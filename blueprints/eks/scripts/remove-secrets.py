"""Removes the secrets, which are of no use without the cluster."""

import contextlib

from cloudify.manager import get_rest_client
from cloudify_rest_client.exceptions import CloudifyClientError

for name in ("kubernetes_token", "kubernetes_config"):
    # An install that was cut short has not stored it.
    with contextlib.suppress(CloudifyClientError):
        get_rest_client().secrets.delete(name)
