"""Tells ctl which values of other instances a task uses, since a change to one of those is a change to its step.

The library fetches a whole node just to learn its type, so its requests cannot tell.
"""

from __future__ import annotations

from typing import Any

import ctl_connection as ctl
from ctl_library import cloudify

BY_KEY = ("__getitem__", "__contains__", "get")
WHOLE = ("__iter__", "copy", "items", "keys", "values")

# Each dictionary that the library has handed out, by its id, with its instance and its kind.
_handed_out: dict[int, tuple[Any, str, str]] = {}
_reported: set[tuple[str, str, str | None]] = set()


def _report(instance: str, kind: str, name: str | None) -> None:
    if (instance, kind, name) not in _reported:
        _reported.add((instance, kind, name))
        ctl.call("read", instance=instance, kind=kind, name=name)


def _watch_method(dictionary: Any, method: str) -> None:
    plain = getattr(dictionary, method)

    def watched(self: Any, *args: Any) -> Any:
        if id(self) in _handed_out:
            _, instance, kind = _handed_out[id(self)]
            _report(instance, kind, str(args[0]) if args else None)
        return plain(self, *args)

    setattr(dictionary, method, watched)


def _watch_attribute(owner: Any, name: str, kind: str) -> None:
    plain = getattr(owner, name)

    def get(self: Any) -> Any:
        values = plain.fget(self)
        _handed_out[id(values)] = (values, self._context["node_id"], kind)
        return values

    setattr(owner, name, plain.getter(get))


def watch() -> None:
    context, endpoint = cloudify("context"), cloudify("endpoint").ManagerEndpoint
    make_client, host_ip = endpoint.rest_client.fget, context.NodeInstanceContext.host_ip.fget

    clients: list[Any] = []

    def unrecorded_client(self: Any) -> Any:
        """The library's own makes one for each request. A process runs one task, so one will do."""
        if not clients:
            clients.append(make_client(self))
            clients[0]._client.query_params["_is_read"] = "false"
        return clients[0]

    def recorded_host_ip(self: Any) -> Any:
        return ctl.call("host_ip", instance=self.id) or host_ip(self)

    endpoint.rest_client = property(unrecorded_client)
    context.NodeInstanceContext.host_ip = property(recorded_host_ip)
    _watch_attribute(context.NodeContext, "properties", "node")
    _watch_attribute(context.NodeInstanceContext, "runtime_properties", "runtime")
    for dictionary in (context.ImmutableProperties, cloudify("manager").DirtyTrackingDict):
        for method in BY_KEY + WHOLE:
            _watch_method(dictionary, method)
