//! Counted in batches, never in time.

use std::time::Duration;

use futures_util::future::join_all;
use penstock_store::queue::FirstChoice;
use serde_json::{Value, json};

use crate::harness::{Caller, Fault, Gate, Setup, World, eventually, products};

/// Queues documents as a bulk load would, with less work for a debug build.
async fn queue_bulk(world: &World, documents: i32) {
    let queue = format!(
        r#"WITH made AS (
               INSERT INTO documents (index_id, job_id, position, id, hash, body)
               SELECT id, id, n, 'bulk' || n, uuid_send(id), '{{"id":"bulk' || n || '","title":"T"}}'
               FROM indexes, generate_series(1, {documents}) n RETURNING *
           ), queued AS (
               INSERT INTO outbox (index_id, job_id, deferred, first_position, lane, positions, document_ids)
               SELECT index_id, job_id, false, min(position), 'bulk', array_agg(position), array_agg(id)
               FROM made GROUP BY index_id, job_id, position / 1000 ORDER BY min(position)
           )
           UPDATE index_counts SET documents = {documents}, backlog = {documents};
           UPDATE schedule SET due_at = clock()"#
    );
    world.sql.batch_execute(&queue).await.unwrap();
}

async fn batches_until_complete(world: &World, api: &Caller, job: &Value) -> usize {
    let mut batches = 0;
    while api.job(job).await["status"] == "pending" {
        assert!(world.worker.turn().await.unwrap() && batches < 10);
        batches += 1;
    }
    batches
}

#[tokio::test]
async fn small_writes_pass_a_bulk_load_and_do_not_starve_it() {
    let world = World::with_worker_flags(&["--batch-size", "100"]).await;
    world.api.create_products("shop").await;
    queue_bulk(&world, 200_000).await;
    let other = world.another_tenant().await;
    other.create_products("shop").await;
    world.worker.turn().await.unwrap();

    let single = other.upsert("shop", products(0..1)).await;
    assert!(batches_until_complete(&world, &other, &single).await <= 3);
    let urgent = world.api.patch("shop", json!([{"id": "bulk199999", "price": 1}])).await;
    assert!(batches_until_complete(&world, &world.api, &urgent).await <= 3);

    // More small writes than the worker can take.
    let before = world.pending_writes("lane = 'bulk'").await;
    for turn in 0..4 {
        for request in 0..6 {
            let first = 20 * (6 * turn + request);
            world.api.upsert("shop", products(first..first + 20)).await;
        }
        world.worker.turn().await.unwrap();
    }
    assert!(before - world.pending_writes("lane = 'bulk'").await >= 200);
}

#[tokio::test]
async fn many_indexes_win_a_tenant_no_more_turns() {
    let world = World::with_worker_flags(&["--batch-size", "10"]).await;
    for n in 0..12 {
        world.api.create_products(&format!("shop{n}")).await;
        world.api.upsert(&format!("shop{n}"), products(0..50)).await;
    }
    let other = world.another_tenant().await;
    other.create_products("shop").await;
    let job = other.upsert("shop", products(0..30)).await;
    assert!(batches_until_complete(&world, &other, &job).await <= 6);
}

#[tokio::test]
async fn a_claim_reads_no_more_among_10_000_due_indexes_than_among_1_000() {
    let mut read = Vec::new();
    for indexes in [1_000, 10_000] {
        let (world, _postgres) = World::on_own_postgres(Setup::default()).await;
        // As many again stay idle.
        world.add_crowd(2 * indexes).await;
        let make_due = format!(
            "UPDATE schedule SET due_at = clock()
             WHERE index_id IN (SELECT index_id FROM schedule LIMIT {indexes})"
        );
        world.sql.batch_execute(&make_due).await.unwrap();
        world.sql.batch_execute("VACUUM ANALYZE").await.unwrap();
        let reads_of_claims = async |claims| {
            let before = world.rows_read().await;
            for _ in 0..claims {
                let lease = world
                    .store
                    .queue
                    .claim("test", Duration::from_secs(600), FirstChoice::AwaitedWork, &[])
                    .await;
                assert!(lease.unwrap().is_some());
            }
            world.rows_read().await - before
        };
        // The first claims also put the due indexes in line, a hundred each.
        let first = reads_of_claims(5).await;
        reads_of_claims(100).await;
        read.push([first, reads_of_claims(20).await]);
    }
    assert!(read[1][0] <= read[0][0] * 5 / 4 && read[1][1] < 20 * 40, "{read:?}");
}

#[tokio::test]
async fn a_turn_reads_little_among_10_000_indexes_and_a_backlog_that_is_not_due() {
    let world = World::with_shop().await;
    world.add_crowd(10_000).await;
    let backlog = "
        UPDATE index_counts SET backlog = 5 WHERE index_id IN (SELECT id FROM crowd);
        UPDATE schedule SET due_at = clock() + interval '1 hour' WHERE index_id IN (SELECT id FROM crowd);
        INSERT INTO outbox (job_id, deferred, first_position, index_id, lane, due_at, positions, document_ids)
        SELECT id, true, n, id, 'retry', clock() + interval '1 hour', ARRAY[n], ARRAY[n::text]
        FROM indexes, generate_series(1, CASE WHEN slug = 'shop' THEN 50000 ELSE 5 END) n;
        ANALYZE";
    world.sql.batch_execute(backlog).await.unwrap();
    world.drain().await;

    let before = world.rows_read().await;
    for n in 0..5 {
        world.api.upsert("shop", products(n..n + 1)).await;
        world.drain().await;
    }
    let read = world.rows_read().await - before;
    assert!((5..2_000).contains(&read), "five writes read {read} rows");
}

