"""Fabric 1's functions, over one connection whose settings are `env`."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from cloudify.exceptions import NonRecoverableError

from .connection import Connection, Result, path_word


class _Environment(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        return self.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class _Output(str):
    """A command's output, with the attributes of its result."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("result"), name)


class _Paths(list[str]):
    failed: tuple[str, ...] = ()
    succeeded = True


_connection = Connection()
env = _connection.settings = _Environment(_connection.settings)
cd = _connection.cd
prefix = _connection.prefix


def task(function: Any = None, **_options: Any) -> Any:
    return function if callable(function) else task


def abort(message: str) -> None:
    raise NonRecoverableError(message)


@contextlib.contextmanager
def settings(*managers: AbstractContextManager[Any], **changes: Any) -> Iterator[None]:
    before = {name: env.get(name) for name in changes}
    env.update(changes)
    try:
        with contextlib.ExitStack() as stack:
            for manager in managers:
                stack.enter_context(manager)
            yield
    finally:
        env.update(before)


def hide(*groups: str) -> AbstractContextManager[None]:
    streams = {"stdout", "stderr"} if {"everything", "output"}.intersection(groups) else set(groups)
    return settings(hidden=sorted(streams.union(env.hidden or ())))


def warn_only() -> AbstractContextManager[None]:
    return settings(warn_only=True)


def quiet() -> AbstractContextManager[None]:
    return settings(hide("everything"), warn_only=True)


def shell_env(**variables: str) -> AbstractContextManager[None]:
    return settings(shell_env={**(env.shell_env or {}), **variables})


def _output(result: Result) -> Any:
    result.stdout, result.stderr = result.stdout.strip(), result.stderr.strip()
    output = _Output(result.stdout)
    output.__dict__["result"] = result
    return output


def _options(quiet: bool = False, warn_only: bool = False, user: Any = None, **_rest: Any) -> dict[str, Any]:
    hidden = [stream for stream in ("stdout", "stderr") if quiet or stream in (env.hidden or ())]
    return {"warn": quiet or warn_only, "hide": len(hidden) == 2 or "".join(hidden), "user": user}


def run(command: str, **options: Any) -> Any:
    return _output(_connection.run(command, **_options(**options)))


def sudo(command: str, **options: Any) -> Any:
    return _output(_connection.sudo(command, **_options(**options)))


def local(command: str, capture: bool = False, **_options: Any) -> Any:
    return _output(_connection.local(command, hide=capture, warn=env.warn_only))


def put(local_path: Any, remote_path: Any = None, use_sudo: bool = False, mode: Any = None, **_options: Any) -> _Paths:
    remote = _connection.put(local_path, remote_path, use_sudo).remote
    if mode is not None:
        (sudo if use_sudo else run)(f"chmod {mode if isinstance(mode, str) else format(mode, 'o')} {path_word(remote)}")
    return _Paths([remote])


def get(remote_path: str, local_path: Any = None, use_sudo: bool = False, **_options: Any) -> _Paths:
    if use_sudo:
        raise NonRecoverableError("ctl does not support `get(use_sudo=True)`; use `sudo('cat PATH')`")
    if not isinstance(local_path, io.TextIOBase):
        return _Paths([_connection.get(remote_path, local_path).local])
    local_path.write(_connection.get(remote_path, io.BytesIO()).local.getvalue().decode())
    return _Paths()
