"""Prints COUNT free loopback ports, from below the ephemeral range so that no outgoing connection takes one first."""

import random
import socket
import sys

count = int(sys.argv[1])
held: list[socket.socket] = []
for port in random.sample(range(20000, 32000), 2000):
    candidate = socket.socket()
    try:
        candidate.bind(("127.0.0.1", port))
    except OSError:
        continue
    held.append(candidate)
    if len(held) == count:
        break
print(*(each.getsockname()[1] for each in held))