#[tokio::test]
async fn a_claim_reads_each_of_an_organizations_text_queues_only_a_few_times() {
    let world = World::with_shop().await;
    let queues = "
        INSERT INTO text_queues (collection_id, field, index_id, organization_id, model, dimensions, due_at)
        SELECT id, n, id, organization_id, 'small', 8, clock() FROM indexes, generate_series(1, 1000) n;
        ANALYZE text_queues";
    world.sql.batch_execute(queues).await.unwrap();
    let before = world.rows_read().await;
    assert!(world.store.vectors.claim_texts(None, Duration::from_secs(9)).await.unwrap().is_some());
    let read = world.rows_read().await - before;
    assert!(read < 20_000, "it read {read} rows");
}

#[tokio::test]
async fn a_page_of_a_new_index_reads_only_that_page() {
    let world = World::new().await;
    world.api.create_products("shop").await;
    world.api.upsert("shop", products(0..3_000)).await;
    world.api.patch("shop", products(3_000..6_000)).await;
    for list in ["documents", "failures"] {
        let before = world.rows_read().await;
        let page = world.api.get(&format!("/v1/indexes/shop/{list}")).await.expect(200);
        assert_eq!(page[list].as_array().unwrap().len(), 100);
        let read = world.rows_read().await - before;
        assert!(read < 1_000, "a page of {list} read {read} rows");
    }
}

#[tokio::test]
async fn a_replay_reads_only_the_failures_that_it_takes() {
    let world = World::new().await;
    world.api.create_products("shop").await;
    world.api.patch("shop", products(0..1)).await;
    let more = "INSERT INTO dead_letters (job_id, position, index_id, document_id, errors, operation, payload)
                SELECT job_id, n, index_id, n, errors, 'delete', '{}'
                FROM dead_letters, generate_series(1, 60000) n;
                ANALYZE dead_letters";
    world.sql.batch_execute(more).await.unwrap();
    let before = world.rows_read().await;
    let job = world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    assert_eq!(job["counts"]["total"], 5_000);
    let read = world.rows_read().await - before;
    assert!(read < 40_000, "it read {read} rows");
}

/// A running worker keeps a bulk load's lease for several batches, and must still give way.
#[tokio::test]
async fn a_load_that_is_streaming_gives_way_within_three_imports() {
    let world =
        World::with_worker_flags(&["--batch-size", "100", "--worker-concurrency", "1"]).await;
    world.api.create_products("shop").await;
    queue_bulk(&world, 20_000).await;
    let other = world.another_tenant().await;
    other.create_products("shop").await;
    world.worker.turn().await.unwrap();
    world.worker.turn().await.unwrap();
    world.start_worker();

    for (writer, id) in [(&other, "single"), (&world.api, "bulk19998"), (&world.api, "bulk19999")] {
        // Both streams stand still while the write goes in.
        let gates = [Gate::default(), Gate::default()];
        let mut unused = Vec::from(gates.clone());
        world.proxy.script(move |call| match call.is_import() && call.ids().len() == 50 {
            true => unused.pop().map_or(Fault::None, Fault::Hold),
            false => Fault::None,
        });
        join_all(gates.iter().map(Gate::reached)).await;
        let job = writer.upsert("shop", json!([{"id": id, "title": "Urgent"}])).await;
        world.proxy.take_calls();
        join_all(gates.iter().map(Gate::open)).await;

        eventually("it is complete", async || writer.job(&job).await["status"] == "complete").await;
        let imports = world.proxy.take_imports();
        let place = imports.iter().position(|ids| ids.iter().any(|sent| sent == id));
        assert!(place.is_some_and(|place| place < 3), "{id} was in import {place:?}");
    }
}

#[tokio::test]
async fn the_receipts_of_a_pending_job_read_its_outbox_rows_once() {
    let world = World::with_shop().await;
    let job = world.api.upsert("shop", products(0..500)).await;
    let defer_each_write = "
        WITH request AS (DELETE FROM outbox RETURNING *)
        INSERT INTO outbox (job_id, deferred, first_position, index_id, lane, positions, document_ids)
        SELECT job_id, true, position, index_id, 'retry', ARRAY[position], ARRAY[id]
        FROM request, unnest(positions, document_ids) AS w (position, id)";
    world.sql.batch_execute(defer_each_write).await.unwrap();

    let before = world.rows_read().await;
    let receipts = world.api.receipts(&job).await;
    let ids: Vec<_> = receipts.iter().map(|receipt| receipt["id"].as_str().unwrap()).collect();
    let named = world.api.post("/v1/receipts:lookup", json!({"ids": ids[..100]})).await;
    let read = world.rows_read().await - before;
    assert_eq!(named.expect(200)["receipts"].as_array().unwrap()[..], receipts[..100]);
    assert!(receipts.iter().all(|receipt| receipt["status"] == "pending"));
    assert!(read < 10_000, "it read {read} rows");
}
