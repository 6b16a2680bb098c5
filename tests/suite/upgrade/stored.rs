//! What the release had stored and answered still stands.

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Fixture, RELEASE, Upgraded, fixture, found_by_id, found_ids, items, text};
use crate::harness::Reply;

#[test]
fn released_migrations_are_byte_for_byte_what_was_released() {
    let fixture = Fixture::of(RELEASE);
    assert_eq!(fixture.migrations().count(), 6);
    for (name, released) in fixture.migrations() {
        let today = hex::encode(Sha256::digest(fixture::migration(name)));
        assert_eq!(today, text(released), "{name} has been edited: add a new migration instead");
    }
}

/// Where `today` departs from a recorded answer. A field that has been added is no departure.
fn departures(place: &str, recorded: &Value, today: &Value) -> Vec<String> {
    match (recorded, today) {
        (Value::Object(recorded), Value::Object(_)) => recorded
            .iter()
            .flat_map(|(key, value)| departures(&format!("{place} .{key}"), value, &today[key]))
            .collect(),
        (Value::Array(recorded), Value::Array(today)) if recorded.len() == today.len() => (0..)
            .zip(recorded.iter().zip(today))
            .flat_map(|(n, (recorded, today))| {
                departures(&format!("{place}[{n}]"), recorded, today)
            })
            .collect(),
        _ if recorded == today => Vec::new(),
        _ => vec![format!("{place}: was {recorded}, is {today}")],
    }
}

/// The fields of a recorded answer that an upgrade is free to change.
fn may_change(path: &str, answer: &Value) -> &'static [&'static str] {
    match path.split('/').collect::<Vec<_>>()[2..] {
        // The release counted the documents that blocked a reindex among the index's failures.
        // They now belong to that reindex's job alone.
        ["indexes", "blocked", "failures"] => &["failures"],
        ["indexes", "blocked"] => &["lagSeconds", "version", "reindexJobId", "failures"],
        // Lag grows by itself, and an upgrade may rebuild an index.
        ["indexes", _] => &["lagSeconds", "version", "reindexJobId"],
        // Unfinished work may be divided into other stages.
        ["jobs", _] if answer["status"] == "pending" => &["progress"],
        _ => &[],
    }
}

