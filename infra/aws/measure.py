"""Prints the figures that docs/deploy.md quotes."""

import gzip
import io
import json
import random
import re
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

from rig import servers
from rig.deployment import INDEX, Deployment
from rig.emulator import Function, bootstrap, gateway_event, sample

RUNS = 15
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=6)) for _ in range(500)]


def documents(count: int, size: int) -> Any:
    def one() -> Any:
        title, notes = " ".join(RANDOM.choices(WORDS, k=8)), " ".join(RANDOM.choices(WORDS, k=9))
        return {"id": RANDOM.randbytes(8).hex(), "title": title, "notes": (notes * 200)[: size - 110]}

    return {"documents": [one() for _ in range(count)]}


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def peak(function: Function) -> str:
    status = Path(f"/proc/{function.pid()}/status").read_text()
    return f"{int(re.findall(r'VmHWM:(.*)kB', status)[0]) / 1024:.0f} MB"


def measure(aws: Deployment) -> dict[str, str]:
    def median(times: list[float]) -> str:
        return f"{statistics.median(times):.0f} ms"

    def write(body: object) -> Any:
        event = gateway_event("POST", f"{INDEX}/documents:batch", aws.key, body)
        event["headers"]["prefer"] = "return=minimal"
        return event

    figures = {}
    for name, event in ("api", sample("health")), ("worker", sample("wake-up")):
        figures[f"{name}: size"] = f"{bootstrap(name).stat().st_size / 2**20:.1f} MB"
        times = [milliseconds(aws.function(name).invoke, event) for _ in range(RUNS)]
        figures[f"{name}: start to first answer"] = median(times)

    for count in 1, 1000:
        api, worker = [], []
        for _ in range(RUNS):
            api.append(milliseconds(aws.send, write(documents(count, 600)), 202))
            worker.append(milliseconds(aws.worker.invoke, aws.messages()))
        figures[f"api: {count} of 600 bytes"] = median(api)
        figures[f"worker: {count} of 600 bytes"] = median(worker)

    aws.send(write(documents(5000, 800)), 202)
    figures["api: peak memory, 4 MiB plain"] = peak(aws.api)
    event = write(gzip.compress(json.dumps(documents(5000, 6600)).encode()))
    event["headers"]["content-encoding"] = "gzip"
    aws.send(event, 202)
    figures["api: peak memory, 32 MiB inflated"] = peak(aws.api)
    aws.worker.invoke(aws.messages())
    figures["worker: peak memory"] = peak(aws.worker)
    assert aws.worker.invoke({"task": "backlog"})["backlog"] == 0
    return figures


if __name__ == "__main__":
    with redirect_stdout(io.StringIO()), servers.start() as started, ExitStack() as stack:
        deployment = Deployment(started, stack)
        deployment.set_up()
        results = measure(deployment)
    for label, figure in results.items():
        print(f"{label:36}{figure:>8}")
