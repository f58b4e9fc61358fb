"""Stands in for a Manager's REST client. It has the routes that ctl gives Python plugins."""

from cloudify_rest_client.exceptions import CloudifyClientError

from . import _client
from ._stored import Attributes
from .exceptions import NonRecoverableError

MYPY = False
if MYPY:
    from typing import Any, List, Optional


class _Absent(object):
    """Fails when called, naming the whole call."""

    def __init__(self, name):
        # type: (str) -> None
        self._name = name

    def __getattr__(self, name):
        # type: (str) -> Any
        if name.startswith("_"):
            raise AttributeError(name)
        return _Absent(self._name + "." + name)

    def __call__(self, *_args, **_kwargs):
        # type: (*Any, **Any) -> Any
        raise NonRecoverableError("`{}` needs a Cloudify Manager; ctl's client lacks it".format(self._name))


class _Secrets(_Absent):
    def get(self, key, **_options):
        # type: (str, **Any) -> Attributes
        value = _client.call("secret", name=key)
        if value is None:
            raise CloudifyClientError("there is no secret `{}`".format(key), status_code=404)
        return Attributes(key=key, value=value)

    def create(self, key, value, update_if_exists=False, *_rest, **_options):
        # type: (str, Any, bool, *Any, **Any) -> Attributes
        if not update_if_exists and key in _client.call("secret_names"):
            raise CloudifyClientError("the secret `{}` already exists".format(key), status_code=409)
        is_text = isinstance(value, (bytes, type(b"".decode())))
        _client.call("set_secret", name=key, value=value if is_text else _client.dumps(value))
        return Attributes(key=key, value=value)

    def update(self, key, value=None, *_rest, **_options):
        # type: (str, Any, *Any, **Any) -> Attributes
        stored = self.get(key)
        return stored if value is None else self.create(key, value, True)

    def delete(self, key):
        # type: (str) -> None
        self.get(key)
        _client.call("set_secret", name=key, value=None)

    def list(self, **filters):
        # type: (**Any) -> List[Attributes]
        return [Attributes(key=name) for name in _client.call("secret_names") if filters.get("key", name) == name]


def _request(method, path, body=None, **query):
    # type: (str, List[str], Any, **Any) -> Attributes
    given = [[name, value] for name, values in query.items() for value in _as_list(values) if value is not None]
    pairs = [[name, _client.text(value)] for name, value in given]
    reply = _client.call("rest", request={"method": method, "path": path, "query": pairs, "body": body})
    if reply["status"] >= 400:
        raise CloudifyClientError(reply["body"]["message"], status_code=reply["status"])
    return Attributes(reply["body"])


def _as_list(value):
    # type: (Any) -> List[Any]
    return list(value) if isinstance(value, (list, tuple, set)) else [value]


class _Page(list):  # type: ignore[type-arg]
    """A list that can be read as a Manager's page too."""

    def __init__(self, page):
        # type: (Attributes) -> None
        list.__init__(self, map(Attributes, page["items"]))
        self.items = list(self)
        self.metadata = Attributes(pagination=Attributes(page["metadata"]["pagination"]))

    def one(self):
        # type: () -> Any
        if len(self) != 1:
            raise ValueError("there are {} items, and not one".format(len(self)))
        return self[0]


class _Collection(_Absent):
    def __init__(self, name):
        # type: (str) -> None
        _Absent.__init__(self, "get_rest_client()." + name)
        self._route = name.replace("_", "-")

    def list(self, _include=None, **filters):
        # type: (Any, **Any) -> _Page
        return _Page(_request("GET", [self._route], **filters))


class _Nodes(_Collection):
    def get(self, deployment_id, node_id, *_rest, **_options):
        # type: (str, str, *Any, **Any) -> Optional[Attributes]
        return next(iter(self.list(deployment_id=deployment_id, id=node_id)), None)


class _NodeInstances(_Collection):
    def get(self, node_instance_id, *_rest, **_options):
        # type: (str, *Any, **Any) -> Attributes
        return _request("GET", [self._route, node_instance_id])

    def update(self, node_instance_id, state=None, runtime_properties=None, version=1, **_options):
        # type: (str, Any, Any, int, **Any) -> Attributes
        body = {"state": state, "runtime_properties": runtime_properties, "version": version}
        return _request("PATCH", [self._route, node_instance_id], body)


class _Values(_Absent):
    def get(self, deployment_id):
        # type: (str) -> Attributes
        return _request("GET", ["deployments", deployment_id, self._name.rpartition(".")[2]])


class _Deployments(_Collection):
    outputs = _Values("get_rest_client().deployments.outputs")
    capabilities = _Values("get_rest_client().deployments.capabilities")

    def get(self, deployment_id, *_rest, **_options):
        # type: (str, *Any, **Any) -> Attributes
        return _request("GET", [self._route, deployment_id])


class _Executions(_Absent):
    def get(self, execution_id, *_rest, **_options):
        # type: (str, *Any, **Any) -> Attributes
        return _request("GET", ["executions", execution_id])

    def start(self, deployment_id, workflow_id, parameters=None, *_rest, **options):
        # type: (str, str, Any, *Any, **Any) -> Attributes
        body = {"deployment_id": deployment_id, "workflow_id": workflow_id, "parameters": parameters}
        body.update(dry_run=str(options.get("dry_run", False)).lower(), scheduled_time=options.get("schedule"))
        return _request("POST", ["executions"], body)

    create = start


class _Client(_Absent):
    secrets = _Secrets("get_rest_client().secrets")
    nodes = _Nodes("nodes")
    node_instances = _NodeInstances("node_instances")
    deployments = _Deployments("deployments")
    executions = _Executions("get_rest_client().executions")


def get_rest_client(*_args, **_kwargs):
    # type: (*Any, **Any) -> Any
    return _Client("get_rest_client()")


def __getattr__(name):
    # type: (str) -> Any
    return getattr(_Absent("cloudify.manager"), name)
