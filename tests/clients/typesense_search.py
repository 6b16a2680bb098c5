"""Searches through Penstock with Typesense's own client, and prints what it saw."""

import json
import sys
from typing import Any
from urllib.parse import urlsplit

import typesense

url, key, token = sys.argv[1:]


def client(api_key: str) -> Any:
    node = {"host": urlsplit(url).hostname, "port": urlsplit(url).port, "protocol": "http"}
    return typesense.Client({"api_key": api_key, "nodes": [node], "connection_timeout_seconds": 60})


def kettles(api_key: str, collection: str = "shop") -> list[str] | str:
    search = {"q": "kettle", "query_by": "title", "sort_by": "price:asc", "prefix": False}
    try:
        answer = client(api_key).collections[collection].documents.search(search)
    except typesense.exceptions.TypesenseClientError as error:
        return type(error).__name__
    return [hit["document"]["id"] for hit in answer["hits"]]


searches = [{"collection": "shop", "q": "pan"}, {"collection": "shop", "q": "*"}]
multi = client(key).multi_search.perform({"searches": searches}, {"query_by": "title"})
seen = {
    "key": kettles(key),
    "token": kettles(token),
    "multi": [result["found"] for result in multi["results"]],
    "unknown key": kettles("unknown"),
    "unknown collection": kettles(key, "unknown"),
}
print(json.dumps(seen))
