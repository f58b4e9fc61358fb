"""Finds the function that an operation names, and calls it."""

from __future__ import annotations

import contextlib
import importlib
import sys
import types

import fabric
from cloudify import ctx
from cloudify._run import load
from cloudify.exceptions import NonRecoverableError
from cloudify.state import ctx_parameters as inputs

from . import api, connection

# Other names under which tasks import the same things.
ALIASES = {
    "fabric2": fabric,
    "fabric2.connection": connection,
    "invoke": fabric,
    "invoke.exceptions": connection,
    "fabric.context_managers": api,
    "fabric.decorators": api,
    "fabric.operations": api,
    "fabric.state": api,
}


def from_blueprint(path: str) -> types.ModuleType:
    return load(ctx.get_resource(path), path, "fabfile", path)


def by_name(name: str) -> types.ModuleType:
    """A module that Python can import, or else the blueprint's file of that name."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as missing:
        if not f"{name}.".startswith(f"{missing.name}."):
            raise
    try:
        source = ctx.get_resource(name.replace(".", "/") + ".py")
    except NonRecoverableError:
        raise NonRecoverableError(f"neither Python nor the blueprint has the module `{name}`") from None
    return load(source, name, name, name)


def main() -> None:
    sys.modules.update(ALIASES)
    if ctx.task_name.endswith("run_task"):
        place, name = inputs.tasks_file, inputs.task_name
        module = from_blueprint(place)
    else:
        place, _, name = inputs.task_mapping.rpartition(".")
        module = by_name(place or name)
    function = getattr(module, name, None)
    if not callable(function):
        raise NonRecoverableError(f"`{place}` has no task `{name}`")
    first = [connection.Connection()] if getattr(function, "takes_connection", False) else []
    result = function(*first, **inputs.get("task_properties") or {})
    # Only JSON can be a result.
    if isinstance(result, (str, int, float, list, dict)):
        with contextlib.suppress(TypeError, ValueError):
            ctx.returns(result)
