"""Reads a collector's HTTP pages, directly or through a real Prometheus."""

import json
import re
import shutil
import socket
import urllib.error
import urllib.parse
import urllib.request

from harness.process import wait_until
from tools.testbed import CHECKOUT, Missing

RULES = CHECKOUT / "tools/prometheus/rules.yml"
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    if not shutil.which(name):
        raise Missing(f"needs {name}: install Debian's package prometheus")
    return name


def get(address, path):
    """Returns the status and the body."""
    try:
        with WITHOUT_PROXY.open(f"http://{address}{path}", timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Endpoint:
    """That of a collector which was given --listen."""

    def __init__(self, collector):
        self.collector = collector
        self.address = re.search(r"listening on (\S+)", collector.stderr)[1]

    def get(self, path):
        return get(self.address, path)

    def connect(self):
        host, _, port = self.address.rpartition(":")
        return socket.create_connection((host, int(port)), timeout=30)

    def samples(self, metric, /, **labels):
        """The labels of each such sample, still escaped, and its "value"."""
        lines = re.findall(rf"^{metric}(\{{.*\}})? (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        found = [
            dict(re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', text), value=float(value))
            for text, value in lines
        ]
        return [sample for sample in found if labels.items() <= sample.items()]

    def wait_for(self, metric, /, **labels):
        return wait_until(
            lambda: self.samples(metric, **labels),
            f"{metric} {labels}",
            unless_ended=self.collector,
        )


class Prometheus:
    def __init__(self, lab, endpoints, rules):
        job = {
            "job_name": "jvmsnoop",
            "static_configs": [{"targets": [endpoint.address for endpoint in endpoints]}],
        }
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [job],
        }
        (lab.folder / "prometheus.yml").write_text(json.dumps(config))
        self.address = f"127.0.0.1:{free_port()}"
        self.process = lab.start(
            program("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            f"--web.listen-address={self.address}",
        )
        self.process.wait_for_output("Server is ready")

    def query(self, expression):
        """The labels of each series in the result, and its "value"."""
        status, body = get(self.address, f"/api/v1/query?query={urllib.parse.quote(expression)}")
        assert status == 200, body
        found = json.loads(body)["data"]["result"]
        return [dict(series["metric"], value=float(series["value"][1])) for series in found]

    def wait_for(self, expression):
        return wait_until(lambda: self.query(expression), expression, unless_ended=self.process)
