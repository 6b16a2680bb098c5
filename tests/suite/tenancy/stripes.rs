//! Requests that run at the same time are counted in different rows, and every limit stays exact.

use futures_util::future::join_all;
use serde_json::json;
use tokio_postgres::Client;

use super::quota::{on_plan, write};
use crate::harness::{World, connect, products};

/// Charges 100 new documents to `shop` as a request does, and leaves the transaction open.
async fn charge_uncommitted(world: &World) -> Client {
    let other = connect(&world.database_url).await;
    let charge = "BEGIN; SELECT charge(organization_id, id, ARRAY[id], '{100}', 100, 100, true, 5000000) FROM indexes";
    other.batch_execute(charge).await.unwrap();
    other
}

#[tokio::test]
async fn a_small_request_does_not_wait_for_another_to_commit() {
    let world = on_plan(&["--monthly-writes", "5000", "--documents", "5000"]).await;
    write(&world, "shop", products(0..1)).await.expect(202);
    let other = charge_uncommitted(&world).await;
    write(&world, "shop", products(1..101)).await.expect(202);
    world.api.patch("shop", json!([{"id": "p000", "price": 9}])).await;
    world.api.remove("shop", json!(["p001"])).await;
    other.batch_execute("COMMIT").await.unwrap();

    let usage = world.api.get("/v1/usage").await.expect(200);
    let used = ["writes", "documents", "backlog"].map(|meter| &usage[meter]["used"]);
    assert_eq!(used, [202, 200, 203]);
}

#[tokio::test]
async fn near_a_limit_a_request_waits_for_what_is_about_to_commit() {
    for (limit, status) in [("--monthly-writes", 402), ("--documents", 402), ("--backlog", 429)] {
        let world = on_plan(&[limit, "1700"]).await;
        let other = charge_uncommitted(&world).await;
        let commit = async {
            world.until_waiting_for_locks(1).await;
            other.batch_execute("COMMIT").await.unwrap();
        };
        let (reply, ()) = tokio::join!(write(&world, "shop", products(0..1601)), commit);
        assert_eq!(reply.status, status, "{limit}: {}", reply.text);
    }
}

#[tokio::test]
async fn racing_requests_stop_exactly_at_a_limit_that_was_far_away() {
    for limit in ["--monthly-writes", "--documents", "--backlog"] {
        let world = on_plan(&[limit, "2000"]).await;
        for n in 0..8 {
            world.api.create_products(&format!("i{n}")).await;
        }
        let racer = async |n: usize| {
            write(&world, &format!("i{}", n % 8), products(100 * n..100 * n + 100)).await.status
        };
        let statuses = join_all((0..40).map(racer)).await;
        assert!(statuses.iter().all(|status| [202, 402, 429].contains(status)), "{statuses:?}");
        assert_eq!(world.count("documents").await, 2_000, "{limit}");

        world.drain().await;
        assert_eq!(world.count("index_counts WHERE has_backlog").await, 0);
    }
}

#[tokio::test]
async fn requests_that_share_a_call_do_not_pass_a_small_backlog_cap_together() {
    let world = on_plan(&["--backlog", "10"]).await;
    join_all((0..20).map(|n| write(&world, "shop", products(5 * n..5 * n + 5)))).await;
    assert_eq!(world.pending_writes("true").await, 10);
}

#[tokio::test]
async fn requests_that_are_charged_together_each_pay_their_own_share() {
    let world = on_plan(&["--monthly-writes", "4"]).await;
    let top_up = ["org", "top-up", &world.organization.to_string(), "10"];
    assert!(world.cli(&top_up).await.status.success());
    let charge =
        "SELECT charge(organization_id, id, array_fill(id, '{4}'), '{2,3,0,4}', 9, 9, true, 100)
                  FROM indexes";
    world.sql.batch_execute(charge).await.unwrap();
    let entries = "SELECT string_agg(amount || ' ' || balance, ', ' ORDER BY number) FROM ledger";
    let entries: String = world.sql.query_one(entries, &[]).await.unwrap().get(0);
    assert_eq!(entries, "10 10, -1 9, -4 5");
}
