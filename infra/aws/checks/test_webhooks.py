"""The worker function delivers events, and wakes itself for their retries."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest

from rig.deployment import Deployment

Endpoint = tuple[str, list[Any]]


@pytest.fixture
def endpoint() -> Iterator[Endpoint]:
    """A URL that fails its first call, and the events that it has been sent."""
    events: list[Any] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(events) == 1 else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", events
        server.shutdown()


def test_an_event_is_delivered_with_no_schedule(aws: Deployment, endpoint: Endpoint) -> None:
    url, events = endpoint
    webhook = {"url": url, "events": ["job.completed"]}
    aws.call("POST", "/v1/webhooks", webhook, 400)
    aws.variables |= {"PENSTOCK_WEBHOOK_ALLOW": "127.0.0.1/32"}
    aws.api, worker = aws.function("api"), aws.function("worker")
    log = f"/v1/webhooks/{aws.call('POST', '/v1/webhooks', webhook, 201)['id']}/deliveries"

    job = aws.write(2)
    while len(events) < 2:
        worker.invoke(aws.messages())
    assert [event["data"]["jobId"] for event in events] == [job, job]
    [delivery] = aws.call("GET", log)["deliveries"]
    assert (delivery["status"], delivery["attempts"]) == ("complete", 2)

    # This job is complete at once, so only its event needs the worker.
    unchanged = aws.write(2)
    while len(events) < 3:
        worker.invoke(aws.messages())
    assert events[2]["data"]["jobId"] == unchanged
