"""Stands in for `cloudify_types`, which only a Manager has. Plugins import it for one or two of their tasks."""

from __future__ import annotations

import importlib.machinery
import sys
import types
from typing import Any, NoReturn

from ctl_library import cloudify

PACKAGE = "cloudify_types"
CONSTANTS = {"SHARED_RESOURCE_TYPE": "cloudify.nodes.SharedResource", "WORKFLOW_EXECUTION_TIMEOUT": 900}


class Absent(types.ModuleType):
    """Any function can be imported from it, and fails when it is called."""

    def __getattr__(self, name: str) -> Any:
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name.startswith("__") or name.isupper():
            raise AttributeError(name)

        def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
            message = f"ctl does not support `{self.__name__}.{name}`, which is part of a Manager"
            raise cloudify("exceptions").NonRecoverableError(message)

        return refuse


class Finder:
    def find_spec(self, name: str, *_where: Any) -> importlib.machinery.ModuleSpec | None:
        loader: Any = self
        is_ours = name.partition(".")[0] == PACKAGE
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> Absent:
        return Absent(spec.name)

    def exec_module(self, _module: Absent) -> None:
        """It has no code."""


def stand_in() -> None:
    """It comes last, so the real package wins where there is one."""
    finder: Any = Finder()
    sys.meta_path.append(finder)
