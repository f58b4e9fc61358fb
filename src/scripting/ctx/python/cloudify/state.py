"""An operation's inputs, as a mapping and as attributes."""

from . import _client, ctx
from ._stored import Attributes

ctx_parameters = Attributes(_client.hello()["inputs"], ctx=ctx)


class _Current(object):
    def get_ctx(self):
        # type: () -> object
        return ctx

    def get_parameters(self):
        # type: () -> object
        return ctx_parameters


current_ctx = _Current()
