//! A cluster is drained and removed: as an upgrade, or because it has been lost.

use std::time::{Duration, Instant};

use super::*;

async fn start_drain(fleet: &Fleet) -> Value {
    fleet.operator.post("/clusters/default/drain", json!({"to": "east"})).await.expect(200)
}

/// A chain of invocations is cut off after ten, so one for each rest would copy a few batches in a minute.
#[tokio::test]
async fn one_invocation_of_the_worker_goes_on_through_the_rests() {
    let fleet = Fleet::with_shop(1_200).await;
    for _ in 0..5 {
        fleet.stock(&fleet.tenant_on("default").await.1, "shop", 7).await;
    }
    start_drain(&fleet).await;
    fleet.worker.drain(Instant::now() + Duration::from_secs(600)).await.unwrap();
    assert_eq!(
        fleet.count("moves WHERE state = 'complete'").await,
        6,
        "{:#?}",
        fleet.moves().await
    );
    assert_eq!(found(&fleet.api, "shop").await, 1_200);
}

#[tokio::test]
async fn an_upgrade_is_add_drain_remove() {
    let fleet = Fleet::with_shop(50).await;
    fleet.add_rules().await;
    let (_, neighbour) = fleet.tenant_on("default").await;
    fleet.stock(&neighbour, "shop", 7).await;
    fleet.tenant_on("default").await;
    let remove = async || fleet.operator.delete("/clusters/default").await;
    assert!(remove().await.refused(409, "conflict").contains("3 organizations: drain it first"));

    assert_eq!(start_drain(&fleet).await["moves"].as_array().unwrap().len(), 3);
    assert!(remove().await.refused(409, "conflict").contains("have yet to leave"));
    let late = json!({"name": "late", "cluster": "default"});
    fleet.operator.post("/organizations", late).await.refused(409, "conflict");
    fleet.operator.delete("/clusters/east").await.refused(409, "conflict");
    fleet
        .operator
        .post("/clusters/east/drain", json!({"to": "default"}))
        .await
        .refused(409, "conflict");
    let all_there =
        async || assert_eq!([fleet.lights().await, found(&neighbour, "shop").await], [50, 7]);
    fleet.finish_moves_checking(all_there).await;
    remove().await.expect(200);

    go_down(&fleet.proxy);
    fleet.api.upsert("shop", products(50..51)).await;
    fleet.tidy().await;
    assert_eq!(fleet.lights().await, 51);
    assert_eq!(fleet.operator.get("/clusters").await.json["clusters"].as_array().unwrap().len(), 1);
    assert!(
        fleet
            .operator
            .delete("/clusters/east")
            .await
            .refused(409, "conflict")
            .contains("only cluster")
    );

    // Its collections cannot be dropped, and after an hour it is no longer tried.
    fleet.advance(3_600).await;
    fleet.maintain().await;
    fleet.proxy.take_calls();
    fleet.tidy().await;
    assert_eq!((fleet.count("clusters").await, fleet.proxy.take_calls().len()), (1, 0));
}

#[tokio::test]
async fn a_cancelled_drain_leaves_the_cluster_in_use() {
    let fleet = Fleet::with_shop(100).await;
    start_drain(&fleet).await;
    assert_eq!(fleet.cluster("default").await["drainingTo"], "east");
    fleet.until_some_are_copied().await;
    fleet.operator.delete("/clusters/default/drain").await.expect(200);
    fleet.tidy().await;
    assert_eq!(fleet.clusters_in_use().await, ["default"]);
    assert_eq!(fleet.count("collections").await, 1);
    fleet.tenant_on("default").await;
}

#[tokio::test]
async fn a_cluster_that_is_dead_or_paused_is_drained_from_postgresql_alone() {
    for is_dead in [true, false] {
        let fleet = Fleet::with_shop(50).await;
        fleet.add_rules().await;
        match is_dead {
            true => go_down(&fleet.proxy),
            false => drop(fleet.operator.post("/clusters/default/pause", "").await.expect(200)),
        }
        let waiting = fleet.api.upsert("shop", products(50..60)).await;
        fleet.api.create_products("never_made").await;
        fleet.api.upsert("never_made", products(0..2)).await;
        fleet.pass(60, 20).await;
        assert_eq!(fleet.api.job(&waiting).await["status"], "pending");

        start_drain(&fleet).await;
        assert_eq!(fleet.finish_moves().await["state"], "complete");
        fleet.pass(120, 20).await;
        assert_eq!(fleet.api.job(&waiting).await["status"], "complete");
        assert_eq!([fleet.lights().await, found(&fleet.api, "never_made").await], [60, 2]);
        fleet.operator.delete("/clusters/default").await.expect(200);
    }
}

#[tokio::test]
async fn a_forced_removal_rebuilds_what_had_yet_to_leave() {
    let fleet = Fleet::with_shop(50).await;
    fleet.add_rules().await;
    for index in ["second", "third", "fourth"] {
        fleet.stock(&fleet.api, index, 5).await;
    }
    go_down(&fleet.proxy);
    let force = async || {
        fleet.operator.send(Method::DELETE, "/clusters/default", json!({"force": true})).await
    };
    assert!(force().await.refused(409, "conflict").contains("drain it first"));
    start_drain(&fleet).await;
    force().await.expect(200);
    assert_eq!(fleet.index("shop").await["available"], false);

    assert_eq!(fleet.finish_moves().await["state"], "complete");
    fleet.pass(60, 20).await;
    assert_eq!(fleet.lights().await, 50);
    for index in ["second", "third", "fourth"] {
        assert_eq!(found(&fleet.api, index).await, 5);
    }
}

#[tokio::test]
async fn an_index_that_is_asleep_is_not_copied_and_wakes_on_the_new_cluster() {
    let fleet = Fleet::with_shop(5).await;
    fleet.add_rules().await;
    fleet.run("sleep").await;
    start_drain(&fleet).await;
    assert_eq!(fleet.finish_moves().await["state"], "complete");
    assert_eq!(fleet.east.take_imports().len(), 0);
    fleet.operator.delete("/clusters/default").await.expect(200);
    go_down(&fleet.proxy);
    fleet.tidy().await;

    fleet.run("wake").await;
    assert_eq!(fleet.lights().await, 5);
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
}

#[tokio::test]
async fn a_forced_removal_takes_along_an_organization_whose_move_has_failed() {
    let fleet = Fleet::with_shop(5).await;
    fleet.sql.batch_execute("UPDATE collections SET audit_held = true").await.unwrap();
    go_down(&fleet.proxy);
    assert_eq!(start_drain(&fleet).await["moves"][0]["state"], "failed");
    fleet.operator.delete("/clusters/default").await.refused(409, "conflict");

    let force = json!({"force": true});
    fleet.operator.send(Method::DELETE, "/clusters/default", force).await.expect(200);
    fleet.pass(60, 20).await;
    assert_eq!(found(&fleet.api, "shop").await, 5);
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
}
