"""The changes that ctl makes to `cloudify-common`. It makes none to the plugin."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import threading
import types
import urllib.parse
from typing import Any

import ctl_connection as ctl

# The instance that each dictionary of runtime properties belongs to, by the dictionary's id. A copy belongs to none.
_owners: dict[int, Any] = {}
# Whether this thread is inside `update(on_conflict=...)`.
_thread = threading.local()


def cloudify(module: str) -> Any:
    return importlib.import_module("cloudify." + module)


def adapt() -> None:
    cloudify("dispatch")
    _reach_ctl_directly()
    _save_each_change()
    cloudify("logs")._publish_message = _publish
    # There is no agent to install.
    cloudify("context").CloudifyAgentContext.init_script = lambda *_args, **_kwargs: None
    with contextlib.suppress(ImportError):
        sdk: Any = importlib.import_module("cloudify_common_sdk.utils")
        sdk.get_deployment_dir = _deployment_folder


def _deployment_folder(*_args: Any, **_kwargs: Any) -> str:
    """The SDK's own looks only under a Manager's folders."""
    deployment = cloudify("utils")._get_current_context().deployment.id
    return os.path.join(os.environ["AGENT_WORK_DIR"], "deployments", "default_tenant", deployment)


def _publish(message: dict[str, Any], kind: str, _logger: Any, skip_send: bool = False) -> None:
    """The library's own makes a client for each line."""
    if not skip_send and "message" in message:
        body = json.dumps({"logs" if kind == "log" else "events": [message]}, default=str)
        ctl.request("POST", "/api/v3.1/events", body)


class Session:
    """What the REST client needs of a session of `requests`, whose own costs more than the rest of a short task."""

    def __getattr__(self, method: str) -> Any:
        if method not in ("get", "put", "post", "patch", "delete"):
            raise AttributeError(method)

        def send(url: str, data: Any = None, params: Any = None, **_others: Any) -> Any:
            given = {name: value for name, value in (params or {}).items() if value is not None}
            path = urllib.parse.quote("/" + url.split("/", 3)[3], safe="/%?=&")
            query = ("&" if "?" in path else "?") + urllib.parse.urlencode(given, doseq=True) if given else ""
            # Only uploads have another kind of body, and ctl refuses those by their route.
            status, content = ctl.exchange(method.upper(), path + query, data if isinstance(data, str) else "")
            reply = types.SimpleNamespace(status_code=status, content=content, text=content.decode(errors="replace"))
            reply.reason, reply.history, reply.headers, reply.request = "", [], {}, types.SimpleNamespace(headers={})
            reply.json = lambda: json.loads(content)
            return reply

        send.__name__ = method
        return send


def _reach_ctl_directly() -> None:
    """A proxy must not see the token, and a refusal is final, where the library would try again for an hour."""
    requests: Any = importlib.import_module("requests")
    plain: Any = importlib.import_module("cloudify_rest_client.client").HTTPClient

    def client(_hosts: Any, *args: Any, **kwargs: Any) -> Any:
        # The last argument is the session.
        return plain(ctl.HOST, *args[:-1], Session(), **kwargs)

    def get(*args: Any, **kwargs: Any) -> Any:
        session = requests.Session()
        session.trust_env = False
        return session.get(*args, **kwargs)

    cloudify("cluster").CloudifyClusterClient.client_class = staticmethod(client)
    cloudify("manager").requests = types.SimpleNamespace(get=get, ConnectionError=requests.ConnectionError)


def _store(instance: Any, if_stale: str) -> None:
    # Saving is no reading of the values.
    values = dict(dict.items(instance.runtime_properties))
    body = json.dumps({"version": instance.version, "runtime_properties": values}, allow_nan=False)
    path = f"/api/v3.1/node-instances/{urllib.parse.quote(instance.id, safe='')}?_include=id&_if_stale={if_stale}"
    try:
        ctl.request("PATCH", path, body)
    except ctl.Refused as refusal:
        error = importlib.import_module("cloudify_rest_client.exceptions").CloudifyClientError
        raise error(str(refusal), status_code=409 if "conflict_error" in str(refusal) else 400) from None


def _save_each_change() -> None:
    """The library saves when the task ends, so a kill would lose the id of what has just been made."""
    manager, context = cloudify("manager"), cloudify("context").NodeInstanceContext
    set_changed, replace = manager.DirtyTrackingDict._set_changed, manager.NodeInstance.runtime_properties
    load, update = context._get_node_instance, context.update

    def save(properties: Any) -> None:
        owner = _owners.get(id(properties))
        if owner is not None and owner.runtime_properties is properties and not getattr(_thread, "merges", False):
            # What is not JSON yet may be mended before the end. The flag stays set, so the last save is Cloudify's.
            with contextlib.suppress(TypeError, ValueError):
                _store(owner, "hold_back")

    def set_changed_and_save(self: Any) -> None:
        set_changed(self)
        save(self)

    def replace_and_save(self: Any, properties: Any) -> None:
        is_owned = _owners.pop(id(self.runtime_properties), None) is not None
        replace.fset(self, properties)
        if is_owned:
            _owners[id(self.runtime_properties)] = self
            save(self.runtime_properties)

    def load_and_own(self: Any) -> None:
        load(self)
        if self._modifiable:
            _owners[id(self._node_instance.runtime_properties)] = self._node_instance

    def update_or_merge(self: Any, on_conflict: Any = None) -> None:
        _thread.merges = on_conflict is not None
        try:
            update(self, on_conflict)
        finally:
            _thread.merges = False

    def store(_endpoint: Any, instance: Any) -> None:
        _store(instance, "refuse" if getattr(_thread, "merges", False) else "overwrite")

    manager.DirtyTrackingDict._set_changed = set_changed_and_save
    manager.NodeInstance.runtime_properties = replace.setter(replace_and_save)
    context._get_node_instance, context.update = load_and_own, update_or_merge
    cloudify("endpoint").ManagerEndpoint.update_node_instance = store
