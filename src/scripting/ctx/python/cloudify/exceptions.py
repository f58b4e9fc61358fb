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
    """A resource is missing, which a Manager's file server reports by HTTP."""

    def __init__(self, url="", code=None, message="", causes=None):
        # type: (Any, Optional[int], Any, Any) -> None
        NonRecoverableError.__init__(self, message or url, causes=causes)
        self.url, self.code, self.message = url, code, message


class CommandExecutionError(RuntimeError):
    """A command could not be started."""

    def __init__(self, command="", error=None):
        # type: (Any, Any) -> None
        RuntimeError.__init__(self, "cannot run `{}`: {}".format(command, error))
        self.command, self.error = command, error


class CommandExecutionException(Exception):
    """A command has failed."""

    def __init__(self, command="", error=None, output=None, code=None):
        # type: (Any, Any, Any, Optional[int]) -> None
        Exception.__init__(self, command, error, output, code)
        self.command, self.error, self.output, self.code = command, error, output, code

    def __str__(self):
        # type: () -> str
        if self.code is None:
            return str(self.command)
        return "{!r} exited with status {}: {!r}".format(self.command, self.code, self.error)


class TimeoutException(Exception):
    pass