/// Jobs, receipts, documents, failures, keys, usage, the ledger, the sync and the engine.
#[tokio::test]
async fn before_the_worker_runs_every_read_and_search_gives_the_releases_answer() {
    let upgraded = Upgraded::start().await;
    let mut wrong = Vec::new();
    for read in upgraded.fixture.lines("answers.jsonl") {
        let (path, mut recorded) = (text(&read["path"]), read["answer"].clone());
        for field in may_change(path, &recorded) {
            recorded.as_object_mut().unwrap().remove(*field);
        }
        let today = upgraded.caller(text(&read["by"])).get(path).await.expect(200);
        wrong.extend(departures(path, &recorded, &today));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    for (path, none) in [("blocked", json!(0)), ("blocked/failures", json!([]))] {
        let today = upgraded.admin.get(&format!("/v1/indexes/{path}")).await.expect(200);
        assert_eq!(today["failures"], none, "{path}");
    }

    for search in upgraded.fixture.lines("searchable.jsonl") {
        let index = text(&search["index"]);
        assert_eq!(upgraded.admin.searchable(index).await, search["documents"], "{index}");
    }
}

#[tokio::test]
async fn a_request_repeated_under_its_idempotency_key_gives_the_releases_job_and_costs_nothing() {
    let upgraded = Upgraded::start().await;
    let send = async |key: &str, by: &str, path: &str, body: &str| {
        let request = upgraded.caller(by).request(Method::POST, path).body(body.to_owned());
        Reply::to(request.header("idempotency-key", key)).await
    };
    let usage = async |by| upgraded.caller(by).get("/v1/usage").await.expect(200);
    let before = (usage("admin").await, usage("bolt").await);

    let jobs = upgraded.fixture.manifest["jobs"].as_object().unwrap();
    // The index `old` has been deleted, so no request reaches it.
    for (key, job) in jobs.iter().filter(|(key, _)| *key != "old-load") {
        let (by, path) = (text(&job["by"]), text(&job["path"]));
        let repeated = send(key, by, path, text(&job["body"])).await.expect(202);
        assert_eq!(repeated["jobId"], job["id"], "{key}");
        assert_eq!(repeated["counts"], upgraded.job(key).await["counts"], "{key}");
    }
    let reopened = send("catalogue-sync", "ingest", "/v1/indexes/catalogue/syncs", "").await;
    assert_eq!(reopened.expect(201)["syncId"], upgraded.fixture.text("/sync"));
    assert_eq!((usage("admin").await, usage("bolt").await), before);

    let other = r#"{"documents": [{"id": "kettle", "title": "Another request"}]}"#;
    let reused =
        send("products-load", "admin", "/v1/indexes/products/documents:batch", other).await;
    assert_eq!(reused.status, 409, "{}", reused.text);
}

#[tokio::test]
async fn stale_writes_lose_to_the_releases_versions_even_once_its_jobs_have_expired() {
    let upgraded = Upgraded::start().await;
    let Upgraded { world, admin, fixture, .. } = &upgraded;
    let write = async |versions: [u32; 3]| -> Value {
        let ids = ["versioned", "withdrawn", "never-stored"].into_iter().zip(versions);
        let documents = ids.map(|(id, n)| json!({"id": id, "title": "Latecomer", "_version": n}));
        let accepted = admin.upsert("products", documents.collect::<Value>()).await;
        upgraded.finish_work().await;
        items(&accepted["receipts"]).iter().map(|receipt| receipt["result"].clone()).collect()
    };
    let latecomers = async || found_ids(admin, "products", json!({"q": "Latecomer"})).await;
    assert_eq!(write([9, 6, 4]).await, json!(["stale", "stale", "stale"]));

    world.advance(8 * 86_400).await;
    world.maintain().await;
    let expired =
        admin.get(&format!("/v1/jobs/{}", fixture.text("/jobs/products-delete/id"))).await;
    assert_eq!(expired.status, 404);
    assert_eq!(write([9, 6, 4]).await, json!(["stale", "stale", "stale"]));
    assert_eq!(latecomers().await, [""; 0]);

    assert_eq!(write([11, 8, 6]).await, json!(["updated", "created", "created"]));
    assert_eq!(latecomers().await, ["never-stored", "versioned", "withdrawn"]);
}

#[tokio::test]
async fn the_releases_failures_are_replayed_and_bring_back_no_older_value() {
    let upgraded = Upgraded::start().await;
    let admin = &upgraded.admin;
    let replay = async |body: Value| {
        admin.post("/v1/indexes/parts/failures:replay", body).await.expect(202)["counts"]["total"]
            .take()
    };
    assert_eq!(replay(json!({"ids": ["superseded", "replayed"]})).await, 0);
    assert_eq!(replay(json!({"ids": ["refused", "refused-delete"]})).await, 2);
    // The failed write has version 9, so this one does not take its place.
    admin.upsert("parts", json!([{"id": "invalid-new", "title": "Eighth", "_version": 8}])).await;
    upgraded.finish_work().await;
    assert_eq!(found_by_id(admin, "parts", "invalid-update").await["title"], "Good");

    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "price", "type": "float", "optional": true},
    ]);
    admin.post("/v1/indexes/parts/reindex", json!({"fields": fields})).await.expect(202);
    upgraded.finish_work().await;
    assert_eq!(replay(json!({})).await, 3);
    upgraded.finish_work().await;

    let expected = json!([
        {"id": "invalid-new", "title": "Ninth", "price": 2.5},
        {"id": "invalid-update", "title": "Fractional", "price": 1.5},
        {"id": "refused", "title": "Refused once"},
        {"id": "replayed", "title": "Refused once"},
        {"id": "superseded", "title": "Newer"},
    ]);
    assert_eq!(admin.searchable("parts").await, expected);
    let page = admin.get("/v1/indexes/parts/failures").await.expect(200);
    let mut left: Vec<_> =
        items(&page["failures"]).iter().map(|f| f["documentId"].as_str()).collect();
    // They are listed by job id, and a new id holds this machine's date.
    left.sort_unstable();
    assert_eq!(left, [None, Some("absent")]);
    assert_eq!(upgraded.job("parts-refused").await["status"], "failed", "a receipt is history");

    // The schema from before the forced reindex is still known, and takes its document back.
    assert_eq!(found_ids(admin, "forced", json!({})).await, ["fits"]);
    admin.post("/v1/indexes/forced/reindex", json!({"rollback": true})).await.expect(202);
    upgraded.finish_work().await;
    assert_eq!(found_ids(admin, "forced", json!({})).await, ["fits", "misfit"]);
    assert_eq!(admin.get("/v1/indexes/forced").await.expect(200)["failures"], 0);
}
