"""Stands in for a Manager's REST client. Only its secrets exist."""

from cloudify_rest_client.exceptions import CloudifyClientError

from . import _client
from ._stored import Attributes
from .exceptions import NonRecoverableError

MYPY = False
if MYPY:
    from typing import Any, List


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
        raise NonRecoverableError("`{}` needs a Cloudify Manager; ctl's client has only `secrets`".format(self._name))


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


class _Client(_Absent):
    secrets = _Secrets("get_rest_client().secrets")


def get_rest_client(*_args, **_kwargs):
    # type: (*Any, **Any) -> Any
    return _Client("get_rest_client()")


def __getattr__(name):
    # type: (str) -> Any
    return getattr(_Absent("cloudify.manager"), name)
