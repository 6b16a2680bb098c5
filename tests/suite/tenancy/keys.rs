//! Keys, their origins and their rate limits.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::new_key;
use crate::harness::{Caller, Reply, Served, World, products};

const SEARCH: &str = "/v1/indexes/shop/search";

#[tokio::test]
async fn a_key_is_shown_once_stored_hashed_and_revoked_everywhere_at_once() {
    let world = World::with_shop().await;
    let served =
        Served::start(world.command(&["serve", "--role", "api", "--log-level", "warn"])).await;
    let made = world.api.post("/v1/keys", json!({"name": "site", "scopes": ["search"]})).await.json;
    let secret = made["key"].as_str().unwrap();
    assert!(secret.contains("_ss_search_"));
    assert!(!world.api.get("/v1/keys").await.text.contains(secret));
    assert_eq!(
        world.count(&format!("api_keys k WHERE k::text LIKE '%{}%'", &secret[10..])).await,
        0
    );
    assert_eq!(world.count(&format!("api_keys WHERE hash = sha256('{secret}')")).await, 1);

    let elsewhere = Caller::new(&served.url, secret);
    elsewhere.post(SEARCH, "").await.expect(200);
    world.api.delete(&format!("/v1/keys/{}", made["id"].as_str().unwrap())).await.expect(204);
    elsewhere.post(SEARCH, "").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_key_expires() {
    let world = World::with_shop().await;
    let soon = "SELECT to_json(clock() + interval '1 hour') #>> '{}'";
    let soon: String = world.sql.query_one(soon, &[]).await.unwrap().get(0);
    let key = new_key(&world.api, json!({"expiresAt": soon})).await;
    key.post(SEARCH, "").await.expect(200);
    world.advance(3_601).await;
    key.post(SEARCH, "").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn only_allowed_origins_may_read_the_answer() {
    let world = World::with_shop().await;
    let key = new_key(&world.api, json!({"allowedOrigins": ["https://Shop.example:443/"]})).await;
    let from = |origin| Reply::to(key.request(Method::POST, SEARCH).header("origin", origin));
    let allowed = from("https://shop.example").await;
    assert_eq!(allowed.header("access-control-allow-origin"), Some("https://shop.example"));
    allowed.expect(200);
    for origin in ["https://shop.example.test", "http://shop.example", "null"] {
        let reply = from(origin).await;
        reply.refused(403, "forbidden");
        assert_eq!(reply.header("access-control-allow-origin"), None);
    }
    let preflight = (key.with_key("").request(Method::OPTIONS, "/multi_search"))
        .header("origin", "https://shop.example")
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "x-typesense-api-key");
    let preflight = Reply::to(preflight).await;
    assert_eq!(preflight.header("access-control-allow-headers"), Some("x-typesense-api-key"));
}

#[tokio::test]
async fn the_rate_limit_holds_across_instances_and_stores_nothing() {
    let world = World::with_shop().await;
    let served =
        Served::start(world.command(&["serve", "--role", "api", "--log-level", "warn"])).await;
    let here = new_key(&world.api, json!({"scopes": ["ingest"], "rateLimitPerMinute": 10})).await;
    let callers = [Caller::new(&served.url, &here.key), here];
    let write = |n: usize| {
        let body = json!({"documents": products(n..n + 1)});
        callers[n % 2].post("/v1/indexes/shop/documents:batch", body)
    };
    let replies = join_all((0..40).map(write)).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 202).count(), 10);
    assert_eq!(world.count("jobs").await, 10);

    let refused = replies.iter().find(|reply| reply.status != 202).unwrap();
    refused.refused(429, "rate_limited");
    assert_eq!(refused.header("x-ratelimit-limit"), Some("10"));
    assert_eq!(refused.header("x-ratelimit-remaining"), Some("0"));
    assert!((1..=60).contains(&refused.header("retry-after").unwrap().parse().unwrap()));
    world.api.upsert("shop", products(0..1)).await;
}

#[tokio::test]
async fn the_window_slides() {
    let world = World::with_shop().await;
    let key = new_key(&world.api, json!({"rateLimitPerMinute": 4})).await;
    let passing = async |tries| {
        let replies = join_all((0..tries).map(|_| key.post(SEARCH, ""))).await;
        replies.iter().filter(|reply| reply.status == 200).count()
    };
    assert_eq!(passing(1).await, 1);
    world.advance(40).await;
    assert_eq!(passing(9).await, 3);
    world.advance(21).await;
    assert_eq!(passing(9).await, 1, "only the first request has left the window");
}

#[tokio::test]
async fn a_key_may_be_revoked_while_its_request_is_being_counted() {
    let world = World::with_shop().await;
    let key = json!({"name": "site", "scopes": ["search"], "rateLimitPerMinute": 5});
    let made = world.api.post("/v1/keys", key).await.expect(201);
    let id = made["id"].as_str().unwrap();
    world.api.delete(&format!("/v1/keys/{id}")).await.expect(204);
    world.store.tenancy.count_request(id.parse().unwrap(), 5).await.unwrap();
    world.maintain().await;
    assert_eq!(world.count("rate_buckets").await, 0);
}
