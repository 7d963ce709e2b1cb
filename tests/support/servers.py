"""Real servers on loopback: a web server with scripted faults, and a proxy."""

import json
import re
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler

from .zips import asset, sdk_zip, sha256


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", **headers):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        routes = self.server.routes
        route = routes.get(self.path, routes.get(self.path.partition("?")[0], status(404)))
        if isinstance(route, list):  # One after the other; the last one stays.
            route = route.pop(0) if len(route) > 1 else route[0]
        route(self) if callable(route) else self.serve(route)

    def serve(self, content, cut_at=None):
        """Send a file, or the rest of it that is asked for. With `cut_at`, stop at that byte."""
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if not asked:
            return self.reply(200, content[:cut_at], Content_Length=len(content))
        start, size = int(asked[1]), len(content)
        if start >= size:
            return self.reply(416)
        span = f"bytes {start}-{size - 1}/{size}"
        body = content[start:cut_at]
        return self.reply(206, body, Content_Length=size - start, Content_Range=span)

    def do_HEAD(self):
        self.reply(405)

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        port = self.server.tunnels.get(self.path)
        if port is None:
            return self.reply(self.server.refusal)
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            self.reply(200, Content_Length=None)
            relay(self.connection, upstream)
        return None


def relay(first, second):
    other = {first: second, second: first}
    while ready := select.select(list(other), [], [], 10)[0]:
        if not (data := ready[0].recv(65536)):
            break
        other[ready[0]].sendall(data)


class SocksHandler(StreamRequestHandler):
    """SOCKS 5, with no login and with names. Every host is the one port on loopback."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.server.hosts.append(self.rfile.read(self.rfile.read(5)[4]).decode())
        self.rfile.read(2)
        with socket.create_connection(("127.0.0.1", self.server.target)) as upstream:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            relay(self.connection, upstream)


class Server(ThreadingHTTPServer):
    """As a proxy it records every request, and tunnels only to the stand-ins in `tunnels`."""

    request_queue_size = 128
    refusal = 403

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.tunnels, self.requests = {}, {}, []
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        """Without the base class's name look-up."""
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def __exit__(self, *args):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def paths(self, part=""):
        return [path for path, _ in self.requests if part in path]

    def ranges(self, part=""):
        """The `Range` of each request whose path holds `part`; None where it has none."""
        return [headers["Range"] for path, headers in self.requests if part in path]

    def publish(self, version, route=None, content=None):
        """Offer a release as a mirror does. `route` replaces the plain answer."""
        content = content or sdk_zip(version)
        self.routes[f"/{asset(version)}"] = content if route is None else route
        line = f"{sha256(content)}  {asset(version)}\n".encode()
        self.routes["/SHA256SUMS"] = self.routes.get("/SHA256SUMS", b"") + line


class SocksProxy(Server):
    def __init__(self, target):
        super().__init__()
        self.RequestHandlerClass, self.target, self.hosts = SocksHandler, target, []
        self.url = f"socks5h://127.0.0.1:{self.port}"


class GitHub(Server):
    """A stand-in for the API, the download path, the host that it redirects to, and python.org."""

    HOSTS = ("api.github.com", "github.com", "assets.example", "www.python.org")
    API = "/repos/oneapi-src/level-zero/releases"

    def release(self, version, digest=True, content=None):
        content = content or sdk_zip(version)
        name = asset(version)
        assets = [
            {"name": f"{name}.sig", "digest": f"sha256:{'0' * 64}"},
            {"name": name, "digest": f"sha256:{sha256(content)}" if digest else None},
        ]
        reply = {"tag_name": f"v{version}", "assets": assets}
        self.routes[f"{self.API}/tags/v{version}"] = json.dumps(reply).encode()
        self.routes[f"/oneapi-src/level-zero/releases/download/v{version}/{name}"] = status(
            302, Location=f"https://assets.example/blob/{version}?signature=abc"
        )
        self.routes[f"/blob/{version}"] = content
        return reply


def status(code, body=b"", **headers):
    return lambda handler: handler.reply(code, body, **headers)


def cut(content, at):
    """Serve a file, or the rest of it, but close the connection at this byte of the file."""
    return lambda handler: handler.serve(content, at)


def stall(first=b"", length=None):
    """Send the start of a body, then nothing."""

    def route(handler):
        handler.reply(200, first, Content_Length=length)
        handler.server.closing.wait(120)

    return route


def endless(start, block, pause):
    """Send `start`, then `block` again and again until the client leaves."""

    def route(handler):
        with suppress(OSError):
            handler.wfile.write(start)
            for _ in range(100_000):
                if handler.server.closing.wait(pause):
                    break
                handler.wfile.write(block)

    return route
