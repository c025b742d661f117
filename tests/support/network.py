"""What may stand between the agent and a server: TLS under a company's own authority, and a SOCKS proxy."""

import select
import socket
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.support.server import ModelServer


class TlsServer(ModelServer):
    def __init__(self, *names):
        self.authority = trustme.CA()
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("127.0.0.1", *names).configure_cert(self._context)
        super().__init__()
        self.origin = f"https://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    def get_request(self):
        connection, address = super().get_request()
        return self._context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address


class SocksProxy(socketserver.ThreadingTCPServer):
    """Leads every host name to one server on loopback."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), SocksHandler)
        self.target, self.hosts = target.server_address, []
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up when they do not trust the server."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class SocksHandler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(100)
        client.sendall(b"\5\0")
        self.server.hosts.append(client.recv(300)[5:-2].decode())
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as target:
            other_end = {client: target, target: client}
            while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(1 << 16):
                other_end[ready].sendall(data)


class Site(ThreadingHTTPServer):
    """Answers any request with its own first line and body. It also serves as an HTTP proxy that leads to itself."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), SiteHandler)
        self.seen, self.port = [], self.server_port
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class SiteHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, self.headers["Proxy-Authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def do_GET(self):
        self.server.seen.append((self.requestline, self.headers["Proxy-Authorization"]))
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        answer = b"served %b %b" % (self.path.encode(), body)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(answer), answer))

    do_POST = do_GET
