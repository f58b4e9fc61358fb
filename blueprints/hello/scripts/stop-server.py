"""Stops the web server, and waits until its port is free."""

import contextlib
import os
import signal
import socket
import time

from cloudify import ctx

stored = ctx.instance.runtime_properties
if "pid" in stored:
    # After a reboot the id may be another process's, so only a server that answers is signalled.
    with contextlib.suppress(ConnectionError, ProcessLookupError):
        for _ in range(500):
            socket.create_connection(("127.0.0.1", stored["port"])).close()
            os.kill(stored["pid"], signal.SIGTERM)
            time.sleep(0.01)
        ctx.abort_operation("the server did not stop")
    del stored["pid"]
