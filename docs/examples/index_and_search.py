"""Creates an index, writes to it, waits until the writes are searchable, and searches.

Needs PENSTOCK_URL and PENSTOCK_API_KEY, and only the standard library.
"""

import json
import os
import time
import uuid
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


class Refused(Exception):
    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem["detail"])
        self.code = problem["code"]


def penstock(path: str, body: Any = None, retries: int = 5) -> Any:
    headers = {
        "Authorization": f"Bearer {os.environ['PENSTOCK_API_KEY']}",
        "Content-Type": "application/json",
        # The same on each retry, so that a write cannot apply twice.
        "Idempotency-Key": str(uuid.uuid4()),
    }
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ["PENSTOCK_URL"] + path, data, headers)
    while True:
        try:
            with urlopen(request, timeout=30) as response:
                return json.load(response)
        except HTTPError as error:
            if retries == 0 or "Retry-After" not in error.headers:
                raise Refused(json.load(error)) from None
            retries -= 1
            time.sleep(int(error.headers["Retry-After"]))


fields = [{"name": "name", "type": "string"}, {"name": "price", "type": "float"}]
try:
    penstock("/v1/indexes", {"slug": "lamps-python", "fields": fields})
except Refused as refusal:
    if refusal.code != "index_exists":
        raise

documents = [
    {"id": "1", "name": "Brass lantern", "price": 39.5},
    {"id": "2", "name": "Paper lantern", "price": "cheap"},
]
job = penstock("/v1/indexes/lamps-python/documents:batch", {"documents": documents})
while job["status"] == "pending":
    job = penstock(f"/v1/jobs/{job['jobId']}?wait=20")

for receipt in penstock(f"/v1/jobs/{job['jobId']}/receipts?status=failed")["receipts"]:
    print("failed:", receipt["documentId"], receipt["errors"][0]["code"])

for hit in penstock("/v1/indexes/lamps-python/search", {"q": "lantren"})["hits"]:
    print("found:", hit["document"]["name"])
