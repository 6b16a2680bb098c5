//! Unchanged documents are found before a request takes its locks. Whatever happens in between, the
//! outcome is that of some order of the two.

use serde_json::{Value, json};

use super::{shop, titled};
use crate::harness::{World, connect};

/// An index that holds the document `a`, searchable.
async fn with_one_document() -> World {
    let world = shop(&[]).await;
    world.api.upsert("shop", titled("a", "Same")).await;
    world.drain().await;
    world
}

/// Sends `a` again, and runs `meanwhile` once it has been found unchanged. Returns its result.
async fn resend_around(world: &World, meanwhile: impl Future) -> Value {
    let pause = "
        CREATE SEQUENCE lookups;
        ALTER FUNCTION find_unchanged RENAME TO really_find_unchanged;
        CREATE FUNCTION find_unchanged(
            uuid, text[], bytea[], bigint[], OUT places integer[], OUT sync uuid
        ) LANGUAGE plpgsql AS $$ BEGIN
            SELECT * INTO places, sync FROM really_find_unchanged($1, $2, $3, $4);
            IF nextval('lookups') = 1 THEN PERFORM pg_advisory_xact_lock(7, 7); END IF;
        END $$;
        SELECT pg_advisory_lock(7, 7)";
    let holder = connect(&world.database_url).await;
    holder.batch_execute(pause).await.unwrap();
    // Connections that have planned a call of the real function would keep calling it.
    world.rows_read().await;
    let other = async {
        world.until_waiting_for_locks(1).await;
        meanwhile.await;
        holder.batch_execute("SELECT pg_advisory_unlock(7, 7)").await.unwrap();
    };
    let (job, ()) = tokio::join!(world.api.upsert("shop", titled("a", "Same")), other);
    world.drain().await;
    job["receipts"][0]["result"].clone()
}

#[tokio::test]
async fn another_write_does_not_wait_for_the_lookup_and_is_the_later_one() {
    let world = with_one_document().await;
    let result = resend_around(&world, world.api.upsert("shop", titled("a", "Newer"))).await;
    assert_eq!(
        (result, world.api.searchable("shop").await),
        (json!("unchanged"), titled("a", "Newer"))
    );
}

#[tokio::test]
async fn a_failure_is_superseded_only_if_it_came_before_the_lookup() {
    let failures =
        async |world: &World| world.api.get("/v1/indexes/shop").await.json["failures"].take();
    let world = with_one_document().await;
    resend_around(&world, world.api.upsert("shop", json!([{"id": "a"}]))).await;
    assert_eq!(failures(&world).await, 1);
    world.api.upsert("shop", titled("a", "Same")).await;
    assert_eq!(failures(&world).await, 0);
}

#[tokio::test]
async fn a_sync_that_is_committed_meanwhile_does_not_lose_the_document() {
    for deletes_meanwhile in [true, false] {
        let world = with_one_document().await;
        let sync = world.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
        let commit = async {
            let path = format!("/v1/syncs/{}/commit", sync["syncId"].as_str().unwrap());
            world.api.post(&path, json!({"force": true})).await.expect(202);
            if deletes_meanwhile {
                world.drain().await;
            }
        };
        let result = resend_around(&world, commit).await;
        assert_eq!(result, if deletes_meanwhile { "created" } else { "unchanged" });
        assert_eq!(world.api.searchable("shop").await, titled("a", "Same"));
    }
}

#[tokio::test]
async fn a_write_that_is_about_to_commit_is_the_earlier_one() {
    let world = with_one_document().await;
    let earlier = connect(&world.database_url).await;
    let write = "BEGIN; SELECT lock_stripes(id, NULL) FROM indexes;
                 UPDATE documents SET hash = decode(md5('another'), 'hex')";
    earlier.batch_execute(write).await.unwrap();
    let commit = async {
        world.until_waiting_for_locks(1).await;
        earlier.batch_execute("COMMIT").await.unwrap();
    };
    // The invalid document keeps the request from being one call.
    let resend = world.api.upsert("shop", json!([{"id": "a", "title": "Same"}, {"id": "invalid"}]));
    let (job, ()) = tokio::join!(resend, commit);
    assert_eq!(job["receipts"][0]["result"], "updated");
}
