//! The release's keys, tokens and plans allow what they did, and no more.

use reqwest::Method;
use serde_json::json;

use super::{Upgraded, found_ids, items, text};
use crate::harness::{Caller, Reply};

const SEARCH: &str = "/v1/indexes/products/search";

#[tokio::test]
async fn keys_and_tokens_open_what_they_did_until_they_expire() {
    let upgraded = Upgraded::start().await;
    // The worker may rebuild the collections, and both forms have to keep a token's filter exact.
    check_keys(&upgraded).await;
    check_tokens(&upgraded).await;
    upgraded.finish_work().await;
    check_keys(&upgraded).await;
    check_tokens(&upgraded).await;

    let status = async |name| upgraded.caller(name).post(SEARCH, "{}").await.status;
    upgraded.world.advance(3_600).await;
    assert_eq!((status("token-acme").await, status("storefront").await), (401, 200));
    upgraded.world.advance(86_400).await;
    assert_eq!((status("storefront").await, status("search").await), (401, 200));
}

async fn check_keys(upgraded: &Upgraded) {
    for (name, method, path, status) in [
        ("search", Method::POST, SEARCH, 200),
        ("search", Method::GET, "/v1/indexes/products", 403),
        ("ingest", Method::GET, "/v1/indexes/products", 200),
        ("ingest", Method::POST, SEARCH, 403),
        ("products-admin", Method::GET, "/v1/indexes/products", 200),
        ("products-admin", Method::GET, "/v1/indexes/stock", 403),
        ("products-admin", Method::GET, "/v1/keys", 403),
        ("storefront", Method::POST, "/v1/indexes/stock/search", 403),
        ("engine", Method::POST, "/api/v1/public/engines/search", 200),
        ("token-acme", Method::POST, "/v1/indexes/stock/search", 403),
        ("bolt", Method::GET, "/v1/indexes/stock", 404),
        ("ingest", Method::GET, "/collections/products/documents/kettle", 200),
        ("search", Method::GET, "/collections/products/documents/kettle", 401),
        ("products-admin", Method::GET, "/collections/stock", 401),
        ("revoked", Method::POST, SEARCH, 401),
        ("token-of-revoked", Method::POST, SEARCH, 401),
    ] {
        let body = if method == Method::POST { "{}" } else { "" };
        let reply = upgraded.caller(name).send(method, path, body).await;
        assert_eq!(reply.status, status, "{name} at {path}: {}", reply.text);
    }
    let engine = upgraded.caller("engine").post(SEARCH, "{}").await;
    assert!(matches!(engine.status, 403 | 404), "the engine's key opens products: {}", engine.text);

    let from = async |origin| {
        let request = upgraded.caller("storefront").request(Method::POST, SEARCH).body("{}");
        Reply::to(request.header("origin", origin)).await
    };
    let allowed = from("https://shop.example").await;
    assert_eq!((allowed.status, allowed.header("x-ratelimit-limit")), (200, Some("600")));
    assert_eq!(from("https://elsewhere.example").await.status, 403);
}

async fn check_tokens(upgraded: &Upgraded) {
    let sees = async |caller: Caller| found_ids(&caller, "products", json!({})).await;
    // Beside these are the brands `acme.`, `ACME` and `C++`, and the size `45`.
    assert_eq!(sees(upgraded.caller("token-acme")).await, ["kettle"]);
    assert_eq!(sees(upgraded.caller("token-size")).await, ["small-shoe"]);
    assert_eq!(sees(upgraded.caller("token-either")).await, ["a/b c#1", "sharp"]);

    let new = json!({"index": "products", "filter_by": "size:=`45`"});
    let new = upgraded.caller("search").post("/v1/tokens", new).await.expect(201);
    assert_eq!(sees(upgraded.admin.with_key(text(&new["token"]))).await, ["large-shoe"]);

    let bolts: Vec<_> = (0..8).map(|n| format!("b{n:02}")).collect();
    assert_eq!(sees(upgraded.caller("bolt")).await, bolts);
}

#[tokio::test]
async fn the_plan_still_binds_and_the_wallet_pays_on_from_its_balance() {
    let upgraded = Upgraded::start().await;
    let bolt = upgraded.caller("bolt");
    let write = async |count: usize| {
        let documents = (0..count).map(|n| json!({"id": format!("new{n}"), "title": "New"}));
        let body = json!({"documents": documents.collect::<Vec<_>>()});
        bolt.post("/v1/indexes/products/documents:batch", body).await
    };
    upgraded.finish_work().await;

    // The plan's five writes are used up, and seven are left in the wallet.
    write(8).await.refused(402, "quota_exceeded");
    write(7).await.expect(202);
    let usage = bolt.get("/v1/usage").await.expect(200);
    assert_eq!([&usage["writes"]["used"], &usage["overage"], &usage["wallet"]], [15, 10, 0]);
    let ledger = bolt.get("/v1/usage/ledger").await.expect(200);
    let balances: Vec<_> =
        items(&ledger["entries"]).iter().map(|entry| &entry["balance"]).collect();
    assert_eq!(balances, [0, 7, 10]);

    let second = json!({"slug": "second", "fields": [{"name": "title", "type": "string"}]});
    bolt.post("/v1/indexes", second).await.refused(402, "quota_exceeded");
}
