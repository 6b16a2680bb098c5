//! PostgreSQL is behind Typesense, as after a restore: nothing is removed unasked.

use penstock_stack::{Dir, Typesense};
use reqwest::Method;
use serde_json::{Value, json};

use super::{finish, found, shop, start, turn_until};
use crate::harness::{Setup, World, products};

/// A shop of 50 searchable products, of which PostgreSQL has only the first `kept`.
async fn restored(kept: usize, batch_size: &str) -> World {
    let world = shop(50, batch_size).await;
    let forget = format!(
        "DELETE FROM documents WHERE id >= 'p{kept:03}'; UPDATE index_counts SET documents = {kept}"
    );
    world.sql.batch_execute(&forget).await.unwrap();
    world
}

async fn audit(world: &World, options: Value) -> Value {
    finish(world, &start(world, "audit", options).await).await
}

async fn alarms(world: &World) -> [bool; 3] {
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    let status = world.cli(&["status", "--check"]).await.status;
    let backlog = world.cli(&["backlog", "--check"]).await.status;
    [index["auditHeld"] == true, !status.success(), !backlog.success()]
}

#[tokio::test]
async fn an_audit_that_would_remove_over_a_fifth_is_held_until_forced() {
    // The small batch size makes it work in slices, none of which holds a fifth.
    for batch_size in ["100", "1"] {
        let world = restored(39, batch_size).await;
        let job = audit(&world, json!({})).await;
        assert_eq!(job["error"]["code"], "audit_held");
        assert!(job["error"]["message"].as_str().unwrap().contains("11 of the 50"), "{job}");
        assert_eq!((found(&world).await, alarms(&world).await), (50, [true; 3]));

        assert!(world.cli(&["audit", "-i", "shop", "--force", "--no-wait"]).await.status.success());
        world.pass(4, 2).await;
        assert_eq!((found(&world).await, alarms(&world).await), (39, [false; 3]));
    }
}

#[tokio::test]
async fn exactly_a_fifth_is_removed() {
    let world = restored(40, "100").await;
    assert_eq!(audit(&world, json!({})).await["progress"]["stray"], 10);
    assert_eq!(found(&world).await, 40);
}

#[tokio::test]
async fn a_scheduled_audit_is_held_too_and_overwrites_nothing() {
    let world = restored(2, "100").await;
    let older = r#"UPDATE documents SET body = '{"id":"p000","title":"Older"}',
                                        hash = decode(md5('older'), 'hex') WHERE id = 'p000'"#;
    world.sql.batch_execute(older).await.unwrap();
    world.advance(6 * 3600).await;
    world.maintain().await;
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, products(0..50));
    assert_eq!(alarms(&world).await, [true; 3]);
}

#[tokio::test]
async fn while_it_is_held_a_complete_delete_is_out_of_search_and_a_resend_lifts_it() {
    let world = restored(2, "100").await;
    audit(&world, json!({})).await;
    let delete = world.api.remove("shop", json!(["p049"])).await;
    assert_eq!(delete["status"], "pending");
    assert_eq!(
        (&finish(&world, &delete).await["status"], found(&world).await),
        (&json!("complete"), 49)
    );

    world.api.upsert("shop", products(0..49)).await;
    assert_eq!(audit(&world, json!({})).await["status"], "complete");
    assert_eq!((found(&world).await, alarms(&world).await), (49, [false; 3]));
}

#[tokio::test]
async fn orphans_are_listed_and_removed_by_name() {
    let engine = Typesense::start(&Dir::temporary().unwrap()).unwrap();
    let world = World::with(Setup { typesense: Some(&engine), ..Setup::default() }).await;
    let not_ours = json!({"name": "col_books", "fields": [{"name": "title", "type": "string"}]});
    world.typesense(Method::POST, "/collections", not_ours).await.expect(201);
    world.api.create_products("shop").await;
    world.api.upsert("shop", products(0..3)).await;
    world.drain().await;
    let orphan = world.collection("live").await;
    let alias = world.api.get("/v1/indexes/shop").await.json["alias"].take();
    world.sql.batch_execute("DELETE FROM indexes").await.unwrap();
    world.api.create_products("kept").await;
    world.drain().await;
    let kept = world.collection("live").await;

    let listed: Value =
        serde_json::from_slice(&world.cli(&["orphans", "--json"]).await.stdout).unwrap();
    assert_eq!(
        listed["orphans"],
        json!([{"name": orphan, "cluster": "default", "documents": 3, "aliases": [alias]}])
    );

    let status = async |path: String| world.typesense(Method::GET, &path, "").await.status;
    let refused = world.cli(&["orphans", "--remove", &orphan, &kept]).await;
    assert!(String::from_utf8_lossy(&refused.stderr).contains("is not an orphan"));
    assert_eq!(status(format!("/collections/{orphan}")).await, 200);

    assert!(world.cli(&["orphans", "--remove", &orphan]).await.status.success());
    assert_eq!(status(format!("/collections/{orphan}")).await, 404);
    assert_eq!(status(format!("/aliases/{}", alias.as_str().unwrap())).await, 404);
    assert_eq!(status(format!("/collections/{kept}")).await, 200);
}

#[tokio::test]
async fn strays_that_appear_after_the_survey_are_counted_before_they_go() {
    let world = restored(49, "100").await;
    let job = start(&world, "audit", json!({})).await;
    turn_until(&world, &job, "sweep").await;
    world.sql.batch_execute("DELETE FROM documents WHERE id >= 'p010'").await.unwrap();
    assert_eq!(finish(&world, &job).await["error"]["code"], "audit_held");
    assert_eq!(found(&world).await, 50);
}

#[tokio::test]
async fn a_rebuild_in_the_middle_of_a_survey_leaves_no_hold() {
    let world = restored(2, "1").await;
    let job = start(&world, "audit", json!({})).await;
    for _ in 0..3 {
        world.worker.turn().await.unwrap();
    }
    // The survey waits while the reindex runs to its end.
    let postpone = "UPDATE runs SET due_at = clock() + interval '1 hour'";
    world.sql.batch_execute(postpone).await.unwrap();
    finish(&world, &start(&world, "reindex", json!({})).await).await;
    world.advance(3_600).await;
    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!((found(&world).await, alarms(&world).await), (2, [false; 3]));
}
