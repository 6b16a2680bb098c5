//! Restoring an index to a time.

use rand::{SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    SHOP, ask_to_restore, ask_to_undo, assert_holds, finish, keep_history, model::Ledger, now,
    restore, text, undo, write,
};
use crate::harness::{Reply, World};

#[tokio::test]
async fn it_returns_to_any_moment_and_can_be_undone() {
    let world = World::with_shop().await;
    let empty = now(&world).await;
    let first = write(&world, &[("a", 1), ("b", 1)]).await;
    world.api.remove("shop", json!(["a"])).await;
    let without_a = now(&world).await;
    write(&world, &[("a", 3), ("b", 3), ("c", 3)]).await;
    // Only its version moves, which is no change.
    world
        .api
        .upsert("shop", json!([{"id": "c", "title": "Lamp", "price": 3, "_version": 1}]))
        .await;

    let job = restore(&world, &without_a).await;
    assert_holds(&world, &[("b", 1)]).await;
    undo(&world, &job).await;
    assert_holds(&world, &[("a", 3), ("b", 3), ("c", 3)]).await;
    restore(&world, &empty).await;
    assert_holds(&world, &[]).await;
    restore(&world, &first["createdAt"]).await;
    assert_holds(&world, &[("a", 1), ("b", 1)]).await;
}

#[tokio::test]
async fn a_write_after_the_request_wins_and_a_time_outside_history_is_refused() {
    let world = World::with_shop().await;
    let first = write(&world, &[("a", 1), ("b", 1)]).await;
    write(&world, &[("a", 2), ("b", 2)]).await;
    let job = ask_to_restore(&world, &first["createdAt"]).await.expect(202);
    write(&world, &[("b", 3), ("c", 3)]).await;
    assert_eq!(finish(&world, &job).await["progress"]["skipped"], 2);
    assert_holds(&world, &[("a", 1), ("b", 3), ("c", 3)]).await;

    for time in ["2001-01-01T00:00:00+02:00", "-100000-01-01T00:00:00Z"] {
        let refused = ask_to_restore(&world, &json!(time)).await;
        refused.refused(409, "history_expired");
        assert_eq!(refused.json["historyFrom"], world.api.get(SHOP).await.json["historyFrom"]);
    }
    for time in ["2999-01-01T00:00:00Z", "2027-01-01T00:00:00", "yesterday"] {
        ask_to_restore(&world, &json!(time)).await.refused(400, "invalid_request");
    }
}

/// The times at which the stored documents were last changed, oldest first.
async fn times_of_writes(world: &World) -> Vec<Value> {
    let times = "SELECT to_json(updated_at) #>> '{}' FROM documents GROUP BY updated_at ORDER BY updated_at";
    world
        .sql
        .query(times, &[])
        .await
        .unwrap()
        .iter()
        .map(|row| row.get::<_, String>(0).into())
        .collect()
}

#[tokio::test]
async fn no_request_is_half_in() {
    let world = World::with_shop().await;
    let live = "documents WHERE body IS NOT NULL";
    let import = "/collections/shop/documents/import";
    assert_eq!(world.api.as_typesense_client().post(import, lines(0..6_000)).await.status, 200);
    let parts = times_of_writes(&world).await;
    let dry =
        world.api.post(&format!("{SHOP}/restore"), json!({"to": parts[0], "dryRun": true})).await;
    assert_eq!(
        (parts.len(), &finish(&world, &dry.expect(202)).await["results"]["deleted"]),
        (2, &json!(6_000))
    );

    let delete = json!({"filter_by": "price:>=0", "force": true});
    world.api.post(&format!("{SHOP}/documents:deleteByFilter"), delete).await.expect(202);
    let (batches, answered) = (times_of_writes(&world).await, now(&world).await);
    assert_eq!(batches.len(), 3);
    restore(&world, &batches[1]).await;
    assert_eq!(world.count(live).await, 6_000);
    // Its job was still pending then, and it had made all its writes.
    restore(&world, &answered).await;
    assert_eq!(world.count(live).await, 0);
}

#[tokio::test]
async fn a_request_that_is_stored_in_chunks_has_one_time() {
    let world = World::with_shop().await;
    let large = (0..10).map(|id| json!({"id": id, "title": "Lamp", "text": "x".repeat(900_000)}));
    let client = penstock_client::Client::new(&world.api.url, &world.api.key).unwrap();
    assert_eq!(client.upsert("shop", large).await.unwrap().counts().failed, 0);
    world
        .api
        .patch("shop", Value::from_iter((0..10).map(|id| json!({"id": id, "price": 1}))))
        .await;
    assert_eq!(times_of_writes(&world).await.len(), 1);
}

