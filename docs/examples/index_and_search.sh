#!/bin/sh
# Creates an index, writes to it, waits until the writes are searchable, and searches.
# Needs curl 7.76 or later, jq, PENSTOCK_URL and PENSTOCK_API_KEY.
set -eu

penstock() {
    path=$1
    shift
    curl --silent --show-error --fail-with-body --retry 5 "$PENSTOCK_URL$path" \
        -H "Authorization: Bearer $PENSTOCK_API_KEY" -H "Content-Type: application/json" "$@"
}

penstock /v1/indexes/lamps-curl >/dev/null 2>&1 || penstock /v1/indexes -d '{
    "slug": "lamps-curl",
    "fields": [{"name": "name", "type": "string"}, {"name": "price", "type": "float"}]
}' >/dev/null

# With the Idempotency-Key, a retry cannot apply the batch twice.
job=$(penstock /v1/indexes/lamps-curl/documents:batch -H "Idempotency-Key: $$-$(date +%s)" -d '{
    "documents": [
        {"id": "1", "name": "Brass lantern", "price": 39.5},
        {"id": "2", "name": "Paper lantern", "price": "cheap"}
    ]
}' | jq -er .jobId)

while [ "$(penstock "/v1/jobs/$job?wait=20" | jq -r .status)" = pending ]; do :; done

penstock "/v1/jobs/$job/receipts?status=failed" |
    jq -r '.receipts[] | "failed: \(.documentId) \(.errors[0].code)"'

penstock /v1/indexes/lamps-curl/search -d '{"q": "lantren"}' |
    jq -r '.hits[] | "found: \(.document.name)"'
