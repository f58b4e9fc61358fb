"""An operation's inputs, as a mapping and as attributes."""

from . import _client, ctx
from ._stored import Attributes

MYPY = False
if MYPY:
    from typing import Any

ctx_parameters = Attributes(_client.hello()["inputs"], ctx=ctx)


class _Current(object):
    def get_ctx(self):
        # type: () -> object
        return ctx

    def get_parameters(self):
        # type: () -> object
        return ctx_parameters


current_ctx = _Current()


class _OfWorkflow(object):
    """Stands for an object of `cloudify.workflows`, which only a workflow's script can import."""

    def __init__(self, name):
        # type: (str) -> None
        self._name = name

    def _find(self):
        # type: () -> Any
        from . import workflows

        return getattr(workflows, self._name)

    def __getattr__(self, name):
        # type: (str) -> Any
        return getattr(self._find(), name)

    def __getitem__(self, key):
        # type: (str) -> Any
        return self._find()[key]


workflow_ctx = _OfWorkflow("ctx")
workflow_parameters = _OfWorkflow("parameters")
