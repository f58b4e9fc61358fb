"""The dictionaries behind properties, runtime properties and inputs."""

import json
import os

from . import _client
from .exceptions import NonRecoverableError

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterable, List, Set, Tuple

_loaded = []  # type: List[RuntimeProperties]
_CHANGING_ONE = ("__delitem__", "pop", "setdefault")
_CHANGING_ANY = ("__ior__", "clear", "popitem")
_IMMUTABLE = (type(None), bool, int, float, bytes, type(json.loads('""')))


# To a script that the fabric plugin runs, `a.b` is the key `b` of the value of `a`.
_HAS_DOTTED_KEYS = "CTX_DOTTED_KEYS" in os.environ


class Plain(dict):  # type: ignore[type-arg]
    """Copies and pickles as an ordinary dictionary."""

    def __reduce_ex__(self, protocol):
        # type: (Any) -> Tuple[Any, ...]
        return dict, (dict(self),)

    def __missing__(self, key):
        # type: (Any) -> Any
        if not _HAS_DOTTED_KEYS or "." not in key:
            raise KeyError(key)
        outer, _, last = key.rpartition(".")
        mapping = self[outer]
        return (mapping if isinstance(mapping, dict) else {})[last]

    def get(self, key, default=None):
        # type: (Any, Any) -> Any
        try:
            return self[key]
        except KeyError:
            return default

    def get_all(self):
        # type: () -> Dict[str, Any]
        return dict(self)


class Attributes(Plain):
    def __getattr__(self, name):
        # type: (str) -> Any
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name)


class ReadOnly(Plain):
    pass


class RuntimeProperties(Plain):
    """A change to a key is durable when it returns. A change inside a value is saved with the next, or at the end.

    A change to a key that another operation has changed meanwhile waits for `update`, or for the end.
    """

    def __init__(self, instance):
        # type: (str) -> None
        self._instance = instance
        self._saved = {}  # type: Dict[str, str]
        # The keys that may come to differ from what is saved without a call of this class.
        self._unsure = set()  # type: Set[str]
        self.dirty = False
        self.reload()
        _loaded.append(self)

    def __setitem__(self, key, value):
        # type: (Any, Any) -> None
        path = key.split(".") if _HAS_DOTTED_KEYS else [key]
        mapping = self
        for outer in path[:-1]:
            mapping = dict.setdefault(mapping, outer, {})
        dict.__setitem__(mapping, path[-1], value)
        self._save_with(path[:1])

    def update(self, *args, **kwargs):
        # type: (*Any, **Any) -> None
        given = dict(*args, **kwargs)
        dict.update(self, given)
        self._save_with(given)

    def _save_with(self, touched):
        # type: (Iterable[str]) -> None
        self._save("hold_back", [name for name in touched if name not in self._unsure] + list(self._unsure))

    def _set_changed(self):
        # type: () -> None
        """Scripts call this after a change inside a value."""
        self.save("hold_back")

    def reload(self):
        # type: () -> None
        dict.clear(self)
        dict.update(self, _client.call("runtime_properties", instance=self._instance))
        self._saved = {name: _client.dumps(value) for name, value in self.items()}
        self._unsure = {name for name, value in self.items() if not isinstance(value, _IMMUTABLE)}

    def save(self, if_stale="overwrite"):
        # type: (str) -> bool
        """Sends only the keys that changed, and tells whether all were written.

        A key is stale if another operation has changed it since this one read it. `if_stale` is `overwrite`,
        `hold_back` to write only the other keys, or `refuse` to write none.
        """
        return self._save(if_stale, list(self) + [name for name in self._saved if name not in self])

    def _save(self, if_stale, names):
        # type: (str, List[str]) -> bool
        self._unsure.update(names)
        now = {name: _client.dumps(self[name]) for name in names if name in self}
        changed = [name for name, text in now.items() if self._saved.get(name) != text]
        deleted = [name for name in names if name in self._saved and name not in now]
        is_whole = not (changed or deleted) or self._send(if_stale, now, changed, deleted)
        for name in names:
            if self._saved.get(name) == now.get(name) and isinstance(dict.get(self, name), _IMMUTABLE):
                self._unsure.discard(name)
        return is_whole

    def _send(self, if_stale, now, changed, deleted):
        # type: (str, Dict[str, str], List[str], List[str]) -> bool
        changes = {
            "set": {name: json.loads(now[name]) for name in changed},
            "delete": [_client.text(name) for name in deleted],
            "seen": {name: json.loads(self._saved[name]) for name in changed + deleted if name in self._saved},
            "if_stale": if_stale,
        }
        stale = _client.call("store", instance=self._instance, changes=changes)
        if stale and if_stale == "refuse":
            return False
        for name in changed + deleted:
            if _client.text(name) not in stale:
                self._saved.pop(name, None)
                self._saved.update({name: now[name]} if name in now else {})
        return not stale

    def merge(self, on_conflict):
        # type: (Callable[[Any, Any], Any]) -> None
        """Stores what `on_conflict` makes of this copy and the latest, asking again if another write came between."""
        mine = _client.dumps(self)
        while True:
            self.reload()
            merged = dict(on_conflict(json.loads(mine), json.loads(_client.dumps(self))))
            dict.clear(self)
            dict.update(self, merged)
            if self.save("refuse"):
                return


def _saving(name):
    # type: (str) -> Callable[..., Any]
    def method(self, *args, **kwargs):
        # type: (RuntimeProperties, *Any, **Any) -> Any
        outcome = getattr(dict, name)(self, *args, **kwargs)
        if name in _CHANGING_ONE:
            self._save_with(args[:1])
        else:
            self.save("hold_back")
        return outcome

    return method


def _refuse(*_args, **_kwargs):
    # type: (*Any, **Any) -> None
    raise NonRecoverableError("a node's properties are read-only; use ctx.instance.runtime_properties")


for _name in _CHANGING_ONE + _CHANGING_ANY:
    setattr(RuntimeProperties, _name, _saving(_name))
for _name in _CHANGING_ONE + _CHANGING_ANY + ("__setitem__", "update"):
    setattr(ReadOnly, _name, _refuse)


def save_all():
    # type: () -> None
    while _loaded:
        _loaded.pop().save()
