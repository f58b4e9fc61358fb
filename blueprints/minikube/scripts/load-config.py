"""Stores a kubeconfig that works from outside the host. Runs there, on Python 2.7 or 3."""

import base64
import os

from cloudify import ctx


def embedded(path):
    # type: (str) -> str
    with open(os.path.expanduser("~/.minikube/" + path), "rb") as file:
        return base64.b64encode(file.read()).decode("ascii")


host = os.environ["HOST_VM_IP"].partition(":")[0]
endpoint = "https://{}:{}".format(host, os.environ.get("MINIKUBE_APISERVER_PORT", "8443"))
user = {
    "client-certificate-data": embedded("profiles/minikube/client.crt"),
    "client-key-data": embedded("profiles/minikube/client.key"),
}
cluster = {"server": endpoint, "certificate-authority-data": embedded("ca.crt")}
config = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "minikube", "cluster": cluster}],
    "users": [{"name": "minikube", "user": user}],
    "contexts": [{"name": "minikube", "context": {"cluster": "minikube", "user": "minikube"}}],
    "current-context": "minikube",
}
ctx.instance.runtime_properties.update(endpoint=endpoint, config=config)
