"""Starts a web server that outlives ctl, and stores its port and process id."""

import functools
import http.server
import os
import socket

from cloudify import ctx
from cloudify.state import ctx_parameters as inputs


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


stored = ctx.instance.runtime_properties
if "pid" not in stored or not is_listening(stored["port"]):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=inputs.folder)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", ctx.node.properties["port"]), handler)
    pid = os.fork()
    if pid == 0:
        os.chdir("/")
        server.serve_forever()
    stored.update(pid=pid, port=server.server_port)
ctx.logger.info("listening on port %d", stored["port"])
