"""A package index on loopback, with its files on a second port. Prints both ports.

Arguments: the Authorization header that the index wants, and a certificate with its key for TLS.
Each request is appended to requests.log.
"""

import hashlib
import http.server
import io
import ssl
import sys
import threading
import zipfile


def wheel(name, version, code, requires="", script=""):
    data, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(data, "w") as files:

        def add(path, text):
            files.writestr(zipfile.ZipInfo(path), text)

        add(f"{name}.py", code)
        needs = f"Requires-Dist: {requires}\n" if requires else ""
        add(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        add(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        add(f"{info}/entry_points.txt", f"[console_scripts]\n{script}\n")
        add(f"{info}/RECORD", "")
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        with open("requests.log", "a") as log:
            print(self.path, file=log)

    def answer(self, code, body=b""):
        self.send_response(code)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        name = self.path.strip("/").rpartition("/")[2]
        if self.server is file_host:
            return self.answer(200, FILES[name])
        if self.headers.get("Authorization", "") != LOGIN:
            return self.answer(401)
        links = [
            f'<a href="{FILE_URL}/{file}#sha256={hashlib.sha256(data).hexdigest()}">{file}</a>'
            for file, data in FILES.items()
            if file.startswith(name + "-")
        ]
        return self.answer(200 if links else 404, "".join(links).encode())


LOGIN = sys.argv[1]
index, file_host = (http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
if sys.argv[2:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    index.socket = context.wrap_socket(index.socket, server_side=True)
FILE_URL = f"http://127.0.0.1:{file_host.server_port}"
GREET = "import words\ndef main():\n    print(words.HELLO)\n"
FILES = dict(
    [
        wheel("words", "1.0", "HELLO = 'hello 1'"),
        wheel("words", "2.0", "HELLO = 'hello 2'"),
        wheel("greet", "1.0", GREET, "words", "greet = greet:main"),
        wheel("usesnumpy", "1.0", "import numpy", "numpy"),
        wheel("sneaky", "1.0", "", f"source @ {FILE_URL}/source-1.0.tar.gz"),
        ("source-1.0.tar.gz", b"never fetched"),
    ]
)
threading.Thread(target=file_host.serve_forever, daemon=True).start()
print(index.server_port, file_host.server_port, flush=True)
index.serve_forever()
