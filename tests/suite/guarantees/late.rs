//! Typesense cannot be fenced, so a request that was given up may land over a newer write.

use serde_json::json;

use super::{shop, statuses, titled};
use crate::harness::{Call, Fault, Gate, products};

#[tokio::test]
async fn a_late_import_is_undone_within_30_seconds() {
    for held_for in [0, 20, 30] {
        let (world, gate) = (shop(&[]).await, Gate::default());
        world.proxy.once(Call::is_import, Fault::Abandon(gate.clone()));
        world
            .api
            .upsert("shop", json!([{"id": "a", "title": "Old"}, {"id": "b", "title": "B"}]))
            .await;
        world.worker.turn().await.unwrap();
        let newer = world.api.upsert("shop", titled("a", "New")).await;
        world.api.remove("shop", json!(["b"])).await;
        world.drain().await;
        assert_eq!(statuses(&world, &newer).await, ["complete"]);
        world.pass(held_for, 1).await;

        gate.open().await;
        assert_eq!(world.api.searchable("shop").await[0]["title"], "Old");
        world.pass(30, 1).await;
        assert_eq!(world.api.searchable("shop").await, titled("a", "New"), "held {held_for} s");

        world.pass(1_800, 100).await;
        assert_eq!(world.count("repairs").await, 0, "the repairs come to an end");
    }
}

#[tokio::test]
async fn repairs_that_go_unanswered_themselves_do_not_multiply() {
    let world = shop(&[]).await;
    world.api.upsert("shop", products(0..8)).await;
    for _ in 0..6 {
        world.proxy.once(Call::is_import, Fault::Cut);
        world.pass(30, 30).await;
        assert_eq!(world.count("repairs").await, 8);
    }
}

#[tokio::test]
async fn a_document_whose_import_is_never_answered_is_given_up_for_good() {
    let world = shop(&[]).await;
    world.proxy.script(|call| if call.is_import() { Fault::Cut } else { Fault::None });
    let job = world.api.upsert("shop", titled("a", "Cursed")).await;
    world.pass(1_800, 60).await;
    assert_eq!(statuses(&world, &job).await, ["failed"]);
    assert_eq!(world.count("repairs").await, 0);
}

#[tokio::test]
async fn a_repair_that_starts_over_during_its_last_pass_is_kept() {
    let (world, gate) = (shop(&[]).await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Cut);
    let job = world.api.upsert("shop", titled("a", "A")).await;
    world.pass(540, 60).await;
    assert_eq!(world.count("repairs WHERE passes = 5").await, 1);

    world.advance(600).await;
    world.proxy.once(Call::is_import, Fault::Hold(gate.clone()));
    let straggler = async {
        gate.reached().await;
        let index = job["indexId"].as_str().unwrap().parse().unwrap();
        world
            .store
            .queue
            .repair_after_lost_lease(index, vec![&"a".parse().unwrap()])
            .await
            .unwrap();
        gate.open().await;
    };
    tokio::join!(world.drain(), straggler);
    assert_eq!(world.count("repairs WHERE passes = 0").await, 1);
}

#[tokio::test]
async fn a_late_delete_is_undone_within_30_seconds() {
    let (world, gate) = (shop(&[]).await, Gate::default());
    world.api.upsert("shop", titled("a", "Old")).await;
    world.drain().await;
    world.proxy.once(Call::is_delete, Fault::Abandon(gate.clone()));
    world.api.remove("shop", json!(["a"])).await;
    world.worker.turn().await.unwrap();
    world.api.upsert("shop", titled("a", "Back")).await;
    world.drain().await;

    gate.open().await;
    assert_eq!(world.api.searchable("shop").await, json!([]));
    world.pass(30, 5).await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "Back"));
}

#[tokio::test]
async fn a_dead_workers_index_is_taken_over_and_its_import_repaired() {
    let (world, gate) = (shop(&[]).await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Hold(gate.clone()));
    let first = world.api.upsert("shop", titled("a", "Old")).await;
    tokio::select! {
        () = gate.reached() => {}
        _ = world.worker.turn() => panic!("the import was not held"),
    }
    world.api.upsert("shop", titled("a", "New")).await;
    assert!(!world.worker.turn().await.unwrap(), "the lease still holds");
    world.pass(121, 121).await;
    assert_eq!(statuses(&world, &first).await, ["complete"]);

    gate.open().await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "Old"));
    world.pass(30, 5).await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "New"));
}

#[tokio::test]
async fn a_worker_that_wakes_without_its_lease_settles_nothing_and_repairs() {
    let (world, gate) = (shop(&[]).await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Hold(gate.clone()));
    world.api.upsert("shop", titled("a", "Old")).await;
    let (stalled, ()) = tokio::join!(world.worker.turn(), async {
        gate.reached().await;
        world.api.upsert("shop", titled("a", "New")).await;
        // Long enough for all of the new holder's repairs to be over.
        world.pass(3_000, 300).await;
        assert_eq!(world.count("repairs").await, 0);
        gate.open().await;
    });
    stalled.unwrap();
    world.pass(30, 5).await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "New"));
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["backlog"], 0);
}
