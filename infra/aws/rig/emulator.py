"""A release bootstrap under AWS's runtime interface emulator, and the events that it is sent."""

import base64
import json
import re
import subprocess
import sysconfig
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.process import EVENTS, ROOT, free_port, listens, running

EMULATOR = Path(sysconfig.get_path("purelib"), "samcli/local/rapid/aws-lambda-rie-x86_64")
#: An HTTP client that ignores any proxy in the environment.
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def bootstrap(name: str) -> Path:
    return ROOT / ".aws-sam/build" / f"{name.title()}Function/bootstrap"


def settings(name: str) -> dict[str, str]:
    """The variables that a function reads, with their defaults."""
    usage = subprocess.run([bootstrap(name), "--help"], capture_output=True, text=True, env={})
    text = json.loads(usage.stderr)["error"]
    return dict(re.findall(r"\[env: (\w+)=?](?:\s+\[default: (.*?)])?", text))


def sample(name: str) -> Any:
    return json.loads((EVENTS / f"{name}.json").read_text())


def gateway_event(method: str, target: str, key: str, body: object = None) -> Any:
    """Builds an API Gateway event. Bytes become a binary body, and anything else JSON."""
    event = sample("health")
    event["rawPath"], _, event["rawQueryString"] = target.partition("?")
    event["requestContext"]["http"] |= {"method": method, "path": event["rawPath"]}
    event["headers"] |= {"authorization": f"Bearer {key}", "content-type": "application/json"}
    if isinstance(body, bytes):
        event |= {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}
    elif body is not None:
        event["body"] = json.dumps(body)
    return event


@dataclass
class Function:
    port: int
    log: Path
    emulator_pid: int

    def invoke_raw(self, event: object) -> str:
        """Invokes the function. Errors and timeouts are 200 too, and show only in the body."""
        url = f"http://127.0.0.1:{self.port}/2015-03-31/functions/function/invocations"
        with HTTP.open(url, json.dumps(event).encode(), timeout=120) as response:
            return str(response.read().decode())

    def invoke(self, event: object) -> Any:
        return json.loads(self.invoke_raw(event))

    def pid(self) -> int:
        threads = Path(f"/proc/{self.emulator_pid}/task").glob("*/children")
        (child,) = " ".join(thread.read_text() for thread in threads).split()
        return int(child)

    def peak_megabytes(self) -> int:
        status = Path(f"/proc/{self.pid()}/status").read_text()
        return int(re.findall(r"VmHWM:(.*)kB", status)[0]) // 1024

    def lines(self) -> list[Any]:
        """What the function itself has written, without the emulator's own remarks."""
        return [json.loads(line) for line in self.log.read_text().splitlines() if line[:1] == "{"]

    def logged(self, message: str) -> list[Any]:
        return [line for line in self.lines() if line.get("message") == message]

    def metric(self, name: str) -> list[float]:
        """The values that CloudWatch would record."""
        return [
            line[name]
            for line in self.lines()
            for directive in line.get("_aws", {}).get("CloudWatchMetrics", [])
            if any(metric["Name"] == name for metric in directive["Metrics"])
        ]


@contextmanager
def emulate(name: str, variables: dict[str, str], directory: Path) -> Iterator[Function]:
    port = free_port()
    # Without both addresses it would listen on every interface.
    command = [
        str(EMULATOR),
        f"--runtime-interface-emulator-address=127.0.0.1:{port}",
        f"--runtime-api-address=127.0.0.1:{free_port()}",
        str(bootstrap(name)),
    ]
    log = directory / f"{name}-{port}.log"
    with running(command, log, lambda: listens(port), env=variables) as process:
        try:
            yield Function(port, log, process.pid)
        finally:
            # pytest shows this output when a test fails.
            print(log.read_text())
