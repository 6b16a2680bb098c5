//! What has expired or been deleted goes from every table, and pending work never does.

use reqwest::Method;
use serde_json::{Value, json};

use super::{shop, statuses, titled};
use crate::harness::{Fault, World, products};

/// Every table with any row, apart from those that belong to no organization.
async fn filled_tables(world: &World) -> Vec<String> {
    let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'
                  AND tablename NOT IN ('schema_migrations', 'plans', 'clusters', 'retention_horizon')
                  ORDER BY 1";
    let mut filled = Vec::new();
    for row in world.sql.query(tables, &[]).await.unwrap() {
        if world.count(row.get(0)).await > 0 {
            filled.push(row.get(0));
        }
    }
    filled
}

#[tokio::test]
async fn endless_rewriting_levels_off() {
    let world = shop(&["--retention", "60"]).await;
    let mut sizes = Vec::new();
    for round in 0..12 {
        for write in 0..10 {
            let mut documents = products(0..100);
            for document in documents.as_array_mut().unwrap() {
                document["price"] = (10 * round + write).into();
            }
            documents[0]["price"] = "invalid".into();
            documents[1]["id"] = format!("passing-{round}-{write}").into();
            world.api.upsert("shop", &documents).await;
            world.api.remove("shop", json!([documents[1]["id"]])).await;
        }
        world.drain().await;
        world.advance(61).await;
        world.maintain().await;
        let rows = ["jobs", "outbox", "failed_receipts", "dead_letters", "history", "documents"]
            .map(|table| world.count(table));
        assert_eq!(futures_util::future::join_all(rows).await, [0, 0, 0, 0, 0, 98]);

        world.sql.batch_execute("VACUUM").await.unwrap();
        let bytes = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables";
        sizes.push(world.sql.query_one(bytes, &[]).await.unwrap().get::<_, i64>(0));
    }
    assert!(sizes[11] <= sizes[1] * 3 / 2, "{sizes:?}");
}

#[tokio::test]
async fn a_job_expires_only_once_it_is_over() {
    let world = shop(&["--retention", "60"]).await;
    let done = world.api.upsert("shop", titled("gone", "Gone")).await;
    world.drain().await;
    world.proxy.script(|_| Fault::Status(503));
    let pending = world.api.remove("shop", json!(["gone"])).await;
    world.pass(86_400, 43_200).await;
    world.maintain().await;

    for link in
        [&done["links"]["self"], &done["links"]["receipts"], &done["receipts"][0]["links"]["self"]]
    {
        world.api.get(link.as_str().unwrap()).await.refused(404, "not_found");
    }
    assert_eq!(statuses(&world, &pending).await, ["pending"]);
    let again = world.api.remove("shop", json!(["gone"])).await;
    assert_eq!(again["status"], "pending", "it is still in search");
    world.proxy.heal();
    world.pass(11, 11).await;
    assert_eq!(world.api.searchable("shop").await, json!([]));
}

#[tokio::test]
async fn deleting_an_index_fails_its_pending_writes() {
    let world = shop(&[]).await;
    let job = world.api.upsert("shop", products(0..2)).await;
    world.api.delete("/v1/indexes/shop").await.expect(204);
    let receipts = world.api.receipts(&job).await;
    let codes: Vec<&Value> = receipts.iter().map(|r| &r["errors"][0]["code"]).collect();
    assert_eq!(codes, ["index_deleted"; 2]);
    world.drain().await;
    let left = ["api_keys", "failed_receipts", "jobs", "organizations", "usage"];
    assert_eq!(filled_tables(&world).await, left);
}

#[tokio::test]
async fn deleting_an_organization_reaches_every_table_and_collection() {
    let world = shop(&[]).await;
    let api = &world.api;
    api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    api.upsert("shop", json!([{"id": "a", "title": "A"}, {"id": "invalid"}])).await;
    api.remove("shop", json!([{"id": "tombstone", "_version": 1}])).await;
    let key = json!({"name": "cms", "scopes": ["ingest"], "rateLimitPerMinute": 9});
    let cms = api.with_key(api.post("/v1/keys", key).await.json["key"].as_str().unwrap());
    cms.post("/v1/indexes/shop/heartbeat", "").await.expect(204);
    world.store.tenancy.top_up(world.organization, 5, None).await.unwrap();
    api.post("/v1/indexes/shop/reindex", "").await.expect(202);
    for _ in 0..2 {
        world.worker.turn().await.unwrap();
    }
    api.upsert("shop", titled("pending", "P")).await;
    api.upsert("shop", titled("pending", "With a history")).await;
    api.post("/v1/indexes/shop/documents:erase", json!({"ids": ["tombstone"]})).await.expect(202);
    let alias = api.get("/v1/indexes/shop").await.json["alias"].take();
    let names = [
        format!("/collections/{}", world.collection("live").await),
        format!("/collections/{}", world.collection("building").await),
        format!("/aliases/{}", alias.as_str().unwrap()),
    ];

    let id = world.organization.to_string();
    assert!(world.cli(&["org", "delete", &id, "--yes"]).await.status.success());
    api.get("/v1/indexes").await.refused(401, "unauthorized");
    world.drain().await;
    world.maintain().await;
    assert_eq!(filled_tables(&world).await, [""; 0]);
    for name in names {
        world.typesense(Method::GET, &name, "").await.expect(404);
    }
}
