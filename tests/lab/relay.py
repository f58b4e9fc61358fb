"""relay.py PID PORT: listens on the caller's loopback, then moves into the network of PID and connects there."""

import asyncio
import ctypes
import os
import socket
import sys

pid, port = map(int, sys.argv[1:])
listener = socket.create_server(("127.0.0.1", port), backlog=1024)
if ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/net", os.O_RDONLY), 0):
    sys.exit("setns failed")


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    except OSError:
        pass
    writer.close()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        writer.close()
        return
    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(serve, sock=listener, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
