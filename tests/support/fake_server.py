"""A loopback HTTP server whose behaviour is a method, and whose failures a test can order."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    params: dict
    headers: dict
    body: object


class FakeServer:
    def __init__(self):
        self.requests = []
        self._faults = []
        self._down = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, request):
        """The status and the JSON body."""
        raise NotImplementedError

    def fail_once(self, method, path_end, status, body=None, headers=None):
        self._faults.append((method, path_end, (status, body, headers or {})))

    def lose_response(self, method, path_end):
        """The request takes effect, and the connection drops."""
        self._faults.append((method, path_end, None))

    @contextmanager
    def outage(self):
        self._down = True
        try:
            yield
        finally:
            self._down = False

    def handle(self, request):
        self.requests.append(request)
        if self._down:
            return 503, {"detail": "down"}, {}
        for fault in self._faults:
            method, path_end, response = fault
            if method == request.method and request.path.endswith(path_end):
                self._faults.remove(fault)
                if response is None:
                    self.respond(request)
                return response
        return *self.respond(request), {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_form = self.headers.get_content_type() == "application/x-www-form-urlencoded"
        body = dict(parse_qsl(sent.decode())) if is_form else json.loads(sent or "null")
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), body)
        if response := self.server.fake.handle(request):
            status, body, headers = response
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_GET  # noqa: N815 - http.server's names

    def log_message(self, *_):
        pass
