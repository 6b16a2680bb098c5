"""Both functions call the embeddings provider, with a key from Secrets Manager."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rig.deployment import Deployment

FIELDS = [
    {"name": "title", "type": "string"},
    {"name": "size", "type": "float[]", "numDim": 2, "embed": {"from": ["title"], "model": "m"}},
]


class Provider(BaseHTTPRequestHandler):
    """A fake provider, which gives texts of the same length the same vector."""

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"index": n, "embedding": [len(text), 5]} for n, text in enumerate(texts)]
        self.send_response(200 if self.headers["Authorization"] == "Bearer right" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


@pytest.fixture
def provider() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_a_write_waits_for_a_rotated_key_and_is_found(aws: Deployment, provider: str) -> None:
    secret = aws.servers.new_secret("revoked")
    aws.variables |= {"EMBEDDINGS_URL": provider, "EMBEDDINGS_SECRET_ID": secret}
    aws.api, worker = aws.function("api"), aws.function("worker")
    aws.call("POST", "/v1/indexes", {"slug": "sized", "fields": FIELDS}, 201)
    documents = [{"id": "short", "title": "Mug"}, {"id": "long", "title": "Copper kettle"}]
    job = aws.call("POST", "/v1/indexes/sized/documents:batch", {"documents": documents}, 202)
    worker.invoke(aws.messages())
    assert aws.counts(job["jobId"])["pending"] == 2
    assert "key" in aws.call("GET", "/v1/indexes/sized")["lastError"]

    # The worker has sent itself a wake-up, to continue later.
    aws.set_secret("EMBEDDINGS_SECRET_ID", "right")
    while aws.counts(job["jobId"])["pending"]:
        worker.invoke(aws.messages())
    found = aws.call("POST", "/v1/indexes/sized/search", {"q": "Cup", "query_by": "size"})
    assert [hit["document"]["id"] for hit in found["hits"]] == ["short", "long"]
