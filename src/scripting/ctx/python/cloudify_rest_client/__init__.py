"""Lets scripts catch the client's errors. There is no Manager to make a client for."""

MYPY = False
if MYPY:
    from typing import Any


def CloudifyClient(*_args, **_kwargs):
    # type: (*Any, **Any) -> Any
    from cloudify.exceptions import NonRecoverableError

    raise NonRecoverableError("`CloudifyClient` needs a Cloudify Manager; for secrets, use `get_rest_client()`")
