//! Undoing a job, an import, a sync or a delete by filter.

use reqwest::Method;
use serde_json::{Value, json};

use super::{SHOP, ask_to_undo, assert_holds, finish, priced, text, undo, write, write_in_import};
use crate::harness::{World, products};

fn results(job: &Value) -> Value {
    json!([
        job["results"]["created"],
        job["results"]["updated"],
        job["results"]["deleted"],
        job["progress"]["skipped"]
    ])
}

#[tokio::test]
async fn what_it_created_goes_what_it_changed_returns_and_what_was_changed_since_stays() {
    let world = World::with_shop().await;
    write(&world, &[("changed", 1), ("later", 1), ("same", 1)]).await;
    let bad = write(&world, &[("changed", 2), ("later", 2), ("new", 2), ("same", 1)]).await;
    // It has the content that the bad job left, and is still another's write.
    write(&world, &[("later", 3)]).await;
    write(&world, &[("later", 2)]).await;
    let before = [("changed", 2), ("later", 2), ("new", 2), ("same", 1)];

    ask_to_undo(&world, &bad, json!({"dry_run": true})).await.refused(400, "invalid_request");
    let dry =
        finish(&world, &ask_to_undo(&world, &bad, json!({"dryRun": true})).await.expect(202)).await;
    assert_holds(&world, &before).await;
    let undone = undo(&world, &bad).await;
    assert_holds(&world, &[("changed", 1), ("later", 2), ("same", 1)]).await;
    let samples = json!([
        {"id": "later", "action": "skipped"}, {"id": "changed", "action": "updated"}, {"id": "new", "action": "deleted"},
    ]);
    for job in [&dry, &undone] {
        assert_eq!(
            [&job["status"], &results(job), &job["samples"]],
            [&json!("complete"), &json!([0, 1, 1, 1]), &samples]
        );
    }
    assert_eq!([&dry["dryRun"], &undone["dryRun"]], [&json!(true), &Value::Null]);

    undo(&world, &undone).await;
    assert_holds(&world, &before).await;
    ask_to_undo(&world, &dry, json!({})).await.refused(409, "not_undoable");
}

#[tokio::test]
async fn jobs_can_be_undone_one_after_another_without_waiting() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1)]).await;
    let jobs = [
        write(&world, &[("a", 2), ("b", 2)]).await,
        world.api.remove("shop", json!(["a", "b"])).await,
    ];
    ask_to_undo(&world, &jobs[1], json!({})).await.expect(202);
    let second = ask_to_undo(&world, &jobs[0], json!({})).await.expect(202);
    assert_eq!(second["progress"]["stage"], "queued");
    assert_eq!(results(&finish(&world, &second).await), json!([0, 1, 1, 0]));
    assert_holds(&world, &[("a", 1)]).await;
}

#[tokio::test]
async fn a_sync_is_undone_whole_and_so_is_a_delete_by_filter() {
    let world = World::with_worker_flags(&["--batch-size", "2"]).await;
    world.api.create_products("shop").await;
    let all = [("a", 1), ("b", 2), ("c", 3), ("d", 4), ("e", 5)];
    write(&world, &all).await;
    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    for page in [[("a", 9)], [("z", 9)]] {
        let path = format!("{SHOP}/documents:batch?sync={}", text(&sync["syncId"]));
        world.api.post(&path, json!({"documents": priced(&page)})).await.expect(202);
    }
    let commit = format!("/v1/syncs/{}/commit", text(&sync["syncId"]));
    let commit = world.api.post(&commit, json!({"force": true})).await.expect(202);
    // The sync has yet to delete anything.
    assert_eq!(results(&undo(&world, &commit).await), json!([4, 1, 1, 0]));
    assert_holds(&world, &all).await;

    let delete = json!({"filter_by": "price:>1", "force": true});
    let delete =
        world.api.post(&format!("{SHOP}/documents:deleteByFilter"), delete).await.expect(202);
    assert_eq!(results(&undo(&world, &delete).await), json!([4, 0, 0, 0]));
    assert_holds(&world, &all).await;
}

