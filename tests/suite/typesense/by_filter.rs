//! Deletes and updates by filter, on `/v1` and on Typesense's routes.

use reqwest::Method;
use serde_json::{Value, json};

use super::{DOCUMENTS, SHOP, found, load, message, stored_ids, world_with_shop};
use crate::harness::{Caller, Fault, Reply, World, connect, eventually, products};

const DELETE: &str = "/v1/indexes/shop/documents:deleteByFilter";
const UPDATE: &str = "/v1/indexes/shop/documents:updateByFilter";

async fn count(client: &Caller) -> Value {
    client.get(SHOP).await.expect(200)["num_documents"].take()
}

#[tokio::test]
async fn a_delete_counts_pending_writes_and_is_held_over_a_fifth() {
    let (world, client) = world_with_shop().await;
    world.proxy.script(|_| Fault::Status(503));
    load(&client, "shop", products(0..10)).await;

    let dry_run =
        world.api.post(DELETE, json!({"filter_by": "price:<9", "dryRun": true})).await.expect(202);
    assert_eq!(
        (&dry_run["status"], &dry_run["progress"]["matched"]),
        (&json!("complete"), &json!(9))
    );
    let held = world.api.post(DELETE, json!({"filter_by": "price:<3"})).await;
    held.refused(409, "sync_held");
    assert_eq!((&held.json["wouldDelete"], count(&client).await), (&json!(3), json!(10)));

    let job = world.api.post(DELETE, json!({"filter_by": "price:<2"})).await.expect(202);
    assert_eq!((&job["kind"], &job["status"]), (&json!("delete_by_filter"), &json!("pending")));
    let forced =
        world.api.post(DELETE, json!({"filter_by": "price:<6", "force": true})).await.expect(202);
    // A write that follows the answer follows the delete.
    load(&client, "shop", products(3..4)).await;
    world.proxy.script(|_| Fault::None);
    world.pass(30, 10).await;
    assert_eq!(found(&client, "shop", "").await, ["p003", "p006", "p007", "p008", "p009"]);
    for (job, deleted) in [(job, 2), (forced, 4)] {
        let job = world.api.job(&job).await;
        assert_eq!(
            [&job["status"], &job["results"]["deleted"], &job["counts"]["complete"]],
            [&json!("complete"), &json!(deleted), &json!(deleted)]
        );
    }
    for filter in ["", "price:cheap", "nothing:1", "title:La*"] {
        world
            .api
            .post(DELETE, json!({"filter_by": filter, "force": true}))
            .await
            .refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn an_update_goes_through_many_batches_as_one_job_and_is_charged() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..6_000)).await;
    let update = json!({"filter_by": "price:>=500", "patch": {"colour": "red"}});
    let send = async || {
        let request = world.api.request(Method::POST, UPDATE).header("idempotency-key", "paint");
        Reply::to(request.json(&update)).await.expect(202)
    };
    let (job, retry) = (send().await, send().await);
    assert_eq!((&retry["jobId"], &job["results"]["updated"]), (&job["jobId"], &json!(5_500)));
    world.pass(3, 1).await;
    assert_eq!(
        world.api.job(&job).await["counts"],
        json!({"total": 5500, "pending": 0, "complete": 5500, "failed": 0})
    );
    assert_eq!(world.api.search("shop", json!({"filter_by": "colour:=red"})).await["found"], 5_500);
    assert_eq!(world.api.get("/v1/usage").await.expect(200)["writes"]["used"], 11_500);

    let wrong = world
        .api
        .post(UPDATE, json!({"filter_by": "id:*", "patch": {"price": "free"}}))
        .await
        .expect(202);
    world.pass(3, 1).await;
    let wrong = world.api.job(&wrong).await;
    assert_eq!((&wrong["status"], &wrong["counts"]["failed"]), (&json!("failed"), &json!(6_000)));
    assert_eq!(world.api.receipts(&wrong).await.len(), 100);
    world.api.post(UPDATE, json!({"filter_by": "id:*", "patch": {"id": "a"}})).await.expect(400);

    let truncated =
        client.delete(&format!("{DOCUMENTS}?truncate=true&return_id=true")).await.expect(200);
    assert_eq!(
        (&truncated["num_deleted"], truncated["ids"].as_array().unwrap().len()),
        (&json!(6_000), 6_000)
    );
    world.drain().await;
    assert!(found(&client, "shop", "").await.is_empty());
}

#[tokio::test]
async fn nothing_is_written_if_the_filter_is_open_for_some_document() {
    let (_world, client) = world_with_shop().await;
    load(&client, "shop", products(0..3_000)).await;
    load(&client, "shop", json!([{"id": "z", "title": "Lamp™"}])).await;
    for path in [
        format!("{DOCUMENTS}?filter_by=title:lamp"),
        format!("{DOCUMENTS}?truncate=true&filter_by=price:1"),
        format!("{DOCUMENTS}?top_k_by=price:1"),
        format!("{SHOP}?filter_by=price:1"),
        format!("{DOCUMENTS}?filter_by=id:*&filter_by=price:1"),
    ] {
        message(&client.delete(&path).await, 400);
    }
    assert!(
        message(&client.get(&format!("{DOCUMENTS}/export?filter_by=title:lamp")).await, 400)
            .contains("\"z\"")
    );
    assert_eq!(
        client.delete(&format!("{DOCUMENTS}?filter_by=")).await.expect(200),
        json!({"num_deleted": 0})
    );
    assert_eq!(count(&client).await, 3_001);
}

/// Has the requests that write documents wait, until the test commits.
async fn hold_document_locks(world: &World) -> tokio_postgres::Client {
    let sql = connect(&world.database_url).await;
    sql.batch_execute("BEGIN; SELECT lock_stripes(id, NULL) FROM indexes").await.unwrap();
    sql
}

#[tokio::test]
async fn a_document_that_stops_matching_before_its_lock_is_left_alone() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..2)).await;
    // The request's job is started first, under the same locks. This holds it between that and its batch.
    let table = connect(&world.database_url).await;
    table.batch_execute("BEGIN; LOCK documents").await.unwrap();
    let path = format!("{DOCUMENTS}?filter_by=price:<5");
    let meanwhile = async {
        eventually("the job has begun", async || world.count("runs").await == 1).await;
        let locks = hold_document_locks(&world).await;
        table.batch_execute("COMMIT").await.unwrap();
        world.until_waiting_for_locks(1).await;
        let raise =
            r#"UPDATE documents SET body = replace(body, '"price":1', '"price":9'); COMMIT"#;
        locks.batch_execute(raise).await.unwrap();
    };
    let (reply, ()) = tokio::join!(client.delete(&path), meanwhile);
    assert_eq!(reply.expect(200)["num_deleted"], 1);
    assert_eq!(stored_ids(&client).await, ["p001"]);
}

#[tokio::test]
async fn the_job_of_a_request_that_is_cut_off_fails() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..2)).await;
    let table = connect(&world.database_url).await;
    table.batch_execute("BEGIN; LOCK documents").await.unwrap();
    let delete = json!({"filter_by": "id:*", "force": true});
    tokio::select! {
        reply = world.api.post(DELETE, delete) => panic!("it was answered: {}", reply.text),
        () = eventually("the job has begun", async || world.count("runs").await == 1) => {}
    }
    world.advance(61).await;
    table.batch_execute("COMMIT").await.unwrap();
    world.drain().await;
    let jobs = world.api.get("/v1/indexes/shop/jobs").await.expect(200);
    assert_eq!(jobs["jobs"][0]["error"]["code"], "interrupted", "{jobs}");
}
