"""floor.py NAMESPACE COUNT: the least that applying ConfigMaps can cost, as bare requests on 32 connections."""

import os
import socket
import ssl
import sys
import threading

namespace, count = sys.argv[1], int(sys.argv[2])
host, port = os.environ["LAB_KUBE_SERVER"].removeprefix("https://").split(":")
tls = ssl.create_default_context(cafile=os.environ["LAB_KUBE_CA"])
numbers, done = iter(range(count)), []


def send():
    plain = socket.create_connection((host, int(port)))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = tls.wrap_socket(plain, server_hostname=host)
    reply = connection.makefile("rb")
    for number in numbers:
        name = f"cm-{number:05d}"
        body = (
            f'{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"{name}"}},"data":{{"key":"value-{number}"}}}}'
        )
        connection.sendall(
            f"PATCH /api/v1/namespaces/{namespace}/configmaps/{name}?fieldManager=floor HTTP/1.1\r\nHost: {host}\r\n"
            f"Authorization: Bearer {os.environ['LAB_KUBE_TOKEN']}\r\nContent-Type: application/apply-patch+yaml\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        status, length = reply.readline(), None
        while header := reply.readline().strip().lower():
            if header.startswith(b"content-length:"):
                length = int(header.partition(b":")[2])
        assert status.split()[1] == b"201" and length is not None, status
        done.append(reply.read(length))


threads = [threading.Thread(target=send) for _ in range(32)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
sys.exit(len(done) != count)
