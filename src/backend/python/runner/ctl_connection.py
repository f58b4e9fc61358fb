"""Talks to ctl on this machine's loopback address, past any proxy."""

from __future__ import annotations

import _thread
import contextlib
import json
import os
import signal
import socket
from typing import Any

HOST = "127.0.0.1"
port = 0
token = ""


class Refused(Exception):
    """ctl has answered with an error."""


def connect(address: str) -> None:
    """`address` is a URL that ends in this operation's token."""
    global port, token
    start, _, token = address.strip().rpartition("/")
    port = int(start.rpartition(":")[2])
    # Unlike `threading`, this does not wait for the thread to start.
    _thread.start_new_thread(_end_with_ctl, (_send("GET", "/alive", b""),))


def _end_with_ctl(connection: socket.socket) -> None:
    """Nothing that the plugin did from then on could be recorded."""
    with contextlib.suppress(OSError):
        connection.recv(1)
    os.killpg(0, signal.SIGKILL)


def _send(method: str, path: str, body: bytes) -> socket.socket:
    head = f"{method} {path} HTTP/1.0\r\nExecution-Token: {token}\r\nContent-Length: {len(body)}\r\n\r\n"
    connection = socket.socket()
    # The plugin may have set a default, and a workflow's operations take as long as they take.
    connection.settimeout(None)
    connection.connect((HOST, port))
    connection.sendall(head.encode() + body)
    return connection


def exchange(method: str, path: str, body: str) -> tuple[int, bytes]:
    """Gives the reply's status and body."""
    with _send(method, path, body.encode()) as connection:
        reply = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    head, _, text = reply.partition(b"\r\n\r\n")
    if not head:
        raise Refused("ctl has ended")
    return int(head.split(b" ", 2)[1]), text


def request(method: str, path: str, body: str) -> Any:
    status, text = exchange(method, path, body)
    if status // 100 != 2:
        raise Refused(text.decode(errors="replace"))
    return json.loads(text) if text else None


def post(message: dict[str, Any]) -> Any:
    reply = request("POST", "/" + token, json.dumps(message, default=str))
    if reply["type"] == "error":
        raise Refused(reply["payload"]["message"])
    return reply["payload"]


def call(what: str, **fields: Any) -> Any:
    """One of the calls that ctl answers for scripts too."""
    return post(dict(fields, call=what))
