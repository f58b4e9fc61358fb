"""The fork server. Each operation gets a process of its own, since plugins put credentials in `os.environ`."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import select
import socket
import sys
import traceback
from typing import Callable, NoReturn


def serve(folder: str, run: Callable[[str], int]) -> None:
    """Returns when ctl closes this process's input."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/socket")
    listener.listen(socket.SOMAXCONN)
    os.write(1, b"\n")
    _point_at(os.devnull, 1, 2)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as asker:
            leader, _, task = asker.makefile().readline().partition(" ")
            module, _, address = task.partition(" ")
            if module not in sys.modules:
                # The child imports it again, and reports why that fails.
                with contextlib.suppress(BaseException):
                    importlib.import_module(module)
                # Otherwise each child's collector copies every page.
                gc.freeze()
            if address and os.fork() == 0:
                listener.close()
                _work(asker, int(leader), address, run)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _point_at(path: str, *numbers: int) -> None:
    opened = os.open(path, os.O_RDWR if path == os.devnull else os.O_WRONLY)
    for number in numbers:
        os.dup2(opened, number)
    os.close(opened)


def _work(asker: socket.socket, leader: int, address: str, run: Callable[[str], int]) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, leader)
        _point_at(os.devnull, 0)
        for number in (1, 2):
            _point_at(f"/proc/{leader}/fd/{number}", number)
        status = run(address)
        # While this process holds the pipes, ctl takes it for a daemon, and starts a reader for each.
        _point_at(os.devnull, 1, 2)
        asker.send(bytes([status]))
    except BaseException:  # noqa: BLE001 - the child must never return into the server's loop
        traceback.print_exc()
    finally:
        os._exit(status)
