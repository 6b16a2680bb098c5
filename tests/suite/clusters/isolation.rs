//! A cluster that is dead or hangs delays only its own tenants.

use std::time::Duration;

use futures_util::future::join_all;

use super::*;
use crate::harness::{Call, eventually};

/// Longer than any test here takes, so that whatever waits for it fails the test.
const FOR_EVER: Duration = Duration::from_secs(3_600);

/// Tenants on `east`, each with a shop.
async fn eastern_tenants(fleet: &Fleet, count: usize) -> Vec<Caller> {
    let mut tenants = Vec::new();
    for _ in 0..count {
        let (_, tenant) = fleet.tenant_on("east").await;
        fleet.stock(&tenant, "shop", 1).await;
        tenants.push(tenant);
    }
    tenants
}

async fn until_east_has_been_sent(fleet: &Fleet, count: usize, counts: fn(&Call) -> bool) {
    let mut sent = 0;
    eventually("east has been called", async || {
        sent += fleet.east.take_calls().iter().filter(|call| counts(call)).count();
        sent >= count
    })
    .await;
}

#[tokio::test]
async fn a_cluster_that_hangs_in_every_loop_of_the_worker_holds_up_no_other_s_writes() {
    let worker_flags = &["--worker-concurrency", "2", "--import-timeout", "600"];
    let fleet = Fleet::with(Setup { worker_flags, ..Setup::default() }).await;
    fleet.stock(&fleet.api, "shop", 1).await;
    let tenants = eastern_tenants(&fleet, 6).await;
    fleet.east.take_calls();
    fleet.east.script(|_| Fault::Delay(FOR_EVER));
    for tenant in &tenants {
        tenant.upsert("shop", products(1..2)).await;
    }
    fleet.start_worker();
    until_east_has_been_sent(&fleet, 2, Call::is_import).await;

    for n in 1..4 {
        fleet.api.upsert("shop", products(n..n + 1)).await;
        eventually("it is searchable", async || found(&fleet.api, "shop").await == n as u64 + 1)
            .await;
    }
    assert_eq!(fleet.pending_writes("true").await, 6);
}

#[tokio::test]
async fn searches_that_hang_on_one_cluster_take_no_place_from_another_s() {
    // A cluster then gets eight searches at a time.
    let api_flags = &["--searches-per-tenant", "1"];
    let fleet = Fleet::with(Setup { api_flags, ..Setup::default() }).await;
    fleet.stock(&fleet.api, "shop", 3).await;
    let tenants = eastern_tenants(&fleet, 10).await;
    fleet.east.take_calls();
    fleet.east.script(|_| Fault::Delay(FOR_EVER));

    let hanging = join_all(tenants.iter().map(|tenant| tenant.post("/v1/indexes/shop/search", "")));
    let beside = async {
        until_east_has_been_sent(&fleet, 8, |call| call.path.contains("search")).await;
        found(&fleet.api, "shop").await
    };
    tokio::select! {
        found = beside => assert_eq!(found, 3),
        replies = hanging => panic!("they did not hang: {replies:?}"),
    }
}

#[tokio::test]
async fn a_dead_cluster_is_reported_and_the_maintenance_of_the_others_goes_on() {
    let fleet = Fleet::with_shop(3).await;
    let eastern = eastern_tenants(&fleet, 1).await.remove(0);
    go_down(&fleet.east);
    let waiting = eastern.upsert("shop", products(1..2)).await;
    fleet.api.post("/v1/indexes/shop/reindex", "").await.expect(202);
    fleet.pass(20, 2).await;
    fleet.tidy().await;

    assert_eq!(fleet.count("collections WHERE state = 'retired'").await, 0);
    assert_eq!(fleet.cluster("default").await["healthy"], true);
    let east = fleet.cluster("east").await;
    assert_eq!([&east["healthy"], &east["mismatched"]], [false, false]);
    assert_says(&east["errors"], "the worker cannot use it");
    assert_eq!(fleet.api.get("/health").await.status, 200);

    fleet.east.heal();
    fleet.pass(120, 20).await;
    assert_eq!(eastern.job(&waiting).await["status"], "complete");
    assert_eq!(fleet.cluster("east").await["healthy"], true);
}
