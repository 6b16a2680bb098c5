//! History ends with its term or its plan's limit, and nothing is ever half undone for that.

use serde_json::{Value, json};

use super::{
    SHOP, ask_to_restore, ask_to_undo, assert_holds, finish, keep_history, undo, write,
    write_in_import,
};
use crate::harness::World;

const DAY: u64 = 86_400;

async fn after(world: &World, seconds: u64) {
    world.advance(seconds).await;
    world.maintain().await;
}

async fn history_bytes(world: &World) -> Value {
    world.api.get("/v1/usage").await.expect(200)["historyBytes"].take()
}

#[tokio::test]
async fn it_lasts_as_long_as_jobs_do() {
    let world = World::with_shop().await;
    let first = write(&world, &[("a", 1), ("b", 1)]).await;
    world.api.remove("shop", json!(["a"])).await;
    world.drain().await;
    after(&world, 6 * DAY).await;
    let second = write(&world, &[("b", 2)]).await;
    world.drain().await;
    assert_eq!(world.count("history").await, 2);

    after(&world, 2 * DAY).await;
    assert_eq!([world.count("history").await, world.count("documents").await], [1, 1]);
    ask_to_restore(&world, &first["createdAt"]).await.refused(409, "history_expired");
    undo(&world, &second).await;
    assert_holds(&world, &[("b", 1)]).await;
    after(&world, 8 * DAY).await;
    assert_eq!(
        (world.count("history").await, history_bytes(&world).await),
        (0, json!({"used": 0, "limit": null}))
    );
}

#[tokio::test]
async fn a_shorter_term_applies_at_once_and_a_longer_one_brings_nothing_back() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1)]).await;
    let old = write(&world, &[("a", 2)]).await;
    world.advance(120).await;
    let recent = write(&world, &[("a", 3)]).await;
    keep_history(&world, json!(60)).await.expect(200);
    keep_history(&world, json!(600)).await.expect(200);
    ask_to_undo(&world, &old, json!({})).await.refused(409, "history_expired");
    world.maintain().await;
    assert_eq!(world.count("history").await, 1);
    after(&world, 601).await;
    ask_to_undo(&world, &recent, json!({})).await.refused(409, "history_expired");
    assert_eq!(world.count("history").await, 0);
}

#[tokio::test]
async fn an_import_whose_first_jobs_have_expired_is_refused_and_one_that_is_being_undone_is_kept() {
    let world = World::with_shop().await;
    let [old, kept] = [(); 2].map(|()| penstock_wire::ImportId::generate().to_string());
    let send = async |import: &str, documents| {
        write_in_import(&world, import, documents).await.expect(202)
    };
    world.drain().await;
    send(&old, &[("a", 1)]).await;
    after(&world, 5 * DAY).await;
    send(&old, &[("b", 1)]).await;
    send(&kept, &[("a", 2), ("c", 2)]).await;
    after(&world, 3 * DAY).await;
    world.api.post(&format!("/v1/imports/{old}/undo"), "").await.refused(409, "history_expired");

    let job = world.api.post(&format!("/v1/imports/{kept}/undo"), "").await.expect(202);
    after(&world, 30 * DAY).await;
    finish(&world, &job).await;
    assert_holds(&world, &[("a", 1), ("b", 1)]).await;
}

#[tokio::test]
async fn past_the_plans_limit_the_oldest_goes_first() {
    let world = World::with_shop().await;
    world.api.create_products("other").await;
    assert!(
        world.cli(&["plan", "set", "small", "--history-bytes", "25000"]).await.status.success()
    );
    assert!(
        world.cli(&["plan", "set", "usual", "--monthly-writes", "1000"]).await.status.success()
    );
    world.store.tenancy.assign_plan(world.organization, Some("usual")).await.unwrap();
    assert_eq!(history_bytes(&world).await["limit"], (16 << 20) + 1_000 * 8_192);

    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    let mut jobs = Vec::new();
    for (price, index) in (0..).zip(["other", "other", "shop", "shop", "shop", "shop"]) {
        jobs.push(
            world
                .api
                .upsert(index, json!([{"id": "a", "title": "x".repeat(10_000), "price": price}]))
                .await,
        );
    }
    assert!(history_bytes(&world).await["used"].as_i64() > Some(40_000));
    world.maintain().await;
    assert!((20_000..=25_000).contains(&history_bytes(&world).await["used"].as_i64().unwrap()));
    for (job, status) in [(1, 409), (3, 409), (4, 202), (5, 202)] {
        assert_eq!(
            ask_to_undo(&world, &jobs[job], json!({"dryRun": true})).await.status,
            status,
            "job {job}"
        );
    }
}

#[tokio::test]
async fn a_deleted_index_leaves_none() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1)]).await;
    let job = write(&world, &[("a", 2)]).await;
    world.api.delete(SHOP).await.expect(204);
    world.drain().await;
    assert_eq!([world.count("history").await, world.count("history_sizes").await], [0, 0]);
    ask_to_undo(&world, &job, json!({})).await.refused(404, "not_found");
}
