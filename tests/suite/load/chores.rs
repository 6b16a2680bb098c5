//! Recovery and maintenance cost the same for each index and job, however many there are, and give way
//! to the work that someone is waiting for.

use std::time::Duration;

use reqwest::Method;

use super::{neighbour, open_shop, search_shop};
use crate::harness::{Setup, World, connect, eventually, products};

#[tokio::test]
async fn purging_a_job_reads_no_more_among_many_than_among_few() {
    let mut read_for_each = Vec::new();
    for jobs in [2_000, 20_000] {
        let (world, _postgres) = World::on_own_postgres(Setup::default()).await;
        world.api.create_products("shop").await;
        world.drain().await;
        // The oldest tenth have to be kept, for their writes are pending.
        let old = format!(
            "INSERT INTO jobs (id, organization_id, index_id, kind, document_ids, results, created_at)
             SELECT gen_random_uuid(), organization_id, id, 'upsert', '{{}}', '{{}}',
                    clock() - interval '30 days' + n * interval '1 s'
             FROM indexes, generate_series(1, {jobs}) n;
             INSERT INTO outbox (index_id, job_id, deferred, first_position, lane, positions, document_ids)
             SELECT index_id, id, false, 0, 'small', '{{0}}', '{{a}}' FROM jobs ORDER BY created_at LIMIT {jobs} / 10;
             ANALYZE"
        );
        world.sql.batch_execute(&old).await.unwrap();
        let before = world.rows_read().await;
        world.maintain().await;
        read_for_each.push((world.rows_read().await - before) as f64 / jobs as f64);
        assert_eq!(world.count("jobs").await, jobs / 10);
    }
    assert!(read_for_each[1] < 1.2 * read_for_each[0], "{read_for_each:?}");
}

#[tokio::test]
async fn finding_and_rebuilding_a_lost_index_reads_no_more_among_many_than_among_few() {
    let mut read = Vec::new();
    for indexes in [200, 4_000] {
        let (world, _postgres) = World::on_own_postgres(Setup::default()).await;
        world.add_crowd(indexes).await;
        world.sql.batch_execute("VACUUM ANALYZE").await.unwrap();
        let before = world.rows_read().await;
        world.maintain().await;
        assert_eq!(world.count("runs WHERE suspects_loss").await, i64::from(indexes));
        world.sql.batch_execute("VACUUM ANALYZE").await.unwrap();
        let found = world.rows_read().await;
        for _ in 0..5 {
            assert!(world.worker.turn().await.unwrap());
        }
        read.push([(found - before) / i64::from(indexes), world.rows_read().await - found]);
        assert_eq!(world.count("collections WHERE state = 'live' AND version = 2").await, 5);
    }
    assert!((0..2).all(|step| read[1][step] <= read[0][step] * 3 / 2), "{read:?}");
}

#[tokio::test]
async fn an_index_that_is_searched_is_rebuilt_first_and_in_one_turn() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    let path = format!("/collections/{}", world.collection("live").await);
    world.add_crowd(100).await;
    world.maintain().await;
    world.typesense(Method::DELETE, &path, "").await.expect(200);
    world.maintain().await;
    world.maintain().await;
    assert_eq!(world.count("runs WHERE suspects_loss").await, 101);

    search_shop(&world.api).await.refused(503, "unavailable");
    // One claim in eight is for a chore.
    for _ in 0..2 {
        world.worker.turn().await.unwrap();
    }
    assert_eq!(world.api.searchable("shop").await, products(0..3));
}

#[tokio::test]
async fn writes_go_before_audits_and_do_not_starve_them() {
    let world = World::new().await;
    let writer = neighbour(&world).await;
    world.add_crowd(300).await;
    let all_due = "UPDATE indexes SET audited_at = '2000-01-01' WHERE slug = 'crowd'";
    world.sql.batch_execute(all_due).await.unwrap();
    world.maintain().await;
    assert_eq!(world.count("runs WHERE kind = 'audit'").await, 300);
    assert_eq!(world.store.queue.next_due().await.unwrap(), Some(Duration::ZERO));

    let mut turns = 0;
    for n in 10..30 {
        let job = writer.upsert("shop", products(n..n + 1)).await;
        while writer.job(&job).await["status"] == "pending" {
            world.worker.turn().await.unwrap();
            turns += 1;
        }
    }
    assert!((22..=23).contains(&turns), "20 writes and a chore in every eight turns took {turns}");

    let audit = writer.post("/v1/indexes/shop/audit", "").await.expect(202);
    for _ in 0..12 {
        world.worker.turn().await.unwrap();
    }
    assert_eq!(writer.job(&audit).await["status"], "complete", "a tenant's own audit is no chore");
}

#[tokio::test]
async fn a_transaction_that_stays_open_is_reported() {
    let (world, _postgres) = World::on_own_postgres(Setup::default()).await;
    world.advance(700).await;
    let age = async || world.store.queue.backlog().await.unwrap().oldest_transaction_seconds;
    let check =
        async || world.cli(&["backlog", "--check", "--max-transaction-age", "600", "--json"]).await;
    world.sql.batch_execute("ALTER SYSTEM SET autovacuum = off").await.unwrap();
    world.sql.batch_execute("SELECT pg_reload_conf()").await.unwrap();
    eventually("none is open", async || age().await == 0.0).await;
    assert_eq!(check().await.status.code(), Some(0));

    let report = connect(&world.database_url).await;
    report.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM jobs").await.unwrap();
    let checked = check().await;
    assert_eq!(checked.status.code(), Some(1));
    let printed: serde_json::Value = serde_json::from_slice(&checked.stdout).unwrap();
    assert!(printed["oldestTransactionSeconds"].as_f64().unwrap() >= 700.0, "{printed}");
}
