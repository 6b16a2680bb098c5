//! A small request is one call to PostgreSQL, and does just what the longer path would.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{schema_race::write_around, shop, titled};
use crate::harness::{Reply, World, products};

/// Makes every transaction of more than one statement fail with a 500.
async fn allow_only_single_calls(world: &World) {
    let refuse = "CREATE OR REPLACE FUNCTION configure_transaction() RETURNS void LANGUAGE plpgsql
                  AS $$ BEGIN RAISE 'a transaction has begun'; END $$";
    world.sql.batch_execute(refuse).await.unwrap();
}

#[tokio::test]
async fn creating_replacing_and_deleting_need_no_other_statement() {
    let world = shop(&[]).await;
    // Another document's failure is no reason for the longer path.
    world.api.upsert("shop", json!([{"id": "invalid"}])).await;
    allow_only_single_calls(&world).await;

    assert_eq!(world.api.upsert("shop", products(0..100)).await["results"]["created"], 100);
    assert_eq!(world.api.upsert("shop", titled("p007", "New")).await["results"]["updated"], 1);
    assert_eq!(world.api.remove("shop", json!(["p008"])).await["results"]["deleted"], 1);
    let patch =
        world.api.send(Method::PATCH, "/v1/indexes/shop/documents/p007", json!({"price": 1}));
    patch.await.refused(500, "internal");
}

#[tokio::test]
async fn a_call_that_arrives_late_does_not_commit_by_itself() {
    let world = shop(&[]).await;
    allow_only_single_calls(&world).await;
    let answer = write_around(&world, titled("a", "Late"), world.advance(3)).await;
    assert_eq!((&answer["code"], world.count("documents").await), (&json!("internal"), 0));
}

/// What a request's answer and its index show, without the ids and times that differ by index.
async fn outcome(world: &World, index: &str, accepted: &Value) -> Value {
    let stored_receipts = world.api.receipts(accepted).await;
    let receipts = accepted["receipts"].as_array().unwrap().iter().chain(&stored_receipts);
    let receipts =
        Vec::from_iter(receipts.map(|it| json!([it["status"], it["result"], it["errors"]])));
    let rows = "SELECT string_agg((d.id, position, source_version, hash, body, job_id IS NULL,
                                   forgettable_at IS NULL)::text, ' ' ORDER BY d.id)
                FROM documents d JOIN indexes i ON i.id = index_id WHERE slug = $1";
    let rows: Option<String> = world.sql.query_one(rows, &[&index]).await.unwrap().get(0);
    let index = world.api.get(&format!("/v1/indexes/{index}")).await.expect(200);
    json!([receipts, rows, index["documents"], index["backlog"], index["failures"]])
}

#[tokio::test]
async fn random_requests_do_the_same_by_either_path() {
    let world = shop(&[]).await;
    // While a sync is open, every write to its index takes the longer path.
    world.api.create_products("synced").await;
    world.api.post("/v1/indexes/synced/syncs", "").await.expect(201);
    let random = &mut StdRng::seed_from_u64(1);
    for step in 0..150 {
        let is_delete = random.random_bool(0.3);
        let writes = (0..random.random_range(1..4)).map(|_| {
            let mut write = json!({"id": random.random_range(0..12).to_string()});
            if random.random_bool(0.95) {
                write["title"] = random.random_range(0..5).to_string().into();
            }
            if random.random_bool(0.4) {
                write["_version"] = (step / 8 + random.random_range(0..5)).into();
            }
            write
        });
        let (writes, mut outcomes) = (Value::from_iter(writes), Vec::new());
        for index in ["shop", "synced"] {
            let before = world.api.get("/v1/usage").await.json["writes"]["used"].as_i64().unwrap();
            let accepted = match is_delete {
                true => world.api.remove(index, &writes).await,
                false => world.api.upsert(index, &writes).await,
            };
            let after = world.api.get("/v1/usage").await.json["writes"]["used"].as_i64().unwrap();
            outcomes.push((outcome(&world, index, &accepted).await, after - before));
        }
        assert_eq!(outcomes[0], outcomes[1], "step {step}: {writes}");
        if step % 10 == 9 {
            world.drain().await;
        }
    }
    assert_eq!(world.api.searchable("shop").await, world.api.searchable("synced").await);
}

/// Sends each document in a request of its own, all at once, so that they share calls.
async fn put_together(world: &World, documents: &[(Value, String)]) -> Vec<Reply> {
    let put = |(document, key): &(Value, String)| {
        let path = format!("/v1/indexes/shop/documents/{}", document["id"].as_str().unwrap());
        Reply::to(
            world.api.request(Method::PUT, &path).header("idempotency-key", key).json(document),
        )
    };
    join_all(documents.iter().map(put)).await
}

#[tokio::test]
async fn requests_that_share_a_call_each_get_their_own_outcome() {
    let world = shop(&[]).await;
    world.api.upsert("shop", products(0..20)).await;
    world.drain().await;
    // Ten are unchanged, ten are updated and twenty are new. Then come a retry and a rival of each kind.
    let document =
        |n: usize| json!({"id": format!("p{n:03}"), "title": "Lamp", "price": n / 10 + n});
    let mut requests = Vec::from_iter((0..40).map(|n| (document(n), format!("key {n}"))));
    let retried = [5, 15, 25];
    requests.extend(retried.map(|n| requests[n].clone()));
    requests.push((document(39), "rival".to_owned()));
    let jobs =
        Vec::from_iter(put_together(&world, &requests).await.into_iter().map(|it| it.expect(202)));

    let result = |n: usize| jobs[n]["receipts"][0]["result"].as_str().unwrap();
    for (n, job) in jobs.iter().enumerate().take(39) {
        assert_eq!(result(n), ["unchanged", "updated", "created", "created"][n / 10], "{n}");
        assert_eq!(job["receipts"][0]["documentId"], document(n)["id"]);
        assert_eq!(job["receipts"], Value::from(world.api.receipts(job).await));
    }
    for (retry, first) in (40..).zip(retried) {
        assert_eq!(jobs[retry]["jobId"], jobs[first]["jobId"]);
    }
    assert_eq!(BTreeSet::from([result(39), result(43)]), BTreeSet::from(["created", "unchanged"]));
    let shared = "(SELECT FROM jobs GROUP BY xmin::text HAVING count(*) > 1) transactions";
    assert!(world.count(shared).await > 0, "no call was shared");

    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, Value::from_iter((0..40).map(document)));
    assert_eq!(world.api.get("/v1/usage").await.json["writes"]["used"], 50);
}
