"""A resolver and some servers for egress.sh, in its own network namespace. Logs what reaches it."""
import http.server
import socket
import socketserver
import struct
import sys
import threading

PUBLIC, OTHER, PRIVATE = sys.argv[2:5]
TYPE_A, NO_ERROR, NO_SUCH_NAME = 1, 0x8180, 0x8183
NAMES = {"allowed.test": PUBLIC, "api.allowed.test": PUBLIC, "other.test": OTHER,
         "private.test": PRIVATE, "loopback.test": "127.0.0.1"}
log = open(sys.argv[1], "a", buffering=1)
rebinding = iter([PUBLIC])


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, wants_address = ".".join(labels), query[at + 2] == TYPE_A
        print("lookup", name, file=log)
        address = NAMES.get(name)
        if name == "rebind.test":
            address = next(rebinding, PRIVATE) if wants_address else PUBLIC
        record = b""
        if address and wants_address:
            record = struct.pack("!HHHIH", 0xC00C, TYPE_A, 1, 0, 4) + socket.inet_aton(address)
        header = struct.pack("!5H", NO_ERROR if address else NO_SUCH_NAME, 1, bool(record), 0, 0)
        channel.sendto(query[:2] + header + query[12:at + 5] + record, self.client_address)


class Site(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        print("request", self.connection.getsockname()[0], file=log)


class Echo(socketserver.StreamRequestHandler):
    """Speaks first, and answers only after the caller's half-close."""

    def handle(self):
        self.wfile.write(b"hello ")
        self.wfile.write(self.rfile.read())


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    request_queue_size = 256


for server in (socketserver.UDPServer(("127.0.0.1", 53), Resolver), Server(("", 8080), Site),
               Server(("", 7000), Echo)):
    threading.Thread(target=server.serve_forever).start()
print("ready", file=log)
