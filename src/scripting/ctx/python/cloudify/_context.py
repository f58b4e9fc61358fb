"""`ctx` for an operation. Nothing is asked of ctl until it is used."""

import base64
import os

from . import _client
from ._stored import Attributes, ReadOnly, RuntimeProperties
from .exceptions import HttpException, NonRecoverableError

MYPY = False
if MYPY:
    import logging
    from typing import Any, Callable, Dict, List, Optional

_ends = {}  # type: Dict[str, End]


def logger():
    # type: () -> logging.Logger
    import logging

    class Handler(logging.Handler):
        def emit(self, record):
            # type: (logging.LogRecord) -> None
            levels = (("error", logging.ERROR), ("warning", logging.WARNING), ("info", logging.INFO), ("debug", 0))
            level = next(name for name, least in levels if record.levelno >= least)
            _client.words("logger", level, self.format(record))

    found = logging.getLogger("cloudify.ctx")
    if not found.handlers:
        found.addHandler(Handler())
        found.setLevel(logging.DEBUG)
        found.propagate = False
        # Python 3.13 dropped this spelling, which old scripts use.
        found.__dict__["warn"] = found.warning
    return found


class Facts(object):
    def __init__(self, facts):
        # type: (Dict[str, Any]) -> None
        self.__dict__.update(facts)


class Node(Facts):
    def __init__(self, facts, instance):
        # type: (Dict[str, Any], str) -> None
        Facts.__init__(self, facts)
        self._instance = instance
        self._properties = None  # type: Optional[ReadOnly]

    @property
    def properties(self):
        # type: () -> ReadOnly
        if self._properties is None:
            self._properties = ReadOnly(_client.call("properties", instance=self._instance))
        return self._properties


class Instance(Facts):
    id = ""

    def __init__(self, facts, relationships):
        # type: (Dict[str, Any], List[Dict[str, Any]]) -> None
        Facts.__init__(self, facts)
        self.relationships = [Relationship(facts) for facts in relationships]
        self._stored = None  # type: Optional[RuntimeProperties]

    @property
    def runtime_properties(self):
        # type: () -> Any
        if self._stored is None:
            self._stored = RuntimeProperties(self.id)
        return self._stored

    @runtime_properties.setter
    def runtime_properties(self, values):
        # type: (Any) -> None
        values = dict(values)
        dict.clear(self.runtime_properties)
        self.runtime_properties.update(values)

    @property
    def host_ip(self):
        # type: () -> Any
        address = _client.call("host_ip", instance=self.id)
        if not address:
            raise NonRecoverableError("instance {} has no host with an ip".format(self.id))
        return address

    def update(self, on_conflict=None):
        # type: (Any) -> None
        if on_conflict:
            self.runtime_properties.merge(on_conflict)
        else:
            self.runtime_properties.save()

    def refresh(self, force=False):
        # type: (bool) -> None
        if not force:
            self.runtime_properties.save()
        self.runtime_properties.reload()


class End(object):
    """A node with one of its instances."""

    def __init__(self, described):
        # type: (Dict[str, Any]) -> None
        self.instance = Instance(described["instance"], described["relationships"])
        self.node = Node(described["node"], self.instance.id)
        self.instance.__dict__["node"] = self.node


def _end(instance, described=None):
    # type: (str, Optional[Dict[str, Any]]) -> End
    if instance not in _ends:
        _ends[instance] = End(described or _client.call("describe", instance=instance))
    return _ends[instance]


class Relationship(object):
    def __init__(self, facts):
        # type: (Dict[str, Any]) -> None
        self.type = facts["type"]
        self.type_hierarchy = facts["type_hierarchy"]
        self.properties = facts["properties"]
        self._target = facts["target"]

    @property
    def target(self):
        # type: () -> End
        return _end(self._target)


class Capabilities(object):
    """The runtime properties of an instance's relationships' targets."""

    def __init__(self, instance):
        # type: (Instance) -> None
        self._instance = instance

    def get_all(self):
        # type: () -> Dict[str, Dict[str, Any]]
        targets = [relationship.target.instance for relationship in self._instance.relationships]
        return {target.id: dict(target.runtime_properties) for target in targets}

    def __contains__(self, key):
        # type: (str) -> bool
        return any(key in properties for properties in self.get_all().values())

    def __getitem__(self, key):
        # type: (str) -> Any
        values = [properties[key] for properties in self.get_all().values() if key in properties]
        if len(values) != 1:
            raise NonRecoverableError("{} of the related instances have the capability `{}`".format(len(values), key))
        return values[0]


