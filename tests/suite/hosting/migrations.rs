//! Which schemas this code will run on.

use penstock_store::Store;

use crate::harness::{Served, World, empty_database, penstock, secret, settings};

const LATER: &str = "INSERT INTO schema_migrations SELECT max(version) + 1, 'later', '', $1
                     FROM schema_migrations";

async fn refusal(world: &World, arguments: &[&str]) -> String {
    let output = world.cli(arguments).await;
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn old_code_runs_past_a_compatible_migration_and_refuses_a_breaking_one() {
    let world = World::new().await;
    world.sql.execute(LATER, &[&false]).await.unwrap();
    let served = Served::start(world.command(&["serve"])).await;
    assert!(world.cli(&["migrate"]).await.status.success());
    drop(served);

    world.sql.execute(LATER, &[&true]).await.unwrap();
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["migrate"], &["org", "list"]] {
        let said = refusal(&world, command).await;
        assert!(said.contains("upgrade Penstock"), "{command:?}: {said}");
    }
}

#[tokio::test]
async fn an_edited_migration_is_refused() {
    let world = World::new().await;
    let edit = "UPDATE schema_migrations SET checksum = '' WHERE version = 1";
    world.sql.batch_execute(edit).await.unwrap();
    let said = refusal(&world, &["migrate"]).await;
    assert!(said.contains("0001_tenants differs"), "{said}");
}

#[tokio::test]
async fn an_empty_database_is_refused_until_one_of_two_racing_migrations_fills_it() {
    let url = empty_database("").await;
    let early = penstock(&["org", "list", "--database-url", &url]).output().unwrap();
    assert!(String::from_utf8_lossy(&early.stderr).contains("penstock migrate"), "{early:?}");

    let migrate = async || Store::migrate(secret(&url), &settings(&[])).await.unwrap();
    let (first, second) = tokio::join!(migrate(), migrate());
    assert_ne!(first.is_empty(), second.is_empty());
    Store::new(secret(&url), &settings(&[])).await.unwrap().ping().await.unwrap();
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_character_is_refused() {
    let url = empty_database("ENCODING 'LATIN1' TEMPLATE template0").await;
    let error = Store::migrate(secret(&url), &settings(&[])).await.unwrap_err();
    assert!(error.to_string().contains("must be UTF8"), "{error}");
}

#[tokio::test]
async fn sql_functions_of_another_build_are_refused_until_migrate_replaces_them() {
    let world = World::new().await;
    let other_build =
        "UPDATE schema_migrations SET functions_checksum = 'other'; DROP FUNCTION authenticate";
    world.sql.batch_execute(other_build).await.unwrap();
    // The first request uses a connection from before the change, and the second opens a new one.
    for _ in 0..2 {
        world.api.get("/v1/indexes").await.refused(503, "unavailable");
    }
    assert!(refusal(&world, &["org", "list"]).await.contains("penstock migrate"));
    assert!(world.cli(&["migrate"]).await.status.success());
    world.api.get("/v1/indexes").await.expect(200);
}

/// Release 2a9b142 takes this class of error for an outage: it answers 503 and connects anew.
#[tokio::test]
async fn a_running_instance_of_the_first_release_is_turned_away_before_it_changes_anything() {
    let world = World::new().await;
    for first_statement in [
        "SELECT *, clock() AS now FROM find_key('', NULL) LEFT JOIN LATERAL find_index(caller_id, NULL, 'a') ON true",
        "SELECT * FROM claim_index('worker', gen_random_uuid(), 20, 5)",
        "SELECT limit_transaction()",
    ] {
        let error = world.sql.batch_execute(first_statement).await.unwrap_err();
        assert_eq!(error.code(), Some(&tokio_postgres::error::SqlState::CANNOT_CONNECT_NOW));
    }
}
