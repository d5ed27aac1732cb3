"""S3 stores on loopback: a strict one of our own that can misbehave, and a real SeaweedFS."""

import hashlib
import hmac
import json
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote
from xml.sax.saxutils import escape

from harness.process import wait_until
from tools.testbed import Missing, jdks

BUCKET = "fleet"
KEY_ID = "FAKEKEYID0123"
# Longer than a block of SHA-256, which HMAC treats apart.
SECRET = "FAKE/secret+" + "0123456789" * 6
TOKEN = "FAKE+token/42=="
REGION = "eu-test-1"
PAGE_SIZE = 2


def variables(endpoint, **others):
    """Sets all that jvmsnoop reads, so that nothing of the caller's leads to another store."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": "",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_CA_BUNDLE": "",
        "no_proxy": "*",
    } | others


def assert_no_credentials(process):
    assert "FAKE" not in process.stdout + process.stderr


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, code):
        """Like Amazon's, the answer echoes the request."""
        echo = escape(str(self.headers))
        body = f"<Error><Code>{code}</Code><Message>{echo}</Message></Error>"
        self.answer(status, body.encode(), Location="/redirected")

    def is_signed(self, path, query):
        pattern = r"AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
        credential, names, signature = re.fullmatch(pattern, self.headers["Authorization"]).groups()
        moment = self.headers["x-amz-date"]
        scope = f"{moment[:8]}/{REGION}/s3/aws4_request"
        wanted = {"host", *(name for name in map(str.lower, self.headers) if "x-amz-" in name)}
        canonical = [
            self.command,
            quote(path),
            "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items())),
            *(f"{name}:{self.headers[name]}" for name in sorted(wanted)),
            "",
            names,
            self.headers["x-amz-content-sha256"],
        ]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        key = f"AWS4{SECRET}".encode()
        for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"]:
            key = hmac.digest(key, step.encode(), "sha256")
        return credential == f"{KEY_ID}/{scope}" and signature == key.hex()

    def send_page(self, query):
        store = self.server
        keys = sorted(key for key in store.objects if key.startswith(query["prefix"]))
        first = int(query.get("continuation-token", "0").rpartition("=")[2])
        after = first + PAGE_SIZE
        has_more = after < len(keys) or store.lists_in_circles
        parts = [f"<IsTruncated>{str(has_more).lower()}</IsTruncated>"]
        after %= 3 * PAGE_SIZE if store.lists_in_circles else sys.maxsize
        parts.append(f"<NextContinuationToken>a/b+&amp;={after}</NextContinuationToken>")
        for key in keys[first : first + PAGE_SIZE]:
            size = len(store.objects[key])
            parts.append(f"<Contents><Key>{escape(key)}</Key><Size>{size}</Size></Contents>")
        self.answer(200, f"<ListBucketResult xmlns=''>{''.join(parts)}</ListBucketResult>".encode())

    def serve(self):
        store = self.server
        path, _, query = self.path.partition("?")
        path, query = unquote(path), dict(parse_qsl(query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        bucket, _, key = path[1:].partition("/")
        store.requests.append((self.command, key or path, time.monotonic()))
        if not store.is_answering.is_set():
            store.is_answering.wait()
            self.close_connection = True
        elif failure := store.failure(key):
            self.refuse(*failure)
        elif not self.is_signed(path, query):
            self.refuse(403, "SignatureDoesNotMatch")
        elif self.headers["x-amz-security-token"] != TOKEN:
            self.refuse(400, "InvalidToken")
        elif self.headers["x-amz-content-sha256"] != hashlib.sha256(body).hexdigest():
            self.refuse(400, "XAmzContentSHA256Mismatch")
        elif bucket != BUCKET:
            self.refuse(404, "NoSuchBucket")
        elif self.command == "PUT":
            store.objects[key] = body
            self.answer(200)
        elif key:
            self.answer(200, store.objects[key])
        else:
            self.send_page(query)

    do_GET = do_PUT = serve


class StrictStore(ThreadingHTTPServer):
    """Checks each request's signature, token and body hash."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scheme = "http"
        self.objects = {}
        self.requests = []
        self.failure = lambda key: None  # or a status and a code
        self.lists_in_circles = False
        self.is_answering = threading.Event()
        self.is_answering.set()
        self.tls = None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        return connection, address

    def use_tls(self, lab, name="IP:127.0.0.1"):
        """Returns the file of a new certificate, which only its owner can read."""
        path, key = lab.folder / "certificate.pem", lab.folder / "key.pem"
        options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=store"
        names = ["-addext", f"subjectAltName={name}"]
        lab.run("openssl", *options.split(), *names, "-keyout", key, "-out", path)
        path.chmod(0o600)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(path, key)
        self.scheme = "https"
        return path

    def env(self, **others):
        endpoint = f"{self.scheme}://127.0.0.1:{self.server_port}"
        return variables(endpoint, **{"AWS_SESSION_TOKEN": TOKEN} | others)

    def keys_asked(self, method):
        return [key for verb, key, _ in self.requests if verb == method]

    def close(self):
        self.is_answering.set()
        self.shutdown()
        self.server_close()


# Brings up lo with SIOCSIFFLAGS, and keeps the namespace.
_HOLD_NETWORK = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
print("up", flush=True)
sys.stdin.read()
"""
_REQUEST = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request(sys.argv[2], sys.argv[3], headers={"Accept": "application/json"})
response = connection.getresponse()
sys.stdout.buffer.write(response.read())
sys.exit(response.status >= 400)
"""


class SeaweedFS:
    """It has a network of its own, which commands join with prefix=store.enter."""

    S3_PORT, FILER_PORT = 8333, 8888

    def __init__(self, lab):
        self.program = jdks.CACHE / "seaweedfs/bin/weed"
        if not self.program.exists():
            raise Missing("needs SeaweedFS: run 'tools/setup.sh test all'")
        self.lab = lab
        self.folder = lab.folder / "seaweedfs"
        (self.folder / "data").mkdir(parents=True)
        (self.folder / "weed").touch()
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {
            "name": "test",
            "credentials": credentials,
            "actions": ["Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        holder = lab.start("unshare", "--net", sys.executable, "-c", _HOLD_NETWORK)
        holder.wait_for_output("up")
        self.enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.process = None

    def start(self):
        """It gets its folder as /tmp, where it puts sockets under fixed names."""
        script = (
            'mount --bind "$1" "$2/weed" && mount --rbind "$2" /tmp && cd /tmp && '
            "exec ./weed server -dir=/tmp/data -ip=127.0.0.1 -ip.bind=127.0.0.1 "
            "-master.telemetry=false -s3 -s3.config=s3.json -s3.port.iceberg=0"
        )
        command = ["unshare", "--mount", "sh", "-c", script, "sh", self.program, self.folder]
        self.process = self.lab.start(*self.enter, *command)
        self._wait_for(self.S3_PORT, "GET", "/healthz")
        if self._request(self.FILER_PORT, "GET", f"/buckets/{BUCKET}/").status:
            self._wait_for(self.FILER_PORT, "POST", f"/buckets/{BUCKET}/")

    def _request(self, *words, status=None):
        return self.lab.run(*self.enter, sys.executable, "-c", _REQUEST, *words, status=status)

    def _wait_for(self, *words):
        def is_answered():
            time.sleep(0.2)
            return self._request(*words).status == 0

        wait_until(is_answered, f"SeaweedFS to answer {words}", unless_ended=self.process)

    def read(self, key):
        """By its file interface, and so not by way of S3."""
        request = self._request(self.FILER_PORT, "GET", f"/buckets/{BUCKET}/{key}", status=0)
        return request.stdout_path.read_bytes()

    def env(self, **others):
        return variables(f"http://127.0.0.1:{self.S3_PORT}", **others)
