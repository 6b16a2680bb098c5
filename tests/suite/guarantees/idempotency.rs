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

#[tokio::test]
async fn requests_that_make_no_job_of_their_own_record_their_key_too() {
    let index = json!({"slug": "new", "fields": [{"name": "title", "type": "string"}]});
    for (path, body, status, id) in [
        ("/v1/indexes", index, 201, "id"),
        ("/v1/indexes/shop/syncs", json!({}), 201, "syncId"),
        ("/v1/indexes/shop/audit", json!({}), 202, "jobId"),
    ] {
        let world = shop(&[]).await;
        let api = &world.api;
        // The keyed audit joins this one.
        api.post("/v1/indexes/shop/audit", "").await.expect(202);
        let twins = join_all((0..4).map(|_| keyed(api, path, body.clone()))).await;
        let made: Vec<_> = twins.into_iter().map(|reply| reply.expect(status)[id].take()).collect();
        assert!(made.iter().all(|it| it.is_string() && *it == made[0]), "{made:?}");

        // By now the audit is over and the sync has expired.
        world.pass(7_200, 3_600).await;
        world.maintain().await;
        assert_eq!(keyed(api, path, body.clone()).await.expect(status)[id], made[0]);
        let write = json!({"documents": titled("a", "A")});
        keyed(api, BATCH, write.clone()).await.refused(409, "idempotency_conflict");

        world.advance(8 * 86_400).await;
        world.maintain().await;
        keyed(api, BATCH, write).await.expect(202);
        keyed(api, path, body).await.refused(409, "idempotency_conflict");
    }
}

#[tokio::test]
async fn a_late_retry_of_a_delete_spares_a_newer_index_with_that_slug() {
    let world = shop(&[]).await;
    let delete =
        || world.api.request(Method::DELETE, "/v1/indexes/shop").header("idempotency-key", "once");
    Reply::to(delete()).await.expect(204);
    world.api.create_products("shop").await;
    Reply::to(delete()).await.refused(409, "idempotency_conflict");
    world.api.get("/v1/indexes/shop").await.expect(200);
}
