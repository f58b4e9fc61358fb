"""Runs a script as `__main__`, and tells ctl of the exceptions that decide an operation's result."""

import sys
import traceback
import types

from . import _client, _stored
from .exceptions import NonRecoverableError, RecoverableError

MYPY = False
if MYPY:
    from typing import Callable


def guard(work):
    # type: (Callable[[], object]) -> None
    try:
        try:
            work()
        finally:
            _stored.save_all()
    except (NonRecoverableError, RecoverableError) as error:
        retry_after = getattr(error, "retry_after", None)
        message = "; ".join([str(error)] + [str(cause.get("message", cause)) for cause in error.causes])
        _client.call("raise", message=message, retry=isinstance(error, RecoverableError), retry_after=retry_after)
        sys.exit(1)
    except Exception:
        kind, value, trace = sys.exc_info()
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        traceback.print_exception(kind, value, trace)
        sys.exit(1)


def main():
    # type: () -> None
    """The arguments are the script's path, and its name in the blueprint."""
    path, name = sys.argv[1:3]
    sys.argv[:] = [path]
    with open(path, "rb") as script:
        source = script.read()

    def run():
        # type: () -> None
        import linecache

        lines = source.decode("utf-8", "replace").splitlines(True)
        linecache.cache[name] = (len(source), None, lines, name)
        module = types.ModuleType("__main__")
        module.__file__ = path
        sys.modules["__main__"] = module
        eval(compile(source, name, "exec", 0, True), module.__dict__)
        workflows = sys.modules.get("cloudify.workflows")
        if workflows:
            workflows.ctx.finish()

    guard(run)
