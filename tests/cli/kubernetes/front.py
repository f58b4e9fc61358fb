"""A TLS front for the lab's API server, an OIDC provider and an HTTP proxy, which log who comes through them.

It runs in a folder with `server.crt`, `server.key` and `ca.crt`, and prints its two ports.
"""

import base64
import http.client
import http.server
import json
import os
import select
import socket
import ssl
import threading
import time

API = os.environ["LAB_KUBE_SERVER"].removeprefix("https://")
ADMINISTRATOR = ssl.create_default_context(cafile=os.environ["LAB_KUBE_CA"])
ADMINISTRATOR.load_cert_chain(os.environ["LAB_KUBE_CERT"], os.environ["LAB_KUBE_KEY"])
spent = set()


def log(line):
    with open(os.environ["TRACE"], "a") as trace:
        trace.write(line + "\n")


class Front(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def issue(self, form):
        """Each refresh token is good once."""
        token = form.decode().partition("refresh_token=")[2].partition("&")[0]
        if token in spent:
            return self.answer(400, b'{"error": "invalid_grant"}')
        spent.add(token)
        claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + 600}).encode()).decode()
        issued = {"id_token": f"a.{claims.rstrip('=')}.c", "refresh_token": token + "x", "access_token": "unused"}
        return self.answer(200, json.dumps(issued).encode())

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/.well-known/openid-configuration":
            return self.answer(200, json.dumps({"token_endpoint": f"https://{self.headers['Host']}/token"}).encode())
        if self.path == "/token":
            return self.issue(body)
        subject = (self.connection.getpeercert() or {}).get("subject")
        log(f"certificate {subject}, {self.headers['Authorization']}, as {self.headers['Impersonate-User']}")
        if "watch=true" in self.path:
            return self.answer(403, b"{}")
        api = http.client.HTTPSConnection(API, context=ADMINISTRATOR)
        api.request(self.command, self.path, body, {"Content-Type": self.headers.get("Content-Type", "")})
        reply = api.getresponse()
        return self.answer(reply.status, reply.read())

    do_GET = do_POST = do_PATCH = relay


class Proxy(http.server.BaseHTTPRequestHandler):
    def do_CONNECT(self):
        """Whatever host is asked for, it leads to the front."""
        log(f"proxy to {self.path}, {self.headers['Proxy-Authorization']}")
        with socket.create_connection(front.server_address) as far:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: far, far: self.connection}
            while True:
                ready = select.select(other, [], [])[0][0]
                data = ready.recv(65536)
                if not data:
                    return
                other[ready].sendall(data)


front = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front)
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.crt")
tls.load_cert_chain("server.crt", "server.key")
tls.verify_mode, tls.verify_flags = ssl.CERT_OPTIONAL, 0
front.socket = tls.wrap_socket(front.socket, server_side=True, do_handshake_on_connect=False)
proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=proxy.serve_forever, daemon=True).start()
with open("ports", "w") as ports:
    ports.write(f"{front.server_port} {proxy.server_port}")
print("ready", flush=True)
front.serve_forever()
