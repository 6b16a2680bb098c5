//! An erasure's job is complete only when the documents are really gone, whatever else is going on.

use serde_json::{Value, json};

use super::{SHOP, ask_to_erase, assert_holds, erasure::assert_no_trace, finish, text, write};
use crate::harness::{Call, Fault, Gate, World};

const ID: &str = "zq7x";

async fn shop() -> World {
    let world = World::with_worker_flags(&["--batch-size", "1"]).await;
    world.api.create_products("shop").await;
    write(&world, &[("a", 1), (ID, 1), ("zz", 1)]).await;
    world.drain().await;
    world
}

async fn start(world: &World, run: &str) -> Value {
    world.api.post(&format!("{SHOP}/{run}"), json!({})).await.expect(202)
}

async fn assert_erased(world: &World, job: &Value, collections: &[String]) {
    assert_eq!(finish(world, job).await["status"], "complete");
    assert_no_trace(world, collections).await;
}

#[tokio::test]
async fn it_outlasts_any_failure_of_typesense() {
    let world = shop().await;
    let job = ask_to_erase(&world, &[ID]).await;
    for status in [503, 400, 404] {
        world
            .proxy
            .script(move |call| if call.is_delete() { Fault::Status(status) } else { Fault::None });
        world.pass(900, 60).await;
        assert_eq!(world.api.job(&job).await["status"], "pending", "after {status}");
    }
    world
        .api
        .post(&format!("/v1/jobs/{}/cancel", text(&job["jobId"])), "")
        .await
        .refused(409, "not_cancellable");
    world.proxy.heal();
    assert_erased(&world, &job, &[world.collection("live").await]).await;
}

#[tokio::test]
async fn it_waits_until_a_late_import_has_been_repaired() {
    let (world, gate) = (shop().await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Abandon(gate.clone()));
    write(&world, &[(ID, 2)]).await;
    world.drain().await;
    let job = ask_to_erase(&world, &[ID]).await;
    world.pass(60, 5).await;
    assert_eq!(world.api.job(&job).await["progress"]["stage"], "late_imports");
    gate.open().await;
    assert_eq!(world.api.found("shop", json!({})).await.len(), 3);
    world.pass(900, 30).await;
    assert_erased(&world, &job, &[world.collection("live").await]).await;
    assert_holds(&world, &[("a", 1), ("zz", 1)]).await;
}

#[tokio::test]
async fn it_reaches_a_collection_that_is_being_built_and_the_cursor_of_its_run() {
    for cancels in [false, true] {
        let world = shop().await;
        let reindex = start(&world, "reindex").await;
        while world.count(&format!("runs WHERE state::json ->> 'after' = '{ID}'")).await == 0 {
            world.worker.turn().await.unwrap();
        }
        let collections = [world.collection("live").await, world.collection("building").await];
        match cancels {
            true => drop(
                world
                    .api
                    .post(&format!("/v1/jobs/{}/cancel", text(&reindex["jobId"])), "")
                    .await
                    .expect(200),
            ),
            false => world
                .sql
                .batch_execute("UPDATE runs SET due_at = clock() + interval '1 hour'")
                .await
                .unwrap(),
        }
        assert_erased(&world, &ask_to_erase(&world, &[ID]).await, &collections).await;
        world.advance(3_600).await;
        assert_eq!(
            finish(&world, &reindex).await["status"],
            if cancels { "failed" } else { "complete" }
        );
        assert_holds(&world, &[("a", 1), ("zz", 1)]).await;
    }
}

#[tokio::test]
async fn it_works_on_an_index_that_is_asleep_and_holds_no_audit() {
    let world = shop().await;
    write(&world, &[("zq7x2", 1)]).await;
    world.drain().await;
    let audit = start(&world, "audit").await;
    assert_erased(&world, &ask_to_erase(&world, &[ID, "zq7x2"]).await, &[]).await;
    assert_eq!(finish(&world, &audit).await["status"], "complete");

    write(&world, &[(ID, 2)]).await;
    finish(&world, &start(&world, "sleep").await).await;
    assert_erased(&world, &ask_to_erase(&world, &[ID]).await, &[]).await;
    finish(&world, &start(&world, "wake").await).await;
    assert_holds(&world, &[("a", 1), ("zz", 1)]).await;
}
