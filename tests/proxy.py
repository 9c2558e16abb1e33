"""A loopback relay to one loopback server, which can lose connections and replies."""

import random
import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """With `status`, it is an HTTP proxy that gives that answer to CONNECT, whatever the name."""

    daemon_threads = True

    def __init__(self, target, *, status=None, loss=0.0, seed=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.status, self.loss = int(target.rpartition(":")[2]), status, loss
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.random, self.requests, self.cuts = random.Random(seed), [], 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay, near = self.server, self.request
        with suppress(OSError):
            if relay.status:
                relay.requests.append(near.recv(4096).decode())
                near.sendall(f"HTTP/1.0 {relay.status} Answer\r\n\r\n".encode())
            if relay.status in (None, 200):
                with socket.create_connection(("127.0.0.1", relay.port)) as far:
                    self.pump({near: far, far: near})

    def pump(self, other):
        for end in other:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while ready := select.select(list(other), [], [], 60)[0]:
            if not (chunk := ready[0].recv(2**22)):
                return
            if self.server.random.random() < self.server.loss:
                self.server.cuts += 1
                return
            other[ready[0]].sendall(chunk)