#[tokio::test]
async fn an_import_goes_back_to_the_last_state_that_it_did_not_write() {
    let world = World::with_shop().await;
    let import = penstock_wire::ImportId::generate().to_string();
    let send = async |import: &str, documents| write_in_import(&world, import, documents).await;
    write(&world, &[("between", 1), ("twice", 1)]).await;
    assert_eq!(
        send(&import, &[("between", 2), ("twice", 2)]).await.expect(202)["importId"],
        import
    );
    write(&world, &[("between", 3)]).await;
    send(&import, &[("between", 4), ("new", 4), ("twice", 4)]).await.expect(202);
    send("mine", &[("new", 5)]).await.refused(400, "invalid_request");

    finish(&world, &world.api.post(&format!("/v1/imports/{import}/undo"), "").await.expect(202))
        .await;
    assert_holds(&world, &[("between", 3), ("twice", 1)]).await;
}

#[tokio::test]
async fn it_is_never_stale_and_a_late_write_still_loses() {
    let world = World::with_shop().await;
    world.api.send(Method::PATCH, SHOP, json!({"versionField": "price"})).await.expect(200);
    write(&world, &[("a", 5)]).await;
    let bad = write(&world, &[("a", 9), ("b", 9)]).await;
    undo(&world, &bad).await;
    assert_eq!(write(&world, &[("a", 7), ("b", 7)]).await["results"]["stale"], 2);
    assert_holds(&world, &[("a", 5)]).await;
    write(&world, &[("a", 10)]).await;
    assert_holds(&world, &[("a", 10)]).await;
}

#[tokio::test]
async fn a_write_between_a_steps_read_and_its_locks_wins() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1), ("b", 1)]).await;
    let bad = write(&world, &[("a", 2), ("b", 2)]).await;
    world.drain().await;
    let job = ask_to_undo(&world, &bad, json!({})).await.expect(202);
    while world.api.job(&job).await["progress"]["stage"] != "write" {
        world.worker.turn().await.unwrap();
    }
    let locker = crate::harness::connect(&world.database_url).await;
    locker.batch_execute("BEGIN; SELECT lock_stripes(id, NULL) FROM indexes").await.unwrap();
    let step = async {
        world.until_waiting_for_locks(1).await;
        world.worker.turn().await.unwrap();
    };
    let release = async {
        world.until_waiting_for_locks(2).await;
        locker.batch_execute("COMMIT").await.unwrap();
    };
    // It names enough ids to wait at the first stripe, ahead of the step.
    let mut later = products(0..60);
    later[0] = priced(&[("a", 3)])[0].take();
    tokio::join!(world.api.upsert("shop", later), step, release);
    assert_eq!(results(&finish(&world, &job).await), json!([0, 1, 0, 1]));
    assert_eq!(world.api.get(&format!("{SHOP}/documents/a")).await.json["document"]["price"], 3);
}

#[tokio::test]
async fn a_state_that_no_longer_fits_fails_alone_and_an_open_sync_keeps_what_returns() {
    let world = World::with_shop().await;
    world.api.upsert("shop", json!([{"id": "bare", "title": "Lamp"}])).await;
    write(&world, &[("a", 1)]).await;
    let bad = world.api.remove("shop", json!(["a", "bare"])).await;
    let fields = json!([{"name": "title", "type": "string"}, {"name": "price", "type": "int64"}]);
    finish(
        &world,
        &world.api.post(&format!("{SHOP}/reindex"), json!({"fields": fields})).await.expect(202),
    )
    .await;
    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);

    let job = undo(&world, &bad).await;
    assert_eq!(
        [&job["status"], &job["counts"]],
        [&json!("failed"), &json!({"total": 2, "pending": 0, "complete": 1, "failed": 1})]
    );
    assert_eq!(world.api.receipts(&job).await[0]["errors"][0]["code"], "missing_field");
    let commit = format!("/v1/syncs/{}/commit", text(&sync["syncId"]));
    finish(&world, &world.api.post(&commit, json!({"force": true})).await.expect(202)).await;
    assert_holds(&world, &[("a", 1)]).await;
}

