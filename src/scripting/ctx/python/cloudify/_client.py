"""Talks to ctl at CTX_SOCKET_URL."""

import base64
import json
import os
import socket

from .exceptions import NonRecoverableError

MYPY = False
if MYPY:
    from typing import Any, Dict, List

_greeting = []  # type: List[Dict[str, Any]]


def _plain(value):
    # type: (Any) -> Any
    if isinstance(value, bytes):
        return value.decode("utf-8")
    raise TypeError("ctl can only take JSON values, not " + type(value).__name__)


def text(value):
    # type: (Any) -> str
    """`str`, but safe on Python 2 whatever the characters."""
    if isinstance(value, BaseException) and len(value.args) == 1:
        value = value.args[0]
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else type(b"".decode())(value)


def dumps(value):
    # type: (Any) -> str
    return json.dumps(value, default=_plain, allow_nan=False)


def post(request):
    # type: (Dict[str, Any]) -> Dict[str, Any]
    """A bare socket: urllib takes longer to import than a call does, and obeys proxy variables."""
    url = os.environ.get("CTX_SOCKET_URL")
    if not url:
        why = os.environ.get("CTX_UNAVAILABLE", "CTX_SOCKET_URL is not set: ctx works inside an operation's script")
        raise NonRecoverableError(why)
    address, _, path = url[len("http://") :].partition("/")
    host, _, port = address.rpartition(":")
    body = dumps(request).encode("ascii")
    head = "POST /{} HTTP/1.0\r\nContent-Length: {}\r\n\r\n".format(path, len(body))
    connection = socket.socket()
    try:
        connection.connect((host, int(port)))
        connection.sendall(head.encode("ascii") + body)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()
    parsed = json.loads(reply.partition(b"\r\n\r\n")[2].decode("utf-8"))  # type: Dict[str, Any]
    return parsed


def result(reply):
    # type: (Dict[str, Any]) -> Any
    payload = reply["payload"]
    if reply["type"] == "error":
        raise NonRecoverableError(payload["message"])
    if reply["type"] != "file":
        return payload
    # On a remote host the file comes here to be written.
    target = payload["target"]
    if not target:
        import tempfile

        handle, target = tempfile.mkstemp(suffix="-" + payload["name"], dir=os.environ.get("CTX_DOWNLOADS"))
        os.close(handle)
    write(target, payload["content"])
    return text(os.path.abspath(_native(target)))


def _native(path):
    # type: (str) -> bytes
    """A host's locale may be unable to spell the name."""
    return path if isinstance(path, bytes) else path.encode("utf-8", "surrogateescape")


def write(path, encoded):
    # type: (str, str) -> None
    folder = os.path.dirname(_native(path))
    if folder and not os.path.isdir(folder):
        os.makedirs(folder)
    with open(_native(path), "wb") as target:
        target.write(base64.b64decode(encoded))


def words(*args):
    # type: (*Any) -> Any
    return result(post({"args": args}))


def call(what, **fields):
    # type: (str, **Any) -> Any
    return result(post(dict(fields, call=what)))


def hello():
    # type: () -> Dict[str, Any]
    """What does not change while the script runs."""
    if not _greeting:
        _greeting.append(call("hello"))
    return _greeting[0]
