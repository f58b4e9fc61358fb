"""Tells ctl what a script leaves when it ends: its runtime properties, and an exception that decides its result."""

import atexit
import os
import sys
import traceback

from . import _client, _stored
from .exceptions import NonRecoverableError, RecoverableError

MYPY = False
if MYPY:
    from typing import Any

_PROCESS = os.getpid()


def _report(kind, error, trace):
    # type: (Any, BaseException, Any) -> None
    if os.getpid() == _PROCESS and isinstance(error, (NonRecoverableError, RecoverableError)):
        causes = [cause.get("message", cause) if isinstance(cause, dict) else cause for cause in error.causes]
        message = "; ".join([_client.text(part) for part in [error] + causes])
        retry_after = getattr(error, "retry_after", None)
        _client.call("raise", message=message, retry=isinstance(error, RecoverableError), retry_after=retry_after)
        return
    # The frames that only start the script are of no use to its author.
    while trace and trace.tb_frame.f_code.co_name in ("<module>", "main", "load") and _is_ours(trace.tb_frame):
        trace = trace.tb_next
    traceback.print_exception(kind, error, trace)


def _is_ours(frame):
    # type: (Any) -> bool
    return bool(frame.f_code.co_filename == "<string>" or frame.f_globals.get("__name__", "").endswith("._run"))


def _save():
    # type: () -> None
    """An exception here would not change the exit status, so ctl is told of it."""
    if os.getpid() == _PROCESS:
        try:
            _stored.save_all()
        except (NonRecoverableError, TypeError, ValueError) as error:
            _client.call("raise", message="cannot store the runtime properties: " + _client.text(error), retry=False)


def watch():
    # type: () -> None
    sys.excepthook = _report
    atexit.register(_save)
