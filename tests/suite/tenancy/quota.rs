//! Plans, the wallet and the backlog cap.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Reply, Setup, World, products};

pub(super) async fn on_plan(limits: &[&str]) -> World {
    let world = World::new().await;
    let id = world.organization.to_string();
    for command in
        [[&["plan", "set", "small"], limits].concat(), vec!["org", "set-plan", &id, "small"]]
    {
        assert!(world.cli(&command).await.status.success());
    }
    world.api.create_products("shop").await;
    world
}

pub(super) async fn write(world: &World, index: &str, documents: Value) -> Reply {
    let path = format!("/v1/indexes/{index}/documents:batch");
    world.api.post(&path, json!({"documents": documents})).await
}

#[tokio::test]
async fn fifty_racing_requests_never_overspend() {
    let world = on_plan(&["--monthly-writes", "100"]).await;
    let top_up = ["org", "top-up", &world.organization.to_string(), "25", "--note", "Invoice 7"];
    assert!(world.cli(&top_up).await.status.success());
    world.api.create_products("second").await;

    let racer = |n: usize| write(&world, ["shop", "second"][n % 2], products(7 * n..7 * n + 7));
    let replies = join_all((0..50).map(racer)).await;
    let (accepted, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|r| r.status == 202);
    assert_eq!(accepted.len(), 17);
    assert!(refused.iter().all(|reply| reply.refused(402, "quota_exceeded").contains("wallet")));

    let usage = world.api.get("/v1/usage").await.expect(200);
    assert_eq!([&usage["writes"]["used"], &usage["overage"], &usage["wallet"]], [119, 19, 6]);
    assert_eq!([world.count("documents").await, world.pending_writes("true").await], [119, 119]);
    let ledger = world.api.get("/v1/usage/ledger").await.expect(200);
    let amounts =
        ledger["entries"].as_array().unwrap().iter().map(|e| e["amount"].as_i64().unwrap());
    assert_eq!(amounts.sum::<i64>(), 6);
}

#[tokio::test]
async fn unchanged_failed_and_deleted_documents_are_free() {
    let world = on_plan(&["--monthly-writes", "10"]).await;
    let warning = |reply: Reply| reply.header("penstock-quota-warning").map(str::to_owned);
    assert_eq!(warning(write(&world, "shop", products(0..7)).await), None);
    assert_eq!(warning(write(&world, "shop", products(0..8)).await).unwrap(), "writes=8/10");
    write(&world, "shop", products(0..11)).await.refused(402, "quota_exceeded");
    write(&world, "shop", products(0..10)).await.expect(202);

    write(&world, "shop", products(0..10)).await.expect(202);
    write(&world, "shop", json!([{"id": "invalid"}])).await.expect(202);
    world.api.remove("shop", json!(["p000"])).await;
    assert_eq!(world.api.get("/v1/usage").await.json["writes"], json!({"used": 10, "limit": 10}));

    world.advance(31 * 86_400).await;
    write(&world, "shop", products(20..30)).await.expect(202);
}

#[tokio::test]
async fn a_plan_limits_documents_and_indexes() {
    let world = on_plan(&["--documents", "5", "--indexes", "2"]).await;
    let create = |n| world.api.post("/v1/indexes", json!({"slug": format!("i{n}"), "fields": []}));
    let made = join_all((0..8).map(create)).await;
    assert_eq!(made.iter().filter(|reply| reply.status == 201).count(), 1);
    assert_eq!(made.iter().filter(|reply| reply.status == 402).count(), 7);

    write(&world, "shop", products(0..5)).await.expect(202);
    write(&world, "shop", products(5..6)).await.refused(402, "quota_exceeded");
    world.api.patch("shop", json!([{"id": "p000", "price": 9}])).await;
    world.api.remove("shop", json!(["p001"])).await;
    write(&world, "shop", products(5..6)).await.expect(202);
}

#[tokio::test]
async fn a_full_backlog_stops_only_its_own_tenant_and_no_delete() {
    let world =
        World::with(Setup { api_flags: &["--backlog-cap", "10"], ..Setup::default() }).await;
    world.api.create_products("shop").await;
    write(&world, "shop", products(0..10)).await.expect(202);
    let full = write(&world, "shop", products(10..11)).await;
    full.refused(429, "backlog_full");
    assert!(full.header("retry-after").is_some());
    world.api.remove("shop", json!(["p000"])).await;

    let other = world.another_tenant().await;
    other.create_products("shop").await;
    other.upsert("shop", products(0..5)).await;
    world.drain().await;
    write(&world, "shop", products(10..11)).await.expect(202);
}
