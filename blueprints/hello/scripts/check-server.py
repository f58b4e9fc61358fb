"""Fails unless the page is served."""

import http.client

from cloudify import ctx

connection = http.client.HTTPConnection("127.0.0.1", ctx.instance.runtime_properties["port"], timeout=5)
connection.request("GET", "/")
status = connection.getresponse().status
if status != 200:
    ctx.abort_operation(f"the server answered {status}")
