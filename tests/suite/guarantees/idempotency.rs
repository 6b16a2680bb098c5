//! A request that is sent again with its `Idempotency-Key` happens once.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{BATCH, shop, titled};
use crate::harness::{Caller, Reply};

async fn keyed(api: &Caller, path: &str, body: Value) -> Reply {
    let request = api.request(Method::POST, path).header("idempotency-key", "once");
    Reply::to(request.body(body.to_string())).await
}

#[tokio::test]
async fn twins_share_one_job_and_a_late_one_undoes_nothing() {
    let world = shop(&[]).await;
    let (api, body) = (&world.api, json!({"documents": titled("a", "First")}));
    let twins = join_all((0..10).map(|_| keyed(api, BATCH, body.clone()))).await;
    let jobs: Vec<_> = twins.into_iter().map(|reply| reply.expect(202)).collect();
    assert!(jobs.iter().all(|job| *job == jobs[0]));
    assert_eq!(api.get("/v1/usage").await.json["writes"]["used"], 1);

    api.upsert("shop", titled("a", "Second")).await;
    world.drain().await;
    let late = keyed(api, BATCH, body).await.expect(202);
    assert_eq!([&late["jobId"], &late["status"]], [&jobs[0]["jobId"], &json!("complete")]);
    world.drain().await;
    assert_eq!(api.searchable("shop").await, titled("a", "Second"));
}

#[tokio::test]
async fn a_key_belongs_to_one_request_of_one_organization() {
    let world = shop(&[]).await;
    let (api, body) = (&world.api, json!({"documents": titled("a", "A")}));
    keyed(api, BATCH, body.clone()).await.expect(202);
    for (path, body) in [
        (BATCH, json!({"documents": titled("a", "Other")})),
        ("/v1/indexes/shop/documents:batchUpdate", body.clone()),
        ("/v1/indexes/shop/reindex", json!({})),
    ] {
        keyed(api, path, body).await.refused(409, "idempotency_conflict");
    }

    let other = world.another_tenant().await;
    other.create_products("shop").await;
    let first = keyed(&other, "/v1/indexes/shop/reindex", json!({})).await.expect(202);
    let second = keyed(&other, "/v1/indexes/shop/reindex", json!({})).await.expect(202);
    assert_eq!(first["jobId"], second["jobId"]);
}
