"""Prints the figures that docs/deploy.md quotes."""

import gzip
import io
import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from typing import Any

from rig import servers
from rig.deployment import INDEX, SCHEMA, Deployment
from rig.emulator import Function, bootstrap, gateway_event, sample

RUNS = 15
RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=6)) for _ in range(500)]

#: What was measured, and the figures of the API and the worker.
Row = tuple[str, str, str]


def products(count: int, size: int, id_size: int = 16) -> list[Any]:
    def one() -> Any:
        title, notes = (" ".join(RANDOM.choices(WORDS, k=8)) for _ in range(2))
        document = {"id": RANDOM.randbytes(id_size // 2).hex(), "title": title, "notes": ""}
        return document | {"notes": (notes * 200)[: size - len(json.dumps(document))]}

    return [one() for _ in range(count)]


def write(aws: Deployment, documents: list[Any], verb: str = "batch") -> Any:
    body = json.dumps({"documents": documents}, separators=(",", ":"))
    event = gateway_event("POST", f"{INDEX}/documents:{verb}", aws.key)
    if len(body) > 4 * 2**20:
        event = gateway_event("POST", event["rawPath"], aws.key, gzip.compress(body.encode()))
        event["headers"]["content-encoding"] = "gzip"
    return {"body": body} | event


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def median(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} ms"


def peak(function: Function) -> str:
    return f"{function.peak_megabytes()} MB"


def speed(aws: Deployment) -> Iterator[Row]:
    def size(name: str) -> str:
        return f"{bootstrap(name).stat().st_size / 2**20:.1f} MB"

    def start(name: str, event: object) -> str:
        return median([milliseconds(aws.function(name).invoke, event) for _ in range(RUNS)])

    yield "Size", size("api"), size("worker")
    yield (
        "Start to first answer",
        start("api", sample("health")),
        start("worker", sample("wake-up")),
    )
    for count in 1, 1000:
        api, worker = [], []
        for _ in range(RUNS):
            api.append(milliseconds(aws.send, write(aws, products(count, 600)), 202))
            worker.append(milliseconds(aws.worker.invoke, aws.messages()))
        yield f"Writing {count} of 600 bytes", median(api), median(worker)


def memory(aws: Deployment) -> Iterator[Row]:
    """Measures peak memory. The same instances run every case, so peaks include earlier ones."""
    large = products(5000, 6700)
    dense = [{"id": str(n), "title": "Dense", "cells": [0] * 520_000} for n in range(32)]
    loads = [
        ("4 MiB, with the longest ids", products(5000, 835, 512), "batch"),
        ("32 MiB inflated", large, "batch"),
        ("patching all that", [{"id": it["id"], "title": "New"} for it in large], "batchUpdate"),
        ("32 MiB of small numbers", dense, "batch"),
        ("patching all that", [{"id": it["id"], "title": "New"} for it in dense], "batchUpdate"),
        ("32 MiB that is all invalid", [it | {"title": None} for it in large], "batch"),
    ]
    for label, documents, verb in loads:
        job = aws.send(write(aws, documents, verb), 202)["jobId"]
        while aws.counts(job)["pending"]:
            aws.worker.invoke(sample("wake-up"))
        assert aws.counts(job)["failed" if "invalid" in label else "complete"] == len(documents)
        yield f"Peak memory: {label}", peak(aws.api), peak(aws.worker)

    # A worker holds one batch for each of four indexes.
    for slug in "abcd":
        aws.call("POST", "/v1/indexes", SCHEMA | {"slug": slug}, 201)
        path = f"/v1/indexes/{slug}/documents:batch"
        aws.send(write(aws, large) | {"rawPath": path}, 202)
    while aws.worker.invoke({"task": "backlog"})["backlog"]:
        aws.worker.invoke(sample("wake-up"))
    yield "Peak memory: 32 MiB to each of four indexes", peak(aws.api), peak(aws.worker)

    aws.send(write(aws, [it | {"title": "Newer"} for it in dense], "batchUpdate"), 202)
    yield "Peak memory: 32 MiB of patches to 32 MiB", peak(aws.api), ""


if __name__ == "__main__":
    with redirect_stdout(io.StringIO()), servers.start() as started, ExitStack() as stack:
        deployment = Deployment(started, stack)
        deployment.set_up()
        rows = [("", "API", "Worker"), *speed(deployment), *memory(deployment)]
    for row in rows:
        print("{:46}{:>9}{:>9}".format(*row))
