"""The parts of Fabric 1 and 2 that a task uses, carried out by ctl. `fabric2` and `invoke` name this package too."""

from __future__ import annotations

from typing import Any

from .connection import Connection, Result, UnexpectedExit

__all__ = ["Connection", "Result", "UnexpectedExit", "task"]


def task(function: Any = None, **_options: Any) -> Any:
    """Marks a function that takes a `Connection` first."""
    if not callable(function):
        return task
    function.takes_connection = True
    return function