#[tokio::test]
async fn it_needs_no_writes_of_the_plan_but_room_for_its_documents() {
    let world = World::with_shop().await;
    let set =
        world.cli(&["plan", "set", "small", "--documents", "3", "--monthly-writes", "4"]).await;
    assert!(set.status.success());
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    write(&world, &[("a", 1), ("b", 1)]).await;
    let bad = world.api.remove("shop", json!(["a", "b"])).await;
    let others = write(&world, &[("c", 1), ("d", 1)]).await;

    let refused = undo(&world, &bad).await;
    assert_eq!(
        [&refused["error"]["code"], &results(&refused)],
        [&json!("quota_exceeded"), &json!([0, 0, 0, 0])]
    );
    assert_holds(&world, &[("c", 1), ("d", 1)]).await;
    undo(&world, &others).await;
    undo(&world, &bad).await;
    assert_holds(&world, &[("a", 1), ("b", 1)]).await;
}

#[tokio::test]
async fn large_documents_take_several_steps_and_a_cancelled_undo_can_be_undone() {
    let world = World::with_shop().await;
    for id in 0..12 {
        world
            .api
            .upsert("shop", json!([{"id": id, "title": "Lamp", "text": "x".repeat(900_000)}]))
            .await;
    }
    let bad = world.api.remove("shop", json!(Vec::from_iter(0..12))).await;
    world.drain().await;
    let job = ask_to_undo(&world, &bad, json!({})).await.expect(202);
    while world.count("documents WHERE body IS NOT NULL").await == 0 {
        world.worker.turn().await.unwrap();
    }
    world.api.post(&format!("/v1/jobs/{}/cancel", text(&job["jobId"])), "").await.expect(200);
    assert_eq!(results(&undo(&world, &job).await), json!([0, 0, 5, 0]));
    assert_eq!(results(&undo(&world, &bad).await), json!([12, 0, 0, 0]));
}

#[tokio::test]
async fn it_keeps_a_later_refused_write_and_a_later_delete_at_the_source() {
    let world = World::with_shop().await;
    write(&world, &[("a", 1), ("b", 1)]).await;
    let bad = world.api.remove("shop", json!(["a", "b"])).await;
    world.api.upsert("shop", json!([{"id": "a", "title": "Lamp", "price": "cheap"}])).await;
    world.api.remove("shop", json!([{"id": "b", "_version": 9}])).await;
    assert_eq!(results(&undo(&world, &bad).await), json!([1, 0, 0, 1]));
    assert_holds(&world, &[("a", 1)]).await;
    assert_eq!(
        world.api.get(&format!("{SHOP}/failures")).await.json["failures"][0]["documentId"],
        "a"
    );
}

#[tokio::test]
async fn it_stops_if_the_room_that_its_survey_found_has_been_taken() {
    let world = World::with_shop().await;
    assert!(world.cli(&["plan", "set", "small", "--documents", "3"]).await.status.success());
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    write(&world, &[("a", 1), ("b", 1)]).await;
    let bad = world.api.remove("shop", json!(["a", "b"])).await;
    let job = ask_to_undo(&world, &bad, json!({})).await.expect(202);
    while world.api.job(&job).await["progress"]["stage"] != "write" {
        world.worker.turn().await.unwrap();
    }
    write(&world, &[("c", 1), ("d", 1)]).await;
    assert_eq!(finish(&world, &job).await["error"]["code"], "quota_exceeded");
    assert_holds(&world, &[("c", 1), ("d", 1)]).await;
}

#[tokio::test]
async fn a_sync_that_was_opened_before_history_starts_is_not_half_undone() {
    let world = World::with_shop().await;
    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    world.sql.batch_execute("UPDATE indexes SET history_from = clock()").await.unwrap();
    let (page, sync) = (json!({"documents": priced(&[("a", 1)])}), text(&sync["syncId"]));
    let page =
        world.api.post(&format!("{SHOP}/documents:batch?sync={sync}"), page).await.expect(202);
    let undo = world.api.post(&format!("/v1/imports/{}/undo", text(&page["importId"])), "").await;
    undo.refused(409, "history_expired");
}
