"""A loopback file server that misbehaves on request, and counts what it sends."""

import re
import threading
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.faults = defaultdict(list)
        """Path → what goes wrong with its next requests: None, "503", "drop", "html" or "403"."""
        self.honours_ranges = True
        self.sent = Counter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that hangs up is expected."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, path = self.server, self.path.lstrip("/")
        fault = server.faults[path].pop(0) if server.faults[path] else None
        if fault == "html":
            return self.answer(200, b"<html>Sign in first</html>", {"Content-Type": "text/html"})
        if fault in ("403", "503") or path not in server.files:
            return self.answer(int(fault or 404), b"")
        body, status, headers = server.files[path], 200, {}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and server.honours_ranges:
            start, last = int(asked[1]), min(int(asked[2] or len(body)), len(body) - 1)
            if start >= len(body):
                return self.answer(416, b"")
            headers["Content-Range"] = f"bytes {start}-{last}/{len(body)}"
            body, status = body[start : last + 1], 206
        self.answer(status, body, headers, len(body) // 2 if fault == "drop" else len(body))

    def answer(self, status, body, headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = cut is not None and cut < len(body)
        self.server.sent[self.path.lstrip("/")] += len(body[:cut])
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass
