"""The exceptions by which a script decides its operation's result."""

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional


class _Caused(Exception):
    def __init__(self, *args, **kwargs):
        # type: (*Any, **Any) -> None
        self.causes = kwargs.pop("causes", None) or []  # type: List[Dict[str, Any]]
        Exception.__init__(self, *(args or [kwargs.get("message", "")]))


class NonRecoverableError(_Caused):
    """Fails the operation at once."""


class RecoverableError(_Caused):
    """Asks for a retry."""

    def __init__(self, message="", retry_after=None, causes=None):
        # type: (Any, Optional[float], Any) -> None
        _Caused.__init__(self, message, causes=causes)
        self.retry_after = retry_after


class OperationRetry(RecoverableError):
    pass


class HttpException(NonRecoverableError):
    pass


class CommandExecutionException(Exception):
    pass


class TimeoutException(Exception):
    pass