class Operation(Facts):
    def retry(self, message=None, retry_after=None):
        # type: (Any, Optional[float]) -> None
        _client.words("operation", "retry", message and _client.text(message), retry_after)


class Plugin(object):
    name = "script"

    @property
    def workdir(self):
        # type: () -> Any
        return os.environ.get("CTX_DOWNLOADS") or _client.words("plugin", "workdir")


def _resource(path, fetch):
    # type: (Any, Callable[[], Any]) -> Any
    try:
        return fetch()
    except NonRecoverableError as error:
        if _client.call("is_missing", path=_client.text(path)):
            raise HttpException(path, 404, _client.text(error))
        raise


def _download(method, path, target, variables, source=None, destination=None, params=None):
    # type: (str, Any, Any, Any, Any, Any, Any) -> Any
    """The last three are the fabric plugin's names for the three before them."""
    target = target or destination
    named = {"target_path": target and os.path.abspath(target), "template_variables": variables or params}
    return _resource(path or source, lambda: _client.words(method, path or source, named))


class Common(object):
    """What an operation's `ctx` and a workflow's share."""

    def __getattr__(self, name):
        # type: (str) -> Any
        if name.startswith("_"):
            raise AttributeError(name)
        facts = _client.hello()["facts"]
        if name not in facts:
            raise AttributeError("ctx has no `{}` under ctl, which runs without a Manager".format(name))
        if name == "operation":
            return Operation(facts[name])
        return Attributes(facts[name]) if isinstance(facts[name], dict) else facts[name]

    @property
    def logger(self):
        # type: () -> logging.Logger
        return logger()

    def send_event(self, event):
        # type: (Any) -> None
        _client.words("send_event", event)

    def get_resource(self, resource_path):
        # type: (str) -> bytes
        return base64.b64decode(_resource(resource_path, lambda: _client.call("resource", path=resource_path)))

    def download_resource(self, resource_path=None, target_path=None, **named):
        # type: (Optional[str], Optional[str], **Any) -> Any
        return _download("download_resource", resource_path, target_path, None, **named)


class Context(Common):
    plugin = Plugin()

    def __call__(self, command):
        # type: (str) -> Any
        import shlex

        return _client.call("command", arguments=shlex.split(command))

    def _end(self, which, name):
        # type: (str, str) -> End
        hello = _client.hello()
        if "this" not in hello or (hello["target"] is None) != (name in ("node", "instance")):
            raise NonRecoverableError("ctx.{} cannot be used in a {} context".format(name, hello["facts"]["type"]))
        return _end(hello[which]["instance"]["id"], hello[which])

    @property
    def node(self):
        # type: () -> Node
        return self._end("this", "node").node

    @property
    def instance(self):
        # type: () -> Instance
        return self._end("this", "instance").instance

    @property
    def source(self):
        # type: () -> End
        return self._end("this", "source")

    @property
    def target(self):
        # type: () -> End
        return self._end("target", "target")

    @property
    def capabilities(self):
        # type: () -> Capabilities
        return Capabilities(self.instance)

    def returns(self, value):
        # type: (Any) -> None
        _client.words("returns", value)

    def abort_operation(self, message=None):
        # type: (Any) -> None
        _client.words("abort_operation", message and _client.text(message))

    def retry_operation(self, message=None, retry_after=None):
        # type: (Any, Optional[float]) -> None
        _client.words("retry_operation", message and _client.text(message), retry_after)

    def get_resource_and_render(self, resource_path, template_variables=None):
        # type: (str, Optional[Dict[str, Any]]) -> bytes
        asked = {"path": resource_path, "variables": template_variables or {}}
        return base64.b64decode(_resource(resource_path, lambda: _client.call("resource", **asked)))

    def download_resource_and_render(self, resource_path=None, target_path=None, template_variables=None, **named):
        # type: (Optional[str], Optional[str], Optional[Dict[str, Any]], **Any) -> Any
        return _download("download_resource_and_render", resource_path, target_path, template_variables, **named)

    def download_directory(self, directory, target_path=None):
        # type: (str, Optional[str]) -> str
        import tempfile

        files = _client.call("folder", path=directory)
        if not files:
            raise NonRecoverableError("the blueprint has no folder `{}`".format(directory))
        target_path = target_path or tempfile.mkdtemp(dir=self.plugin.workdir)
        for entry in files:
            path = os.path.join(target_path, entry["path"])
            _client.write(path, entry["content"])
            if entry["executable"]:
                os.chmod(path, 0o755)
        return target_path
