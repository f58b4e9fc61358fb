"""The `ctx` command on a remote host. ctl reads the arguments, so they mean what they mean locally."""

import json
import os
import sys

from . import _client
from .exceptions import NonRecoverableError


def _print(descriptor, text):
    # type: (int, str) -> None
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(text.encode("utf-8"))


def main():
    # type: () -> None
    arguments = [_client.text(getattr(os, "fsencode", str)(word)) for word in sys.argv[1:]]
    try:
        reply = _client.post({"call": "command", "arguments": arguments})
        printed = _client.result(reply)
    except (NonRecoverableError, EnvironmentError) as error:
        _print(2, "ctx: " + _client.text(error) + "\n")
        sys.exit(1)
    if reply["type"] == "stop_operation":
        _print(2, printed["message"] + "\n")
        sys.exit(1)
    wants_json = reply["type"] == "file" and {"-j", "--json-output"}.intersection(arguments)
    _print(1, json.dumps(printed) if wants_json else printed)
