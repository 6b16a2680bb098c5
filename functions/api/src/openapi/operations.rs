//! One entry for each route, under its tag.

use penstock_wire::{Refusal::*, limits, *};
use serde_json::json;

use super::{
    bodies::*,
    operation::{Operation, op},
    parameters::{self, component, query, required},
};

pub(super) fn tagged() -> [(&'static str, Vec<Operation>); 7] {
    [
        ("Indexes", indexes()),
        ("Documents", documents()),
        ("Jobs", jobs()),
        ("Search", search()),
        ("Connectors", connectors()),
        ("Keys", keys()),
        ("Monitoring", monitoring()),
    ]
}

fn indexes() -> Vec<Operation> {
    let fields = json!([
        {"name": "name", "type": "string"},
        {"name": "price", "type": "float", "optional": true},
    ]);
    vec![
        op("POST /v1/indexes", "createIndex", "Create an index")
            .takes::<NewIndex>(json!({"slug": "products", "fields": fields}))
            .idempotent()
            .gives::<Index>(201)
            .refuses(&[QuotaExceeded, IndexExists]),
        op("GET /v1/indexes", "listIndexes", "List indexes").lists::<Indexes>(),
        op("GET /v1/indexes/{index}", "getIndex", "Get an index").gives::<Index>(200),
        op("PATCH /v1/indexes/{index}", "addFields", "Add optional fields")
            .takes::<NewFields>(
                json!({"fields": [{"name": "brand", "type": "string", "optional": true}]}),
            )
            .gives::<Index>(200)
            .refuses(&[NeedsReindex, ReindexRunning]),
        op("DELETE /v1/indexes/{index}", "deleteIndex", "Delete an index and its documents")
            .idempotent(),
        op("POST /v1/indexes/{index}/reindex", "reindex", "Rebuild an index with no downtime")
            .takes::<Reindex>(json!({"fields": fields, "dryRun": true}))
            .or_nothing()
            .starts_a_job()
            .refuses(&[ReindexRunning]),
        op("POST /v1/indexes/{index}/audit", "audit", "Compare Typesense with PostgreSQL")
            .note("Repairs what differs, unless that would remove over a fifth of the documents.")
            .takes::<Audit>(json!({"force": false}))
            .or_nothing()
            .starts_a_job(),
    ]
}

fn documents() -> Vec<Operation> {
    let version = json!({"type": "integer", "format": "int64"});
    let version = query("_version", version, "The source's version of this delete.");
    let id = required(query("id", component("DocumentId"), "The document's id."));
    let for_any_id = "For ids that a gateway would change in a path, such as `page?id=2` or `50%`.";
    vec![
        op("POST /v1/indexes/{index}/documents:batch", "upsertDocuments", "Store whole documents")
            .takes::<Batch>(
                json!({"documents": [{"id": "oar-1", "name": "Ash paddle", "price": 74.5}]}),
            )
            .or_json_lines()
            .writes(),
        op("POST /v1/indexes/{index}/documents:batchUpdate", "patchDocuments", "Patch documents")
            .takes::<Batch>(json!({"documents": [{"id": "oar-1", "price": 69}]}))
            .or_json_lines()
            .with([query(
                "createMissing",
                json!({"type": "boolean", "default": false}),
                "Apply a patch whose document is not stored to an empty one, instead of failing it.",
            )])
            .writes(),
        op("POST /v1/indexes/{index}/documents:batchDelete", "deleteDocuments", "Delete documents")
            .takes::<Deletions>(json!({"ids": ["oar-2", {"id": "oar-3", "_version": 7}]}))
            .or_json_lines()
            .writes(),
        op("PUT /v1/indexes/{index}/documents/{id}", "upsertDocument", "Store a whole document")
            .takes::<DocumentWrite>(json!({"name": "Ash paddle", "price": 74.5}))
            .writes(),
        op("PATCH /v1/indexes/{index}/documents/{id}", "patchDocument", "Patch a document")
            .takes::<DocumentWrite>(json!({"price": 69}))
            .writes(),
        op("DELETE /v1/indexes/{index}/documents/{id}", "deleteDocument", "Delete a document")
            .with([version.clone()])
            .writes(),
        op("PATCH /v1/indexes/{index}/documents", "patchDocumentByQuery", "Patch a document")
            .note(for_any_id)
            .with([id.clone()])
            .takes::<DocumentWrite>(json!({"price": 69}))
            .writes(),
        op("DELETE /v1/indexes/{index}/documents", "deleteDocumentByQuery", "Delete a document")
            .note(for_any_id)
            .with([id.clone(), version])
            .writes(),
        op("GET /v1/indexes/{index}/documents/{id}", "getDocument", "Get a stored document")
            .gives::<DocumentState>(200)
            .refuses(&[DocumentNotFound]),
        op("GET /v1/indexes/{index}/documents:lookup", "lookUpDocument", "Get a stored document")
            .note(for_any_id)
            .with([id])
            .gives::<DocumentState>(200)
            .refuses(&[DocumentNotFound]),
        op("GET /v1/indexes/{index}/documents", "listDocuments", "List stored documents by id")
            .lists::<Documents>(),
    ]
}

fn jobs() -> Vec<Operation> {
    let wait = format!("Seconds to wait for it to end. At most {} count.", limits::WAIT_SECONDS);
    vec![
        op("GET /v1/indexes/{index}/jobs", "listJobs", "List jobs, newest first").lists::<Jobs>(),
        op("GET /v1/jobs/{id}", "getJob", "Get a job, or wait for it")
            .with([query("wait", json!({"type": "number", "minimum": 0}), &wait)])
            .gives::<Job>(200),
        op("POST /v1/jobs/{id}/cancel", "cancelJob", "Cancel a reindex, an audit or a sync")
            .gives::<Job>(200)
            .refuses(&[NotCancellable]),
        op("GET /v1/jobs/{id}/receipts", "listReceipts", "List a job's receipts in input order")
            .with([query("status", component("Status"), "Only receipts with this status.")])
            .lists::<Receipts>(),
        op("GET /v1/receipts/{id}", "getReceipt", "Get a receipt").gives::<Receipt>(200),
        op("POST /v1/receipts:lookup", "lookUpReceipts", "Get many receipts")
            .note("Unknown ids are left out. `next` is the first id that did not fit.")
            .takes::<ReceiptIds>(json!({"ids": ["rcpt_019b5f0c2a6e7c31a4d2f08b6c1e9d47_0"]}))
            .gives::<Receipts>(200),
        op("GET /v1/indexes/{index}/failures", "listFailures", "List failed writes")
            .note("A failure leaves the list once a newer write to its document is accepted.")
            .lists::<Failures>(),
        op("POST /v1/indexes/{index}/failures:replay", "replayFailures", "Try failed writes again")
            .takes::<Replay>(json!({"ids": ["oar-1"]}))
            .or_nothing()
            .writes(),
    ]
}

fn search() -> Vec<Operation> {
    let many =
        |route, id, summary| {
            op(route, id, summary)
            .note("A `filter_by` in the query holds beside each search's own, and other parameters \
                 there override. Each search fails alone, in the 200.")
            .takes::<Searches>(json!({"searches": [{"collection": "sample", "q": "kettle"}]}))
            .gives::<SearchResults>(200)
        };
    vec![
        op("POST /v1/indexes/{index}/search", "search", "Search an index")
            .takes::<Search>(json!({"q": "kettle", "filter_by": "price:<100"}))
            .or_nothing()
            .gives::<SearchResult>(200)
            .refuses(&[QuotaExceeded]),
        many("POST /v1/multi_search", "multiSearch", "Run several searches"),
        op(
            "GET /collections/{index}/documents/search",
            "typesenseSearch",
            "Search as Typesense's clients do",
        )
        .with(parameters::search())
        .gives::<SearchResult>(200)
        .refuses(&[QuotaExceeded]),
        many("POST /multi_search", "typesenseMultiSearch", "Run several as Typesense's clients do"),
    ]
}

fn connectors() -> Vec<Operation> {
    vec![
        op("POST /v1/indexes/{index}/syncs", "openSync", "Open a full sync")
            .note("Send its pages to the write routes with `?sync=`, and then commit it.")
            .idempotent()
            .gives::<FullSync>(201)
            .refuses(&[SyncUnderWay]),
        op("GET /v1/syncs/{id}", "getSync", "Get a full sync").gives::<FullSync>(200),
        op("DELETE /v1/syncs/{id}", "abandonSync", "Abandon a full sync").refuses(&[SyncClosed]),
        op("POST /v1/syncs/{id}/commit", "commitSync", "Delete what a full sync did not send")
            .takes::<Commit>(json!({"force": false}))
            .or_nothing()
            .starts_a_job()
            .refuses(&[SyncClosed, SyncHeld]),
        op("POST /v1/indexes/{index}/heartbeat", "heartbeat", "Report that a connector is alive")
            .takes::<Heartbeat>(json!({"version": "2.4.1", "intervalSeconds": 300}))
            .or_nothing(),
    ]
}

fn keys() -> Vec<Operation> {
    vec![
        op("POST /v1/keys", "createKey", "Create a key")
            .takes::<NewKey>(json!({"name": "Storefront", "scopes": ["search"], "index": "sample"}))
            .gives::<Key>(201)
            .refuses(&[NotFound]),
        op("GET /v1/keys", "listKeys", "List keys").lists::<Keys>(),
        op("DELETE /v1/keys/{id}", "revokeKey", "Revoke a key and its tokens"),
        op("POST /v1/tokens", "createToken", "Make a search token that sees part of an index")
            .takes::<NewToken>(json!({"index": "sample", "filter_by": "price:<100"}))
            .gives::<Token>(201)
            .refuses(&[NotFound]),
    ]
}

fn monitoring() -> Vec<Operation> {
    let minutes = json!({"type": "integer", "minimum": 1, "maximum": 60, "default": 15});
    vec![
        op("GET /v1/usage", "getUsage", "Get usage against the plan").gives::<Usage>(200),
        op("GET /v1/usage/ledger", "listLedger", "List the wallet's entries").lists::<Ledger>(),
        op("GET /v1/throughput", "getThroughput", "Count the writes indexed lately")
            .with([
                query("index", json!({"type": "string"}), "A slug or an id. Without one, all."),
                query("minutes", minutes, "How far to look back."),
            ])
            .gives::<Throughput>(200)
            .refuses(&[NotFound]),
        op("GET /health", "getHealth", "Check that writes can be accepted")
            .gives::<Health>(200)
            .refuses(&[Unavailable]),
    ]
}
