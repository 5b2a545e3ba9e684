"""Servers for the egress tests, on addresses of the test's own network namespace."""

import http.server
import io
import os
import ssl
import threading
import zipfile

WHEEL = "tiny-1.0-py3-none-any.whl"


def wheel():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Name: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return data.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, body, status=200, location=None):
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path == "/simple/tiny/":
            self.reply(f'<a href="/{WHEEL}">{WHEEL}</a>'.encode())
        elif self.path == f"/{WHEEL}":
            self.reply(wheel())
        elif self.path.startswith("/to/"):
            self.reply(b"", 302, self.path[4:])
        elif self.path == "/big":
            self.reply(bytes(range(256)) * (70 << 12))
        else:
            self.reply(b"hello")

    def do_POST(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])))

    def log_message(self, *_):
        print(self.headers["Host"], self.path, flush=True)


plain = http.server.ThreadingHTTPServer(("", 80), Handler)
secure = http.server.ThreadingHTTPServer(("", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
if os.fork() == 0:  # the caller goes on once both listen
    threading.Thread(target=secure.serve_forever).start()
    plain.serve_forever()