#[tokio::test]
async fn it_waits_for_a_sync_that_is_still_deleting_and_takes_that_back_too() {
    let world = World::with_worker_flags(&["--batch-size", "1"]).await;
    world.api.create_products("shop").await;
    let all = [("a", 1), ("b", 1), ("c", 1)];
    write(&world, &all).await;
    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    let commit = format!("/v1/syncs/{}/commit", text(&sync["syncId"]));
    world.api.post(&commit, json!({"force": true})).await.expect(202);
    while world.count("history").await == 0 {
        world.worker.turn().await.unwrap();
    }
    restore(&world, &now(&world).await).await;
    assert_holds(&world, &all).await;
}

#[tokio::test]
async fn random_writes_undos_restores_and_erasures_match_a_model() {
    let world = World::with_worker_flags(&["--batch-size", "7"]).await;
    world.api.create_index("shop", json!([{"name": "step", "type": "int64"}])).await;
    let (mut ledger, mut random) = (Ledger::new(12), StdRng::seed_from_u64(1));
    for _ in 0..250 {
        let request = ledger.choose("shop", &mut random);
        let sent = request.build(&world.api);
        let job = finish(&world, &crate::harness::Reply::to(sent).await.expect(202)).await;
        ledger.apply(request, &job);
        assert_eq!(
            world.api.searchable("shop").await,
            json!(Vec::from_iter(ledger.documents())),
            "after {job}"
        );
    }
}

fn lines(ids: std::ops::Range<usize>) -> String {
    ids.map(|n| format!("{}\n", json!({"id": n.to_string(), "title": "Lamp", "price": n})))
        .collect()
}

#[tokio::test]
async fn it_is_refused_while_a_request_has_parts_to_come_and_a_retry_is_the_same_request() {
    let world = World::with_shop().await;
    let limit = async |documents| {
        assert!(
            world.cli(&["plan", "set", "small", "--documents", documents]).await.status.success()
        );
    };
    limit("5500").await;
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    let import = async || {
        let api = world.api.as_typesense_client();
        let request = api.request(Method::POST, "/collections/shop/documents/import");
        Reply::to(request.header("idempotency-key", "nightly").body(lines(0..6_000))).await.status
    };
    // The second part is refused, which no other process can tell from one that is slow to come.
    assert_eq!(import().await, 402);
    let between = now(&world).await;
    assert!(
        ask_to_restore(&world, &between)
            .await
            .refused(409, "conflict")
            .contains("still being stored")
    );

    limit("6000").await;
    assert_eq!(import().await, 200);
    let after = now(&world).await;
    assert_eq!(restore(&world, &after).await["results"]["deleted"], 0);
    assert_eq!(restore(&world, &between).await["results"]["deleted"], 6_000);
}

#[tokio::test]
async fn a_large_request_is_one_for_a_restore_and_a_part_of_its_named_import_for_an_undo() {
    let world = World::with_shop().await;
    let (api, name) = (world.api.as_typesense_client(), format!("imp_{}", "a".repeat(32)));
    for ids in [0..1, 1..5_002] {
        let request = api.request(Method::POST, "/collections/shop/documents/import");
        assert_eq!(
            Reply::to(request.header("penstock-import", &name).body(lines(ids))).await.status,
            200
        );
    }
    let second_request = &times_of_writes(&world).await[1];
    let restore = (format!("{SHOP}/restore"), json!({"to": second_request, "dryRun": true}), 5_001);
    for (path, body, deleted) in
        [restore, (format!("/v1/imports/{name}/undo"), json!({"dryRun": true}), 5_002)]
    {
        let job = finish(&world, &world.api.post(&path, body).await.expect(202)).await;
        assert_eq!(job["results"]["deleted"], deleted);
    }
}

#[tokio::test]
async fn a_later_write_wins_even_if_it_only_moves_a_version() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1), ("b", 1)]).await;
    let before = now(&world).await;
    write(&world, &[("a", 2)]).await;
    world.api.remove("shop", json!(["b"])).await;
    let job = ask_to_restore(&world, &before).await.expect(202);
    world
        .api
        .upsert("shop", json!([{"id": "a", "title": "Lamp", "price": 2, "_version": 3}]))
        .await;
    world.api.remove("shop", json!([{"id": "b", "_version": 9}])).await;
    assert_eq!(finish(&world, &job).await["progress"]["skipped"], 2);
    assert_holds(&world, &[("a", 2)]).await;
}

#[tokio::test]
async fn history_is_kept_for_it_even_if_the_index_stops_keeping_any() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1)]).await;
    let bad = write(&world, &[("a", 2)]).await;
    ask_to_undo(&world, &bad, json!({})).await.expect(202);
    let job = ask_to_restore(&world, &now(&world).await).await.expect(202);
    keep_history(&world, json!(0)).await.expect(200);
    finish(&world, &job).await;
    assert_holds(&world, &[("a", 2)]).await;
    world.maintain().await;
    assert_eq!(world.count("history").await, 0);
}
