//! Every route, with no key, the wrong scope and another tenant's ids.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use super::{new_key, new_token};
use crate::harness::{Caller, World, products};

/// What another tenant gets when it sends the owner's ids.
#[derive(Clone, Copy, PartialEq)]
enum Stranger {
    NotFound,
    /// A success that shows nothing of the owner's.
    OnlyItsOwn,
}

use Stranger::{NotFound, OnlyItsOwn};

const OPEN: &[&str] = &[
    "GET /health",
    "GET /health/live",
    "GET /metrics",
    "GET /openapi.json",
    "GET /console",
    "GET /console/",
    "GET /console/{file}",
];

const DOCUMENTS: &str = r#"{"documents": [{"id": "p000", "title": "Changed"}]}"#;
const CURATION: &str = r#"{"rule": {"query": "Lamp", "match": "exact"}, "sort_by": "price:asc"}"#;
const SEARCHES: &str = r#"{"searches": [{"collection": "{index}"}]}"#;

/// The route, the scope that it needs, a body, and what a stranger gets. Deletes come last.
#[rustfmt::skip]
const GUARDED: &[(&str, &str, &str, Stranger)] = &[
    ("POST /v1/indexes", "admin", r#"{"slug": "new", "fields": []}"#, OnlyItsOwn),
    ("GET /v1/indexes", "ingest", "", OnlyItsOwn),
    ("GET /v1/indexes/{index}", "ingest", "", NotFound),
    ("PATCH /v1/indexes/{index}", "admin", r#"{"fields": []}"#, NotFound),
    ("POST /v1/indexes/{index}/reindex", "admin", "", NotFound),
    ("POST /v1/indexes/{index}/audit", "admin", "", NotFound),
    ("POST /v1/indexes/{index}/sleep", "admin", "", NotFound),
    ("POST /v1/indexes/{index}/wake", "admin", "", NotFound),
    ("POST /v1/indexes/{index}/documents:batch", "ingest", DOCUMENTS, NotFound),
    ("POST /v1/indexes/{index}/documents:batchUpdate", "ingest", DOCUMENTS, NotFound),
    ("POST /v1/indexes/{index}/documents:batchDelete", "ingest", r#"{"ids": ["x"]}"#, NotFound),
    ("POST /v1/indexes/{index}/documents:deleteByFilter", "ingest", r#"{"filter_by": "price:8"}"#, NotFound),
    ("POST /v1/indexes/{index}/documents:updateByFilter", "ingest", r#"{"filter_by": "price:7", "patch": {}}"#, NotFound),
    ("PUT /v1/indexes/{index}/documents/{id}", "ingest", r#"{"title": "T"}"#, NotFound),
    ("PATCH /v1/indexes/{index}/documents/{id}", "ingest", r#"{"title": "T"}"#, NotFound),
    ("PATCH /v1/indexes/{index}/documents", "ingest", r#"{"title": "T"}"#, NotFound),
    ("GET /v1/indexes/{index}/documents/{id}", "ingest", "", NotFound),
    ("GET /v1/indexes/{index}/documents:lookup", "ingest", "", NotFound),
    ("GET /v1/indexes/{index}/documents", "ingest", "", NotFound),
    ("GET /v1/indexes/{index}/jobs", "ingest", "", NotFound),
    ("GET /v1/jobs/{id}", "ingest", "", NotFound),
    ("GET /v1/jobs/{id}/receipts", "ingest", "", NotFound),
    ("POST /v1/jobs/{id}/cancel", "admin", "", NotFound),
    ("GET /v1/receipts/{id}", "ingest", "", NotFound),
    ("POST /v1/receipts:lookup", "ingest", r#"{"ids": ["{receipt}"]}"#, OnlyItsOwn),
    ("GET /v1/indexes/{index}/failures", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/failures:replay", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/failures:dismiss", "ingest", r#"{"ids": ["{receipt}"]}"#, NotFound),
    ("GET /v1/indexes/{index}/documents/{id}/history", "ingest", "", NotFound),
    ("GET /v1/indexes/{index}/documents:history", "ingest", "", NotFound),
    ("POST /v1/jobs/{id}/undo", "ingest", "", NotFound),
    ("POST /v1/imports/{id}/undo", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/restore", "admin", r#"{"to": "2020-01-01T00:00:00Z"}"#, NotFound),
    ("POST /v1/indexes/{index}/documents:erase", "admin", r#"{"ids": ["p001"]}"#, NotFound),
    ("GET /v1/webhooks", "admin", "", OnlyItsOwn),
    ("GET /v1/webhooks/{id}", "admin", "", NotFound),
    ("POST /v1/webhooks/{id}/test", "admin", "", NotFound),
    ("GET /v1/webhooks/{id}/deliveries", "admin", "", NotFound),
    ("DELETE /v1/webhooks/{id}", "admin", "", NotFound),
    ("POST /v1/webhooks", "admin", r#"{"url": "https://a.example", "events": ["job.failed"]}"#, OnlyItsOwn),
    ("GET /v1/syncs/{id}", "ingest", "", NotFound),
    ("POST /v1/syncs/{id}/commit", "ingest", "", NotFound),
    ("DELETE /v1/syncs/{id}", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/syncs", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/heartbeat", "ingest", "", NotFound),
    ("POST /v1/indexes/{index}/search", "search", "", NotFound),
    ("POST /v1/multi_search", "search", SEARCHES, OnlyItsOwn),
    ("GET /collections/{index}/documents/search", "search", "", NotFound),
    ("POST /multi_search", "search", SEARCHES, OnlyItsOwn),
    ("PUT /v1/indexes/{index}/synonyms/{id}", "admin", r#"{"synonyms": ["Lamp", "light"]}"#, NotFound),
    ("GET /v1/indexes/{index}/synonyms/{id}", "admin", "", NotFound),
    ("GET /v1/indexes/{index}/synonyms", "admin", "", NotFound),
    ("DELETE /v1/indexes/{index}/synonyms/{id}", "admin", "", NotFound),
    ("PUT /v1/indexes/{index}/curations/{id}", "admin", CURATION, NotFound),
    ("GET /v1/indexes/{index}/curations/{id}", "admin", "", NotFound),
    ("GET /v1/indexes/{index}/curations", "admin", "", NotFound),
    ("DELETE /v1/indexes/{index}/curations/{id}", "admin", "", NotFound),
    ("GET /v1/stopwords/{id}", "admin", "", NotFound),
    ("GET /v1/stopwords", "admin", "", OnlyItsOwn),
    ("DELETE /v1/stopwords/{id}", "admin", "", NotFound),
    ("PUT /v1/stopwords/{id}", "admin", r#"{"stopwords": ["the"]}"#, OnlyItsOwn),
    ("GET /v1/presets/{id}", "admin", "", NotFound),
    ("GET /v1/presets", "admin", "", OnlyItsOwn),
    ("DELETE /v1/presets/{id}", "admin", "", NotFound),
    ("PUT /v1/presets/{id}", "admin", r#"{"value": {}}"#, OnlyItsOwn),
    ("POST /v1/tokens", "search", r#"{"index": "{index}", "filter_by": "price:>1"}"#, NotFound),
    ("POST /v1/keys", "admin", r#"{"name": "k", "scopes": ["search"], "index": "{index}"}"#, NotFound),
    ("GET /v1/keys", "admin", "", OnlyItsOwn),
    ("GET /v1/usage", "admin", "", OnlyItsOwn),
    ("GET /v1/usage/ledger", "admin", "", OnlyItsOwn),
    ("GET /v1/throughput", "ingest", "", OnlyItsOwn),
    ("DELETE /v1/keys/{id}", "admin", "", NotFound),
    ("DELETE /v1/indexes/{index}/documents/{id}", "ingest", "", NotFound),
    ("DELETE /v1/indexes/{index}/documents", "ingest", "", NotFound),
    ("DELETE /v1/indexes/{index}", "admin", "", NotFound),
];

#[test]
fn every_route_has_a_row() {
    let rows: BTreeSet<_> = GUARDED.iter().map(|row| row.0).chain(OPEN.iter().copied()).collect();
    let mut routes = penstock_api::route_list();
    // Swiftype's routes have a table of their own, and so have the operator's and most of Typesense's.
    let of_typesense = crate::typesense::access::routes();
    routes.retain(|route| !route.contains(" /api/v1/") && !of_typesense.contains(route));
    routes.retain(|route| !route.contains(" /v1/operator/"));
    assert_eq!(rows, routes.iter().map(String::as_str).collect());
}

#[tokio::test]
async fn no_route_serves_the_wrong_caller() {
    let world = World::new().await;
    let (owner, stranger) = (&world.api, world.another_tenant().await);
    let index = owner.create_products("shop").await;
    let job = owner.upsert("shop", products(0..9)).await;
    let sync = owner.post("/v1/indexes/shop/syncs", "").await.expect(201);
    let page =
        format!("/v1/indexes/shop/documents:batch?sync={}", sync["syncId"].as_str().unwrap());
    let page = owner.post(&page, DOCUMENTS).await.expect(202);
    // No worker delivers events here, so it is never called.
    let webhook = json!({"url": "https://a.example/Lamp", "events": ["index.lost"]});
    let webhook = owner.post("/v1/webhooks", webhook).await.expect(201);
    let key = owner.post("/v1/keys", json!({"name": "Lamp", "scopes": ["search"]})).await.json;
    world.store.tenancy.top_up(world.organization, 5, Some("Lamp")).await.unwrap();
    for (path, body) in [
        ("stopwords", json!({"stopwords": ["Lamp"]})),
        ("presets", json!({"value": {"q": "Lamp"}})),
    ] {
        owner.send(Method::PUT, &format!("/v1/{path}/own"), body).await.expect(200);
    }
    world.drain().await;
    owner.create_products("elsewhere").await;
    let bound = new_key(owner, json!({"scopes": ["admin"], "index": "elsewhere"})).await;
    let ingest = new_key(owner, json!({"scopes": ["ingest"]})).await;
    let search = new_key(owner, json!({})).await;
    let token = new_token(owner, "price:>0").await;

    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (index, receipt) = (text(&index["id"]), text(&job["receipts"][0]["id"]));
    let fill = |template: &str| {
        let filled = template.replace("{index}", &index).replace("{receipt}", &receipt);
        (filled
            .replace("documents/{id}", "documents/p000")
            .replace("documents:lookup", "documents:lookup?id=p000"))
        .replace("documents:history", "documents:history?id=p000")
        .replace("imports/{id}", &format!("imports/{}", text(&page["importId"])))
        .replace("webhooks/{id}", &format!("webhooks/{}", text(&webhook["id"])))
        .replace("jobs/{id}", &format!("jobs/{}", text(&job["jobId"])))
        .replace("receipts/{id}", &format!("receipts/{receipt}"))
        .replace("syncs/{id}", &format!("syncs/{}", text(&sync["syncId"])))
        .replace("keys/{id}", &format!("keys/{}", text(&key["id"])))
        .replace("{id}", "own")
    };
    for &(route, scope, body, for_stranger) in GUARDED {
        let (method, path) = route.split_once(' ').unwrap();
        let takes_id = method != "GET" && path.ends_with("/documents");
        let path = &format!("{path}{}", if takes_id { "?id=p000" } else { "" });
        let call =
            async |who: &Caller| who.send(method.parse().unwrap(), &fill(path), fill(body)).await;

        let unknown = format!("ss_admin_{}", "0".repeat(48));
        for nobody in ["", "ss_admin_guess", &unknown, "ss_scoped_e30.AAAA"] {
            assert_eq!(call(&owner.with_key(nobody)).await.status, 401, "{route}");
        }
        for (has, caller) in [("ingest", &ingest), ("search", &search), ("search", &token)] {
            if has != scope {
                assert_eq!(call(caller).await.status, 403, "{route} with a key for {has}");
            }
        }
        for (caller, refusals) in [(&stranger, &[404][..]), (&bound, &[403, 404])] {
            let reply = call(caller).await;
            let allowed = for_stranger == OnlyItsOwn && reply.status < 300;
            assert!(allowed || refusals.contains(&reply.status), "{route}: {}", reply.text);
            assert!(!reply.text.contains(&index) && !reply.text.contains("Lamp"), "{route}");
        }
        // The row itself is sound: its owner gets past the guard, and finds what it names.
        let reply = call(owner).await;
        assert!(reply.status < 300 || reply.status == 409, "{route}: {}", reply.text);
    }
}
